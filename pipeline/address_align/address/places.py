"""Parsed addresses as an Arrow table, with everything that later stages compare."""

from collections.abc import Iterable
from operator import itemgetter

import pyarrow as pa

from address_align.address.keys import match_keys, stem
from address_align.address.parser import parse, status
from address_align.address.parts import DOOR_KINDS, SHOWN, Kind, MatchLevel, Parts
from address_align.arrays import digests

MAX_MODEL_TEXT = 56
IN_ROOM = "m"  # The model's label for a tenant that comes with a unit, floor or room.

SHOWN_COLUMNS = (*SHOWN, "division_code")
RULE_COLUMNS = (
    "status", "division_code", "cities", "district", "township_key", "village_key", "road_key", "road_type",
    "crossing_key", "number_key", "phase_key", "building_key", "door_key", "locator", "place_name", "tenant_name",
    "name_numbers", "flags", "identity", "spot", "ending",
)  # fmt: skip
MODEL_COLUMNS = ("text", "kinds")
_TEXT_COLUMNS = ("address", "granularity", "terms", "door", *MODEL_COLUMNS, *SHOWN, *RULE_COLUMNS)
_in_column_order = itemgetter(*_TEXT_COLUMNS)
PLACES = pa.schema(
    [
        ("key", pa.int64()),
        ("spelling", pa.int64()),
        ("detail", pa.int8()),
        *((name, pa.string()) for name in _TEXT_COLUMNS),
    ]
)


def _model_input(parts: Parts) -> tuple[str, str]:
    """The address from its county down to its building, and a kind for each character."""
    region = parts.region
    segments = [(Kind.COUNTY, stem(region.county)[:4]), (Kind.TOWNSHIP, region.township), *parts.segments]
    in_room = bool(parts.unit or parts.floor or parts.room)
    text = kinds = ""
    for kind, value in segments:
        if kind not in DOOR_KINDS:
            text += value
            kinds += (IN_ROOM if kind == Kind.TENANT and in_room else kind) * len(value)
    return text[-MAX_MODEL_TEXT:], kinds[-MAX_MODEL_TEXT:]


def _key_text(row: dict[str, str]) -> str:
    fields = ("division_code", "county", "township_key", "village", "area", "road_type", "identity")
    if row["granularity"] == "none":
        return row["address"]
    return "\n".join(row[name] for name in (*fields, "phase_key", "building_key", "door_key"))


def parse_places(texts: Iterable[str | None], level: MatchLevel) -> pa.Table:
    """A row of PLACES for each text. Addresses with one `key` differ in nothing that counts at this level.

    `detail` is higher for an address that stands better for its entity: more parts, and none finer than the level.
    """
    ignored = {} if level == "door" else dict.fromkeys(("unit", "floor", "room"), "")
    values, key_texts, addresses, details = [], [], [], []
    for text in texts:
        parts = parse(text)
        shown = parts.shown()
        row = {**shown, **ignored, **match_keys(parts, level)}
        row.update(address=parts.address, status=status(text, parts, level), granularity=parts.granularity(level))
        row["door"] = f"{parts.unit}/{parts.floor}/{parts.room}".strip("/")  # also where the level ignores it
        row["text"], row["kinds"] = _model_input(parts)
        values.append(_in_column_order(row))
        key_texts.append(_key_text(row))
        addresses.append(parts.address)
        details.append(sum(map(bool, shown.values())) - 50 * any(map(shown.get, ignored)))
    if not values:
        return PLACES.empty_table()
    return pa.table([digests(key_texts), digests(addresses), details, *zip(*values, strict=True)], schema=PLACES)
