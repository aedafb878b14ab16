"""Working out what `align forget` must remove from a result.

An address goes with all the texts of its entity. At building level an entity also holds the neighbours' doors, so
there only the texts of the same door go. A text that is equal after cleaning goes in any case, also if it is vague.
"""

import pyarrow as pa
import pyarrow.compute as pc

from address_align.flows.earlier import all_files
from address_align.flows.lookup import Queries
from address_align.flows.register import Register
from address_align.matching.rules import other_door
from address_align.matching.screen import pairs_of_texts
from address_align.stages.forget import Forgotten
from address_align.stages.ids.ledger import IDS, KNOWN_MARKS
from address_align.stages.marks import STORED_ROWS
from address_align.stages.parse import TEXTS
from address_align.stages.relational import Groups, best_of_each, distinct_rows, is_in, join, look_up, with_columns
from address_align.stages.stage import HASH, part_of
from address_align.store.state import State
from address_align.strings import Column, is_given

_WORDS = part_of(TEXTS, ["text_hash", "address", "row_name", "scope", "place"])
_TEXTS_FOUND = ["query", "text_hash"]
_FAMILIES_FOUND = pa.schema({"query": HASH, "family": HASH})


def _scan(state: State, name: str, schema: pa.Schema, column: str, keys: Column) -> pa.Table:
    """The rows of a stored table that have one of these keys."""
    if not len(keys):
        return schema.empty_table()
    return pa.concat_tables(part.filter(is_in(part[column], keys)) for part in all_files(state, name, schema).each())


def _asked(register: Register, queries: Queries) -> tuple[pa.Table, pa.Table]:
    """The addresses that are not blank, with their _WORDS, and the families that a lookup finds for them."""
    asked = []
    families = []
    for _, addresses, extras in queries.batches():
        texts = register.parsed(addresses, extras)
        asked.append(with_columns(texts.select(_WORDS.names), given=addresses))
        families.append(register.matches(texts, retired_too=True).select(_FAMILIES_FOUND.names))
    given = pa.concat_tables(asked)
    return given.filter(is_given(pc.utf8_trim_whitespace(given["given"]))), pa.concat_tables(families)


def _equal_texts(state: State, asked: pa.Table) -> pa.Table:
    """An address that is given without a name stands for every name. A text that is too long has only its hash."""
    as_typed = _scan(state, "texts", _WORDS, "text_hash", asked["text_hash"])
    as_typed = with_columns(as_typed, query=as_typed["text_hash"])

    asked = asked.filter(is_given(asked["address"]))
    stored = _scan(state, "texts", _WORDS, "address", asked["address"])
    wanted = asked.select(["text_hash", "address", "scope", "row_name"])
    wanted = wanted.rename_columns({"text_hash": "query", "row_name": "name"})
    cleaned = wanted.join(stored, ["address", "scope"], join_type="inner", use_threads=False)
    cleaned = cleaned.filter((pc.field("name") == "") | (pc.field("name") == pc.field("row_name")))
    return pa.concat_tables(table.select(_TEXTS_FOUND) for table in (as_typed, cleaned))


def _texts_of_families(register: Register, asked: pa.Table, families: pa.Table) -> pa.Table:
    state = register.result.state
    marks = _scan(state, "marks", KNOWN_MARKS, "family", families["family"])
    # A mark is the hash of its text, unless its row is vague.
    rows = _scan(state, "rows", STORED_ROWS, "mark", marks["mark"])
    texts = pc.coalesce(look_up(marks["mark"], rows, "mark", "text_hash"), marks["mark"])
    members = pa.table({"family": marks["family"], "text_hash": texts})
    found = families.join(members, "family", join_type="inner", use_threads=False).select(_TEXTS_FOUND)
    if register.settings.level == "door" or not len(found):
        return found
    stored = _scan(state, "texts", _WORDS, "text_hash", found["text_hash"])
    given = look_up(found["query"], asked, "text_hash", "address").to_pylist()
    of_members = look_up(found["text_hash"], stored, "text_hash", "address").to_pylist()
    return found.filter(~other_door(pairs_of_texts(given, of_members, register.parser, "door")))


def _texts_found(register: Register, asked: pa.Table, matched: pa.Table) -> pa.Table:
    state = register.result.state
    equal = _equal_texts(state, asked)
    marks = _scan(state, "marks", KNOWN_MARKS, "mark", equal["text_hash"])
    of_equal = join(equal, marks.rename_columns({"mark": "text_hash"}), "text_hash").select(_FAMILIES_FOUND.names)
    families = distinct_rows(pa.concat_tables([matched, of_equal]), _FAMILIES_FOUND.names)
    return pa.concat_tables([equal, _texts_of_families(register, asked, families)])


def _under_other_names(register: Register, asked: pa.Table, found: pa.Table) -> pa.Table:
    """Each spelling that was found may also stand beside another name or point, as another entity."""
    stored = _scan(register.result.state, "texts", _WORDS, "text_hash", found["text_hash"])
    spellings = join(found, stored, "text_hash")
    names = look_up(spellings["query"], asked, "text_hash", "row_name")
    spellings = with_columns(spellings, text_hash=spellings["query"], row_name=names)
    return _texts_found(register, spellings, _FAMILIES_FOUND.empty_table())


def _staying_texts(state: State, families: Column, gone_marks: Column) -> pa.Table:
    """The TEXTS of these families that still have rows. Each has its `rows`, its `family` and that family's `size`."""
    marks = _scan(state, "marks", KNOWN_MARKS, "family", families)
    marks = marks.filter(~is_in(marks["mark"], gone_marks)).select(["mark", "family"])
    rows = join(_scan(state, "rows", STORED_ROWS, "mark", marks["mark"]), marks, "mark")
    rows = with_columns(rows, size=Groups(rows, "family").size(), rows=Groups(rows, "text_hash").size())
    rows = distinct_rows(rows, ["family", "text_hash"])
    return join(rows, _scan(state, "texts", TEXTS, "text_hash", rows["text_hash"]), "text_hash")


def find_forgotten(register: Register, queries: Queries) -> tuple[Forgotten, list[str]]:
    """Also gives the addresses that were not found."""
    state = register.result.state
    asked, matched = _asked(register, queries)
    found = _texts_found(register, asked, matched)
    if register.extra_columns.are_weighed:
        found = pa.concat_tables([found, _under_other_names(register, asked, found)])
    hashes = pc.unique(found["text_hash"])
    rows = _scan(state, "rows", STORED_ROWS, "text_hash", hashes)
    marks = _scan(state, "marks", KNOWN_MARKS, "mark", pa.chunked_array([hashes, *rows["mark"].chunks]))
    ids = _scan(state, "ids", IDS, "id", marks["family"])

    staying = _staying_texts(state, ids["id"], marks["mark"])
    shrunken = best_of_each(staying, ["family"], ["-detail", "-rows", "text_hash"])
    canonical_texts = look_up(shrunken["family"], ids, "id", "text_hash")
    emptied = ids.filter(~is_in(ids["id"], shrunken["family"]))
    forgotten = Forgotten(
        hashes=hashes,
        texts=_scan(state, "texts", _WORDS, "text_hash", hashes),
        marks=marks["mark"],
        rows=len(rows),
        emptied=emptied["id"],
        retired=emptied["id"].filter(emptied["is_live"]),
        shrunken=with_columns(shrunken, is_replaced=is_in(canonical_texts, hashes)),
        staying=staying,
    )
    return forgotten, asked["given"].filter(~is_in(asked["text_hash"], found["query"])).to_pylist()
