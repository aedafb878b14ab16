"""An address's parts as the keys that rules and blocking compare: short, folded by sound, and without titles."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise

from address_align.address.normalise import NUMERALS, to_digits
from address_align.address.parts import DOOR_KINDS, NAME_KINDS, Kind, MatchLevel, Parts
from address_align.address.sounds import by_sound
from address_align.address.words import distinctive, is_chain, is_tenant

_ROAD = re.compile(r"(?:原(?=...))?(.+?)(大道|大街|大路|公路|胡同|路|街|巷|道)?((?:\d+[段巷条])*)")
_ROAD_TYPES = {"大道": "道", "大街": "街", "大路": "路", "公路": "路", "胡同": "巷"}
_TITLE = re.compile(
    "(?<=..)(?:(?:.{1,3}?族)*[镇乡]|镇?街道|苏木|社区居委会|村?社区|村民?委员?会?|居委会|行政村|村|嘎查|[市县区旗])$"
)
_NAME_NUMBER = re.compile(
    rf"\d+|(?<=第)[{NUMERALS}]+|[{NUMERALS}]+(?=中|小(?!区)|厂|分|村|里|矿|院|校)|(?<![A-Z])[A-Z](?![A-Z])"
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
        if then in (Kind.NUMBER, Kind.BUILDING):
            if kind == Kind.AREA or (kind == Kind.PHASE and parts.area and not parts.village and not parts.place):
                return parts.area.rpartition(" ")[2]
            return stem(parts.village) if kind in (Kind.VILLAGE, Kind.PHASE) else ""
    return ""


def _spot(parts: Parts, roads: Iterable[str], bearing: str) -> str:
    """For an address that is only a road, a crossing, a village or a zone: the last of these that it names."""
    if parts.number or parts.building or parts.place or parts.tenant:
        return ""
    if parts.crossing:
        return "|".join((*roads, bearing))
    wide = [(kind, name) for kind, name in parts.segments if kind in (Kind.ROAD, Kind.VILLAGE, Kind.AREA)]
    return f"{wide[-1][0]}{stem(wide[-1][1])}|{bearing}" if wide else ""


def _ending(parts: Parts) -> str:
    """The end of the last thing that an address names, unless that is a road or a number."""
    named = [(kind, name) for kind, name in parts.segments if kind != Kind.REMARK and kind not in DOOR_KINDS]
    return by_sound(named[-1][1][-3:]) if named and named[-1][0] in (*NAME_KINDS, Kind.VILLAGE, Kind.AREA) else ""


def _names(parts: Parts, site: str, level: MatchLevel) -> tuple[str, str]:
    """What is distinctive in the place's name and in the tenant's."""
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
    return " ".join(filter(None, map(distinctive, place))), " ".join(filter(None, map(distinctive, tenant)))


def _door(parts: Parts) -> str:
    """12层1205 is 1205: the room says the floor again."""
    room = parts.room.lstrip("ABCDEFGH")
    said_twice = room.startswith(parts.floor) and room[len(parts.floor) : len(parts.floor) + 2].isdigit()
    floor = "" if said_twice and len(room.partition("-")[0]) > len(parts.floor) + 1 else parts.floor
    return f"{parts.unit}/{floor}/{parts.room}" if parts.unit or floor or parts.room else ""


def _flags(parts: Parts, level: MatchLevel) -> str:
    kinds = [kind for kind, _ in parts.segments]
    names = [name for kind, name in parts.segments if kind in NAME_KINDS]
    aside = parts.address.upper().partition("(")[2].removesuffix(")") if parts.road else ""
    aside = "" if ")" in aside else aside
    after_number = parts.segments[kinds.index(Kind.NUMBER) :] if parts.number else []
    named_last = any(kind in NAME_KINDS and (distinctive(name) or level == "building") for kind, name in after_number)

    def ties_nothing(name: str) -> bool:
        """A name in closing brackets, where landmarks and office codes also go; a chain's; or a quarter's."""
        after_county = 0 <= parts.address.find(parts.region.county[:2] or "\n") < parts.address.find(name)
        quarter = after_county and not named_last and len(name) <= 3 and distinctive(name) == name
        return name in aside or bool(parts.number and (is_chain(name) or quarter))

    flags = {
        # an urban district, a rural township, and a village rather than an urban community
        "U": parts.region.county.endswith("区") and parts.region.county_code not in _OUTLYING,
        "R": parts.township.endswith(("镇", "乡", "苏木")),
        "V": "社区" not in parts.village and "居委" not in parts.village,
        # A name follows the house number.
        "N": named_last,
        "B": names and all(map(ties_nothing, names)),
    }
    return "".join(letter for letter, holds in flags.items() if holds)


def _village(parts: Parts) -> str:
    if parts.area and parts.area.isascii():  # Outside China, the word after the street is mostly the town.
        return next(filter(str.isalpha, parts.area.split()), "")
    return stem(parts.village)


def _number_and_building(parts: Parts, site: str, level: MatchLevel) -> tuple[str, str]:
    """The number on the street, and whatever picks out a building behind it."""
    number, _, inner = parts.number.partition(" ")
    if site:
        number, inner = "", parts.number
    elif inner:  # A second street and number lie inside the first, as in a market, or are a second gate.
        inner = parts.crossing + inner if level == "door" else ""
    if len(parts.segments) > 1 and parts.segments[-2][0] == Kind.NUMBER and _BESIDE.search(parts.segments[-1][1][-3:]):
        inner += parts.bearing  # 8号对面 is not number 8.
    building = "-".join(filter(None, (inner, parts.building)))
    return number.removesuffix("弄" if building else ""), building


def match_keys(parts: Parts, level: MatchLevel) -> dict[str, str]:
    region, site = parts.region, _numbered_site(parts)
    road, road_type = _road(parts.road)
    crossing = _road(parts.crossing.partition(" ")[0])[0]
    township, village = stem(parts.township), _village(parts)
    number, building = _number_and_building(parts, site, level)
    place, tenant = _names(parts, site, level)
    names = f"{parts.place}{parts.tenant}".replace(" ", "")
    bearing = _CROSSING_WORDS.sub("", parts.bearing)
    roads = sorted((road, crossing)) if not parts.number else (road, "")
    around = village if road else village or parts.area or township or region.county
    locator = "|".join((*roads, around, "" if road or not village else parts.area))
    terms = [road.rstrip("0123456789段巷条东西南北中")[-2:] or road[-2:], crossing[:2], village[:2]]
    terms += [name[:2] for name in f"{place} {tenant}".split()[:4]]
    return {
        "terms": by_sound(" ".join(filter(None, terms)) or locator.replace(" ", "")),
        "cities": " ".join(map(str, region.cities)),
        "district": str(region.county_code or ""),
        "township_key": by_sound(township),
        "village_key": by_sound(village[::-1]),
        "road_key": by_sound(road[::-1]),
        "road_type": road_type,
        "crossing_key": by_sound(crossing[::-1]),
        "number_key": number,
        "phase_key": " ".join(sorted(parts.phase.split())),
        "building_key": building,
        # A room tells tenants apart, so even at building level it stays with one.
        "door_key": _door(parts) if level == "door" or parts.tenant else "",
        "locator": locator,  # what a house number is counted along
        "place_name": by_sound(place),
        "tenant_name": by_sound(tenant),
        "name_numbers": " ".join(sorted({to_digits(n) for n in _NAME_NUMBER.findall(names)})),
        "flags": _flags(parts, level),
        "identity": "|".join((locator, number and parts.number, names, bearing)),  # all but divisions and building
        "spot": _spot(parts, roads, bearing),
        "ending": _ending(parts) if level == "building" else "",
    }
