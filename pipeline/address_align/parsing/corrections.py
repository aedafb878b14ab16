"""What a value's neighbours show about it, which the tagger does not always see."""

import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from address_align.arrays import starts_of_runs
from address_align.parsing.divisions_in_names import with_divisions_split_off
from address_align.parsing.kinds import CODES, DOORS, INDOORS, NAMES, Kind
from address_align.parsing.spans import Cut, Spans
from address_align.parsing.words import listed, table
from address_align.strings import DASH, holds_for, join_by_row, map_distinct

_PLACES = listed("places")
_ROAD_CODE = re.compile(f"[{''.join(table('road_codes'))}]\\d{{3}}")
_KILOMETRE_MARK = re.compile(r"K\d+(?:\+\d+)?|(?:\d+(?:\.\d+)?)(?:公里|KM)(?:\+?\d+[米M]?)?处?|\D\D?[\d.]+公里处")
_SIDE = re.compile("[东西南北中左右前后]{1,2}[侧边面端头户门]?")
_LONG_CODE = re.compile(r"[A-Z]{0,2}\d{3,5}[A-Z]?")
_SHORT_CODE = re.compile(r"[A-Z]?\d\d?")
_STALL = re.compile(r"\d{3,4}|\d+-\d+")
_PLAIN_NUMBER = re.compile(r"\d{1,3}(?:-\d+)?")
_ENDS_WITH_ROAD = re.compile(r"(..+?[市区县])(.+[路街道])")
_STARTS_WITH_NUMBER = re.compile(r"(\d+)号院?+(...+)")
_YARD = re.compile(r"(..+[路街道巷])(\d+)号院")
_STARTS_WITH_BUILDING = re.compile(r"([A-Z]\d?|\d\d?)-(?!\1\d\d$)((?:\d\d?-)?\d{3,4})")


def _cut_by(pattern: re.Pattern[str], *kinds: Kind) -> Callable[[str], Cut | None]:
    """Cuts a text that fits the pattern into its groups, which get these kinds."""

    def cut(text: str) -> Cut | None:
        match = pattern.fullmatch(text)
        return list(zip(kinds, match.groups(), strict=True)) if match else None

    return cut


def _roads_are_split_off(spans: Spans) -> Spans:
    """A house number stands on a road, also after a division that the tagger does not know: 丰原市中山路31号."""
    divisions = spans.are(Kind.DIVISION) & spans.come_before(Kind.NUMBER)
    return spans.split(divisions, _cut_by(_ENDS_WITH_ROAD, Kind.DIVISION, Kind.ROAD))


def _house_numbers_are_split_off(spans: Spans) -> Spans:
    """白沙大道56号香百合花园 has a house number, and so has the yard 行署路8号院."""
    yards = spans.matching(spans.are(Kind.PLACE), r"\d号院$")
    spans = spans.split(yards, _cut_by(_YARD, Kind.ROAD, Kind.NUMBER))
    numbered = spans.matching(spans.are(Kind.PLACE) & spans.come_after(Kind.ROAD), r"^\d+号")
    return spans.split(numbered, _cut_by(_STARTS_WITH_NUMBER, Kind.NUMBER, Kind.PLACE))


def _buildings_are_split_off(spans: Spans) -> Spans:
    """翠柏花园6-202 is in building 6. But 12-1203 is on floor 12. And what stands before a unit is no room."""
    first_rooms = spans.are(Kind.ROOM) & ~spans.anywhere_after(spans.are(*INDOORS))
    spans = spans.relabelled(spans.written_as(first_rooms & spans.come_before(Kind.UNIT), _SHORT_CODE), Kind.BUILDING)
    rooms = spans.are(Kind.ROOM) & spans.come_after(Kind.PLACE, Kind.PHASE)
    return spans.split(rooms, _cut_by(_STARTS_WITH_BUILDING, Kind.BUILDING, Kind.ROOM))


def _what_follows_a_road_is_a_number(spans: Spans) -> Spans:
    """边城东路17号商铺 is house 17."""
    rooms = spans.are(Kind.ROOM) & spans.come_after(Kind.ROAD) & ~spans.anywhere_after(spans.are(*CODES))
    return spans.relabelled(spans.written_as(rooms, _PLAIN_NUMBER), Kind.NUMBER)


def _road_codes_are_roads(spans: Spans) -> Spans:
    """G323 is a highway, unless a building or a site stands before it."""
    outdoors = ~spans.anywhere_after(spans.are(*CODES, *NAMES))
    return spans.relabelled(spans.written_as(spans.are(*CODES) & outdoors, _ROAD_CODE), Kind.ROAD)


def _kilometre_marks_are_numbers(spans: Spans) -> Spans:
    """长白公路6.5公里处 is a point on the road, as a house number is."""
    after_road = spans.are(Kind.BEARING) & spans.come_after(Kind.ROAD)
    return spans.relabelled(spans.written_as(after_road, _KILOMETRE_MARK), Kind.NUMBER)


def _what_follows_a_floor_is_a_room(spans: Spans) -> Spans:
    """16楼C座, 2楼A区, 401室H区 and 5层8号 each name a room."""
    after_floor = spans.come_after(Kind.FLOOR) & ~spans.come_before(*DOORS, Kind.PHASE)
    after_floor |= spans.come_after(Kind.ROOM) & spans.are(Kind.PHASE)
    is_room = after_floor & spans.are(Kind.BUILDING, Kind.UNIT, Kind.PHASE)
    return spans.relabelled(is_room | (spans.are(Kind.NUMBER) & spans.come_after(*INDOORS)), Kind.ROOM)


def _stalls_are_rooms(spans: Spans) -> Spans:
    """In 三洞桥街61号华业广场809号 the second number is a room's."""
    numbers = spans.are(Kind.NUMBER)
    inner = numbers & spans.anywhere_after(numbers) & spans.come_after(Kind.PLACE) & ~spans.come_before(*INDOORS)
    return spans.relabelled(spans.written_as(inner, _STALL), Kind.ROOM)


def _numbers_in_a_site_are_buildings(spans: Spans) -> Spans:
    """翠柏花园8号 is building 8, unless a building follows."""
    numbers = spans.are(Kind.NUMBER) & spans.come_after(Kind.PLACE, skipping=(Kind.PHASE,))
    numbers &= ~spans.rows_with(spans.are(Kind.BUILDING))[spans.row]
    return spans.relabelled(spans.written_as(numbers, _PLAIN_NUMBER), Kind.BUILDING)


def _is_on_another_floor(floor: str, room: str) -> bool:
    return floor.isdecimal() and room.isdecimal() and len(room) == 3 and room[0] != floor


def _floors_without_their_room_are_buildings(spans: Spans) -> Spans:
    """In 安贞西里12楼502 the room is on floor 5, so 12楼 is a building."""
    floors = spans.are(Kind.FLOOR) & spans.come_after(Kind.PLACE, Kind.PHASE) & spans.come_before(Kind.ROOM)
    if not floors.any():
        return spans
    floors &= ~spans.anywhere_after(spans.are(*CODES))
    at = np.flatnonzero(floors)
    floors[at] = list(map(_is_on_another_floor, spans.text.take(at).to_pylist(), spans.text.take(at + 1).to_pylist()))
    return spans.relabelled(floors, Kind.BUILDING)


def _long_units_are_rooms(spans: Spans) -> Spans:
    """Fujian writes room 1203 as 1203单元."""
    last_units = spans.are(Kind.UNIT) & ~spans.come_before(Kind.FLOOR, Kind.ROOM)
    return spans.relabelled(spans.written_as(last_units, _LONG_CODE), Kind.ROOM)


def _sides_of_a_floor_are_rooms(spans: Spans) -> Spans:
    """4楼东侧 is not 4楼西侧."""
    sides = spans.written_as(spans.are(Kind.BEARING, *NAMES) & spans.come_after(*DOORS), _SIDE)
    return spans.relabelled(sides, Kind.ROOM)


def _names_indoors_are_tenants(spans: Spans) -> Spans:
    """In 3栋501远帆贸易 the name is a firm's. In 3栋501翠柏花园 it is still the estate's."""
    tenants = spans.are(Kind.PLACE) & spans.come_after(*DOORS)
    if tenants.any():
        tenants[tenants] = holds_for(lambda name: not name.endswith(_PLACES), spans.text.filter(tenants))
    return spans.relabelled(tenants, Kind.TENANT)


def _without_repeats(spans: Spans) -> Spans:
    """莲富路209号莲富路209号 is read once, and so is 7栋503室7栋503. The second 1 of 3栋1-1 is no repeat."""
    value = spans.text.dictionary_encode().indices.to_numpy().astype(np.int64)
    identity = (spans.row.astype(np.int64) << 32 | value) * len(Kind) + spans.kind
    is_code = spans.are(*CODES)
    # Of a road that is named twice, the one with the house number stays. Of a door, the one after the divisions does.
    numbered_road = spans.are(Kind.ROAD) & spans.come_before(Kind.NUMBER)
    leading_code = is_code & ~spans.anywhere_after(~is_code)
    order = np.argsort(leading_code.astype(np.int8) - numbered_road, kind="stable")
    is_original = np.zeros(len(identity), bool)
    is_original[order[np.unique(identity[order], return_index=True)[1]]] = True
    # A code is a repeat only in a run of repeats that starts again from a name, or from a building after a door.
    starts_again = ~is_code | leading_code | (spans.are(Kind.BUILDING) & spans.come_after(*DOORS))
    starts_again |= spans.are(Kind.FLOOR) & ~spans.come_before(*DOORS)  # 1层附7一层
    in_such_a_run = starts_again | (spans.last_before(starts_again & ~is_original) > spans.last_before(is_original))
    # The second 医院 of 医院对面医院 is the place itself.
    was_landmark = spans.are(*NAMES) & spans.come_after(Kind.BEARING)
    return spans.filter(is_original | ~in_such_a_run | was_landmark)


def _houses_of_a_village_are_numbers(spans: Spans) -> Spans:
    """王桥村58号 is a house. Elsewhere a building's 号 says what 栋 does."""
    with_word = spans.matching(spans.are(Kind.BUILDING), "号$")
    in_village = spans.come_after(Kind.VILLAGE, skipping=(Kind.PHASE, Kind.BEARING))
    return spans.rewritten(with_word, lambda code: code.rstrip("号")).relabelled(with_word & in_village, Kind.NUMBER)


def _chosen_building(code: str) -> str:
    """A form's list may be followed by the choice from it: A栋、B栋B栋 is B."""
    *listed_codes, last = re.split("[-、.]", code)
    if last not in listed_codes or (last.isdecimal() and set(listed_codes) != {last}):
        return code
    return "-".join([*(other for other in listed_codes if other.isdecimal() != last.isdecimal()), last])


def _codes_of_one_kind_are_one(spans: Spans) -> Spans:
    """27层28层 is 27-28层. A side needs no dash: 北10栋."""
    goes_on = spans.are(*INDOORS) & ~starts_of_runs(spans.row, spans.kind)
    if not goes_on.any():
        return spans
    merged = spans.filter(~goes_on)
    texts = join_by_row(spans.text, (~goes_on).cumsum() - 1, len(merged.row), DASH)
    texts = pc.replace_substring_regex(texts, "([东西南北])-", r"\1")
    several_buildings = (np.roll(goes_on, -1) & spans.are(Kind.BUILDING))[~goes_on]
    chosen = map_distinct(_chosen_building, texts.filter(several_buildings))
    return replace(merged, text=pc.replace_with_mask(texts, several_buildings, chosen))


_CORRECTIONS = (
    with_divisions_split_off,
    _houses_of_a_village_are_numbers,
    _roads_are_split_off,
    _house_numbers_are_split_off,
    _road_codes_are_roads,
    _what_follows_a_road_is_a_number,
    _stalls_are_rooms,
    _numbers_in_a_site_are_buildings,
    _buildings_are_split_off,
    _kilometre_marks_are_numbers,
    _what_follows_a_floor_is_a_room,
    _floors_without_their_room_are_buildings,
    _long_units_are_rooms,
    _sides_of_a_floor_are_rooms,
    _names_indoors_are_tenants,
    _without_repeats,
    _codes_of_one_kind_are_one,
    _buildings_are_split_off,  # again, since the tagger may have cut 16-3-904 into two rooms
)


def corrected(spans: Spans) -> Spans:
    for correct in _CORRECTIONS:
        spans = correct(spans)
    return spans
