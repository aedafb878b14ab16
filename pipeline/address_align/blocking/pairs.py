"""From the rows of whole shards to the screened pairs that go on to be scored."""

from typing import Any

import numpy as np
import pyarrow as pa
from rapidfuzz.distance import LCSseq

from address_align.arrays import first_of_each
from address_align.blocking.candidates import Search, find_candidates
from address_align.matching.pairs import Pairs
from address_align.matching.rules import Rule, forbids_same
from address_align.scoring.screen import Screen

_NEAR_MISS = 0.9  # Pairs this alike are kept as evidence even when a rule parts them.
_NO_NEAR_MISS = (Rule.OTHER_CITY, Rule.OTHER_DOOR)  # Nobody doubts these, and a tower has very many doors.
_ALIKE_TEXT = 0.6  # of the shorter address, found in the longer
_READ_FROM_NAMES = (Rule.OTHER_PHASE, Rule.OTHER_BUILDING, Rule.OTHER_NAME, Rule.OTHER_PLACE, Rule.NOTHING_SHARED)


def have_a_tie(pairs: Pairs) -> np.ndarray:
    """Whether two addresses share something that could make them one place. A road or a village alone cannot."""
    shared_text = pairs.measure(LCSseq.similarity, *pairs.sides("text")) / np.maximum(pairs.lengths("text").min(0), 1)
    same_locality = pairs.share_a_road | pairs.same_village | pairs.agree("area_key")
    same_numbers = pairs.agree("number_key") | pairs.agree("all_codes") | pairs.agree("joined_codes")
    same_spot = same_numbers & (same_locality | (shared_text >= _ALIKE_TEXT))
    unnumbered = ~pairs.either("all_codes") & (shared_text >= _NEAR_MISS)
    return pairs.share_a_name | pairs.equal("identity") | pairs.agree("landmark") | same_spot | unnumbered


def _excused(pairs: Pairs, end_alike: np.ndarray, rules: np.ndarray) -> np.ndarray:
    """A register names more of a place's surroundings than people do, which shifts how its names are read.

    So between two addresses that end alike, the rules that rest on that reading give way to the model.
    """
    same_door = pairs.equal("unit_key") & pairs.equal("floor_key") & pairs.equal("room_key")
    alike = end_alike & (same_door | (pairs.level == "building"))
    return np.where(alike & np.isin(rules, _READ_FROM_NAMES), np.uint8(Rule.MODEL), rules)


def screened_pairs(routed: pa.Table, search: Search, screen: Screen, gpu: Any = None) -> pa.Table:
    """`a` and `b` are the numbers by which the driver knows each side's text."""
    pairs, similarity, end_alike = find_candidates(routed, search, screen.level, gpu)
    tied = have_a_tie(pairs) | end_alike | (similarity >= _NEAR_MISS)
    pairs, similarity, end_alike = pairs.only(tied), similarity[tied], end_alike[tied]

    rules = _excused(pairs, end_alike, screen.rules(pairs))
    near_miss = (similarity >= _NEAR_MISS) & ~np.isin(rules, _NO_NEAR_MISS)
    kept = ~forbids_same(rules) | near_miss
    pairs = pairs.only(kept)

    number = pairs.traits.places["text_number"]
    screened = screen.table(pairs, rules[kept])
    screened = screened.append_column("a", number.take(pairs.a)).append_column("b", number.take(pairs.b))
    return screened.append_column("similarity", [similarity[kept]])


def distinct_pairs(pairs: pa.Table) -> pa.Table:
    """Two addresses that share several shards are found in each. The highest similarity stays."""
    codes = pairs["a"].to_numpy() << 32 | pairs["b"].to_numpy()
    return pairs.take(first_of_each(codes, -pairs["similarity"].to_numpy()))
