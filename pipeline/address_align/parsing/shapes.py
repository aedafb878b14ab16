"""Stretches with a fixed shape, which overrule the tagger: landmarks, some house numbers, and floors in a row."""

import re
from collections.abc import Iterator

import numpy as np

from address_align.parsing.characters import Characters
from address_align.parsing.kinds import Kind
from address_align.parsing.numbers import NUMERALS
from address_align.parsing.words import any_of
from address_align.strings import texts_matching

_JOINTS = [ord(joint) for joint in "-、,;/及和"]
_RING = "[内中外一二三四五六1-6]环"
# What an address is near, and not what it is. It may be longer than the tagger sees.
_LANDMARK = re.compile(
    rf"""
    \((?![^()]*[\d{NUMERALS}](?:号楼|[栋幢层楼室]))         # brackets that hold no door
        (?![^()]*交[叉汇][^()]*(?<!附近)\))                 # and are no crossing,
        (?:[^()]|\([^()]*\)){{2,}}{any_of("nearby")}[ ]?\)  # but a name and a bearing: (人民医院附近)
  | \(原[^()]*\d号\)                                        # a former address: (原南门街20号)
  | (?:{_RING}|绕城)线?以?[内外](?![环侧路街])              # 三环以内
  | {_RING}里(?!路)
  | {_RING}[到至-]?{_RING}(?:之间|内)?(?!路)                # 三环到四环之间
    """,
    re.VERBOSE,
)
_FLOORS = re.compile(r"(?<![\dA-Za-z、,-])(\d\d?)(?:[、,-](\d\d?))+[楼层]")
_GROUND_FLOORS = re.compile(rf"地[上下]第?[\d{NUMERALS}]+[层楼]")
_KILOMETRES = re.compile(f"(?<=[路道线])[{NUMERALS}]{{2,}}公里处?")  # 宁张公路二十七公里处
# A house beside the one with that number.
_SIDE_HOUSE = re.compile(
    r"""
    (?<=[路街道巷])(?:\d+号?)?副\d+号                     # 安国街副58号, 西北一路27号副3号
  | (?<![\d-])\d+号[甲乙丙丁副](?=\d{3}室?$|\d单元)        # 108号甲201室
    """,
    re.VERBOSE,
)
_MAY_HAVE_SHAPE = r"[)环绕副]|号[甲乙丙丁]|公里|地[上下]|\d[、,-]\d+[楼层]"


def _shapes(text: str) -> Iterator[tuple[re.Match[str], Kind]]:
    for match in _FLOORS.finditer(text):
        first, last, steps = int(match[1]), int(match[2]), len(re.findall("[、,-]", match[0]))
        # 3,4楼 and 26-28楼 are floors, but 5-12楼 may be floor 12 of building 5.
        if last - first == steps or 10 <= first < last <= first + 5:
            yield match, Kind.FLOOR
    for match in _GROUND_FLOORS.finditer(text):
        yield match, Kind.FLOOR
    for match in _SIDE_HOUSE.finditer(text):
        yield match, Kind.NUMBER
    for match in _KILOMETRES.finditer(text):
        yield match, Kind.BEARING
    for match in _LANDMARK.finditer(text):
        yield match, Kind.LANDMARK


def _joints_inside_numbers(characters: Characters, kind: np.ndarray) -> np.ndarray:
    """277-2号 is one house number, and 21号、23号 is one list. `kind` has one for each character."""
    is_joint = np.isin(characters.points, _JOINTS)
    joints = np.flatnonzero(is_joint & (characters.before > 0) & (characters.after > 0))
    return joints[(kind[joints - 1] == Kind.NUMBER) & (kind[joints + 1] == Kind.NUMBER)]


def with_shapes(
    texts: list[str], characters: Characters, starts: np.ndarray, kinds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The tagger's starts and kinds, with each fixed shape as one span."""
    kind = np.repeat(kinds, np.diff(starts, append=len(characters)))
    is_start = np.zeros(len(characters) + 1, bool)
    is_start[starts] = True
    joints = _joints_inside_numbers(characters, kind)
    is_start[joints] = is_start[joints + 1] = False
    for row in np.flatnonzero(texts_matching(texts, _MAY_HAVE_SHAPE)):
        for match, own_kind in _shapes(texts[row]):
            start, end = characters.firsts[row] + match.span()
            kind[start:end] = own_kind
            is_start[start:end] = False
            is_start[[start, end]] = True
    starts = np.flatnonzero(is_start[:-1])
    return starts, kind[starts]
