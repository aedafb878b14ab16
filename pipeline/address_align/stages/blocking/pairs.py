"""From the rows of whole shards to the screened pairs that go on to be scored."""

from typing import Any

import numpy as np
import pyarrow as pa
from rapidfuzz.distance import LCSseq

from address_align.matching.pairs import Pairs
from address_align.matching.rules import Rule, forbids_same
from address_align.matching.screen import Screen
from address_align.stages.blocking.candidates import Search, find_candidates
from address_align.stages.relational import with_columns

_CARRIED = ["text_hash", "place_hash", "sites", "one_way"]
_NEAR_MISS = 0.9  # Pairs this alike are kept as evidence even when a rule parts them.
_NO_NEAR_MISS = (Rule.OTHER_CITY, Rule.OTHER_DOOR)  # Nobody doubts these, and a tower has very many doors.
_ALIKE_TEXT = 0.6  # of the shorter address, found in the longer
_NEARLY_EQUAL_TEXT = 0.9
_READ_FROM_NAMES = (Rule.OTHER_PHASE, Rule.OTHER_BUILDING, Rule.OTHER_NAME, Rule.OTHER_PLACE, Rule.NOTHING_SHARED)


def share_evidence(pairs: Pairs) -> np.ndarray:
    """Whether two addresses share something that could make them one place. A road or a village alone cannot."""
    common_characters = pairs.measure(LCSseq.similarity, *pairs.sides("text"))
    shorter_length = np.maximum(pairs.lengths("text").min(axis=0), 1)
    shared_text = common_characters / shorter_length

    same_locality = pairs.share_a_road | pairs.same_village | pairs.agree("area_key")
    same_numbers = pairs.agree("number_key") | pairs.agree("all_codes") | pairs.agree("joined_codes")
    same_spot = same_numbers & (same_locality | (shared_text >= _ALIKE_TEXT))
    alike_without_numbers = ~pairs.either("all_codes") & (shared_text >= _NEARLY_EQUAL_TEXT)
    same_words = pairs.share_a_name | pairs.equal("identity") | pairs.agree("landmark")
    return same_words | same_spot | alike_without_numbers


def _relaxed_for_equal_tails(pairs: Pairs, end_alike: np.ndarray, rules: np.ndarray) -> np.ndarray:
    """Only for `align link`. A register names more of a place's surroundings than people do.

    The parser may then take other words for the place's name or building. So between two addresses that end alike,
    the rules about those parts give way to the model.
    """
    same_door = pairs.equal("unit_key") & pairs.equal("floor_key") & pairs.equal("room_key")
    alike = end_alike & (same_door | (pairs.level == "building"))
    return np.where(alike & np.isin(rules, _READ_FROM_NAMES), np.uint8(Rule.MODEL), rules)


def screened_pairs(routed: pa.Table, search: Search, screen: Screen, gpu: Any = None) -> pa.Table:
    """The candidates that the rules and the model should see, with the rules' verdict and both sides' keys."""
    pairs, similarity, end_alike = find_candidates(routed, search, screen.level, gpu)
    worth_judging = share_evidence(pairs) | end_alike | (similarity >= _NEAR_MISS)
    pairs = pairs.only(worth_judging)
    similarity = similarity[worth_judging]
    end_alike = end_alike[worth_judging]

    rules = _relaxed_for_equal_tails(pairs, end_alike, screen.rules(pairs))
    near_miss = (similarity >= _NEAR_MISS) & ~np.isin(rules, _NO_NEAR_MISS)
    kept = ~forbids_same(rules) | near_miss
    pairs = pairs.only(kept)

    side_a = pairs.traits.places.select(_CARRIED).take(pairs.a)
    side_b = pairs.traits.places.select(_CARRIED).take(pairs.b)
    return with_columns(
        screen.table(pairs, rules[kept]),
        text_hash_a=side_a["text_hash"],
        text_hash_b=side_b["text_hash"],
        place_a=side_a["place_hash"],
        place_b=side_b["place_hash"],
        sites_b=side_b["sites"],
        one_way=side_a["one_way"],
        similarity=similarity[kept],
    )
