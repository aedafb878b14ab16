"""The reference table as a register of places, and the wanted texts that equal one of them."""

import numpy as np
import pyarrow as pa

from address_align.arrays import mix
from address_align.parsing.schema import VAGUE
from address_align.stages.parse import TEXTS
from address_align.stages.relational import best_of_each, is_in, join, with_columns
from address_align.stages.route import SEARCHERS
from address_align.stages.stage import HASH, conformed, extended, part_of, stage

_HASHES = pa.schema({"text_hash": HASH})
_FIRST_ROW = {"first_row": pa.int64(), "first_id": pa.large_string()}
_FACTS = part_of(TEXTS, ["text_hash", "key", "status", "can_match", "detail", "sites", "door_code"])
REFERENCE_TEXTS = extended(_FACTS, **_FIRST_ROW)
KEYED_TEXTS = part_of(TEXTS, ["text_hash", "key"])
# The reference row that a link points to. There is an entry for each place, and one for each door of a place.
ENTRIES = pa.schema({"entry": HASH, **_FIRST_ROW})
# The reference's place that a wanted text names, and how many names and buildings that place has.
MATCHES = pa.schema({"text_hash": HASH, "place_hash": HASH, "place_sites": pa.int16(), "score": pa.float64()})


def place_entries(places: pa.ChunkedArray) -> np.ndarray:
    return mix(places.to_numpy())


def door_entries(places: pa.ChunkedArray, door_codes: pa.ChunkedArray) -> np.ndarray:
    return mix(places.to_numpy(), door_codes.to_numpy())


@stage(reads=[["text_hash", "row", "row_id"], _FACTS], writes=[REFERENCE_TEXTS])
def reference_texts(rows: pa.Table, texts: pa.Table) -> pa.Table:
    """By text. Those of the reference that name a place, each with its first row."""
    first_rows = best_of_each(rows, ["text_hash"], ["row"]).rename_columns(["text_hash", *_FIRST_ROW])
    found = join(first_rows, texts, "text_hash")
    names_a_place = (found["status"].to_numpy() <= VAGUE) & (found["detail"].to_numpy() != 0)
    return found.filter(names_a_place | found["can_match"].to_numpy())


@stage(reads=[["text_hash"], KEYED_TEXTS], writes=[KEYED_TEXTS])
def wanted_keys(wanted: pa.Table, texts: pa.Table) -> pa.Table:
    """By text."""
    return texts.filter(is_in(texts["text_hash"], wanted["text_hash"]))


@stage(reads=[REFERENCE_TEXTS, KEYED_TEXTS], writes=[ENTRIES, MATCHES, SEARCHERS])
def register(reference: pa.Table, wanted: pa.Table) -> tuple[pa.Table, ...]:
    """By place. The row with the most parts stands for it. A wanted text that equals no place must be searched for."""
    places = best_of_each(reference, ["key"], ["-detail", "first_row"])
    doors = best_of_each(reference, ["key", "door_code"], ["-detail", "first_row"])
    entries = [
        with_columns(places, entry=place_entries(places["key"])),
        with_columns(doors, entry=door_entries(doors["key"], doors["door_code"])),
    ]

    equal = join(wanted, places.select(["key", "sites"]), "key")
    matches = with_columns(equal, place_hash=equal["key"], place_sites=equal["sites"], score=1.0)

    unmatched = wanted.filter(~is_in(wanted["key"], places["key"]))
    searchers = [
        with_columns(unmatched, place_hash=unmatched["key"], one_way=True, is_query=True, is_reference=False),
        with_columns(places, place_hash=places["key"], one_way=True, is_query=False, is_reference=True),
    ]
    return pa.concat_tables(entries), matches, pa.concat_tables(conformed(table, SEARCHERS) for table in searchers)


@stage(reads=[["text_hash"], ["text_hash"]], writes=[_HASHES])
def given_texts(rows: pa.Table, reference: pa.Table) -> pa.Table:
    """By text. Words and points are counted in the two tables as they were given, without the wider places."""
    return pa.concat_tables([rows, reference])
