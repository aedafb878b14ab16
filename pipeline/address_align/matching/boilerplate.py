"""Finding the words that a system has put on many rows of a table, such as a depot's name or a shop's label."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from address_align.parsing.kinds import Kind
from address_align.parsing.names import distinctive, is_filler, without_punctuation
from address_align.parsing.parser import Parser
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
_ADDRESS_KINDS = (
    Kind.DIVISION, Kind.TOWNSHIP, Kind.AREA, Kind.VILLAGE, Kind.ROAD, Kind.NUMBER, Kind.BUILDING, Kind.UNIT,
    Kind.FLOOR, Kind.ROOM, Kind.PHASE, Kind.BEARING, Kind.LANDMARK,
)  # fmt: skip


class Boilerplate(NamedTuple):
    text: str
    share: float  # of the distinct addresses that were sampled

    @property
    def warning(self) -> str:
        return (
            f"{self.text} is in about {self.share:.0%} of the addresses, at many different streets. "
            "It was left out of matching; your rows keep it."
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


def _candidates(texts: list[str], parser: Parser) -> list[str]:
    """Frequent text in brackets, and then frequent text that is no division, street or door. The longest first."""
    brackets = Counter(found for text in texts for found in set(_BRACKETED.findall(text)))
    least = max(_FEWEST_ROWS, _LEAST_SHARE_IN_BRACKETS * len(texts))
    bracketed = [text for text, count in brackets.items() if count >= least and _may_be_label(text, parser)]
    spans = parser.tagged(texts)
    names = pc.if_else(spans.are(*_ADDRESS_KINDS), "\n", spans.text)
    rest = spans.joined(np.ones(len(names), bool), EMPTY, names).to_pylist()
    runs = _frequent_runs(rest, max(_FEWEST_ROWS, _LEAST_SHARE * len(texts)))
    runs = [run.strip() for run in runs if not any(run in text or text in run for text in bracketed)]
    return sorted({*bracketed, *filter(_is_a_name, runs)}, key=lambda text: (-len(text), text))


def _is_a_name(text: str) -> bool:
    words = without_punctuation(text)
    return bool(_CHINESE.search(words)) and len(distinctive(words)) > 1 and not is_filler(words)


def _may_be_label(bracketed: str, parser: Parser) -> bool:
    """Not (上海), (二期) or (3层), which are parts of an address."""
    kinds = parser([bracketed]).spans
    return _is_a_name(bracketed) and (len(bracketed) > 6 or bool(kinds.are(Kind.PLACE, Kind.TENANT).any()))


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
