"""From the spans of each address to its columns, and whether they say enough to match it."""

import re

import numpy as np
import pyarrow as pa

from address_align.parsing.kinds import DOORS, INDOORS, Kind
from address_align.parsing.numbers import MASK
from address_align.parsing.regions import TOWNSHIP_MARK, Region, find_region
from address_align.parsing.schema import FINEST_FIRST, MatchLevel
from address_align.parsing.spans import Spans
from address_align.strings import DASH, EMPTY, contains, holds_for, is_given, joined, map_to_columns, only_where, spaced

_NAMED = (Kind.NUMBER, Kind.PLACE, Kind.PHASE, Kind.TENANT)
_INDUSTRIAL_ESTATE = re.compile(r"\w\w(?:工业|产业|科技|物流)(?:园区?|区)$")

Columns = dict[str, pa.Array]


def region_columns(spans: Spans) -> Columns:
    """The fields of each address's Region."""
    marks = only_where(spans.are(Kind.TOWNSHIP), pa.scalar(TOWNSHIP_MARK))
    words = spans.joined(spans.are(Kind.DIVISION, Kind.TOWNSHIP), texts=joined(marks, spans.text))
    return map_to_columns(find_region, words, Region)


def house_numbers(spans: Spans) -> np.ndarray:
    """The first number of each address that is counted along a road."""
    on_road = spans.are(Kind.NUMBER) & spans.come_after(Kind.ROAD, skipping=(Kind.BEARING, Kind.PHASE, Kind.LANDMARK))
    return on_road & ~spans.anywhere_after(on_road)


def _main_roads(spans: Spans) -> np.ndarray:
    """The road that the house number is on, or else the first."""
    roads = spans.are(Kind.ROAD)
    numbered = np.zeros(len(roads), bool)
    numbered[spans.last_before(roads)[house_numbers(spans)]] = True
    first = roads & ~spans.anywhere_after(roads)
    return numbered | (first & ~spans.rows_with(numbered)[spans.row])


def site_columns(spans: Spans, unplaced: pa.Array) -> Columns:
    main_roads = _main_roads(spans)
    return {
        "area": spaced(unplaced, spans.joined(spans.are(Kind.AREA))),
        "village": spans.joined(spans.are(Kind.VILLAGE)),
        "road": spans.joined(main_roads, EMPTY),
        "crossing": spans.joined(spans.are(Kind.ROAD) & ~main_roads),
    }


def part_columns(spans: Spans, regions: Columns) -> Columns:
    columns = {kind.name.lower(): spans.joined(spans.are(kind)) for kind in _NAMED}
    columns |= {kind.name.lower(): spans.joined(spans.are(kind), DASH) for kind in INDOORS}
    columns["bearing"] = spans.joined(spans.are(Kind.BEARING, Kind.LANDMARK))
    return regions | columns | site_columns(spans, regions["unplaced"])


def given_parts(parts: Columns) -> dict[str, np.ndarray]:
    return {name: is_given(parts[name]) for name in FINEST_FIRST}


def granularity(has: dict[str, np.ndarray], level: MatchLevel) -> np.ndarray:
    """The finest thing that each address names, of those that count at this level."""
    given = np.array([*(has[name] for name in FINEST_FIRST), np.ones(len(has["road"]), bool)])
    if level != "door":
        given[: len(DOORS)] = False
    return given.argmax(0).astype(np.int8)


def is_vague(parts: Columns, has: dict[str, np.ndarray], level: MatchLevel) -> np.ndarray:
    """Whether many places fit an address equally well. A masked number (2**号) says nothing."""
    number_is_masked = contains(parts["number"], MASK)
    has_number = has["number"] & ~number_is_masked
    counted = ("building", "unit", "floor", "room") if level == "door" else ("building",)
    masked = contains(joined(*(parts[name] for name in counted)), MASK)
    masked |= number_is_masked & ~has["place"]
    located = has["road"] | has["village"] | has["area"]
    exact = has["place"] | has["tenant"] | (has["crossing"] & is_given(parts["bearing"]))
    exact |= (has_number | has["building"]) & (located | has["township"])
    exact |= has_number & has["phase"]
    if level == "door":
        exact |= has["room"] & (located | has["township"])
        exact |= (has["unit"] | has["floor"]) & located
    else:
        exact |= (has["area"] & has["phase"]) | holds_for(_INDUSTRIAL_ESTATE.search, parts["area"])
    if level == "building":
        exact |= has["road"] | has["village"]
    return masked | ~exact
