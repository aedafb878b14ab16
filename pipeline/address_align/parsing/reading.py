"""From tagged spans to values: each span is read by itself.

Nothing is lost here. A character ends in the span's value, in its remainder, or in a word that words.toml lists as
saying nothing. So 1号厂房 is the building 1, with the remainder 厂房.
"""

import re
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.parsing import names, numbers
from address_align.parsing.kinds import CODES, Kind
from address_align.parsing.spans import Spans
from address_align.parsing.words import any_of, listed
from address_align.strings import is_given, joined

_KIND_LETTERS = pa.array([chr(ord("A") + kind) for kind in Kind])
_KIND_OF_LETTER = {chr(ord("A") + kind): kind for kind in Kind}
_CODE_KINDS = frozenset(CODES)
_UNSURE_KINDS = frozenset({Kind.REMARK, Kind.NOTE, Kind.PERSON})
_SITE_KINDS = frozenset({Kind.PLACE, Kind.TENANT, Kind.VILLAGE, Kind.AREA, Kind.PHASE, Kind.ROAD})
_SECTION = re.compile(r"[东西南北中]?\d*段")
_BEARING_SIGN = re.compile(any_of("bearing_signs"))
_DIGIT = re.compile(r"\d")
_PUNCTUATION_IN_NAME = re.compile(r"(?<!\d)[\W_]+|[\W_]+(?!\d)|[ ,]+")
_INSIDE = re.compile("(?<=..)院?内$")
_USE_AFTER_NAME = re.compile(f"(?<=...){any_of('after_names')}$")
_USE = re.compile(any_of("uses"))
_SILENT = frozenset(listed("fillers"))
_NUMBER = f"[\\d{numbers.NUMERALS}]+"
# Texts that show their kind by themselves, whatever the tagger says.
_PLAIN_KINDS = re.compile(
    rf"""
    (?P<BUILDING> {_NUMBER}(?:号楼|[栋幢])等? | -?\d{{3}}楼 | [东西南北主]楼 | [A-Z]座 )
  | (?P<UNIT> \d(?:[-、]\d)+单元 )
  | (?P<FLOOR> [首底]层 | (?:地下|负){_NUMBER}[层楼] )
  | (?P<ROOM> (?:办公室)?之{_NUMBER} )
    """,
    re.VERBOSE,
)


class _Reading(NamedTuple):
    kind: Kind
    value: str = ""
    remainder: str = ""


def _name(text: str) -> str:
    """Punctuation goes, unless it stands between digits."""
    return text if text.isalnum() else _PUNCTUATION_IN_NAME.sub(lambda found: _gap(text, found), text)


def _gap(text: str, found: re.Match[str]) -> str:
    between_digits = text[: found.start()][-1:].isdigit() and text[found.end() :][:1].isdigit()
    return "-" if between_digits else ""


def _uses(text: str) -> str:
    return "".join(_USE.findall(text))


def _read_site(kind: Kind, text: str) -> _Reading:
    whole = _INSIDE.sub("", _name(text))
    if not _DIGIT.search(whole) and (names.is_filler(whole) or names.is_placeholder(whole)):
        # Words that say nothing by themselves may together be a name: 和城.
        return _Reading(Kind.REMARK, remainder="" if whole in _SILENT else whole)
    name = _USE_AFTER_NAME.sub("", whole)
    use = whole[len(name) :]
    if _SECTION.fullmatch(section := numbers.section_in_digits(name)):
        return _Reading(Kind.BEARING, section, use)
    if not name.endswith(("小区", "村", "里", "厂", "矿")) and (zone := numbers.as_zone(name)):
        return _Reading(Kind.PHASE, zone, use)
    if kind == Kind.ROAD:
        return _Reading(kind, section, use)
    if names.is_area(name):
        return _Reading(Kind.PLACE if names.is_own_park(name) else Kind.AREA, name, use)
    return _Reading(kind, numbers.counted_in_digits(name) if kind == Kind.PHASE else name, use)


def _read_code(kind: Kind, text: str) -> _Reading:
    code = numbers.read_floor(text) if kind == Kind.FLOOR else numbers.read_code(text)
    has_code = numbers.tokens(code) and (len(code) < 3 or re.search(r"[\dA-Z*]", code))
    if not has_code:
        return _read_site(Kind.PLACE, text)  # 综合楼 is a name.
    if kind == Kind.BUILDING and text.endswith("号"):  # corrections.py decides whether that says anything.
        code += "号"
    return _Reading(kind, code, _uses(text))


def _read_remark(kind: Kind, text: str) -> _Reading:
    """Unless it is known to say nothing, it may be what tells two addresses apart."""
    if names.is_filler(text):
        return _Reading(Kind.REMARK, remainder=_uses(text))
    if _DIGIT.search(text) and numbers.read_code(text).isascii():
        return _read_code(Kind.ROOM, text)
    if kind == Kind.REMARK and len(_name(text)) == 1:
        return _Reading(Kind.REMARK, remainder=_name(text))
    return _read_site(Kind.TENANT, text)


@lru_cache(maxsize=1 << 18)
def _read(labelled: str) -> _Reading:
    """Of a span that is given as its kind's letter and its text."""
    kind, text = _KIND_OF_LETTER[labelled[0]], labelled[1:]
    if plain := _PLAIN_KINDS.fullmatch(text):
        kind = Kind[str(plain.lastgroup)]
    if text == numbers.MASK:  # a footnote's mark
        return _Reading(Kind.REMARK)
    if kind == Kind.NUMBER and text in "东西南北":
        return _Reading(Kind.BEARING, text)
    if kind == Kind.BEARING and len(text) > 2 and not _BEARING_SIGN.search(text):
        kind = Kind.PLACE
    if kind in _CODE_KINDS:
        return _read_code(kind, text)
    if kind in _SITE_KINDS:
        return _read_site(kind, text)
    if kind in _UNSURE_KINDS:
        return _read_remark(kind, text)
    if kind == Kind.BEARING:
        return _Reading(kind, numbers.counted_in_digits(_name(text)))
    return _Reading(kind, _name(text))


def read_values(spans: Spans) -> tuple[Spans, Spans]:
    """The spans that have a value, each with that in place of its text, and the remainders."""
    labelled = joined(_KIND_LETTERS.take(spans.kind), pc.ascii_upper(spans.text)).dictionary_encode()
    readings = list(map(_read, labelled.dictionary.to_numpy(zero_copy_only=False)))
    kinds = np.array([reading.kind for reading in readings], np.int8)[labelled.indices.to_numpy()]
    values = pa.array([reading.value for reading in readings], pa.string()).take(labelled.indices)
    remainders = pa.array([reading.remainder for reading in readings], pa.string()).take(labelled.indices)
    return (
        replace(spans, kind=kinds, text=values).filter(is_given(values)),
        replace(spans, kind=np.full_like(kinds, Kind.REMAINDER), text=remainders).filter(is_given(remainders)),
    )
