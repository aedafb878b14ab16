"""Parsed addresses as an Arrow table, with everything that later stages compare."""

import gc
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.address.keys import Keys, match_keys, stem
from address_align.address.parser import parse, status
from address_align.address.parts import COUNTY, DOOR_KINDS, SHOWN, TOWNSHIP, Kind, MatchLevel, Parts, below_county
from address_align.arrays import digests

MAX_MODEL_TEXT = 56
IN_ROOM = "m"  # The model's label for a tenant that comes with a unit, floor or room.

SHOWN_COLUMNS = (*SHOWN, "division_code")
RULE_COLUMNS = ("status", "division_code", *(name for name in Keys._fields if name != "terms"))
MODEL_COLUMNS = ("text", "kinds")
_COLUMNS = ("address", "status", "granularity", *MODEL_COLUMNS, *SHOWN_COLUMNS, *Keys._fields)
_ROW = pa.list_(pa.string(), len(_COLUMNS))
_DOOR = ("unit", "floor", "room")
_IDENTIFYING = (
    "division_code", "county", "township_key", "village", "area", "road_type", "identity", "phase_key", "building_key",
    "door_key",
)  # fmt: skip
# Plain letters, which are quicker to repeat than an enum's members. Doors have none.
_LABELS = {kind: "" if kind in DOOR_KINDS else kind.value for kind in Kind}
_LABELS_IN_ROOM = _LABELS | {Kind.TENANT: IN_ROOM}


def _model_input(parts: Parts) -> tuple[str, str]:
    """The address from its county down to its building, and a kind for each character."""
    county, township = stem(parts.region.county)[:4], parts.region.township
    text, kinds = county + township, COUNTY * len(county) + TOWNSHIP * len(township)
    labels = _LABELS_IN_ROOM if parts.unit or parts.floor or parts.room else _LABELS
    for kind, value in parts.segments:
        if label := labels[kind]:
            text += value
            kinds += label * len(value)
    return text[-MAX_MODEL_TEXT:], kinds[-MAX_MODEL_TEXT:]


def _row(text: str | None, level: MatchLevel) -> tuple[str, ...]:
    parts = parse(text)
    head = (parts.address, status(text, parts, level), parts.granularity(level), *_model_input(parts))
    return (*head, *parts.region[:3], *below_county(parts), str(parts.region.code or ""), *match_keys(parts, level))


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Parsing makes no cycles, and the collector would walk the gazetteer and the caches again and again."""
    running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if running:
            gc.enable()


def parse_places(texts: Iterable[str | None], level: MatchLevel) -> pa.Table:
    """A row for each text. Addresses with one `key` differ in nothing that counts at this level.

    `detail` is higher for an address that stands better for its entity: more parts, and none finer than the level.
    `door` is there even where the level ignores it.
    """
    with _collector_paused():
        rows = pa.array([_row(text, level) for text in texts], _ROW)
    cells, starts = rows.flatten(), np.arange(len(rows)) * len(_COLUMNS)
    columns = {name: cells.take(starts + number) for number, name in enumerate(_COLUMNS)}
    given = {name: pc.binary_length(columns[name]).to_numpy() > 0 for name in SHOWN_COLUMNS}
    detail = np.sum(list(given.values()), axis=0, dtype=np.int8)
    columns["door"] = pc.utf8_trim(pc.binary_join_element_wise(*(columns[name] for name in _DOOR), "/"), "/")
    if level == "building":
        detail[given["unit"] | given["floor"] | given["room"]] -= 50
        columns |= dict.fromkeys(_DOOR, pa.repeat("", len(rows)))
    identifying = pc.binary_join_element_wise(*(columns[name] for name in _IDENTIFYING), "\n")
    key = pc.if_else(pc.equal(columns["granularity"], "none"), columns["address"], identifying)
    return pa.table({"key": digests(key), "spelling": digests(columns["address"]), "detail": detail} | columns)
