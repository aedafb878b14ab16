"""From the divisions that an address names, in any order and however often, to one region."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import NamedTuple

from address_align.parsing.gazetteer import (
    CITY,
    COUNTY,
    LONGEST_NAME,
    PROVINCE,
    TOWNSHIP,
    Division,
    history,
    names_by_code,
    readings,
)
from address_align.parsing.issues import Issue
from address_align.parsing.names import EVERYDAY_CITIES, is_filler, stem
from address_align.parsing.typos import mended
from address_align.parsing.words import table

Scope = tuple[Division, ...]  # every division that the names so far may mean
TOWNSHIP_MARK = "|"  # before a word that the tagger takes for a township
_FIRST_WITHOUT_CODES = 710000  # The national standard has no codes inside Taiwan, Hong Kong and Macau.
_OFFICE = re.compile("(?:街道)?办事处$|街道?办$")
_TITLED = re.compile(r"\w{2,}[省市区县旗]|\w县")
_ZONE = re.compile(r"(?:[新园市社地片景矿林港]|开发|经开|工业|[新老主旧]城)区$")
_ANY_CITY_MAY_HAVE_HAD = re.compile("(?:[河桥][东西]|市中)区")  # The gazetteer lacks many of these former names.
_FORMER_NAMES = table("former_names")
_ALSO_A_DISTRICT = re.compile("(?<=..)地区(?=[镇乡]$)")  # Beijing writes 孙河(地区)乡.


class Region(NamedTuple):
    """A name with several readings leaves the levels above it empty."""

    province: str = ""
    city: str = ""
    county: str = ""
    township: str = ""
    unplaced: str = ""  # words that fit no division here
    division_code: str = ""
    province_code: int = 0
    county_code: int = 0
    cities: str = ""  # the code of every city that it may be in
    issues: int = 0


def _best(found: list[Division]) -> Scope:
    """Full names beat short ones, and a division beats the namesakes inside it."""
    found = [d for d in found if not d.short] or found
    if any(d.level == TOWNSHIP for d in found):  # 厦门市杏林 is today's township, and not the former district.
        found = [d for d in found if not (d.short and d.level == COUNTY and d.code == d.city)]
    found = [d for d in found if d.level < TOWNSHIP] or found
    return tuple(d for d in found if not any(other.level < d.level and other.holds(d) for other in found))


def _has_moved(division: Division, before: Division) -> bool:
    """Whether `division` once lay in `before`, so that people still write them together: 资阳市简阳市."""
    if division.short or division.level == PROVINCE:
        return False
    past = history(division.code)
    if division.level == TOWNSHIP:
        return before.code in past.kin
    if division.level == COUNTY and before.level == COUNTY and division.city == before.city:
        return True  # A form's choice is followed by the customer's own words.
    governed_by_province = division.level == CITY and division.code % 100 > 0
    same_province = division.code // 10000 == before.code // 10000
    return before.level == CITY and (before.city in past.former_cities or (governed_by_province and same_province))


@lru_cache(maxsize=1 << 17)
def _narrow(scope: Scope, name: str) -> Scope:
    """The readings that are left once `name` follows `scope`. None are left if it does not fit."""
    found = readings().get(name, ())
    if not scope:
        return _best([d for d in found if d.level < TOWNSHIP])
    provinces = {s.code // 10000 for s in scope}
    found = tuple(d for d in found if d.code // 10000 in provinces)
    finer = [d for d in found if any(s.level < d.level and s.holds(d) for s in scope)]
    repeats = [d for d in found if any(d.level <= s.level and d.holds(s) for s in scope)]
    repeats = [d for d in repeats if d.level < TOWNSHIP or d.official == scope[0].official]
    if repeats and all(d.short for d in finer):
        return tuple(s for s in scope if any(d.holds(s) for d in repeats))
    return _best(finer or [d for d in found if any(_has_moved(d, s) for s in scope)])


@lru_cache(maxsize=1 << 16)
def _names_in(word: str) -> tuple[str, ...]:
    """A word as the gazetteer's names, if it is made of them: 浙江杭州 is two. Otherwise the word itself."""
    if word in readings():
        return (word,)
    for size in range(min(len(word) - 1, LONGEST_NAME), 1, -1):
        head, tail = word[:size], word[size:]
        if any(d.level < TOWNSHIP for d in readings().get(head, ())):
            rest = _names_in(tail)
            is_full = not readings()[head][0].short
            if (is_full and len(tail) > 2) or (rest[0] in readings() and tail != "街道"):
                return (head, *rest)
    return (word,)


def _spellings(name: str, is_township: bool, scope: Scope) -> Iterator[str]:
    yield _FORMER_NAMES.get(name, name)
    # Titles change more often than names do: 乐成镇 is now 乐成街道.
    if (is_township or name not in readings()) and stem(name) != name:
        yield stem(name)
    if not is_township and name not in readings():
        yield from mended(name, scope)


class _Chain:
    """Names that fit together."""

    def __init__(self) -> None:
        self.scope: Scope = ()
        self.words: list[str] = []
        self.has_mended = False

    def take(self, name: str, is_township: bool) -> bool:
        for spelling in _spellings(name, is_township, self.scope):
            scope = _narrow(self.scope, spelling)
            # 城关镇 is not 城关区, and 太和镇 does not repeat 太和县.
            if scope and spelling != name and is_township and scope[0].level < TOWNSHIP:
                scope = self._townships_named(spelling)
            if scope:
                self.has_mended |= spelling not in (_FORMER_NAMES.get(name, name), stem(name))
                self.scope = scope
                self.words.append(name)
                return True
        return False

    def _townships_named(self, name: str) -> Scope:
        found = readings().get(name, ())
        return tuple(d for d in found if d.level == TOWNSHIP and any(s.holds(d) for s in self.scope))


def _became_county(scope: Scope, township: str) -> Scope:
    """苍南县龙港镇 is now 龙港市."""
    found = readings().get(stem(township), ())
    kin = {code for s in scope if s.level == COUNTY for code in history(s.code).kin}
    return tuple(d for d in found if d.level == COUNTY and d.code in kin and d.official.endswith("市"))


def _agreed(values: set[int]) -> int:
    return values.pop() if len(values) == 1 else 0


@cache
def _region_of(scope: Scope) -> Region:
    # 长沙 and 西安 are the cities, unless something shows otherwise. But 朝阳 may well be one of its namesakes.
    if len(scope) < 3 or not any(stem(d.official) in EVERYDAY_CITIES for d in scope):
        scope = tuple(d for d in scope if d.level <= CITY) or scope
    names = names_by_code()
    province = _agreed({d.code // 10000 * 10000 for d in scope})
    city = _agreed({d.city for d in scope})
    county = _agreed({d.code if d.level >= COUNTY and d.code != d.city else 0 for d in scope})
    written = {d.official for d in scope if d.level == COUNTY}
    code = province if province >= _FIRST_WITHOUT_CODES else county or city or province
    return Region(
        province=names.get(province) or names.get(province + 100, ""),
        city=names.get(city, ""),
        county=names.get(county) or (written.pop() if len(written) == 1 else ""),
        township=scope[0].official if scope and scope[0].level == TOWNSHIP else "",
        division_code=str(code or ""),
        province_code=province,
        county_code=county,
        cities=" ".join(map(str, sorted({d.city for d in scope if d.city}))),
    )


@lru_cache(maxsize=1 << 17)
def find_region(words: str) -> Region:
    """`words` are an address's divisions and townships as written, with spaces between them."""
    chain, rival = _Chain(), _Chain()
    townships: list[str] = []
    unplaced: list[str] = []
    for word in words.split():
        is_township = word.startswith(TOWNSHIP_MARK)
        plain = _ALSO_A_DISTRICT.sub("", _OFFICE.sub("街道", word.removeprefix(TOWNSHIP_MARK)))
        for name in _names_in(plain):
            if chain.take(name, is_township) or is_filler(name):
                continue
            if is_township and (county := _became_county(chain.scope, name)):
                chain.scope = county
            elif is_township:
                townships.append(name)
            elif not rival.take(name, is_township):
                unplaced.append(name)
    if len(set(rival.words)) > len(set(chain.words)):
        chain, rival = rival, chain
    others = [*rival.words, *unplaced]
    region = _with_unknown_words(_region_of(chain.scope), townships, others)
    return region._replace(issues=_issues(chain, others))


def _issues(chain: _Chain, unplaced: list[str]) -> int:
    """Only a name with its title counts. 朝阳 or 新区 may be any place."""
    issues = Issue.CORRECTED_DIVISION if chain.has_mended else Issue(0)
    for name in filter(_TITLED.fullmatch, unplaced):
        if not any(division.level < TOWNSHIP for division in readings().get(name, ())):
            issues |= Issue(0) if _ZONE.search(name) else Issue.UNKNOWN_DIVISION
        elif not _ANY_CITY_MAY_HAVE_HAD.fullmatch(name):
            issues |= Issue.DIVISION_CONFLICT
    return issues.value


def _with_unknown_words(region: Region, townships: list[str], unplaced: list[str]) -> Region:
    """What the gazetteer cannot place keeps its words: as the township or county if there is none, or else beside."""
    if not townships and not unplaced:
        return region
    township = region.township or next(iter(townships), "")
    county = region.county or next((name for name in unplaced if name.endswith(("区", "县", "市", "旗"))), "")
    said = {stem(township), stem(county)}
    others = dict.fromkeys(name for name in (*unplaced, *townships) if stem(name) not in said)
    return region._replace(county=county, township=township, unplaced=" ".join(others))
