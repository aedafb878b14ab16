"""Buildings and doors as sequences of codes, whatever their labels: 4栋21-6 and 4栋21楼6号 are both `4 21 6`."""

from functools import lru_cache
from itertools import product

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
_MOST_PADDED = 4
_COMPOUND = r"^(?:[A-Z]-?|\d\d?-)\d"  # A506, 1-15-6


@lru_cache(maxsize=1 << 16)
def _tokens(code: str) -> str:
    return " ".join(numbers.tokens(code))


@lru_cache(maxsize=1 << 16)
def _building_tokens(code: str) -> str:
    return " ".join(numbers.building_tokens(code))


def _first_token(tokens: str) -> str:
    return tokens.partition(" ")[0]


def _each_once(tokens: str) -> str:
    """5号楼5-108 may be 5号楼108."""
    return " ".join(dict.fromkeys(tokens.split()))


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


def _ways_to_join(codes: str) -> set[str]:
    first, *others = codes.split()
    padded = ((code, "0" + code) if len(code) == 1 else (code,) for code in others[:_MOST_PADDED])
    return {"".join([first, *way, *others[_MOST_PADDED:]]) for way in product(*padded)}


def may_run_together(a: str, b: str) -> bool:
    """6 1202 may be 61202, and 21 6 may be 2106. But 1 12 is not 11 2, and 2 1016 is not 2116.

    A number that has run together has three digits or more: 2 1 is not 21.
    """
    short, long = sorted((a.split(), b.split()), key=len)
    is_joined = len(short) < len(long) and max(map(len, short), default=0) >= 3
    return is_joined and not _ways_to_join(a).isdisjoint(_ways_to_join(b))


def run_together(codes: Column) -> Column:
    """Equal for all sequences that `may_run_together`, and for some more."""
    return pc.replace_substring(pc.replace_substring(codes, " ", ""), "0", "")


def code_keys(spans: Spans, level: MatchLevel) -> dict[str, pa.Array | np.ndarray]:
    on_road, beside = house_numbers(spans), _beside_a_building(spans)
    names_after_codes = spans.rows_with(spans.are(*NAMES) & spans.anywhere_after(spans.are(*CODES) & ~on_road))
    written_floor = spans.joined(spans.are(Kind.FLOOR))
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
    # A room with three digits needs no floor.
    floor_of_long_room = (
        spans.are(Kind.FLOOR) & spans.rows_with(spans.matching(spans.are(Kind.ROOM), r"\d{3}"))[spans.row]
    )
    is_compound = spans.matching(~on_road & ~spans.anywhere_after(~on_road) & ~spans.are(Kind.FLOOR), _COMPOUND)
    house, codes = sequence(on_road), sequence(at_level)
    return {
        "number_key": house,
        "building_key": sequence(buildings),
        "unit_key": sequence(spans.are(Kind.UNIT)),
        "floor_key": sequence(spans.are(Kind.FLOOR)),
        "written_floor": written_floor,  # also where the room says it again
        "room_key": sequence(spans.are(Kind.ROOM)),
        "codes": codes,
        "joined_codes": run_together(codes),
        "all_codes": spaced(house, codes),
        "door_codes": codes if level == "door" else sequence(~on_road),
        "fewest_codes": map_distinct(_each_once, sequence(at_level & ~spans.are(Kind.UNIT) & ~floor_of_long_room)),
        "first_of_compound": map_distinct(_first_token, sequence(is_compound)),
        "codes_may_be_street": names_after_codes | (spans.rows_with(off_road) & is_given(house)),
        "is_beside": spans.rows_with(beside),
        "has_door": spans.rows_with(spans.are(*DOORS)),
        "numbered_off_road": spans.rows_with(off_road) & ~is_given(house),
    }
