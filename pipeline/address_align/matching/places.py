"""Parsed addresses as an Arrow table, with everything that later stages compare."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.arrays import digests
from address_align.matching.codes import code_keys
from address_align.matching.keys import name_keys, region_keys, street_keys
from address_align.matching.model_texts import texts_down_to_building, whole_texts
from address_align.parsing.issues import Issue
from address_align.parsing.kinds import DOORS, SITES, Kind
from address_align.parsing.numbers import NUMERALS, counted_in_digits
from address_align.parsing.parser import Parsed, Parser
from address_align.parsing.parts import site_columns
from address_align.parsing.schema import GRANULARITIES, PARTS, MatchLevel
from address_align.parsing.spans import Spans
from address_align.strings import EMPTY, NEWLINE, is_given, joined, only_where

_DOOR_PARTS = ("unit", "floor", "room")
_DOOR_PENALTY = 50

TEXT_KEYS = (
    "cities", "township_key", "village_key", "area_key", "road_key", "road_type", "road_section", "crossing_key",
    "bearing_key", "zones", "number_key", "building_key", "unit_key", "floor_key", "room_key", "codes", "joined_codes",
    "all_codes", "door_codes", "place_key", "tenant_key", "name_key", "name_as_written", "last_name", "name_numbers",
    "landmark", "fewest_codes", "village", "road", "bearing", "text", "whole_text", "county_key", "remainder",
    "written_floor", "indoor_zones",
)  # fmt: skip
OTHER_KEYS = (
    "key", "identity", "status", "province_code", "county_code", "is_district", "is_outlying", "is_rural", "is_village",
    "is_chain", "named_after_number", "has_door", "numbered_off_road", "is_beside", "granularity", "township_has_title",
)  # fmt: skip
# All that rules and a model read of an address.
COMPARED = ("address", "kinds", "whole_kinds", *TEXT_KEYS, *OTHER_KEYS)


def _remainders_that_count(spans: Spans, remainders: Spans, level: MatchLevel) -> pa.Array:
    """The 商铺 of 301号商铺 says nothing of the building."""
    if level == "door":
        return remainders.joined(remainders.are(Kind.REMAINDER))
    both = spans.plus(remainders)
    return both.joined(both.are(Kind.REMAINDER) & ~both.anywhere_after(both.are(*DOORS)))


def _identity(columns: dict[str, pa.Array], remainders: pa.Array, level: MatchLevel) -> pa.Array:
    """All that an address says below its township, in one text."""
    # A crossing is one place whichever road is named first.
    swap = pc.and_(pc.greater(columns["road"], columns["crossing"]), pc.equal(columns["number"], EMPTY))
    roads = [pc.if_else(swap, columns[x], columns[y]) for x, y in (("crossing", "road"), ("road", "crossing"))]
    names = ["area", "village", "number", "all_names", "landmark", "phase", "building", "road_section", "bearing_key"]
    door = joined(columns["unit"], columns["floor_key"], columns["room"], separator=NEWLINE)
    if level == "building":  # A room tells tenants apart, so it stays with one.
        door = only_where(is_given(columns["tenant"]), door)
    return joined(*roads, *(columns[name] for name in names), door, remainders, separator=NEWLINE)


def _detail(columns: dict[str, pa.Array], level: MatchLevel) -> np.ndarray:
    """Higher for an address that stands better for its entity: more parts, and none finer than the level."""
    detail = np.stack([is_given(columns[name]) for name in PARTS]).sum(0).astype(np.int8)
    if level == "building":
        detail[columns["has_door"]] -= _DOOR_PENALTY
    # Two addresses in one cell have many parts, and stand well for neither place.
    return np.where(columns["issues"].to_numpy() & Issue.SEVERAL_ADDRESSES.value, detail // 2, detail)


def parse_places(texts: Iterable[str | None], parser: Parser, level: MatchLevel) -> pa.Table:
    return places_at(parser(texts), level)


def places_at(parsed: Parsed, level: MatchLevel) -> pa.Table:
    """A row for each text of a door's parse. Addresses with one `key` differ in nothing that counts at this level."""
    parts, written, remainders = parsed.at(level)
    shown = dict(zip(parts.column_names, parts.columns, strict=True))
    # Results show 东四十条 as it is written, but it is compared as 东40条.
    spans = written.rewritten(written.matching(written.are(*SITES), f"[{NUMERALS}]|期"), counted_in_digits)
    compared = parts if spans is written else pa.table(shown | site_columns(spans, parts["unplaced"]))
    keys = region_keys(compared) | street_keys(compared, spans) | name_keys(spans) | code_keys(spans, level)
    columns = shown | keys | texts_down_to_building(parts, spans) | whole_texts(parts, written, remainders)

    in_digits = {name: compared[name] for name in ("area", "village", "road", "crossing")}
    identity = _identity(columns | in_digits, _remainders_that_count(spans, remainders, level), level)
    divisions = [columns[name] for name in ("cities", "division_code", "county", "township_key")]
    says_nothing = pa.array(parts["granularity"].to_numpy() == GRANULARITIES.index("none"))
    columns["key"] = digests(
        pc.if_else(says_nothing, parts["address"], joined(*divisions, identity, separator=NEWLINE))
    )
    columns["identity"] = digests(identity)
    columns["spelling"] = digests(parts["address"])
    columns["detail"] = _detail(columns, level)
    if level != "door":
        columns |= dict.fromkeys(_DOOR_PARTS, pa.repeat(EMPTY, len(parts)))
    del columns["all_names"]
    return pa.table(columns)
