"""Parsed addresses as an Arrow table, with everything that later stages compare."""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.arrays import digests
from address_align.matching.codes import code_keys
from address_align.matching.keys import name_keys, region_keys, street_keys
from address_align.parsing.kinds import DOORS, Kind
from address_align.parsing.names import stem
from address_align.parsing.parser import Parser
from address_align.parsing.schema import GRANULARITIES, PARTS, MatchLevel
from address_align.parsing.spans import Spans
from address_align.parsing.standard import with_suffixes
from address_align.strings import EMPTY, NEWLINE, is_given, join_by_row, joined, map_distinct, only_where

MAX_MODEL_TEXT = 56
# The letter that a model is given for each kind. Every model folder depends on these, so they never change.
MODEL_LETTERS = {
    Kind.AREA: "a", Kind.VILLAGE: "v", Kind.ROAD: "r", Kind.NUMBER: "n", Kind.PLACE: "p", Kind.PHASE: "h",
    Kind.BUILDING: "b", Kind.TENANT: "s", Kind.BEARING: "d",
}  # fmt: skip
_COUNTY, _TOWNSHIP, _TENANT_IN_ROOM = pa.scalar("c"), pa.scalar("t"), pa.scalar("m")
_LETTER_OF_KIND = pa.array([MODEL_LETTERS.get(kind, "") for kind in Kind])
_DOOR_PARTS = ("unit", "floor", "room")
_DOOR_PENALTY = 50

MODEL_COLUMNS = ("text", "kinds")
TEXT_KEYS = (
    "cities", "township_key", "village_key", "area_key", "road_key", "road_type", "road_section", "crossing_key",
    "bearing_key", "zones", "number_key", "building_key", "unit_key", "floor_key", "room_key", "codes", "joined_codes",
    "all_codes", "door_codes", "place_key", "tenant_key", "name_key", "name_as_written", "last_name", "name_numbers",
    "landmark", "codes_without_unit", "village", "road", "bearing", "text",
)  # fmt: skip
OTHER_KEYS = (
    "key", "identity", "status", "province_code", "county_code", "is_district", "is_outlying", "is_rural", "is_village",
    "is_chain", "named_after_number", "has_door", "numbered_off_road", "is_beside", "granularity",
)  # fmt: skip
# All that rules and a model read of an address.
COMPARED = ("address", "kinds", *TEXT_KEYS, *OTHER_KEYS)


@lru_cache(maxsize=1 << 13)
def _short_county(county: str) -> str:
    return stem(county)[:4]


def _model_input(parts: pa.Table, spans: Spans) -> dict[str, pa.Array]:
    """The address from its county down to its building, and a letter for each character's kind."""
    in_room = spans.are(Kind.TENANT) & spans.rows_with(spans.are(*DOORS))[spans.row]
    read = spans.are(*MODEL_LETTERS)
    spans, in_room = spans.filter(read), in_room[read]
    words = with_suffixes(spans)
    letters = pc.if_else(pa.array(in_room), _TENANT_IN_ROOM, _LETTER_OF_KIND.take(spans.kind))
    county, township = map_distinct(_short_county, parts["county"]), parts["township"]
    text = joined(county, township, join_by_row(words, spans.row, spans.count, EMPTY))
    kinds = joined(
        pc.binary_repeat(_COUNTY, pc.utf8_length(county)),
        pc.binary_repeat(_TOWNSHIP, pc.utf8_length(township)),
        join_by_row(pc.binary_repeat(letters, pc.utf8_length(words)), spans.row, spans.count, EMPTY),
    )
    return {name: pc.utf8_slice_codeunits(own, -MAX_MODEL_TEXT) for name, own in (("text", text), ("kinds", kinds))}


def _identity(columns: dict[str, pa.Array], level: MatchLevel) -> pa.Array:
    """All that an address says below its township, in one text."""
    # A crossing is one place whichever road is named first.
    swap = pc.and_(pc.greater(columns["road"], columns["crossing"]), pc.equal(columns["number"], EMPTY))
    roads = [pc.if_else(swap, columns[x], columns[y]) for x, y in (("crossing", "road"), ("road", "crossing"))]
    names = ["area", "village", "number", "all_names", "landmark", "phase", "building", "road_section", "bearing_key"]
    door = joined(columns["unit"], columns["floor_key"], columns["room"], separator=NEWLINE)
    if level == "building":  # A room tells tenants apart, so it stays with one.
        door = only_where(is_given(columns["tenant"]), door)
    return joined(*roads, *(columns[name] for name in names), door, separator=NEWLINE)


def _detail(columns: dict[str, pa.Array], level: MatchLevel) -> np.ndarray:
    """Higher for an address that stands better for its entity: more parts, and none finer than the level."""
    detail = np.stack([is_given(columns[name]) for name in PARTS]).sum(0).astype(np.int8)
    if level == "building":
        detail[columns["has_door"]] -= _DOOR_PENALTY
    return detail


def parse_places(texts: Iterable[str | None], parser: Parser, level: MatchLevel) -> pa.Table:
    """A row for each text. Addresses with one `key` differ in nothing that counts at this level."""
    parts, spans = parser(texts, level)
    columns = dict(zip(parts.column_names, parts.columns, strict=True))
    columns |= region_keys(parts) | street_keys(parts, spans) | name_keys(spans)
    columns |= code_keys(spans, level) | _model_input(parts, spans)

    identity = _identity(columns, level)
    divisions = [columns[name] for name in ("cities", "division_code", "county", "township_key")]
    says_nothing = pa.array(parts["granularity"].to_numpy() == GRANULARITIES.index("none"))
    columns["key"] = digests(
        pc.if_else(says_nothing, parts["address"], joined(*divisions, identity, separator=NEWLINE))
    )
    columns["identity"] = digests(identity)
    columns["spelling"] = digests(parts["address"])
    columns["detail"] = _detail(columns, level)
    columns["door"] = joined(*(parts[name] for name in _DOOR_PARTS), separator=NEWLINE)
    if level == "building":
        columns |= dict.fromkeys(_DOOR_PARTS, pa.repeat(EMPTY, len(parts)))
    del columns["all_names"]
    return pa.table(columns)
