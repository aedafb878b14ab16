"""From tagged spans to values: each span is read by itself."""

import re
from dataclasses import replace
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.parsing import names, numbers
from address_align.parsing.kinds import CODES, Kind
from address_align.parsing.spans import Spans
from address_align.parsing.words import any_of
from address_align.strings import joined

_KIND_LETTERS = pa.array([chr(ord("A") + kind) for kind in Kind])
_KIND_OF_LETTER = {chr(ord("A") + kind): kind for kind in Kind}
_CODE_KINDS = frozenset(CODES)
_UNSURE_KINDS = frozenset({Kind.REMARK, Kind.NOTE, Kind.PERSON})
_SITE_KINDS = frozenset({Kind.PLACE, Kind.TENANT, Kind.VILLAGE, Kind.AREA, Kind.PHASE, Kind.ROAD})
_SECTION = re.compile(r"[东西南北中]?\d*段")
_BEARING_SIGN = re.compile(any_of("bearing_signs"))
_DIGIT = re.compile(r"\d")
_PUNCTUATION_IN_NAME = re.compile(r"(?<!\d)[\W_]+|[\W_]+(?!\d)|[ ,]+")
_INSIDE = re.compile(f"(?<=..)院?内$|(?<=...){any_of('after_names')}$")
_NUMBER = f"[\\d{numbers.NUMERALS}]+"
# Texts that show their kind by themselves, whatever the tagger says.
_PLAIN_KINDS = re.compile(
    rf"""
    (?P<BUILDING> {_NUMBER}(?:号楼|[栋幢])等? | -?\d{{3}}楼 | [东西南北]楼 | [A-Z]座 )
  | (?P<FLOOR> [首底]层 )
  | (?P<ROOM> (?:办公室)?之{_NUMBER} )
    """,
    re.VERBOSE,
)


def _name(text: str) -> str:
    """Punctuation goes, unless it stands between digits."""
    if not text.isalnum():
        text = _PUNCTUATION_IN_NAME.sub(lambda found: _gap(text, found), text)
    return numbers.counted_in_digits(text)


def _gap(text: str, found: re.Match[str]) -> str:
    between_digits = text[: found.start()][-1:].isdigit() and text[found.end() :][:1].isdigit()
    return "-" if between_digits else ""


def _read_site(kind: Kind, text: str) -> tuple[Kind, str]:
    name = _INSIDE.sub("", _name(text))
    if not _DIGIT.search(name) and (names.is_filler(name) or names.is_placeholder(name)):
        return Kind.REMARK, ""
    if _SECTION.fullmatch(name):
        return Kind.BEARING, name
    if numbers.is_zone(name) and not name.endswith(("小区", "村", "里", "厂", "矿")):
        return Kind.PHASE, name.removeprefix("第")
    if kind != Kind.ROAD and names.is_area(name):
        return (Kind.PLACE if names.is_own_park(name) else Kind.AREA), name
    return kind, name


def _read_code(kind: Kind, text: str) -> tuple[Kind, str]:
    code = numbers.read_floor(text) if kind == Kind.FLOOR else numbers.read_code(text)
    has_code = numbers.tokens(code) and (len(code) < 3 or re.search(r"[\dA-Z*]", code))
    if kind == Kind.BUILDING and text.endswith("号"):  # corrections.py decides whether that says anything.
        code += "号"
    return (kind, code) if has_code else _read_site(Kind.PLACE, text)  # 综合楼 is a name.


@lru_cache(maxsize=1 << 18)
def _read(labelled: str) -> tuple[int, str]:
    """The kind and the value of a span, given as its kind's letter and its text."""
    kind, text = _KIND_OF_LETTER[labelled[0]], labelled[1:]
    if plain := _PLAIN_KINDS.fullmatch(text):
        kind = Kind[str(plain.lastgroup)]
    if text == numbers.MASK:  # a footnote's mark
        return Kind.REMARK, ""
    if kind == Kind.NUMBER and text in "东西南北":
        return Kind.BEARING, text
    if kind == Kind.BEARING and len(text) > 2 and not _BEARING_SIGN.search(text):
        kind = Kind.PLACE
    if kind in _CODE_KINDS:
        return _read_code(kind, text)
    if kind in _SITE_KINDS:
        return _read_site(kind, text)
    if kind in _UNSURE_KINDS:  # Unless it is known to say nothing, it may be what tells two addresses apart.
        is_code = _DIGIT.search(text) and numbers.read_code(text).isascii()
        return _read_code(Kind.ROOM, text) if is_code else _read_site(Kind.TENANT, text)
    if kind in (Kind.DIVISION, Kind.TOWNSHIP):
        return kind, _PUNCTUATION_IN_NAME.sub(lambda found: _gap(text, found), text)
    return kind, _name(text)


def read_values(spans: Spans) -> Spans:
    """The spans that say something, each with its value in place of its text."""
    labelled = joined(_KIND_LETTERS.take(spans.kind), pc.ascii_upper(spans.text)).dictionary_encode()
    readings = list(map(_read, labelled.dictionary.to_numpy(zero_copy_only=False)))
    kinds = np.array([kind for kind, _ in readings], np.int8)
    values = pa.array([value for _, value in readings], pa.string())
    spans = replace(spans, kind=kinds[labelled.indices.to_numpy()], text=values.take(labelled.indices))
    return spans.filter(pc.binary_length(spans.text).to_numpy() > 0)
