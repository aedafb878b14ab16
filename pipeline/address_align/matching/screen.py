"""Pairs with the rules' verdict on them, and all that a model needs of their two addresses."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from address_align.arrays import as_column, as_matrix, digests, mix
from address_align.matching.evidence import ENCODER_PARTS, SHOWN_PARTS, evidence, packed, part_states
from address_align.matching.pairs import Pairs, Traits
from address_align.matching.places import parse_places
from address_align.matching.rules import judge
from address_align.matching.text_models import with_stricter_rules
from address_align.parsing.parser import Parser
from address_align.parsing.schema import MatchLevel
from address_align.settings import DISTANCE_TOLERANCE
from address_align.strings import NEWLINE, joined, whole

_PAIRS_AT_ONCE = 10_000
MODEL_INPUTS = ["text_a", "text_b", "kinds_a", "kinds_b", "agreement", "evidence"]


def _in_chunks(pairs: Pairs) -> list[Pairs]:
    """At least one."""
    starts = range(0, max(len(pairs), 1), _PAIRS_AT_ONCE)
    return [pairs] if len(starts) == 1 else [pairs.only(slice(start, start + _PAIRS_AT_ONCE)) for start in starts]


@dataclass(frozen=True)
class Screen:
    """Prepares pairs for one model. `evidence` names what that model reads beside the texts, which may be nothing."""

    level: MatchLevel
    evidence: tuple[str, ...]
    tolerance: float = DISTANCE_TOLERANCE  # metres; only for rows with points
    reads_whole: bool = True  # A `characters` model reads an address only down to its building.

    def rules(self, pairs: Pairs) -> np.ndarray:
        """The Rule that decides each pair."""
        if self.evidence:
            return np.concatenate([judge(some) for some in _in_chunks(pairs)])
        return np.concatenate([with_stricter_rules(some, judge(some)) for some in _in_chunks(pairs)])

    def table(self, pairs: Pairs, rules: np.ndarray) -> pa.Table:
        """The screened pairs, which a Scorer takes."""
        compared = pa.concat_tables(map(self._compared, _in_chunks(pairs)))
        columns = dict(zip(compared.column_names, compared.columns, strict=True))
        read = ["whole_text", "whole_kinds"] if self.reads_whole else ["text", "kinds"]
        places = pairs.traits.places.select(["address", *read]).rename_columns(["address", "text", "kinds"])
        for side, rows in (("a", pairs.a), ("b", pairs.b)):
            columns |= {f"{name}_{side}": places[name].take(rows) for name in places.column_names}
        return pa.table(columns | {"rule": rules})

    def _compared(self, pairs: Pairs) -> pa.Table:
        states = part_states(pairs)
        if self.evidence:
            values = evidence(pairs, states, self.evidence, self.reads_whole)
        else:
            values = np.zeros((len(pairs), 1), np.uint8)  # Arrow has no lists of size 0.
        return pa.table(
            {
                "agreement": packed(states, ENCODER_PARTS),
                "evidence": as_column(values),
                "parts": packed(states, SHOWN_PARTS).astype(np.int32),
                "name_spread": pairs.name_spread,
            }
        )

    def texts(self, a: Iterable[str | None], b: Iterable[str | None], parser: Parser) -> pa.Table:
        """The screened pairs of addresses as typed."""
        pairs = pairs_of_texts(a, b, parser, self.level)
        return self.table(pairs, self.rules(pairs))


def pairs_of_texts(a: Iterable[str | None], b: Iterable[str | None], parser: Parser, level: MatchLevel) -> Pairs:
    """Each distinct text is parsed once."""
    numbers: dict[str, int] = {}
    index = [numbers.setdefault(text if isinstance(text, str) else "", len(numbers)) for text in (*a, *b)]
    left, right = np.array(index, np.int64).reshape(2, -1)
    return Pairs(Traits(parse_places(numbers, parser, level), level), left, right)


def evidence_hashes(pairs: pa.Table) -> np.ndarray:
    """One number for all that the model reads of a pair beside its texts."""
    values = as_matrix(pairs["evidence"])
    return mix(pairs["agreement"].to_numpy(), values @ mix(np.arange(values.shape[1])))


def input_hashes(pairs: pa.Table) -> np.ndarray:
    """Equal for pairs that look the same to the model."""
    sides = (joined(pairs[f"text_{side}"], pairs[f"kinds_{side}"], separator=NEWLINE) for side in "ab")
    encoded = (whole(side).dictionary_encode() for side in sides)
    a, b = (digests(side.dictionary)[side.indices.to_numpy()] for side in encoded)
    return mix(np.minimum(a, b), np.maximum(a, b), evidence_hashes(pairs))
