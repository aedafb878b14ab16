"""A tagger that has seen none of the bundled model's training data, for `align train --from-scratch`."""

from collections.abc import Sequence

from address_align.parsing.kinds import Kind
from address_align.parsing.parser import BATCH_TEXTS, Parser
from address_align.training.tagged_rows import Row, RowMaker
from address_align.training.tagger_training import train_tagger

_FEWEST_GENERATED, _MOST_GENERATED = 25_000, 150_000
_GENERATED_FOR_EACH_ADDRESS = 10


def _tagged(addresses: Sequence[str], parser: Parser) -> list[Row]:
    rows: list[Row] = [[] for _ in addresses]
    for start in range(0, len(addresses), BATCH_TEXTS):
        spans = parser.tagged(parser.prepared(list(addresses[start : start + BATCH_TEXTS])))
        for row, kind, text in zip(spans.row.tolist(), spans.kind.tolist(), spans.text.to_pylist(), strict=True):
            rows[start + row].append((Kind(kind), text))
    return [row for row in rows if row and all(kind != Kind.LANDMARK for kind, _ in row)]


def tagger_for(addresses: Sequence[str]) -> bytes:
    """A first tagger learns from generated rows and tags the user's. The second learns from both, with their names."""
    count = min(max(_GENERATED_FOR_EACH_ADDRESS * len(addresses), _FEWEST_GENERATED), _MOST_GENERATED)
    first = train_tagger(RowMaker(seed=0).rows(count), epochs=2)
    own = _tagged(addresses, Parser(first))
    return train_tagger([*RowMaker(seed=1, seen=own).rows(count), *own], epochs=2)
