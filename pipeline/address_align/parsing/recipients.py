"""Taking recipients, contact details and delivery notes out of an address."""

import re

import numpy as np

from address_align.parsing.contacts import CONTACT
from address_align.parsing.gazetteer import CITY, readings
from address_align.parsing.kinds import SITES, Kind
from address_align.parsing.spans import Spans
from address_align.parsing.words import any_of
from address_align.strings import contains

_PERSON_CUE = re.compile(rf"{CONTACT}|{any_of('recipient_labels', 'person_titles')}")
_NOTE_CUE = re.compile(any_of("note_cues"))
_DOOR = re.compile(r"\d(?:号(?!.{0,2}[柜门箱])|[栋幢室层楼房]|单元|\d\d(?!\d?[:点]))")
_LONGEST_USUAL_NAME = 3
_SEPARATORS = " ,;:!/()"
_EMPTY_BRACKETS = re.compile(r"\([\s,;!]*\)")
_LOOSE_ENDS = re.compile(r"^[\s,;:!)/]+|[\s,;:!(/]+$")


def _stands_apart(before: str, after: str) -> bool:
    return before[-1:] in _SEPARATORS and after[:1] in _SEPARATORS


def _is_a_city(text: str) -> bool:
    return any(division.level == CITY for division in readings().get(text, ()))


def _is_private(kind: int, text: str, before: str, after: str, names_a_site: bool) -> bool:
    """Removing part of an address is worse than leaving a name, so the tagger's word needs a second sign."""
    if kind == Kind.NOTE:
        return bool(_NOTE_CUE.search(text) or text.endswith("收")) and not _DOOR.search(text)
    if kind != Kind.PERSON or any(map(str.isdigit, text)) or _is_a_city(text):
        return False
    may_be_the_place = not names_a_site and len(text) > _LONGEST_USUAL_NAME  # 萍乡 萍师附小
    return (_stands_apart(before, after) and not may_be_the_place) or bool(_PERSON_CUE.search(before + text + after))


def _blanked(text: str) -> str:
    """A bracket at its edge stays, since its partner may lie outside."""
    return "(" * text.startswith("(") + CONTACT + ")" * text.endswith(")")


def tidied(text: str) -> str:
    """Without what a removal leaves behind."""
    text = _EMPTY_BRACKETS.sub(" ", text.replace(CONTACT, " "))
    return " ".join(_LOOSE_ENDS.sub("", text).split())


def without_recipients(spans: Spans) -> dict[int, str]:
    """The new text of each address that has something to remove."""
    doubtful = spans.are(Kind.PERSON, Kind.NOTE) | contains(spans.text, CONTACT)
    if not doubtful.any():
        return {}
    own = spans.filter(spans.rows_with(doubtful)[spans.row])
    all_texts, all_kinds = own.text.to_pylist(), own.kind.tolist()
    rows, firsts = np.unique(own.row, return_index=True)
    changed = {}
    for row, first, end in zip(rows.tolist(), firsts, [*firsts[1:], len(all_texts)], strict=False):
        texts, kinds = all_texts[first:end], all_kinds[first:end]
        names_a_site = not set(kinds).isdisjoint(SITES)
        kept = [
            _blanked(text)
            if _is_private(kind, text, "".join(texts[:i]), "".join(texts[i + 1 :]), names_a_site)
            else text
            for i, (kind, text) in enumerate(zip(kinds, texts, strict=True))
        ]
        if CONTACT in (text := "".join(kept)):
            changed[row] = tidied(text)
    return changed
