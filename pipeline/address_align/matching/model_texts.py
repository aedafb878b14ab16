"""An address as a model reads it: its values in the order written, and a letter for the kind of each character."""

from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.parsing.kinds import DOORS, SITES, Kind
from address_align.parsing.names import stem
from address_align.parsing.numbers import all_in_digits
from address_align.parsing.spans import Spans
from address_align.parsing.standard import with_suffixes
from address_align.strings import EMPTY, Column, join_by_row, joined, map_distinct

MAX_MODEL_TEXT = 56
# Every model folder depends on these letters and on their order, so they never change.
LETTERS = "ctavrnphbufosdxmyl"
_CITY, _COUNTY, _TOWNSHIP, _TENANT_IN_ROOM = "yctm"
_DOWN_TO_BUILDING = {
    Kind.AREA: "a", Kind.VILLAGE: "v", Kind.ROAD: "r", Kind.NUMBER: "n", Kind.PLACE: "p", Kind.PHASE: "h",
    Kind.BUILDING: "b", Kind.TENANT: "s", Kind.BEARING: "d",
}  # fmt: skip
_ALL = _DOWN_TO_BUILDING | {Kind.UNIT: "u", Kind.FLOOR: "f", Kind.ROOM: "o", Kind.REMAINDER: "x", Kind.LANDMARK: "l"}
_LETTER_OF_KIND = pa.array([_ALL.get(kind, "") for kind in Kind])


@lru_cache(maxsize=1 << 13)
def _short_division(name: str) -> str:
    return stem(name)[:4]


@lru_cache(maxsize=1 << 13)
def _titled_county(name: str) -> str:
    """A county is not a district, so its title stays."""
    return name if len(name) <= 5 else name[:4] + name[-1]


def _in_rooms(spans: Spans) -> np.ndarray:
    return spans.are(Kind.TENANT) & spans.rows_with(spans.are(*DOORS))[spans.row]


def _written(divisions: list[tuple[str, Column]], spans: Spans, read: np.ndarray) -> tuple[pa.Array, pa.Array]:
    """The end of the text, and its letters. Each of the `divisions` is a letter and a column."""
    in_room = _in_rooms(spans)[read]
    spans = spans.filter(read)
    words = with_suffixes(spans)
    letters = pc.if_else(pa.array(in_room), _TENANT_IN_ROOM, _LETTER_OF_KIND.take(spans.kind))
    text = joined(*(names for _, names in divisions), join_by_row(words, spans.row, spans.count, EMPTY))
    kinds = joined(
        *(pc.binary_repeat(letter, pc.utf8_length(names)) for letter, names in divisions),
        join_by_row(pc.binary_repeat(letters, pc.utf8_length(words)), spans.row, spans.count, EMPTY),
    )
    return pc.utf8_slice_codeunits(text, -MAX_MODEL_TEXT), pc.utf8_slice_codeunits(kinds, -MAX_MODEL_TEXT)


def whole_texts(parts: pa.Table, spans: Spans, remainders: Spans) -> dict[str, pa.Array]:
    """All that an address says below its province. Numerals are digits, so that 第四医院 reads as 第4医院."""
    divisions = [
        (_CITY, map_distinct(_short_division, parts["city"])),
        (_COUNTY, map_distinct(_titled_county, parts["county"])),
        (_ALL[Kind.REMAINDER], parts["unplaced"]),
        (_TOWNSHIP, parts["township"]),
    ]
    spans = spans.rewritten(spans.matching(spans.are(*SITES), "[一二三四五六七八九十]"), all_in_digits).plus(remainders)
    text, kinds = _written(divisions, spans, spans.are(*_ALL))
    return {"whole_text": text, "whole_kinds": kinds}


def texts_down_to_building(parts: pa.Table, spans: Spans) -> dict[str, pa.Array]:
    """From the county down. Blocking compares these, and a `characters` model reads them."""
    divisions = [(_COUNTY, map_distinct(_short_division, parts["county"])), (_TOWNSHIP, parts["township"])]
    text, kinds = _written(divisions, spans, spans.are(*_DOWN_TO_BUILDING))
    return {"text": text, "kinds": kinds}
