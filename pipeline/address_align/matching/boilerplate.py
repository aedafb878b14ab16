"""Finding the words that a system has put on many rows of a table, such as a depot's name or a shop's label."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from address_align.errors import Notice
from address_align.parsing.kinds import CODES, NAMES, Kind
from address_align.parsing.names import distinctive, is_filler, without_punctuation
from address_align.parsing.parser import Parser
from address_align.parsing.spans import Spans
from address_align.parsing.words import HAN
from address_align.strings import EMPTY, is_given, joined

SAMPLE_TEXTS = 3_000
_FEWEST_ROWS = 12
_LEAST_SHARE = 0.1
_LEAST_SHARE_IN_BRACKETS = 0.02
_MOST_FOUND = 20
_SHORTEST, _LONGEST = 3, 30
# A true site has a few gates. Boilerplate is found beside this many streets, none of which has most of its rows.
_FEWEST_STREETS = 10
_GATES = 4
_BRACKETED = re.compile(r"\([^()]{2,30}\)")
_CHINESE = re.compile(f"[{HAN}]")
_FIELD = re.compile(r"[^ ,;:/|()-]{3,30}")
_DIVISIONS = (Kind.DIVISION, Kind.TOWNSHIP)
_NUMBERED = (*CODES, Kind.PHASE, Kind.BEARING, Kind.LANDMARK)
_LOCALITIES = (Kind.AREA, Kind.VILLAGE, Kind.ROAD)


class Boilerplate(NamedTuple):
    text: str
    share: float  # of the distinct addresses that were sampled

    @property
    def warning(self) -> Notice:
        return Notice(
            "boilerplate",
            f"{self.text} is in about {self.share:.0%} of the addresses, at many different streets. "
            "It was left out of matching; your rows keep it.",
        )


def _frequent_runs(texts: list[str], least: float) -> list[str]:
    """The longest runs of characters that at least `least` texts have. Each is grown from a shorter one."""
    found: dict[str, int] = {}
    starts = [list(range(len(text))) for text in texts]
    for size in range(_SHORTEST, _LONGEST + 1):
        runs = [
            {i: text[i : i + size] for i in own if i + size <= len(text)}
            for text, own in zip(texts, starts, strict=True)
        ]
        counts = Counter(run for own in runs for run in set(own.values()) if "\n" not in run)
        found |= {run: count for run, count in counts.items() if count >= least}
        starts = [[i for i, run in own.items() if run in found] for own in runs]
    # A run counts by itself only if most of its rows lack each longer run.
    return [
        run
        for run in found
        if not any(run in other and found[other] > 0.7 * found[run] for other in found if other != run)
    ]


def _frequent(pattern: re.Pattern[str], texts: list[str], least_share: float) -> list[str]:
    counts = Counter(found for text in texts for found in set(pattern.findall(text)))
    return [found for found, count in counts.items() if count >= max(_FEWEST_ROWS, least_share * len(texts))]


def _kept(spans: Spans, kept: np.ndarray) -> list[str]:
    """Each text, with a line break in place of every other span."""
    return spans.joined(np.ones(len(kept), bool), EMPTY, pc.if_else(kept, spans.text, "\n")).to_pylist()


def _candidates(texts: list[str], parser: Parser) -> list[str]:
    """Frequent text that may be no part of an address. The longest first.

    Inside an address, only a name may be that. Before its divisions and after its house number, anything may: the
    tagger takes a depot's name for an area, and 3号仓 for a building.
    """
    spans = parser.tagged(texts)
    has_divisions = spans.rows_with(spans.are(*_DIVISIONS))[spans.row]
    is_before = has_divisions & ~spans.are(*_DIVISIONS) & ~spans.anywhere_after(spans.are(*_DIVISIONS))
    is_outside = is_before | spans.anywhere_after(spans.are(*CODES))

    bracketed = _frequent(_BRACKETED, texts, _LEAST_SHARE_IN_BRACKETS)
    fields = _frequent(_FIELD, texts, _LEAST_SHARE)
    fields = [field for field in fields if not any(field in text for text in bracketed)]
    outside = _kept(spans, is_outside)
    fields = [field for field in fields if sum(field[-_SHORTEST:] in text for text in outside) >= _FEWEST_ROWS]
    whole = [text for text in bracketed + fields if _may_be_label(text, parser)]

    may_be_foreign = ~spans.are(*_DIVISIONS, *_NUMBERED) & (is_outside | ~spans.are(*_LOCALITIES))
    runs = _frequent_runs(_kept(spans, may_be_foreign), max(_FEWEST_ROWS, _LEAST_SHARE * len(texts)))
    runs = [run.strip() for run in runs if not any(run.strip() in text or text in run for text in whole)]
    return sorted({*whole, *filter(_is_a_name, runs)}, key=lambda text: (-len(text), text))


def _is_a_name(text: str) -> bool:
    words = without_punctuation(text)
    return bool(_CHINESE.search(words)) and len(distinctive(words)) > 1 and not is_filler(words)


def _may_be_label(text: str, parser: Parser) -> bool:
    """Not (上海), (二期) or 3号楼1单元, which are parts of an address."""
    spans = parser([text]).spans
    is_long_remark = text.startswith("(") and len(text) > 6
    return _is_a_name(text) and (is_long_remark or bool(spans.are(*NAMES, Kind.AREA).any()))


def _is_on_many_streets(texts: list[str], parser: Parser) -> bool:
    parts = parser(texts).table
    located = is_given(parts["road"]) | is_given(parts["village"])
    streets = joined(parts["village"], parts["road"], parts["number"]).filter(located)
    counts = Counter(streets.to_pylist())
    at_gates = sum(count for _, count in counts.most_common(_GATES))
    return len(counts) >= _FEWEST_STREETS and len(streets) - at_gates > len(texts) / 2


def find_boilerplate(sample: list[str], parser: Parser) -> list[Boilerplate]:
    """`sample` has up to SAMPLE_TEXTS distinct addresses as typed."""
    texts = parser.prepared(sample)
    found: list[Boilerplate] = []
    for words in _candidates(texts, parser)[:_MOST_FOUND] if len(texts) >= _FEWEST_ROWS else []:
        having = [text for text in texts if words in text]
        if _is_on_many_streets(having, Parser(parser.tagger, (words,))):
            found.append(Boilerplate(words, len(having) / len(texts)))
            texts = [text.replace(words, " ") for text in texts]
    return found
