"""The report under `align serve --result`, with a search over the whole result."""

import re
from functools import lru_cache
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

import pyarrow as pa

from address_align.matching.extras import no_extras
from address_align.register.lookup import find_entities
from address_align.register.register import Register
from address_align.report.entities import describe_entities
from address_align.report.page import render
from address_align.report.sites import describe_sites, sites_around
from address_align.report.tables import batches, is_among
from address_align.settings import Settings
from address_align.stages.relational import look_up
from address_align.stages.write import entity_ids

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


def search(register: Register, text: str) -> dict[str, list[dict[str, Any]]]:
    """The entities that are `sure` to be meant, and those that the index finds `near` the text.

    The id of a building or of a site gives `sites`.
    """
    folder = register.result.folder
    near: list[str] = []
    if _ID.fullmatch(text):
        given = text.capitalize()
        aliases = batches(folder, "aliases", only=is_among("entity_id", [given]))
        sure = [given, *(own for some in aliases for own in some["current_entity_id"].to_pylist())]
    else:
        sure, near = _sure_and_near(register, text)
    entities = describe_entities(folder, list(dict.fromkeys(sure + near)))
    outer_ids = (
        [own for own in sure if not own.startswith("E")] if register.result.run["settings"].get("nested") else []
    )
    return {
        "sites": describe_sites(folder, outer_ids + sites_around(folder, outer_ids)) if outer_ids else [],
        "sure": [entity for entity in entities if entity["id"] in sure],
        "near": [entity for entity in entities if entity["id"] not in sure],
    }
