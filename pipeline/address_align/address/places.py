"""Parsed addresses as an Arrow table, with everything that later stages compare."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise

import pyarrow as pa

from address_align.address.normalise import NUMERALS, to_digits
from address_align.address.parser import parse, status
from address_align.address.parts import DOOR_KINDS, NAME_KINDS, SHOWN, Kind, MatchLevel, Parts
from address_align.address.sounds import by_sound
from address_align.address.words import distinctive, is_tenant
from address_align.arrays import digests

MAX_MODEL_TEXT = 56
IN_ROOM = "m"  # The model's label for a tenant that comes with a unit, floor or room.

SHOWN_COLUMNS = (*SHOWN, "division_code")
RULE_COLUMNS = (
    "status", "division_code", "cities", "district", "township_key", "village_key", "road_key", "road_type",
    "crossing_key", "number_key", "phase_key", "building_key", "door_key", "locator", "place_name", "tenant_name",
    "name_numbers", "flags", "identity", "spot",
)  # fmt: skip
MODEL_COLUMNS = ("text", "kinds")
_TEXT_COLUMNS = ("address", "granularity", "terms", *MODEL_COLUMNS, *SHOWN, *RULE_COLUMNS)
PLACES = pa.schema(
    [
        ("key", pa.int64()),
        ("spelling", pa.int64()),
        ("detail", pa.int8()),
        *((name, pa.string()) for name in _TEXT_COLUMNS),
    ]
)

_ROAD = re.compile(r"(?:原(?=...))?(.+?)(大道|大街|大路|公路|胡同|路|街|巷|道)?((?:\d+[段巷条])*)")
_ROAD_TYPES = {"大道": "道", "大街": "街", "大路": "路", "公路": "路", "胡同": "巷"}
_TITLE = re.compile(
    "(?<=..)(?:(?:.{1,3}?族)*[镇乡]|镇?街道|苏木|社区居委会|村?社区|村民?委员?会?|居委会|行政村|村|嘎查|[市县区旗])$"
)
_NAME_NUMBER = re.compile(
    rf"\d+|(?<=第)[{NUMERALS}]+|[{NUMERALS}]+(?=中|小(?!区)|厂|分|村|里|矿|院|校)|(?<![A-Z])[A-Z](?![A-Z])"
)
_URBAN_COMMUNITY = re.compile(f"(?:社区|[{NUMERALS}]村)$")  # Last in an address, it is named as an estate is.
_CROSSING_WORDS = re.compile("(?:十字|交叉|交汇|交界|交会|交接|相交|交|路口|口|处|向|往|行|约| )+")


@lru_cache(maxsize=1 << 16)
def _stem(name: str) -> str:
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
            return _stem(parts.village) if kind in (Kind.VILLAGE, Kind.PHASE) else ""
    return ""


def _spot(parts: Parts, roads: Iterable[str], bearing: str) -> str:
    """For an address that is only a road, a crossing, a village or a zone: the last of these that it names."""
    if parts.number or parts.building or parts.place or parts.tenant:
        return ""
    if parts.crossing:
        return "|".join((*roads, bearing))
    wide = [(kind, name) for kind, name in parts.segments if kind in (Kind.ROAD, Kind.VILLAGE, Kind.AREA)]
    return f"{wide[-1][0]}{_stem(wide[-1][1])}|{bearing}" if wide else ""


def _names(parts: Parts, site: str) -> tuple[str, str]:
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
    elif (
        parts.segments and _URBAN_COMMUNITY.search(parts.village) and parts.segments[-1][1].endswith(parts.village[-3:])
    ):
        place.append(_stem(parts.village)[-5:])
    return " ".join(filter(None, map(distinctive, place))), " ".join(filter(None, map(distinctive, tenant)))


def _door(parts: Parts) -> str:
    """12层1205 is 1205: the room says the floor again."""
    room = parts.room.lstrip("ABCDEFGH")
    said_twice = room.startswith(parts.floor) and room[len(parts.floor) : len(parts.floor) + 2].isdigit()
    floor = "" if said_twice and len(room.partition("-")[0]) > len(parts.floor) + 1 else parts.floor
    return f"{parts.unit}/{floor}/{parts.room}" if parts.unit or floor or parts.room else ""


def _model_input(parts: Parts) -> tuple[str, str]:
    """The address from its county down to its building, and a kind for each character."""
    region = parts.region
    segments = [(Kind.COUNTY, _stem(region.county)[:4]), (Kind.TOWNSHIP, region.township), *parts.segments]
    in_room = bool(parts.unit or parts.floor or parts.room)
    text = kinds = ""
    for kind, value in segments:
        if kind not in DOOR_KINDS:
            text += value
            kinds += (IN_ROOM if kind == Kind.TENANT and in_room else kind) * len(value)
    return text[-MAX_MODEL_TEXT:], kinds[-MAX_MODEL_TEXT:]


def _flags(parts: Parts) -> str:
    """U: an urban district. R: a rural township. V: a rural village. N: a name follows the house number.

    B: its only names are in brackets at the end, where people also write landmarks and office codes.
    """
    kinds = [kind for kind, _ in parts.segments]
    aside = parts.address.upper().partition("(")[2].removesuffix(")") if parts.road else ""
    aside = "" if ")" in aside else aside
    named_last = bool(parts.number) and not NAME_KINDS.isdisjoint(kinds[kinds.index(Kind.NUMBER) :])
    return (
        "U" * parts.region.county.endswith("区")
        + "R" * parts.township.endswith(("镇", "乡", "苏木"))
        + "V" * bool(parts.village and "社区" not in parts.village and "居委" not in parts.village)
        + "N" * named_last
        + "B" * bool(aside and all(name in aside for kind, name in parts.segments if kind in NAME_KINDS))
    )


def describe(parts: Parts, level: MatchLevel) -> dict[str, str]:
    region = parts.region
    road, road_type = _road(parts.road)
    crossing = _road(parts.crossing.partition(" ")[0])[0]
    township, village = _stem(parts.township), _stem(parts.village)
    site = _numbered_site(parts)
    number, _, inner = parts.number.partition(" ")
    if site:
        number, inner = "", parts.number
    elif inner:  # A second street and number lie inside the first, as in a market, or are a second gate.
        inner = parts.crossing + inner if level == "door" else ""
    building = "-".join(filter(None, (inner, parts.building)))
    place, tenant = _names(parts, site)
    names = f"{parts.place}{parts.tenant}".replace(" ", "")
    bearing = _CROSSING_WORDS.sub("", parts.bearing)
    # A room tells tenants apart, so even at building level it stays with one.
    door = _door(parts) if level == "door" or parts.tenant else ""
    roads = sorted((road, crossing)) if not parts.number else (road, "")
    around = village if road else village or parts.area or township or region.county
    locator = "|".join((*roads, around, "" if road or not village else parts.area))
    text, kinds = _model_input(parts)
    terms = [road.rstrip("0123456789段巷条东西南北中")[-2:] or road[-2:], crossing[:2], village[:2]]
    terms += [name[:2] for name in f"{place} {tenant}".split()[:4]]
    ignored = {} if level == "door" else dict.fromkeys(("unit", "floor", "room"), "")
    return (
        parts.shown()
        | ignored
        | {
            "address": parts.address,
            "granularity": parts.granularity(level),
            "terms": by_sound(" ".join(filter(None, terms)) or locator.replace(" ", "")),
            "text": text,
            "kinds": kinds,
            "cities": " ".join(map(str, region.cities)),
            "district": str(region.county_code or ""),
            "township_key": by_sound(township),
            "village_key": by_sound(village[::-1]),
            "road_key": by_sound(road[::-1]),
            "road_type": road_type,
            "crossing_key": by_sound(crossing[::-1]),
            "number_key": number.removesuffix("弄" if building else ""),
            "phase_key": " ".join(sorted(parts.phase.split())),
            "building_key": building,
            "door_key": door,
            "locator": locator,
            "place_name": by_sound(place),
            "tenant_name": by_sound(tenant),
            "name_numbers": " ".join(sorted({to_digits(n) for n in _NAME_NUMBER.findall(names)})),
            "flags": _flags(parts),
            "identity": "|".join((locator, number and parts.number, names, bearing)),
            "spot": _spot(parts, roads, bearing),
        }
    )


def _key_text(row: dict[str, str]) -> str:
    fields = ("division_code", "county", "township_key", "village", "area", "road_type", "identity")
    if row["granularity"] == "none":
        return row["address"]
    return "\n".join(row[name] for name in (*fields, "phase_key", "building_key", "door_key"))


def _detail(parts: Parts, level: MatchLevel) -> int:
    """Higher for an address that stands better for its entity: more parts, and none finer than the level."""
    too_fine = level == "building" and bool(parts.unit or parts.floor or parts.room)
    return sum(map(bool, parts.shown().values())) - 50 * too_fine


def parse_places(texts: Iterable[str | None], level: MatchLevel) -> pa.Table:
    """A row of PLACES for each text. Addresses with one `key` differ in nothing that counts at this level."""
    rows, details = [], []
    for text in texts:
        parts = parse(text)
        row = describe(parts, level)
        row["status"] = status(text, parts, level)
        rows.append(row)
        details.append(_detail(parts, level))
    columns = [pa.array([row[name] for row in rows], pa.string()) for name in _TEXT_COLUMNS]
    hashes = digests(map(_key_text, rows)), digests(row["address"] for row in rows)
    return pa.table([*hashes, details, *columns], schema=PLACES)
