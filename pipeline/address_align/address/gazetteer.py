"""Reading the administrative divisions off the front of an address."""

import re
from collections import defaultdict
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import pyarrow.parquet as pq

DATA = Path(__file__).parent / "data"
PROVINCE, CITY, COUNTY, TOWNSHIP = 1, 2, 3, 4  # levels


class Division(NamedTuple):
    """One reading of a name. A township has its county's code, and a retired county its city's."""

    official: str
    level: int
    city: int
    code: int
    short: bool

    def holds(self, other: "Division") -> bool:
        if self.level == PROVINCE:
            return self.code // 10000 == other.code // 10000
        return self.city == other.city and self.code in (self.city, other.code)


class Region(NamedTuple):
    """What an address says of its divisions. A name with several readings leaves its level empty."""

    province: str = ""
    city: str = ""
    county: str = ""
    township: str = ""
    code: int = 0
    cities: tuple[int, ...] = ()  # every city that it may be in
    county_code: int = 0


Readings = tuple[Division, ...]

_FILLER = re.compile(r"(?:[ -]|中华人民共和国|市辖区|(?:省|自治区)直辖县级行政(?:区划|单位)|其[它他]区)+")
_COUNTRY = re.compile(r" *中国[ -]*")
# After a short name, these show it to be the start of a road or a place: 南京东路, 郑州大学.
_NAME_GOES_ON = re.compile(
    r"[东西南北中]?[一二三四五六七八九十]?(?:路|街|道|大道|大街|大路|巷|胡同)(?![北南桥里外]区)|[^铁公](?:[路街巷](?!道)|大[街道])"
    r"|[村镇乡里湾苑园省市县]|区(?!政)|城(?![市区东西南北关中厢])|新村|社区|小区|花园|大厦|广场|公园|公寓|大学|中学|小学|饭店|宾馆"
    r"|新区"
)
_ZONE_GOES_ON = re.compile("工业|经济|开发区|产业|科技园|中心(?![路街大])")
_STREET = r"(?:[路街巷村镇乡]|大道|胡同|(?<!小)区)"
_AFTER_COUNTY = re.compile(rf"[ -]|$|(?:[^\d ]{{2,4}} )?[^\d ]{{2,10}}?{_STREET}|[^\d ]{{2,4}}\d+号")
_AFTER_TOWNSHIP = re.compile(rf"[ -]|$|[^\d ]{{2,6}}?{_STREET}|[^\d ]{{2,4}}\d+号")
_TITLE = re.compile("[省县]|市(?!场)|(?<![小社业园发片])区")
_GAP = re.compile(" ")
_MAY_START_AGAIN = re.compile("[ 省县市区]")
_HEAD = re.compile(
    r"(?:.{2,18}?(?:(?<!自治)区|县区?)|.{2,14}市)(?:[^\d ]{1,5}?(?:[镇乡]|街道)(?![办镇乡]|[东西南北中]?[路街]))?"
)
_ROAD_NEXT = re.compile("[东西南北中]?[路街](?!道)")
_TOWNSHIP_TITLE = re.compile("(?:街道|镇|乡)?办事处|办(?![公事])")


@cache
def _index() -> tuple[dict[str, Readings], dict[str, list[int]], dict[int, str]]:
    """Readings by name; the lengths of the names that start with two given characters; names by code."""
    table = pq.ParquetFile(DATA / "divisions.parquet").read().to_pydict()
    readings, lengths, names = defaultdict(list), defaultdict(set), {}
    divisions = map(Division._make, zip(*(table[field] for field in Division._fields), strict=True))
    for name, division in zip(table["name"], divisions, strict=True):
        readings[name].append(division)
        lengths[name[:2]].add(len(name))
        if division.level < COUNTY or (division.level == COUNTY and division.code != division.city):
            names[division.code] = division.official
    return (
        {name: tuple(found) for name, found in readings.items()},
        {start: sorted(found, reverse=True) for start, found in lengths.items()},
        names,
    )


def _names_at(text: str, start: int) -> list[str]:
    readings, lengths, _ = _index()
    sizes = lengths.get(text[start : start + 2])
    return [name for size in sizes if (name := text[start : start + size]) in readings] if sizes else []


@lru_cache(maxsize=1 << 17)
def _narrow(scope: Readings, name: str) -> tuple[Readings, bool, bool]:
    """The readings left once `name` follows `scope`; whether it is a short name; whether it only repeats."""
    found = _index()[0][name]
    if not scope:
        finer = [d for d in found if d.level < TOWNSHIP]
        return _best(finer), all(d.short for d in finer), False
    provinces = {s.code // 10000 for s in scope}
    if not (found := tuple(d for d in found if d.code // 10000 in provinces)):
        return (), True, False
    finer = [d for d in found if any(s.level < d.level and s.holds(d) for s in scope)]
    repeats = [d for d in found if any(d.level <= s.level and d.holds(s) for s in scope)]
    repeats = [d for d in repeats if d.level < TOWNSHIP or any(d.official == s.official for s in scope)]
    if repeats and not any(not d.short for d in finer):
        kept = tuple(s for s in scope if any(d.holds(s) for d in repeats))
        return kept, all(d.short for d in repeats), True
    # A full name wins over what precedes it in its province: counties move, and people write the old city.
    moved = [d for d in found if not d.short and any(_overrules(d, s) for s in scope)]
    return _best(finer or moved), all(d.short for d in finer or moved), False


def _overrules(division: Division, before: Division) -> bool:
    if division.level == COUNTY and before.level <= COUNTY:
        near = division.code // 10000 == before.code // 10000 and not division.official.endswith("区")
        return near or division.city == before.city
    return division.level == CITY and before.level == CITY and division.code % 100 > 0


def _best(found: list[Division]) -> Readings:
    """Full names beat short ones, and a division beats the namesakes inside it."""
    found = [d for d in found if not d.short] or found
    if any(d.level < TOWNSHIP for d in found):
        found = [d for d in found if d.level < TOWNSHIP]
    return tuple(d for d in found if not any(o.level < d.level and o.holds(d) for o in found))


def _skip_filler(text: str, start: int) -> int:
    filler = _FILLER.match(text, start)
    return filler.end() if filler else start


def _trusted(text: str, end: int, scope: Readings, readings: Readings, repeats: bool) -> bool:
    """Whether a short name that ends at `end` is a division, by what follows it."""
    following = _skip_filler(text, end)
    for name in _names_at(text, following):
        after, short, _ = _narrow(readings, name)
        if after and not (short and _NAME_GOES_ON.match(text, following + len(name))):
            return True
    if _NAME_GOES_ON.match(text, end):
        return False
    if repeats:
        return following > end or end == len(text)
    if min(d.level for d in readings) <= CITY:
        return True
    if readings[0].level == TOWNSHIP:
        return bool(_AFTER_TOWNSHIP.match(text, end)) and not _ZONE_GOES_ON.match(text, end)
    return bool(_AFTER_COUNTY.match(text, end)) if scope else following > end or end == len(text)


def _take(text: str, start: int, scope: Readings) -> tuple[Readings, int] | None:
    for name in _names_at(text, start):
        readings, short, repeats = _narrow(scope, name)
        end = start + len(name)
        if not readings:
            continue
        if readings[0].level == TOWNSHIP:
            if title := _TOWNSHIP_TITLE.match(text, end):
                return readings, title.end()
            if short and name[-1] in "路街道" and text[end : end + 1] not in " -":
                continue
            if not short and name[-1] in "镇乡" and _ROAD_NEXT.match(text, end):
                continue
        if not short or _trusted(text, end, scope, readings, repeats):
            return readings, end
    return None


@cache
def _region(scope: Readings) -> Region:
    if not scope:
        return Region()
    names = _index()[2]
    if any(d.level <= CITY for d in scope):  # 长沙 is the city, unless something shows otherwise.
        scope = tuple(d for d in scope if d.level <= CITY) if len(scope) < 3 else scope

    def agreed(values: set[int]) -> int:
        return values.pop() if len(values) == 1 else 0

    province = agreed({d.code // 10000 * 10000 for d in scope})
    city = agreed({d.city for d in scope})
    county = agreed({d.code if d.code != d.city else 0 for d in scope})
    written = {d.official for d in scope if d.level == COUNTY}
    return Region(
        province=names.get(province) or names.get(province + 100, ""),
        city=names.get(city, ""),
        county=names.get(county) or (written.pop() if len(written) == 1 else ""),
        township=scope[0].official if scope[0].level == TOWNSHIP else "",
        code=county or city or province,
        cities=tuple(sorted({d.city for d in scope if d.city})),
        county_code=county,
    )


def _read(text: str, start: int, scope: Readings) -> tuple[Readings, int]:
    while taken := _take(text, start := _skip_filler(text, start), scope):
        scope, start = taken
    return scope, start


@lru_cache(maxsize=1 << 16)
def _read_head(head: str) -> tuple[Readings, int]:
    """The full names that `head` starts with. What follows cannot change how these are read."""
    scope: Readings = ()
    start = 0
    while names := _names_at(head, start):
        readings, short, _ = _narrow(scope, names[0])
        if short or not readings:
            break
        # _HEAD has looked at what follows a township only if that is its end.
        if readings[0].level == TOWNSHIP and (names[0] != head[start:] or head[-1] not in "镇乡道"):
            break
        scope, start = readings, start + len(names[0])
    return scope, start


def _is_full_name(name: str) -> bool:
    found = _index()[0].get(name)
    return found is not None and not all(reading.short for reading in found)


def _later_starts(text: str, scope: Readings) -> list[int]:
    """Where divisions may start again: after a gap, once some are known, or with a name written in full."""
    starts = [gap.end() for gap in _GAP.finditer(text)] if scope else []
    for title in _TITLE.finditer(text):
        spans = range(max(title.end() - 5, 2), title.end() - 2)
        if not scope and title[0] == "区":  # 亚东城西区 is not in 城西区.
            continue
        starts += [start for start in spans if _is_full_name(text[start : title.end()])]
    return sorted(starts)


def find_region(text: str) -> tuple[Region, str]:
    """The divisions that `text` names, at its start or after other words, and the text without them."""
    head = _HEAD.match(text)
    scope, end = _read_head(head[0]) if head else ((), 0)
    if not scope and (country := _COUNTRY.match(text)) and _take(text, country.end(), ()):
        end = country.end()
    scope, end = _read(text, end, scope)
    rest, kept, done = text[end:], [], 0
    if not _MAY_START_AGAIN.search(rest):
        return _region(scope), rest
    for start in _later_starts(rest, scope):
        later, end = _read(rest, start, scope) if start >= done else ((), start)
        agrees = all(any(old.holds(new) for old in scope) for new in later) if scope else _region(later).cities
        # After a house number, a city with no street behind it only begins a company's name.
        in_a_name = not scope and re.search(r"\d", rest[:start]) and not re.search(_STREET, rest[end:])
        if end > start and agrees and not in_a_name:
            kept.append(rest[done:start])
            scope, done = later, end
    return _region(scope), " ".join([*kept, rest[done:]])
