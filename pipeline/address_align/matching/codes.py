"""Buildings and doors as sequences of codes, whatever their labels: 4栋21-6 and 4栋21楼6号 are both `4 21 6`."""

from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.parsing import numbers
from address_align.parsing.kinds import CODES, DOORS, NAMES, Kind
from address_align.parsing.parts import house_numbers
from address_align.parsing.schema import MatchLevel
from address_align.parsing.spans import Spans
from address_align.parsing.words import any_of
from address_align.strings import Column, contains, is_given, map_distinct, spaced

_BESIDE = any_of("beside")
_LETTERS = "ABCDEFGH"


@lru_cache(maxsize=1 << 16)
def _tokens(code: str) -> str:
    return " ".join(numbers.tokens(code))


@lru_cache(maxsize=1 << 16)
def _building_tokens(code: str) -> str:
    return " ".join(numbers.building_tokens(code))


def _says_floor(floor: str, room: str) -> bool:
    """Room 1205 says that it is on floor 12."""
    room = room.lstrip(_LETTERS)
    number = room.removeprefix(floor)[:2]
    return room.startswith(floor) and len(number) == 2 and number.isalnum() and number[1].isdigit()


def floors_said_twice(spans: Spans) -> np.ndarray:
    twice = spans.are(Kind.FLOOR) & spans.come_before(Kind.ROOM)
    at = np.flatnonzero(twice)
    if len(at):
        twice[at] = list(map(_says_floor, spans.text.take(at).to_pylist(), spans.text.take(at + 1).to_pylist()))
    return twice


def _beside_a_building(spans: Spans) -> np.ndarray:
    """8号对面 and 4号楼东侧 are other buildings than 8号 and 4号楼. But 8号东侧 may only give the side of the road."""
    bearings = spans.are(Kind.BEARING) & spans.come_after(Kind.NUMBER, Kind.BUILDING) & spans.is_last
    at_a_side = spans.matching(bearings & spans.come_after(Kind.BUILDING), "侧")
    return at_a_side | spans.matching(bearings, _BESIDE)


def run_together(codes: Column) -> Column:
    """Equal for sequences that may be one door: 6 1202 and 61202, or 21 6 and 2106."""
    return pc.replace_substring(pc.replace_substring(codes, " ", ""), "0", "")


def code_keys(spans: Spans, level: MatchLevel) -> dict[str, pa.Array | np.ndarray]:
    on_road, beside = house_numbers(spans), _beside_a_building(spans)
    names_after_codes = spans.rows_with(spans.are(*NAMES) & spans.anywhere_after(spans.are(*CODES) & ~on_road))
    counts = (spans.are(*CODES) & ~floors_said_twice(spans) & ~contains(spans.text, numbers.MASK)) | beside
    spans, on_road, beside = spans.filter(counts), on_road[counts], beside[counts]
    tokens = map_distinct(_tokens, spans.text)
    if (is_building := spans.are(Kind.BUILDING)).any():
        own = map_distinct(_building_tokens, spans.text.filter(is_building))
        tokens = pc.replace_with_mask(tokens, pa.array(is_building), own)
    if beside.any():
        tokens = pc.if_else(pa.array(beside), spans.text, tokens)

    def sequence(marked: np.ndarray) -> pa.Array:
        return spans.joined(marked, texts=tokens)

    # A number that is not on a road counts the houses of a village or a site, as a building's does.
    off_road = spans.are(Kind.NUMBER) & ~on_road
    buildings = is_building | off_road | beside
    at_level = ~on_road if level == "door" else buildings
    house, codes = sequence(on_road), sequence(at_level)
    return {
        "number_key": house,
        "building_key": sequence(buildings),
        "unit_key": sequence(spans.are(Kind.UNIT)),
        "floor_key": sequence(spans.are(Kind.FLOOR)),
        "room_key": sequence(spans.are(Kind.ROOM)),
        "codes": codes,
        "joined_codes": run_together(codes),
        "all_codes": spaced(house, codes),
        "door_codes": codes if level == "door" else sequence(~on_road),
        "codes_without_unit": sequence(at_level & ~spans.are(Kind.UNIT)),
        "codes_may_be_street": names_after_codes | (spans.rows_with(off_road) & is_given(house)),
        "is_beside": spans.rows_with(beside),
        "has_door": spans.rows_with(spans.are(*DOORS)),
        "numbered_off_road": spans.rows_with(off_road) & ~is_given(house),
    }
