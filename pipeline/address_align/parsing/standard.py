"""An address written again from its parts, in one order and one spelling."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.parsing.kinds import Kind
from address_align.parsing.parts import Columns
from address_align.parsing.schema import PARTS
from address_align.parsing.spans import Spans
from address_align.strings import EMPTY, Column, flags, is_given, join_by_row, joined, matches, only_where

# Spans of one rank keep the order that they were written in, since 人民路李庄村5号 is not 李庄村人民路5号.
_RANKS = {
    Kind.AREA: 1, Kind.VILLAGE: 2, Kind.ROAD: 2, Kind.PLACE: 3, Kind.BUILDING: 4, Kind.UNIT: 4, Kind.FLOOR: 4,
    Kind.ROOM: 4, Kind.TENANT: 5, Kind.LANDMARK: 6,
}  # fmt: skip
# These stay behind whatever they follow.
_QUALIFIERS = (Kind.NUMBER, Kind.PHASE, Kind.BEARING, Kind.REMAINDER)
_NAMED_ONCE = (Kind.NUMBER, Kind.PLACE, Kind.BUILDING)
_SUFFIXES = {Kind.NUMBER: "号", Kind.BUILDING: "栋", Kind.UNIT: "单元", Kind.FLOOR: "层", Kind.ROOM: "室"}
_SUFFIX_OF_KIND = pa.array([_SUFFIXES.get(kind, "") for kind in Kind])
_RANK_OF_KIND = np.array([_RANKS.get(kind, 0) for kind in Kind])
_HAS_OWN_ENDING = "(?:[号弄排区期处米侧边面端头门户]|公里|KM)$"


def with_suffixes(spans: Spans) -> pa.Array:
    """Each value with the usual word for its kind: 3 as 3栋. 119弄 and 6公里处 have their own."""
    is_code = spans.are(*_SUFFIXES)
    needs_suffix = is_code & ~spans.matching(is_code, _HAS_OWN_ENDING)
    before_building = spans.are(Kind.NUMBER, Kind.PHASE) & spans.come_before(Kind.BUILDING)
    lanes = np.flatnonzero(spans.matching(before_building, "[弄巷]$"))
    kinds = spans.kind.copy()
    kinds[lanes + 1] = Kind.NUMBER  # 119弄6号
    return joined(spans.text, only_where(needs_suffix, _SUFFIX_OF_KIND.take(kinds)))


def standard_divisions(parts: Columns) -> list[tuple[Kind, pa.Array]]:
    city = only_where(flags(pc.not_equal(parts["city"], parts["province"])), parts["city"])
    unplaced = pc.replace_substring(parts["unplaced"], " ", "")
    names = (parts["province"], city, parts["county"], unplaced)
    return [*((Kind.DIVISION, name) for name in names), (Kind.TOWNSHIP, parts["township"])]


def _has_no_one_order(spans: Spans) -> np.ndarray:
    """Those that come back to a kind, as a list does: 甲路1号乙园, 丙路2号丁园. Sorting would mix its items."""
    comes_back = np.zeros(len(spans.row), bool)
    for kind in _NAMED_ONCE:
        comes_back |= spans.are(kind) & ~spans.come_after(kind) & spans.anywhere_after(spans.are(kind))
    return spans.rows_with(comes_back)


def standard_words(spans: Spans) -> Spans:
    """What follows the township, in the standard's order and spelling."""
    spans = spans.filter(~spans.are(Kind.DIVISION, Kind.TOWNSHIP))
    qualified = spans.last_before(~spans.are(*_QUALIFIERS))
    inherits = spans.are(*_QUALIFIERS) & (qualified >= 0)
    rank = _RANK_OF_KIND[np.where(inherits, spans.kind[qualified], spans.kind)]
    rank[_has_no_one_order(spans)[spans.row]] = 0
    return replace(spans, text=with_suffixes(spans)).take(np.lexsort((rank, spans.row)))


def standard_addresses(spans: Spans, parts: Columns) -> pa.Array:
    spans = standard_words(spans)
    spans = spans.rewritten(spans.are(Kind.LANDMARK), "({})".format)
    crosses = spans.are(Kind.ROAD) & spans.come_after(Kind.ROAD) & spans.come_before(Kind.BEARING)
    spans = spans.rewritten(crosses, "与{}".format)
    divisions = (names for _, names in standard_divisions(parts))
    return joined(*divisions, join_by_row(spans.text, spans.row, spans.count, EMPTY))


def divisions_in_words(parts: pa.Table) -> Column:
    """How a standard address starts."""
    return joined(*(names for _, names in standard_divisions({name: parts[name] for name in parts.column_names})))


def parts_in_words(parts: pa.Table) -> Column:
    """A standard address from parts alone, for an entity that has them from several members."""
    words = {name: parts[name] for name in parts.column_names}
    words["unplaced"] = pa.repeat(EMPTY, len(parts))  # `area` has them too.
    words["crossing"] = joined(only_where(is_given(parts["crossing"]), pa.scalar("与")), parts["crossing"])
    for kind, suffix in _SUFFIXES.items():
        values = parts[kind.name.lower()]
        needs_suffix = is_given(values) & ~matches(values, _HAS_OWN_ENDING)
        suffixes = only_where(needs_suffix, pa.scalar(suffix))
        if kind == Kind.BUILDING:  # 119弄6号
            suffixes = pc.if_else(needs_suffix & matches(parts["number"], "[弄巷]$"), _SUFFIXES[Kind.NUMBER], suffixes)
        words[kind.name.lower()] = joined(values, suffixes)
    below = joined(*(words[name] for name in PARTS[PARTS.index("area") : PARTS.index("division_code")]))
    return joined(*(names for _, names in standard_divisions(words)), pc.replace_substring(below, " ", ""))
