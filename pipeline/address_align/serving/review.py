"""The report under `align serve --result`, with a search over the whole result."""

import re
from functools import lru_cache
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.location import Location
from address_align.matching.extras import no_extras
from address_align.parsing.normalise import fold
from address_align.register.lookup import find_entities
from address_align.register.register import Register
from address_align.report.changes import describe_former
from address_align.report.entities import describe_entities
from address_align.report.page import render
from address_align.report.sites import describe_sites, sites_around
from address_align.report.tables import batches, is_among
from address_align.settings import Settings
from address_align.stages.relational import look_up
from address_align.stages.write import entity_ids, id_numbers
from address_align.strings import flags, joined

MOST_FOUND = 200
_SPELLINGS = (
    ("entities", "entity_id", "canonical_name", "canonical_address"),
    ("pairs", "entity_id_a", "name_a", "a"),
    ("pairs", "entity_id_b", "name_b", "b"),
)
_ID = re.compile(r"(?i)[EBS][0-9a-f]{16}")


def is_own_host(header: str, settings: Settings) -> bool:
    """Another site can point its own name at this machine, and then read answers. It cannot do so with a number."""
    try:
        host = urlsplit(f"//{header}").hostname or ""
        return host in map(str.lower, ("localhost", settings.host, *settings.allowed_host)) or bool(ip_address(host))
    except ValueError:
        return False


@lru_cache(maxsize=1)
def served_page(register: Register) -> str:
    return render(register.result.folder, register.result.run, is_served=True)


def _sure_and_near(register: Register, address: str) -> tuple[list[str], list[str]]:
    """The ids that a lookup gives, and those of the index's best candidates."""
    texts = register.parsed(pa.chunked_array([[address]]), no_extras(1))
    candidates = register.levels[0].candidates(texts[0])["text_hash"]
    near = look_up(candidates, register.fetch("marks", "mark", candidates), "mark", "current_id").drop_null()
    return entity_ids(find_entities(register, texts[:1])[0].joined["id"]).to_pylist(), entity_ids(near).to_pylist()


def _written_so(register: Register, address: str) -> list[str]:
    """The entities that have this very address, also if it is vague, and under any name or scope."""
    (cleaned,) = register.parser.addresses([address])
    texts = register.fetch("addresses", "address", pa.array([cleaned]), ["text_hash"])["text_hash"]
    marks = register.levels[0].marks_of_texts(texts).filter(pc.field("was_present"))
    return entity_ids(pc.unique(marks["current_id"])[: MOST_FOUND + 1]).to_pylist()


def _having_words(folder: Location, words: list[str]) -> list[str]:
    """The first entities that have all the words in one spelling, and one more if there are too many."""
    found: dict[str, None] = {}
    for table, id_column, *columns in _SPELLINGS:
        for some in batches(folder, table, [id_column, *columns]):
            texts = [some[name].fill_null("") for name in columns if name in some.column_names]
            spellings = pc.replace_substring(joined(*texts), " ", "")
            has_all = np.all([flags(pc.match_substring(spellings, word, ignore_case=True)) for word in words], axis=0)
            found |= dict.fromkeys(some[id_column].filter(has_all).to_pylist())
            if len(found) > MOST_FOUND:
                return list(found)[: MOST_FOUND + 1]
    return list(found)


def _by_id(register: Register, given: str) -> dict[str, Any]:
    """That of a building or of a site gives `sites`. That of a door which is gone says what became of it."""
    folder = register.result.folder
    aliases = batches(folder, "aliases", only=is_among("entity_id", [given]))
    ids = [given, *(own for some in aliases for own in some["current_entity_id"].to_pylist())]
    if given.startswith("E"):
        stored = register.fetch("ids", "id", id_numbers(pa.array([given])))
        former = describe_former(register.source.state, stored)
        return {"sure": describe_entities(folder, ids), "former": next(iter(former), None)}
    return {"sites": describe_sites(folder, ids + sites_around(folder, ids))} if register.settings.nested else {}


def search(register: Register, text: str) -> dict[str, Any]:
    """The entities that are `sure` to be meant, those found `by_words`, and those that the index finds `near` it."""
    nothing: dict[str, Any] = {"sure": [], "by_words": [], "near": [], "sites": [], "more": False}
    words = fold(text).split()
    if _ID.fullmatch(text):
        return nothing | _by_id(register, text.capitalize())
    if not words:
        return nothing
    folder = register.result.folder
    sure, near = _sure_and_near(register, text)
    kinds = {"sure": _written_so(register, text) + sure, "by_words": _having_words(folder, words), "near": near}
    ids = list(dict.fromkeys(own for of_kind in kinds.values() for own in of_kind))
    entities = {entity["id"]: entity for entity in describe_entities(folder, ids[:MOST_FOUND])}
    found = {kind: [entities.pop(own) for own in of_kind if own in entities] for kind, of_kind in kinds.items()}
    return nothing | found | {"more": len(ids) > MOST_FOUND}
