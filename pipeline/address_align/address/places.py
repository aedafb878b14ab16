"""Parsed addresses as an Arrow table, with everything that later stages compare."""

from collections.abc import Iterable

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
_COLUMNS = ("key_text", "door", "address", "status", "granularity", *MODEL_COLUMNS, *SHOWN_COLUMNS, *Keys._fields)
_ROW = pa.list_(pa.string(), len(_COLUMNS))
_DOOR = ("unit", "floor", "room")
_AT_SHOWN, _AT_DOOR = (list(map(_COLUMNS.index, names)) for names in (SHOWN_COLUMNS, _DOOR))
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
    keys, granularity, code = match_keys(parts, level), parts.granularity(level), str(parts.region.code or "")
    key_text = "\n".join((
        code, parts.region.county, keys.township_key, parts.village, parts.area, keys.road_type, keys.identity,
        keys.phase_key, keys.building_key, keys.door_key,
    ))  # fmt: skip
    door = f"{parts.unit}/{parts.floor}/{parts.room}".strip("/")
    head = (parts.address if granularity == "none" else key_text, door, parts.address, status(text, parts, level))
    return (*head, granularity, *_model_input(parts), *parts.region[:3], *below_county(parts), code, *keys)


def parse_places(texts: Iterable[str | None], level: MatchLevel) -> pa.Table:
    """A row for each text. Addresses with one `key` differ in nothing that counts at this level.

    `detail` is higher for an address that stands better for its entity: more parts, and none finer than the level.
    `door` is there even where the level ignores it.
    """
    rows = pa.array([_row(text, level) for text in texts], _ROW)
    cells = rows.flatten().take(np.arange(len(rows) * len(_COLUMNS)).reshape(-1, len(_COLUMNS)).T.ravel())
    columns = {name: cells.slice(number * len(rows), len(rows)) for number, name in enumerate(_COLUMNS)}
    given = pc.binary_length(cells).to_numpy().reshape(len(_COLUMNS), -1) > 0
    detail = given[_AT_SHOWN].sum(axis=0, dtype=np.int8)
    if level == "building":
        detail[given[_AT_DOOR].any(axis=0)] -= 50
        columns |= dict.fromkeys(_DOOR, pa.repeat("", len(rows)))
    key, spelling = digests(columns.pop("key_text")), digests(columns["address"])
    return pa.table({"key": key, "spelling": spelling, "detail": detail} | columns)
