"""Reading the name column: a shop's or a site's name, cut into the parts that are compared.

For example, 杭州远帆贸易有限公司(滨江分公司) has the core 远帆贸易, of which 远帆 is its own, and the branch 滨江.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from address_align.parsing import numbers
from address_align.parsing.contacts import CONTACT, without_contacts
from address_align.parsing.gazetteer import CITY, COUNTY, readings
from address_align.parsing.names import is_placeholder, without_punctuation
from address_align.parsing.normalise import fold
from address_align.parsing.recipients import tidied
from address_align.parsing.sounds import by_sound
from address_align.parsing.words import HAN, any_of, listed, one_of, table

MAX_NAME_LENGTH = 100  # Later characters are not read.
_SHORT_NAME = 3  # characters; many people and shops share such a name
_LONGEST_DIVISION = 5


def _bits_by_word(kinds: dict[str, str]) -> dict[str, int]:
    """A bit for each kind. A word may be of several kinds."""
    bits: dict[str, int] = {}
    for number, words in enumerate(kinds.values()):
        for word in words.split():
            bits[word] = bits.get(word, 0) | 1 << number
    return bits


_TRADES = _bits_by_word(table("trades"))
_FACILITIES = _bits_by_word(table("facilities"))
_SITE_KINDS = ("homes", "offices", "market")
_SITES = (*listed("site_endings"), *(word for kind in _SITE_KINDS for word in table("trades")[kind].split()))
SITE_TRADES = sum(1 << number for number, kind in enumerate(table("trades")) if kind in _SITE_KINDS)
_TRADE = re.compile(one_of(_TRADES))
_FACILITY = re.compile(one_of(_FACILITIES))
_USUAL_WORD = re.compile(one_of([*_TRADES, *_FACILITIES, *listed("empty_in_names")]))
_LEGAL_FORM = re.compile(any_of("legal_forms"))
_BRAND = re.compile(any_of("brands"))
_BRANCH_WORD = re.compile(rf"{any_of('branches')}$")
_BRACKETS = re.compile(r"\(([^()]*)\)?")
_END_OF_CORE = re.compile(rf"{one_of([*_TRADES, *listed('brands', 'legal_forms')])}|[ \-·]")
_NOT_HAN = re.compile(f"[^{HAN}]")
_DIGITS_AS_NUMERALS = str.maketrans("0123456789", "〇一二三四五六七八九")
_CODE = re.compile(
    rf"""
    (?<=第)[\d{numbers.NUMERALS}]+                                     # 第三幼儿园
  | (?: [\d{numbers.NUMERALS}]+ | (?<![A-Z])[A-Z]\d* | [东西南北]{{1,2}} )
    (?: 号楼 | [期区座栋幢苑] | (?=[号门口厂村院中小]) )                  # 二期, A座, 西门, 八中
    """,
    re.VERBOSE,
)
_CODE_LABEL = re.compile("号楼|[期区座栋幢苑]")


class NameKeys(NamedTuple):
    """All texts but the first are by sound."""

    name_written: str = ""  # the core: the name without branch, legal form and the division in front
    name_core: str = ""
    name_own: str = ""  # the core without the words that any such name has
    name_branch: str = ""
    name_codes: str = ""  # the numbers, letters and sides that tell namesakes apart
    name_trades: int = 0  # a bit for each kind of business that it names
    name_facilities: int = 0
    name_is_site: bool = False  # It ends as an estate, a tower or a market does.
    name_is_generic: bool = False  # It has no words of its own: 公共厕所.
    name_is_common: bool = False  # Many places have it, so it does not say where it is.


def cleaned_name(typed: str) -> str:
    """As results show it. A placeholder such as 无 is no name."""
    name = without_contacts(fold(typed[:MAX_NAME_LENGTH]))
    name = tidied(name) if CONTACT in name else name
    return "" if is_placeholder(name) else name


def _kinds(pattern: re.Pattern[str], bits: dict[str, int], text: str) -> int:
    found = 0
    for word in pattern.findall(text):
        found |= bits[word]
    return found


def _without_brackets(name: str) -> tuple[str, str]:
    """The name and its branch. A gate or a phase in brackets stays in the name, and any other remark is dropped."""
    branch = ""
    kept = ""
    for inside in _BRACKETS.findall(name):
        if _BRANCH_WORD.search(inside):
            branch = inside
        elif _FACILITY.search(inside) or _CODE.search(inside):
            kept += inside
    return _BRACKETS.sub("", name) + kept, branch


def _without_branch(name: str) -> tuple[str, str]:
    """For a branch that is not in brackets: 瑞幸咖啡文三路店. But in 老王五金建材店, no words follow the trade."""
    if not (ending := _BRANCH_WORD.search(name)):
        return name, ""
    for word in _END_OF_CORE.finditer(name, 0, ending.start()):
        rest = name[word.end() :]
        goes_on = _END_OF_CORE.match(rest)
        if not goes_on and len(_USUAL_WORD.sub("", _BRANCH_WORD.sub("", rest))) >= 2:
            return name[: word.end()], rest
    return name, ""


def _is_division(word: str) -> bool:
    """A county's short name is too often an ordinary word."""
    return any(found.level <= CITY or (found.level == COUNTY and not found.short) for found in readings().get(word, ()))


def _without_divisions(core: str) -> str:
    """杭州远帆贸易 is 远帆贸易, but 杭州银行 has no other words of its own."""
    for length in range(_LONGEST_DIVISION, 1, -1):
        rest = core[length:]
        if _is_division(core[:length]) and len(_USUAL_WORD.sub("", rest)) >= 2:
            return _without_divisions(rest)
    return core


def _codes(name: str) -> str:
    codes = (_CODE_LABEL.sub("", code) for code in _CODE.findall(name))
    return " ".join(sorted({numbers.all_in_digits(code) for code in codes}))


def _sound(text: str) -> str:
    return by_sound(text.translate(_DIGITS_AS_NUMERALS))


@lru_cache(maxsize=1 << 16)
def name_keys(name: str) -> NameKeys:
    """`name` is from `cleaned_name`."""
    if not name:
        return NameKeys()
    rest, branch = _without_brackets(name.upper())
    if not branch:
        rest, branch = _without_branch(rest)
    core = without_punctuation(_LEGAL_FORM.sub("", rest)) or without_punctuation(name.upper())
    core = _without_divisions(core)
    without_codes = _CODE.sub("", core) or core

    own = _USUAL_WORD.sub("", without_codes)
    chinese = _NOT_HAN.sub("", own)
    is_site = without_codes.endswith(_SITES)
    is_common = not own or (len(core) <= _SHORT_NAME and not is_site) or bool(_BRAND.search(core))
    return NameKeys(
        name_written=core,
        name_core=_sound(core),
        name_own=_sound(chinese if len(chinese) >= 2 else own or core),  # 星巴克STARBUCKS is known by 星巴克.
        name_branch=_sound(_without_divisions(without_punctuation(_BRANCH_WORD.sub("", branch)))),
        name_codes=_codes(core),
        name_trades=_kinds(_TRADE, _TRADES, core),
        name_facilities=_kinds(_FACILITY, _FACILITIES, core),
        name_is_site=is_site,
        name_is_generic=not own,
        name_is_common=is_common,
    )
