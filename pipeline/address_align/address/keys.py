"""An address's parts as the keys that rules and blocking compare: short, folded by sound, and without titles."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from address_align.address.gazetteer import Region
from address_align.address.normalise import NUMERALS, to_digits
from address_align.address.parts import (
    AREA,
    BUILDING,
    DOOR_KINDS,
    NAME_KINDS,
    NUMBER,
    PHASE,
    REMARK,
    ROAD,
    VILLAGE,
    MatchLevel,
    Parts,
)
from address_align.address.sounds import by_sound
from address_align.address.words import distinctive, is_chain, is_tenant

_ROAD = re.compile(r"(?:原(?=...))?(.+?)(大道|大街|大路|公路|胡同|路|街|巷|道)?((?:\d+[段巷条])*)")
_ROAD_TYPES = {"大道": "道", "大街": "街", "大路": "路", "公路": "路", "胡同": "巷"}
_TITLE = re.compile(
    "(?<=..)(?:(?:.{1,3}?族)*[镇乡]|镇?街道|苏木|社区居委会|村?社区|村民?委员?会?|居委会|行政村|村|嘎查|[市县区旗])$"
)
_NAME_NUMBER = re.compile(
    rf"\d+|(?<=第)[{NUMERALS}]+|[{NUMERALS}]+(?=中|小(?!区)|厂|分|村|里|矿|院|校|[连团师](?![锁结范]))|(?<![A-Z])[A-Z](?![A-Z])"
)
# The municipalities' far districts are counties in all but name, each with its own 人民路.
_OUTLYING = {
    *range(110116, 110120), 120114, 120115, *range(120117, 120120), *range(310116, 310152),
    500101, 500102, 500110, 500111, *range(500114, 500200),
}  # fmt: skip
_BESIDE = re.compile("对[面过]|隔壁|旁")
_URBAN_COMMUNITY = re.compile(f"(?:社区|[{NUMERALS}东西南北]村)$")  # These can be estates' names.
_CROSSING_WORDS = re.compile("(?:十字|交叉|交汇|交界|交会|交接|相交|交|路口|口|处|向|往|行|约| )+")


@lru_cache(maxsize=1 << 16)
def stem(name: str) -> str:
    return _TITLE.sub("", name)


@lru_cache(maxsize=1 << 16)
def _road(name: str) -> tuple[str, str]:
    """A road's name without its type, and the type: 中关村大街 and 中关村街 are both (中关村, 街)."""
    match = _ROAD.fullmatch(name)
    if not match:
        return "", ""
    kind = match[2] or ""
    stem = re.sub(r"\d(?!\d)", lambda digit: "〇一二三四五六七八九"[int(digit[0])], match[1])
    return stem + match[3], _ROAD_TYPES.get(kind, kind)


def _numbered_site(parts: Parts) -> str:
    """The village or zone whose houses the address's number counts: 安乐村113号 is 安乐村113号楼."""
    for (kind, _), (then, _) in pairwise(parts.segments):
        if then in (NUMBER, BUILDING):
            if kind == AREA or (kind == PHASE and parts.area and not parts.village and not parts.place):
                return parts.area.rpartition(" ")[2]
            return stem(parts.village) if kind in (VILLAGE, PHASE) else ""
    return ""


def _spot(parts: Parts, roads: Iterable[str], bearing: str) -> str:
    """For an address that is only a road, a crossing, a village or a zone: the last of these that it names."""
    if parts.crossing:
        return "|".join((*roads, bearing))
    wide = [(kind, name) for kind, name in parts.segments if kind in (ROAD, VILLAGE, AREA)]
    return f"{wide[-1][0]}{stem(wide[-1][1])}|{bearing}" if wide else ""


def _ending(parts: Parts) -> str:
    """The end of the last thing that an address names, unless that is a road or a number."""
    named = [(kind, name) for kind, name in parts.segments if kind != REMARK and kind not in DOOR_KINDS]
    return by_sound(named[-1][1][-3:]) if named and named[-1][0] in (*NAME_KINDS, VILLAGE, AREA) else ""


class _Street(NamedTuple):
    township_key: str
    village_key: str
    road_key: str
    road_type: str
    crossing_key: str
    locator: str  # what a house number is counted along
    roads: tuple[str, ...]
    terms: str


@lru_cache(maxsize=1 << 17)
def _street(county: str, township: str, area: str, village: str, road: str, crossing: str, numbered: bool) -> _Street:
    road, road_type = _road(road)
    crossing, township = _road(crossing.partition(" ")[0])[0], stem(township)
    # Outside China, the word after the street is mostly the town.
    village = next(filter(str.isalpha, area.split()), "") if area and area.isascii() else stem(village)
    roads = (road, "") if numbered else tuple(sorted((road, crossing)))
    around = village if road else village or area or township or county
    locator = "|".join((*roads, around, "" if road or not village else area))
    terms = (road.rstrip("0123456789段巷条东西南北中")[-2:] or road[-2:], crossing[:2], village[:2])
    keys = (by_sound(township), by_sound(village[::-1]), by_sound(road[::-1]), road_type, by_sound(crossing[::-1]))
    return _Street(*keys, locator, roads, by_sound(" ".join(filter(None, terms))))


class _Names(NamedTuple):
    """What is distinctive in the place's name and in the tenant's."""

    place: str = ""
    tenant: str = ""
    numbers: str = ""
    terms: str = ""


_NO_NAMES = _Names()


@lru_cache(maxsize=1 << 16)
def _name_keys(place: tuple[str, ...], tenant: tuple[str, ...], written: str) -> _Names:
    keys = [by_sound(" ".join(filter(None, map(distinctive, names)))) for names in (place, tenant)]
    numbers = " ".join(sorted(set(map(to_digits, _NAME_NUMBER.findall(written)))))
    return _Names(keys[0], keys[1], numbers, " ".join(name[:2] for name in " ".join(keys).split()[:4]))


def _names(parts: Parts, site: str, written: str, level: MatchLevel) -> _Names:
    place, tenant = parts.place.split(), parts.tenant.split()
    for landmark in parts.landmarks() if parts.bearing else ():
        for names in (place, tenant):
            if landmark in names:
                names.remove(landmark)
    if place and not tenant and not parts.building and is_tenant(place[-1]):
        tenant = [place.pop()]
    if site:
        place.insert(0, site)
    elif level == "building" and _URBAN_COMMUNITY.search(parts.village) and not parts.township.endswith(("镇", "乡")):
        named_last = parts.segments[-1][1].endswith(parts.village[-3:])
        if named_last or not (parts.number or place or tenant):
            place.append(stem(parts.village)[-5:])
    return _name_keys(tuple(place), tuple(tenant), written)


def _door(parts: Parts) -> str:
    """12层1205 is 1205: the room says the floor again."""
    floor, room = parts.floor, parts.room.lstrip("ABCDEFGH")
    said_twice = floor and room.startswith(floor) and room[len(floor) : len(floor) + 2].isdigit()
    floor = "" if said_twice and len(room.partition("-")[0]) > len(floor) + 1 else floor
    return f"{parts.unit}/{floor}/{parts.room}" if parts.unit or floor or parts.room else ""


def _name_flags(parts: Parts, level: MatchLevel) -> str:
    """N: a name follows the house number. B: no name ties this address to another."""
    names, named_last, numbered = [], False, False
    for kind, name in parts.segments:
        if kind in NAME_KINDS:
            names.append(name)
            named_last = named_last or (numbered and bool(level == "building" or distinctive(name)))
        elif parts.number and kind == NUMBER:
            numbered = True
    aside = parts.address.upper().partition("(")[2].removesuffix(")") if parts.road and "(" in parts.address else ""
    for name in names:
        # A name in closing brackets, where landmarks and office codes also go; a chain's; or a quarter's.
        if name in aside and ")" not in aside:
            continue
        short = not named_last and len(name) <= 3 and distinctive(name) == name
        quarter = short and 0 <= parts.address.find(parts.region.county[:2] or "\n") < parts.address.find(name)
        if not (parts.number and (quarter or is_chain(name))):
            return "N" * named_last
    return "N" * named_last + "B" * bool(names)


@lru_cache(maxsize=1 << 16)
def _region_keys(region: Region) -> tuple[str, str, str]:
    """Its cities, its county, and U if that is an urban district."""
    urban = region.county.endswith("区") and region.county_code not in _OUTLYING
    return " ".join(map(str, region.cities)), str(region.county_code or ""), "U" * urban


def _number_and_building(parts: Parts, site: str, level: MatchLevel) -> tuple[str, str]:
    """The number on the street, and whatever picks out a building behind it."""
    number, _, inner = parts.number.partition(" ")
    if site:
        number, inner = "", parts.number
    elif inner:  # A second street and number lie inside the first, as in a market, or are a second gate.
        inner = parts.crossing + inner if level == "door" else ""
    if len(parts.segments) > 1 and parts.segments[-2][0] == NUMBER and _BESIDE.search(parts.segments[-1][1][-3:]):
        inner += parts.bearing  # 8号对面 is not number 8.
    building = f"{inner}-{parts.building}" if inner and parts.building else inner or parts.building
    return number.removesuffix("弄") if building else number, building


class Keys(NamedTuple):
    cities: str
    district: str
    township_key: str
    village_key: str
    road_key: str
    road_type: str
    crossing_key: str
    locator: str
    number_key: str
    phase_key: str
    building_key: str
    door_key: str
    place_name: str
    tenant_name: str
    name_numbers: str
    flags: str
    identity: str  # all but divisions and building
    spot: str
    ending: str
    terms: str


def match_keys(parts: Parts, level: MatchLevel) -> Keys:
    """It runs for every address, so parts that many share are cached, and absent ones skipped."""
    site = _numbered_site(parts) if parts.village or parts.area else ""
    cities, district, flags = _region_keys(parts.region)
    street = _street(
        parts.region.county, parts.township, parts.area, parts.village, parts.road, parts.crossing, bool(parts.number)
    )
    number, building = _number_and_building(parts, site, level)
    written = f"{parts.place}{parts.tenant}".replace(" ", "")
    names = _names(parts, site, written, level) if written or parts.village or site else _NO_NAMES
    bearing = parts.bearing and _CROSSING_WORDS.sub("", parts.bearing)
    # R: a rural township. V: a village rather than an urban community.
    flags += "R" * parts.township.endswith(("镇", "乡", "苏木"))
    flags += "V" * ("社区" not in parts.village and "居委" not in parts.village)
    return Keys(
        cities,
        district,
        *street[:6],
        number,
        parts.phase and " ".join(sorted(parts.phase.split())),
        building,
        # A room tells tenants apart, so even at building level it stays with one.
        _door(parts) if level == "door" or parts.tenant else "",
        *names[:3],
        flags + _name_flags(parts, level) if written else flags,
        f"{street.locator}|{number and parts.number}|{written}|{bearing}",
        "" if parts.number or parts.building or written else _spot(parts, street.roads, bearing),
        _ending(parts) if level == "building" else "",
        f"{street.terms} {names.terms}".strip() or by_sound(street.locator.replace(" ", "")),
    )
