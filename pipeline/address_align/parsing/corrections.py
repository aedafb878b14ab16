"""What a value's neighbours show about it, which the tagger does not always see."""

import re
from dataclasses import replace
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.arrays import starts_of_runs
from address_align.parsing.gazetteer import CITY, COUNTY, TOWNSHIP, readings
from address_align.parsing.kinds import CODES, DOORS, INDOORS, NAMES, Kind
from address_align.parsing.spans import Cut, Spans
from address_align.parsing.words import listed, table
from address_align.strings import DASH, holds_for, join_by_row, map_distinct

_PLACES = listed("places")
_ROAD_CODE = re.compile(f"[{''.join(table('road_codes'))}]\\d{{3}}")
_KILOMETRE_MARK = re.compile(r"K\d+(?:\+\d+)?|(?:\d+(?:\.\d+)?)(?:公里|KM)(?:\+?\d+[米M]?)?处?|\D\D?[\d.]+公里处")
_SIDE = re.compile("[东西南北中左右前后]{1,2}[侧边面端头户门]?")
_LONG_CODE = re.compile(r"[A-Z]{0,2}\d{3,5}[A-Z]?")
_TWO_CHARACTERS = re.compile("..")
_STALL = re.compile(r"\d{3,4}|\d+-\d+")
_PLAIN_NUMBER = re.compile(r"\d{1,3}(?:-\d+)?")
_SITES = (Kind.AREA, Kind.VILLAGE, Kind.ROAD, *NAMES)
_STARTS_WITH_CITY = re.compile(r"(..{1,3}?市)(?![场民区])(..+)?")  # not 黄山市场
_STARTS_WITH_COUNTY = re.compile(r"(..{1,3}?[区县])(..+)?")
_ONLY_A_TOWNSHIP = re.compile(r".+(?:镇|乡|街道)")
_STARTS_WITH_TOWNSHIP = re.compile(r"(..{1,3}?)(镇|乡|街道|街办)(..+)?")
_STARTS_WITH_BUILDING = re.compile(r"([A-Z]\d?|\d\d?)-(?!\1\d\d$)((?:\d\d?-)?\d{3,4})")


def _written_as(spans: Spans, candidates: np.ndarray, pattern: re.Pattern[str]) -> np.ndarray:
    """The candidates whose whole value fits the pattern."""
    found = candidates.copy()
    if candidates.any():
        found[candidates] = [bool(pattern.fullmatch(text)) for text in spans.text.filter(candidates).to_pylist()]
    return found


def _is_named(name: str, level: int) -> bool:
    return any(division.level == level for division in readings().get(name, ()))


def _split_off(kind: Kind, start: str, rest: str | None) -> Cut:
    return [(kind, start), (None, rest)] if rest else [(kind, start)]


def _titled_city_first(name: str) -> Cut | None:
    match = _STARTS_WITH_CITY.fullmatch(name)
    if not match or not (_is_named(match[1], CITY) or _is_named(match[1], COUNTY)):
        return None
    return _split_off(Kind.DIVISION, match[1], match[2])


def _cities_are_split_off(spans: Spans) -> Spans:
    """At the start, or after a province, 长春市大马路 is a city and a road."""
    is_province = spans.matching(spans.are(Kind.DIVISION) & spans.is_first, "(?:省|自治区)$")
    first_sites = spans.are(*_SITES) & ~spans.anywhere_after(~is_province)
    return spans.split(first_sites, _titled_city_first)


@lru_cache(maxsize=1 << 16)
def _city_first(name: str) -> Cut | None:
    city = next((name[:size] for size in (4, 3, 2) if _is_named(name[:size], CITY)), None)
    if city is None or len(name) - len(city) == 1:
        return None
    return [(Kind.DIVISION, city)] if city == name else [(Kind.DIVISION, city), (None, name)]


def _a_city_may_come_first(spans: Spans) -> Spans:
    """南通开发区 is in 南通, and so is 南通 翠柏花园. But 东方明珠 and 桃园三期 may be anywhere."""
    is_first = spans.is_first & ~spans.rows_with(spans.are(Kind.DIVISION))[spans.row]
    alone = _written_as(
        spans, is_first & spans.are(Kind.PLACE) & spans.come_before(Kind.PLACE, Kind.ROAD), _TWO_CHARACTERS
    )
    return spans.split((is_first & spans.are(Kind.AREA)) | alone, _city_first)


@lru_cache(maxsize=1 << 16)
def _county_first(name: str) -> Cut | None:
    match = _STARTS_WITH_COUNTY.fullmatch(name)
    if not match or not _is_named(match[1], COUNTY):
        return None
    return _split_off(Kind.DIVISION, match[1], match[2])


def _counties_are_split_off(spans: Spans) -> Spans:
    """After a city, 河西区友谊路 is a district and a road."""
    is_county = spans.matching(spans.are(Kind.DIVISION), "[区县旗]$")
    after_city = spans.come_after(Kind.DIVISION) & ~spans.anywhere_after(is_county)
    return spans.split(spans.are(*_SITES, Kind.PHASE) & after_city, _county_first)


@lru_cache(maxsize=1 << 16)
def _township_first(name: str) -> Cut | None:
    match = _STARTS_WITH_TOWNSHIP.fullmatch(name)
    if not match or not _is_named(match[1], TOWNSHIP):
        return None
    return _split_off(Kind.TOWNSHIP, match[1] + match[2], match[3])


def _townships_are_split_off(spans: Spans) -> Spans:
    """After a county, 城关镇西大街 is a township and a road. A township that is named again is no place."""
    again = _written_as(spans, spans.are(*NAMES) & spans.come_after(Kind.TOWNSHIP), _ONLY_A_TOWNSHIP)
    candidates = (spans.are(*_SITES) & spans.come_after(Kind.DIVISION)) | again
    return spans.split(spans.matching(candidates, "[镇乡]|街[道办]"), _township_first)


def _building_first(room: str) -> Cut | None:
    match = _STARTS_WITH_BUILDING.fullmatch(room)
    return [(Kind.BUILDING, match[1]), (Kind.ROOM, match[2])] if match else None


def _buildings_are_split_off(spans: Spans) -> Spans:
    """翠柏花园6-202 is in building 6. But 12-1203 is on floor 12."""
    return spans.split(spans.are(Kind.ROOM) & spans.come_after(Kind.PLACE, Kind.PHASE), _building_first)


def _what_follows_a_road_is_a_number(spans: Spans) -> Spans:
    """边城东路17号商铺 is house 17."""
    rooms = spans.are(Kind.ROOM) & spans.come_after(Kind.ROAD) & ~spans.anywhere_after(spans.are(*CODES))
    return spans.relabelled(_written_as(spans, rooms, _PLAIN_NUMBER), Kind.NUMBER)


def _road_codes_are_roads(spans: Spans) -> Spans:
    """G323 is a highway, unless a building or a site stands before it."""
    outdoors = ~spans.anywhere_after(spans.are(*CODES, *NAMES))
    return spans.relabelled(_written_as(spans, spans.are(*CODES) & outdoors, _ROAD_CODE), Kind.ROAD)


def _kilometre_marks_are_numbers(spans: Spans) -> Spans:
    """长白公路6.5公里处 is a point on the road, as a house number is."""
    after_road = spans.are(Kind.BEARING) & spans.come_after(Kind.ROAD)
    return spans.relabelled(_written_as(spans, after_road, _KILOMETRE_MARK), Kind.NUMBER)


def _what_follows_a_floor_is_a_room(spans: Spans) -> Spans:
    """16楼C座, 2楼A区 and 5层8号 each name a room."""
    after_floor = spans.come_after(Kind.FLOOR) & ~spans.come_before(*DOORS)
    is_room = after_floor & spans.are(Kind.BUILDING, Kind.UNIT, Kind.PHASE)
    return spans.relabelled(is_room | (spans.are(Kind.NUMBER) & spans.come_after(*INDOORS)), Kind.ROOM)


def _stalls_are_rooms(spans: Spans) -> Spans:
    """In 三洞桥街61号华业广场809号 the second number is a room's."""
    numbers = spans.are(Kind.NUMBER)
    inner = numbers & spans.anywhere_after(numbers) & spans.come_after(Kind.PLACE) & ~spans.come_before(*INDOORS)
    return spans.relabelled(_written_as(spans, inner, _STALL), Kind.ROOM)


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
    return spans.relabelled(_written_as(spans, last_units, _LONG_CODE), Kind.ROOM)


def _sides_of_a_floor_are_rooms(spans: Spans) -> Spans:
    """4楼东侧 is not 4楼西侧."""
    sides = _written_as(spans, spans.are(Kind.BEARING, *NAMES) & spans.come_after(*DOORS), _SIDE)
    return spans.relabelled(sides, Kind.ROOM)


def _names_indoors_are_tenants(spans: Spans) -> Spans:
    """In 3栋501远帆贸易 the name is a firm's. In 3栋501翠柏花园 it is still the estate's."""
    tenants = spans.are(Kind.PLACE) & spans.come_after(*DOORS)
    if tenants.any():
        tenants[tenants] = holds_for(lambda name: not name.endswith(_PLACES), spans.text.filter(tenants))
    return spans.relabelled(tenants, Kind.TENANT)


def _without_repeats(spans: Spans) -> Spans:
    """莲富路209号莲富路209号 is read once. The second 1 of 3栋1-1 is no repeat."""
    value = spans.text.dictionary_encode().indices.to_numpy().astype(np.int64)
    identity = (spans.row.astype(np.int64) << 32 | value) * len(Kind) + spans.kind
    # Of a road that is named twice, the one with the house number stays.
    order = np.argsort(~(spans.are(Kind.ROAD) & spans.come_before(Kind.NUMBER)), kind="stable")
    is_first = np.zeros(len(identity), bool)
    is_first[order[np.unique(identity[order], return_index=True)[1]]] = True
    # A code is a repeat only in a run of repeats that does not go straight on from other codes.
    run_start = spans.last_before(is_first | ~spans.are(*CODES))
    goes_on = spans.are(*CODES) & (run_start >= 0) & spans.are(*CODES)[run_start]
    # The second 医院 of 医院对面医院 is the place itself.
    was_landmark = spans.are(*NAMES) & spans.come_after(Kind.BEARING)
    return spans.filter(is_first | goes_on | was_landmark)


def _only_houses_keep_their_word(spans: Spans) -> Spans:
    """王桥村58号 is a house. Elsewhere a building's 号 says what 栋 does."""
    in_village = spans.come_after(Kind.VILLAGE, skipping=(Kind.PHASE, Kind.BEARING))
    others = spans.are(Kind.BUILDING) & ~in_village
    if not others.any():
        return spans
    return replace(spans, text=pc.if_else(pa.array(others), pc.utf8_rtrim(spans.text, "号"), spans.text))


def _chosen_building(code: str) -> str:
    """A form's list may be followed by the choice from it: A栋、B栋B栋 is B."""
    *listed_codes, last = re.split("[-、.]", code)
    if last not in listed_codes or (last.isdecimal() and set(listed_codes) != {last}):
        return code
    return "-".join([*(other for other in listed_codes if other.isdecimal() != last.isdecimal()), last])


def _codes_of_one_kind_are_one(spans: Spans) -> Spans:
    """27层28层 is 27-28层."""
    goes_on = spans.are(*INDOORS) & ~starts_of_runs(spans.row, spans.kind)
    if not goes_on.any():
        return spans
    merged = spans.filter(~goes_on)
    texts = join_by_row(spans.text, (~goes_on).cumsum() - 1, len(merged.row), DASH)
    several_buildings = (np.roll(goes_on, -1) & spans.are(Kind.BUILDING))[~goes_on]
    chosen = map_distinct(_chosen_building, texts.filter(several_buildings))
    return replace(merged, text=pc.replace_with_mask(texts, several_buildings, chosen))


_CORRECTIONS = (
    _cities_are_split_off,
    _a_city_may_come_first,
    _only_houses_keep_their_word,
    _counties_are_split_off,
    _townships_are_split_off,
    _road_codes_are_roads,
    _what_follows_a_road_is_a_number,
    _stalls_are_rooms,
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
