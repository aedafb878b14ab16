"""An address as a list of its words, which can be changed and written out again."""

import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from address_align.parsing.kinds import Kind
from address_align.parsing.names import distinctive
from address_align.parsing.parser import BATCH_TEXTS, Parsed, Parser
from address_align.parsing.standard import with_suffixes

Word = tuple[Kind, str]


@dataclass(frozen=True)
class Written:
    city: str
    words: tuple[Word, ...]  # Its county is the one DIVISION.

    def __str__(self) -> str:
        return self.city + "".join(text for _, text in self.words)

    def has(self, *kinds: Kind) -> bool:
        return any(kind in kinds for kind, _ in self.words)

    def texts(self, *kinds: Kind) -> list[str]:
        return [text for kind, text in self.words if kind in kinds]

    @property
    def has_house(self) -> bool:
        return self.has(Kind.NUMBER) and self.has(Kind.ROAD, Kind.VILLAGE)

    @property
    def has_name(self) -> bool:
        return any(len(distinctive(name)) > 1 and len(name) > 2 for name in self.texts(Kind.PLACE))

    @property
    def is_full(self) -> bool:
        return self.has_house and self.has_name

    def has_long_name(self, characters: int) -> bool:
        return any(len(distinctive(name)) >= characters for name in self.texts(Kind.PLACE))

    def only(self, *kinds: Kind) -> "Written":
        return self.with_words(word for word in self.words if word[0] in kinds)

    def without(self, *kinds: Kind) -> "Written":
        return self.with_words(word for word in self.words if word[0] not in kinds)

    def plus(self, *words: Word) -> "Written":
        return self.with_words([*self.words, *words])

    def with_words(self, words: Iterable[Word]) -> "Written":
        return replace(self, words=tuple(words))


def _of_batch(parsed: Parsed) -> list[Written]:
    regions = parsed.table.select(["city", "county", "township"]).to_pylist()
    words = [[(Kind.DIVISION, region["county"]), (Kind.TOWNSHIP, region["township"])] for region in regions]
    spans = parsed.spans.plus(parsed.remainders)
    spans = spans.filter(~spans.are(Kind.DIVISION, Kind.TOWNSHIP, Kind.LANDMARK))
    for row, kind, text in zip(spans.row.tolist(), spans.kind.tolist(), with_suffixes(spans).to_pylist(), strict=True):
        words[row].append((Kind(kind), text))
    return [
        Written(region["city"], tuple(word for word in own if word[1]))
        for region, own in zip(regions, words, strict=True)
    ]


def read_addresses(addresses: Sequence[str], parser: Parser) -> list[Written]:
    batches = (addresses[start : start + BATCH_TEXTS] for start in range(0, len(addresses), BATCH_TEXTS))
    return [address for batch in batches for address in _of_batch(parser(batch))]


def thinned(addresses: Sequence[str], parser: Parser, rng: random.Random) -> list[str]:
    """Each address with some of its parts left out. What that does to a pair is for a teacher to say."""
    distinct = list(dict.fromkeys(addresses))
    parts = {
        text: [written.city, *(word for _, word in written.words)]
        for text, written in zip(distinct, read_addresses(distinct, parser), strict=True)
    }
    return ["".join(part for part in parts[address] if rng.random() > 0.15) or address for address in addresses]
