"""An address written again from its parts, in one order and one spelling."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.parsing.kinds import Kind
from address_align.parsing.parts import Columns
from address_align.parsing.spans import Spans
from address_align.strings import EMPTY, flags, join_by_row, joined, only_where

# Spans of one rank keep the order that they were written in, since 人民路李庄村5号 is not 李庄村人民路5号.
_RANKS = {
    Kind.AREA: 1, Kind.VILLAGE: 2, Kind.ROAD: 2, Kind.PLACE: 3, Kind.BUILDING: 4, Kind.UNIT: 4, Kind.FLOOR: 4,
    Kind.ROOM: 4, Kind.TENANT: 5, Kind.LANDMARK: 6,
}  # fmt: skip
# These stay behind whatever they follow.
_QUALIFIERS = (Kind.NUMBER, Kind.PHASE, Kind.BEARING)
_SUFFIXES = {Kind.NUMBER: "号", Kind.BUILDING: "栋", Kind.UNIT: "单元", Kind.FLOOR: "层", Kind.ROOM: "室"}
_SUFFIX_OF_KIND = pa.array([_SUFFIXES.get(kind, "") for kind in Kind])
_RANK_OF_KIND = np.array([_RANKS.get(kind, 0) for kind in Kind])
_HAS_OWN_ENDING = "(?:[号弄区期处米侧边面端头门户]|公里|KM)$"


def with_suffixes(spans: Spans) -> pa.Array:
    """Each value with the usual word for its kind: 3 as 3栋. 119弄 and 6公里处 have their own."""
    is_code = spans.are(*_SUFFIXES)
    needs_suffix = is_code & ~spans.matching(is_code, _HAS_OWN_ENDING)
    before_building = spans.are(Kind.NUMBER, Kind.PHASE) & spans.come_before(Kind.BUILDING)
    lanes = np.flatnonzero(spans.matching(before_building, "[弄巷]$"))
    kinds = spans.kind.copy()
    kinds[lanes + 1] = Kind.NUMBER  # 119弄6号
    return joined(spans.text, only_where(needs_suffix, _SUFFIX_OF_KIND.take(kinds)))


def _divisions(parts: Columns) -> pa.Array:
    city = only_where(flags(pc.not_equal(parts["city"], parts["province"])), parts["city"])
    unplaced = pc.replace_substring(parts["unplaced"], " ", "")
    return joined(parts["province"], city, parts["county"], unplaced, parts["township"])


def standard_addresses(spans: Spans, parts: Columns) -> pa.Array:
    spans = spans.filter(~spans.are(Kind.DIVISION, Kind.TOWNSHIP))
    words = with_suffixes(spans)
    is_landmark = spans.are(Kind.LANDMARK)
    if is_landmark.any():
        words = joined(only_where(is_landmark, pa.scalar("(")), words, only_where(is_landmark, pa.scalar(")")))
    crosses = spans.are(Kind.ROAD) & spans.come_after(Kind.ROAD) & spans.come_before(Kind.BEARING)
    if crosses.any():
        words = joined(only_where(crosses, pa.scalar("与")), words)

    qualified = spans.last_before(~spans.are(*_QUALIFIERS))
    inherits = spans.are(*_QUALIFIERS) & (qualified >= 0)
    rank = _RANK_OF_KIND[np.where(inherits, spans.kind[qualified], spans.kind)]
    order = np.lexsort((rank, spans.row))
    rest = join_by_row(words.take(order), spans.row, spans.count, EMPTY)
    return joined(_divisions(parts), rest)
