"""Roads, divisions and names as the keys that are compared: short, folded by sound, and without titles."""

import re
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from address_align.parsing import names, numbers
from address_align.parsing.gazetteer import history
from address_align.parsing.kinds import INDOORS, NAMES, Kind
from address_align.parsing.sounds import by_sound
from address_align.parsing.spans import Spans
from address_align.parsing.words import any_of, table
from address_align.strings import NEWLINE, holds_for, joined, map_distinct, map_to_columns, matches, only_where, spaced

NAME_WIDTH = 20  # characters of an address's names that are compared
_ROAD = re.compile(rf"(?:原(?=...))?(.+?)({any_of('roads')})?((?:[东西南北中]?\d*段)?)(?:\d+[巷条弄])*")
_ROAD_CODES = table("road_codes")
_ROAD_CODE = re.compile(rf"([{''.join(_ROAD_CODES)}])(\d{{3}})(?:.道|线)?")
_LATIN_ROAD = re.compile(rf"(.+?)(?: ({'|'.join(table('latin_street_types').values())}))?( [NSEW]{{1,2}})?")
_SECTION = re.compile(r"[东西南北中]?\d*段")
_SAME_WORDS = table("same_words")
_LONE_DIGIT = re.compile(r"(?<!\d)\d(?!\d)")
_NUMBER_IN_NAME = re.compile(
    rf"""
    \d+ | (?<![A-Z])[A-Z](?![A-Z])
  | (?<=第)[{numbers.NUMERALS}]+                      # 第三幼儿园
  | [{numbers.NUMERALS}]+(?=[中小厂分村里矿院校师])     # 八中, 曹杨五村
    """,
    re.VERBOSE,
)
_CROSSING_WORDS = re.compile(rf"{any_of('crossings')}|{_SECTION.pattern}| ")
_MAY_HAVE_ZONE = any_of("zones", "courts")
_GATE = re.compile("[门内里]|^[老原旧新]$|楼[上下]")
_RURAL_TITLES = ("镇", "乡", "苏木")
# The municipalities' far districts are counties in all but name, each with its own 人民路.
_COUNTIES_IN_ALL_BUT_NAME = {
    *range(110116, 110120), 120114, 120115, *range(120117, 120120), *range(310116, 310152),
    500101, 500102, 500110, 500111, *range(500114, 500200),
}  # fmt: skip

Keys = dict[str, pa.Array | np.ndarray]


def _spelt_out(name: str) -> str:
    """经3路 sounds as 经三路."""
    return by_sound(_LONE_DIGIT.sub(lambda digit: "〇一二三四五六七八九"[int(digit[0])], name))


class _Road(NamedTuple):
    road_key: str = ""
    road_type: str = ""
    road_section: str = ""


@lru_cache(maxsize=1 << 17)
def _road(name: str) -> _Road:
    """中关村大街 and 中关村街 both have the key 中关村 and the type 街."""
    if code := _ROAD_CODE.fullmatch(name):
        name = code[2] + _ROAD_CODES[code[1]]
    if name.isascii() and (latin := _LATIN_ROAD.fullmatch(name)):
        return _Road(latin[1] + (latin[3] or ""), latin[2] or "")
    if not (match := _ROAD.fullmatch(name)):
        return _Road()
    kind = match[2] or ""
    return _Road(_spelt_out(match[1]), _SAME_WORDS.get(kind, kind), match[3])


def _first_road(roads: str) -> str:
    return _road(roads.partition(" ")[0]).road_key


@lru_cache(maxsize=1 << 17)
def _stems(places: str) -> str:
    return by_sound("".join(map(names.stem, places.split())))


@lru_cache(maxsize=1 << 16)
def _area(areas: str) -> str:
    return areas if areas.isascii() else by_sound(names.distinctive(areas).replace(" ", ""))


class _Names(NamedTuple):
    """What is distinctive in an address's names."""

    place_key: str = ""
    tenant_key: str = ""
    name_key: str = ""  # both
    name_as_written: str = ""
    last_name: str = ""  # whole
    name_numbers: str = ""
    is_chain: bool = False


@lru_cache(maxsize=1 << 17)
def _names(lines: str) -> _Names:
    """From a line of places and a line of tenants."""
    places, tenants = map(str.split, lines.split("\n"))
    everything = places + tenants
    if not everything:
        return _Names()
    if not tenants and names.is_tenant(places[-1]):
        tenants = [places.pop()]
    place, tenant = (" ".join(filter(None, map(names.distinctive, some))) for some in (places, tenants))
    both = f"{place} {tenant}".strip()[-NAME_WIDTH:]
    found = {numbers.to_digits(number) for number in _NUMBER_IN_NAME.findall(" ".join(everything))}
    keys = (_spelt_out(place), _spelt_out(tenant), _spelt_out(both))
    return _Names(*keys, both, everything[-1], " ".join(sorted(found)), names.is_chain(everything[-1]))


@lru_cache(maxsize=1 << 17)
def _zones(words: str) -> str:
    courts = (f"court:{by_sound(name)}" for name in names.courts(words))
    return " ".join(sorted({*numbers.zones(words), *courts}))


def _section(bearings: str) -> str:
    return "".join(_SECTION.findall(bearings))


def _bearing(bearings: str) -> str:
    return _CROSSING_WORDS.sub("", bearings)


def region_keys(parts: pa.Table) -> Keys:
    codes, index = np.unique(parts["county_code"].to_numpy(), return_inverse=True)
    is_district = holds_for(lambda county: county.endswith("区"), parts["county"])
    return {
        "is_district": is_district & ~np.array([code in _COUNTIES_IN_ALL_BUT_NAME for code in codes], bool)[index],
        "is_outlying": np.array([history(code).outlying for code in codes], bool)[index],
        "county_key": map_distinct(_stems, parts["county"]),
        "township_key": map_distinct(_stems, parts["township"]),
        "village_key": map_distinct(_stems, parts["village"]),
        "area_key": map_distinct(_area, parts["area"]),
        "is_rural": holds_for(lambda township: township.endswith(_RURAL_TITLES), parts["township"]),
        "township_has_title": holds_for(lambda township: names.stem(township) != township, parts["township"]),
        "is_village": holds_for(lambda name: name and "社区" not in name and "居委" not in name, parts["village"]),
    }


def street_keys(parts: pa.Table, spans: Spans) -> Keys:
    keys = map_to_columns(_road, parts["road"], _Road)
    bearings = spans.joined(spans.are(Kind.BEARING))
    # The 1区 of 12号楼1区 is a part of the building, and not of its site.
    indoors = spans.are(Kind.PHASE) & spans.come_after(*INDOORS)
    sites = spans.joined(spans.are(Kind.PHASE, Kind.PLACE, Kind.ROAD, Kind.VILLAGE) & ~indoors)
    return keys | {
        "road_section": joined(keys["road_section"], map_distinct(_section, bearings)),
        "crossing_key": map_distinct(_first_road, parts["crossing"]),
        "bearing_key": map_distinct(_bearing, bearings),
        "zones": map_distinct(_zones, only_where(matches(sites, _MAY_HAVE_ZONE), sites)),
        "indoor_zones": spans.joined(indoors),
    }


def _landmarks(spans: Spans) -> np.ndarray:
    """医院对面 is near the hospital and not in it. 翠柏花园东门 is still the estate."""
    landmarks = spans.are(*NAMES) & spans.come_before(Kind.BEARING)
    at = np.flatnonzero(landmarks)
    landmarks[at] = ~holds_for(_GATE.search, spans.text.take(at + 1))
    return landmarks


def name_keys(spans: Spans) -> Keys:
    landmarks = _landmarks(spans)
    own = spans.are(*NAMES) & ~landmarks
    places, tenants = (spans.joined(own & spans.are(kind)) for kind in NAMES)
    return map_to_columns(_names, joined(places, tenants, separator=NEWLINE), _Names) | {
        "landmark": spans.joined(landmarks),
        "all_names": spaced(places, tenants),
        "named_after_number": spans.rows_with(own & spans.anywhere_after(spans.are(Kind.NUMBER))),
    }
