"""From addresses as typed to their parts, a whole batch at a time."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.onnx_runtime import RunBatches
from address_align.parsing.characters import Characters
from address_align.parsing.contacts import CONTACT, MAY_HOLD_CONTACTS, without_contacts
from address_align.parsing.corrections import corrected
from address_align.parsing.gazetteer import readings
from address_align.parsing.issues import find_issues
from address_align.parsing.kinds import Kind
from address_align.parsing.latin import read_latin
from address_align.parsing.levels import down_to
from address_align.parsing.names import is_placeholder
from address_align.parsing.normalise import closed_up, fold_all, without_idle_spaces
from address_align.parsing.numbers import with_dashes, without_door_said_again
from address_align.parsing.parts import Columns, given_parts, granularity, is_vague, part_columns, region_columns
from address_align.parsing.reading import read_values
from address_align.parsing.recipients import tidied, without_recipients
from address_align.parsing.schema import EMPTY_TEXT, MAX_LENGTH, OK, PARSED, TOO_LONG, VAGUE, MatchLevel
from address_align.parsing.shapes import with_shapes
from address_align.parsing.spans import Spans
from address_align.parsing.standard import standard_addresses
from address_align.parsing.synonyms import NO_SYNONYMS, Synonyms
from address_align.parsing.tagger import tag
from address_align.parsing.words import HAN, listed
from address_align.strings import matches, texts_matching, whole

BATCH_TEXTS = 10_000  # Larger batches are no faster.
# Each rewriting comes after a pattern that quickly finds the few texts that may need it.
_REWRITES = (
    (re.compile(" . . . "), closed_up),
    (re.compile(r"\d一", re.ASCII), with_dashes),
    (re.compile(r"\d[室号房]?\)", re.ASCII), without_door_said_again),
    (re.compile(MAY_HOLD_CONTACTS, re.ASCII), without_contacts),
)
_MAY_NEED_REWRITING = "|".join(pattern.pattern for pattern, _ in _REWRITES)
_WORD = re.compile(r"\w")
_ROAD_WORDS = listed("roads")


class Parsed(NamedTuple):
    table: pa.Table  # with the schema PARSED
    spans: Spans  # the values that its parts were made of, in the order written
    remainders: Spans  # what else it says

    def cut(self, level: MatchLevel) -> "Parsed":
        """Without the parts that are finer than this level."""
        both = down_to(self.spans.plus(self.remainders), level)
        spans = both.filter(~both.are(Kind.REMAINDER))
        remainders = both.filter(both.are(Kind.REMAINDER))
        parts = part_columns(spans, {name: whole(self.table[name]) for name in PARSED.names})
        return _with_parts(parts, spans, remainders, level, parts["status"].to_numpy())

    def at(self, level: MatchLevel) -> "Parsed":
        """From the door's. Rules and models read a building's addresses whole, and a site's only down to the site."""
        if level != "building":
            return self.cut(level) if level == "site" else self
        parts = {name: whole(self.table[name]) for name in PARSED.names}
        parts |= _level_columns(parts, level, parts["status"].to_numpy())
        return self._replace(table=pa.table([parts[name] for name in PARSED.names], schema=PARSED))


def _level_columns(parts: Columns, level: MatchLevel, statuses: np.ndarray) -> Columns:
    """`statuses` say which texts are empty or too long."""
    has = given_parts(parts)
    statuses = np.where(is_vague(parts, has, level), np.maximum(statuses, VAGUE), OK).astype(np.int8)
    return {"granularity": granularity(has, level), "status": statuses}


def _with_parts(parts: Columns, spans: Spans, remainders: Spans, level: MatchLevel, statuses: np.ndarray) -> Parsed:
    parts["remainder"] = remainders.joined(remainders.are(Kind.REMAINDER))
    standard = standard_addresses(spans.plus(remainders), parts)
    parts["standard_address"] = pc.if_else(pa.array(matches(parts["address"], f"[{HAN}]")), standard, parts["address"])
    parts |= _level_columns(parts, level, statuses)
    return Parsed(pa.table([parts[name] for name in PARSED.names], schema=PARSED), spans, remainders)


@dataclass(frozen=True)
class Parser:
    """`tagger` is a model folder's ONNX graph. `boilerplate` is text that a table has on many of its rows."""

    tagger: bytes
    boilerplate: tuple[str, ...] = ()
    synonyms: Synonyms = NO_SYNONYMS
    on_gpu: RunBatches | None = None  # runs that graph elsewhere

    def __call__(self, texts: Iterable[str | None], level: MatchLevel = "door") -> Parsed:
        """Never fails: what is not understood is kept as a name."""
        typed = [text or "" for text in texts]
        addresses = self.prepared(typed)
        is_chinese = texts_matching(addresses, f"[{HAN}]")
        addresses, tagged = self._tagged_without_recipients(addresses, is_chinese)
        values, remainders = read_values(tagged)
        spans = corrected(values)
        addresses, spans = _read_the_others(addresses, is_chinese, spans)

        parts = part_columns(spans, region_columns(spans))
        parts["address"] = pa.array(addresses, pa.string())
        statuses = _unreadable(typed, addresses, spans)
        parts["issues"] = pa.array(find_issues(parts, spans, has_text=statuses == OK))
        return _with_parts(parts, spans, remainders, "door", statuses).at(level)

    def addresses(self, texts: list[str]) -> list[str]:
        """Each text as results show it, for any number of texts."""
        batches = (texts[start : start + BATCH_TEXTS] for start in range(0, len(texts), BATCH_TEXTS))
        return [address for batch in batches for address in self(batch).table["address"].to_pylist()]

    def prepared(self, typed: list[str]) -> list[str]:
        """The texts as the tagger reads them: folded, and with a mark in place of each contact detail."""
        texts = fold_all([text if len(text) <= MAX_LENGTH else "" for text in typed])
        for words in self.boilerplate:
            texts = [tidied(text.replace(words, " ")) if words in text else text for text in texts]
        for row in np.flatnonzero(texts_matching(texts, _MAY_NEED_REWRITING)).tolist():
            for may_apply, rewrite in _REWRITES:
                if may_apply.search(texts[row]):
                    texts[row] = rewrite(texts[row])
        return self._with_synonyms(texts) if self.synonyms else texts

    def _with_synonyms(self, texts: list[str]) -> list[str]:
        """The few texts that hold a listed name are first read as they are, to learn their city and their spans."""
        found = {row: names for row, text in enumerate(texts) if (names := list(self.synonyms.find(text)))}
        if not found:
            return texts
        holding = [texts[row] for row in found]
        cities = Parser(self.tagger, on_gpu=self.on_gpu)(holding).table["city"].to_pylist()
        spans = self.tagged(holding)
        lengths = np.split(pc.utf8_length(spans.text).to_numpy(), np.flatnonzero(np.diff(spans.row)) + 1)
        texts = list(texts)
        for (row, names), city, span_lengths in zip(found.items(), cities, lengths, strict=True):
            starts = np.cumsum(span_lengths) - span_lengths
            whole = [(at, name) for at, name in names if _is_whole_name(texts[row], at, name, starts)]
            texts[row] = self.synonyms.replaced(texts[row], whole, city)
        return texts

    def tagged(self, texts: list[str]) -> Spans:
        """Spans that together hold every character of the prepared texts."""
        characters = Characters(texts)
        starts, kinds = with_shapes(texts, characters, *tag(self.tagger, characters, self.on_gpu))
        return Spans(characters.row[starts], kinds, characters.cut(starts), characters.before[starts], len(texts))

    def _tagged_without_recipients(self, texts: list[str], is_chinese: np.ndarray) -> tuple[list[str], Spans]:
        """The texts without their recipients, and their spans.

        Spaces help to find a recipient. What is left is read again without them, so that an address has one parse
        whoever it is for, and however its columns were joined.
        """
        chinese = [text if wanted else "" for text, wanted in zip(texts, is_chinese.tolist(), strict=True)]
        spans = self.tagged(chinese)
        changed = without_recipients(spans)
        if changed:
            texts = [changed.get(row, text) for row, text in enumerate(texts)]
        rows = np.array([row for row, text in enumerate(chinese) if row in changed or " " in text], np.int32)
        if len(rows):
            again = self.tagged([without_idle_spaces(texts[row]) for row in rows])
            spans = spans.filter(~np.isin(spans.row, rows)).plus(replace(again, row=rows[again.row]))
        return texts, spans


def _is_whole_name(text: str, position: int, name: str, span_starts: np.ndarray) -> bool:
    """阳光花园 is not the whole name in 金色阳光花园, nor in 阳光花园路. It is in 杭州阳光花园."""
    in_front = text[span_starts[span_starts <= position][-1] : position]
    starts_there = len(in_front) < 2 or in_front in readings() or not in_front[-1].isalpha()
    return starts_there and not text.startswith(_ROAD_WORDS, position + len(name))


def _read_the_others(texts: list[str], is_chinese: np.ndarray, spans: Spans) -> tuple[list[str], Spans]:
    """Add the spans of the texts without Chinese, and take away those of placeholders."""
    texts, latin = list(texts), []
    for row in np.flatnonzero(~is_chinese).tolist():
        texts[row] = tidied(texts[row]) if CONTACT in texts[row] else texts[row]
        latin += [(row, kind, value) for kind, value in read_latin(texts[row])]
    spans = spans.plus(Spans.of(latin, len(texts)))
    # A placeholder names no division, which is quick to see.
    unsure = np.flatnonzero(~spans.rows_with(spans.are(Kind.DIVISION))).tolist()
    placeholders = [row for row in unsure if is_placeholder(texts[row])]
    return texts, spans.filter(~np.isin(spans.row, placeholders)) if placeholders else spans


def _unreadable(typed: list[str], addresses: list[str], spans: Spans) -> np.ndarray:
    """The status of each text that is too long or empty, and OK for the others."""
    statuses = np.full(len(typed), OK, np.int8)
    for row in np.flatnonzero(~spans.rows_with(spans.are(Kind.DIVISION))).tolist():
        if len(typed[row]) > MAX_LENGTH:
            statuses[row] = TOO_LONG
        elif not _WORD.search(addresses[row]) and not _WORD.search(typed[row]):
            statuses[row] = EMPTY_TEXT
    return statuses
