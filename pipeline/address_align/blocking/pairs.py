"""From the rows of whole shards to the screened pairs that go on to be scored."""

from typing import Any

import numpy as np
import pyarrow as pa

from address_align.address.parts import MatchLevel
from address_align.address.rules import Rule, forbids_same
from address_align.arrays import first_of_each
from address_align.blocking.candidates import Candidates, Search, find_candidates
from address_align.scoring.screen import pair_table, verdicts

_NEAR_MISS = 0.9  # Pairs this alike are kept as evidence even when a rule parts them.
_READ_FROM_NAMES = (
    Rule.OTHER_VILLAGE, Rule.OTHER_PHASE, Rule.OTHER_BUILDING, Rule.OTHER_NAME, Rule.WIDER_PLACE, Rule.NOTHING_SHARED,
)  # fmt: skip
_NEVER_NEAR = (Rule.OTHER_CITY, Rule.WIDER_PLACE)


def _excused(found: Candidates, rules: np.ndarray) -> np.ndarray:
    """A register names more of a place's surroundings than people do, which shifts how its names are read.

    So between two addresses that end alike, the rules that rest on that reading give way to the model.
    """
    alike = found.end_alike & (found.traits.door[found.a] == found.traits.door[found.b])
    return np.where(alike & np.isin(rules, _READ_FROM_NAMES), np.uint8(Rule.MODEL), rules)


def screened_pairs(routed: pa.Table, search: Search, level: MatchLevel, gpu: Any) -> pa.Table:
    """`a` and `b` are the numbers by which the driver knows each side's text."""
    found = find_candidates(routed, search, gpu)
    rules, states = verdicts(found.traits, found.a, found.b, level)
    rules = _excused(found, rules)
    kept = ~forbids_same(rules) | ((found.similarity >= _NEAR_MISS) & ~np.isin(rules, _NEVER_NEAR))
    a, b = found.a[kept], found.b[kept]
    pairs, number = pair_table(found.places, a, b, rules[kept], states[kept]), found.places["text_number"]
    numbered = pairs.append_column("a", number.take(a)).append_column("b", number.take(b))
    return numbered.append_column("similarity", [found.similarity[kept]])


def distinct_pairs(pairs: pa.Table) -> pa.Table:
    """Two addresses that share several shards are found in each."""
    return pairs.take(first_of_each(pairs["a"].to_numpy() << 32 | pairs["b"].to_numpy()))
