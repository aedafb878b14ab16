"""Divisions that the tagger has left inside a name: 长春市大马路 is a city and a road."""

import re
from functools import lru_cache

import numpy as np

from address_align.parsing.gazetteer import CITY, COUNTY, TOWNSHIP, readings
from address_align.parsing.kinds import NAMES, SITES, Kind
from address_align.parsing.names import EVERYDAY_CITIES
from address_align.parsing.spans import Cut, Spans

_SHORTEST_OWN_NAME = 3
_STARTS_WITH_CITY = re.compile(r"(..{1,3}?市)(?![场民区])(..+)?")  # not 黄山市场
_STARTS_WITH_COUNTY = re.compile(r"(..{1,3}?[区县])(..+)?")
_FREE_TRADE_ZONE = re.compile(r"(?:中国)?(...?)(自由?贸.+)")
_ONLY_A_TOWNSHIP = re.compile(r".+(?:镇|乡|街道)")
_STARTS_WITH_TOWNSHIP = re.compile(r"(..{1,3}?)(镇|乡|街道|街办)(..+)?")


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
    first_sites = spans.are(*SITES) & ~spans.anywhere_after(~is_province)
    return spans.split(first_sites, _titled_city_first)


def _owner_first(zone: str) -> Cut | None:
    match = _FREE_TRADE_ZONE.fullmatch(zone)
    return [(Kind.DIVISION, match[1]), (Kind.AREA, match[2])] if match and match[1] in readings() else None


def _free_trade_zones_name_their_province(spans: Spans) -> Spans:
    """中国(上海)自由贸易试验区 is in 上海."""
    return spans.split(spans.matching(spans.are(Kind.AREA), "自由?贸"), _owner_first)


def _leading_division(name: str, *levels: int) -> str:
    starts = (name[:size] for size in (4, 3, 2))
    return next((start for start in starts if any(_is_named(start, level) for level in levels)), "")


@lru_cache(maxsize=1 << 16)
def _division_of_area(area: str) -> Cut | None:
    """A county's short name counts only if no other division has it."""
    county = _leading_division(area, COUNTY)
    is_sure = len(readings().get(county, ())) > 0 and sum(d.level <= COUNTY for d in readings()[county]) == 1
    division = _leading_division(area, CITY) or (county if is_sure and area.endswith("开发区") else "")
    if not division or len(area) - len(division) < 2:
        return None
    return [(Kind.DIVISION, division), (None, area)]


@lru_cache(maxsize=1 << 16)
def _city_of_place(place: str) -> Cut | None:
    city = _leading_division(place, CITY)
    rest = place[len(city) :]
    if not city or city in EVERYDAY_CITIES or 0 < len(rest) < _SHORTEST_OWN_NAME:
        return None
    return _split_off(Kind.DIVISION, city, rest)


def _a_division_may_come_first(spans: Spans) -> Spans:
    """南通开发区 is in 南通, and 武汉丽岛花园 is in 武汉. But 东方明珠 and 桃园三期 may be anywhere."""

    def first_without_division(spans: Spans, kind: Kind) -> np.ndarray:
        return spans.is_first & spans.are(kind) & ~spans.rows_with(spans.are(Kind.DIVISION))[spans.row]

    spans = spans.split(first_without_division(spans, Kind.AREA), _division_of_area)
    return spans.split(first_without_division(spans, Kind.PLACE), _city_of_place)


@lru_cache(maxsize=1 << 16)
def _county_first(name: str) -> Cut | None:
    match = _STARTS_WITH_COUNTY.fullmatch(name)
    if not match or not _is_named(match[1], COUNTY):
        return None
    return _split_off(Kind.DIVISION, match[1], match[2])


def _counties_are_split_off(spans: Spans) -> Spans:
    """After a city, 河西区友谊路 is a district and a road. At the start, so is 永嘉县人民医院 a county and a place."""
    is_county = spans.matching(spans.are(Kind.DIVISION), "[区县旗]$")
    after_city = spans.come_after(Kind.DIVISION) & ~spans.anywhere_after(is_county)
    at_the_start = spans.matching(spans.is_first & spans.are(*NAMES), "县")
    said_again = spans.matching(spans.are(*NAMES) & spans.come_after(Kind.DIVISION), "^..[区县]$")
    return spans.split((spans.are(*SITES, Kind.PHASE) & after_city) | at_the_start | said_again, _county_first)


@lru_cache(maxsize=1 << 16)
def _township_first(name: str) -> Cut | None:
    match = _STARTS_WITH_TOWNSHIP.fullmatch(name)
    if not match or not _is_named(match[1], TOWNSHIP):
        return None
    return _split_off(Kind.TOWNSHIP, match[1] + match[2], match[3])


def _townships_are_split_off(spans: Spans) -> Spans:
    """After a county, 城关镇西大街 is a township and a road. A township that is named again is no place."""
    again = spans.written_as(spans.are(*NAMES) & spans.come_after(Kind.TOWNSHIP), _ONLY_A_TOWNSHIP)
    candidates = (spans.are(*SITES) & spans.come_after(Kind.DIVISION)) | again
    return spans.split(spans.matching(candidates, "[镇乡]|街[道办]"), _township_first)


def with_divisions_split_off(spans: Spans) -> Spans:
    spans = _cities_are_split_off(spans)
    spans = _free_trade_zones_name_their_province(spans)
    spans = _a_division_may_come_first(spans)
    spans = _counties_are_split_off(spans)
    return _townships_are_split_off(spans)
