"""From the rows of whole shards to the screened pairs that go on to be scored."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from rapidfuzz.distance import LCSseq

from address_align.arrays import first_of_each, mix
from address_align.matching.pairs import Pairs
from address_align.matching.rules import Rule, forbids_same
from address_align.matching.screen import Screen
from address_align.matching.weighing import both_named, may_be_one_door, score_by_name, weigh
from address_align.onnx_runtime import RunBatches
from address_align.stages.blocking.candidates import Candidates, Search, find_by_extras, find_candidates
from address_align.stages.relational import with_columns

_CARRIED = ["text_hash", "place_hash", "sites", "one_way", "row_name"]
_PAIRS_AT_ONCE = 20_000
_LEAST_SCORE_BY_NAME = 0.1
_NEAR_MISS = 0.9  # Pairs this alike are kept as evidence even when a rule parts them.
_NO_NEAR_MISS = (Rule.OTHER_CITY, Rule.OTHER_DOOR)  # Nobody doubts these, and a tower has very many doors.
_ALIKE_TEXT = 0.6  # of the shorter address, found in the longer
_NEARLY_EQUAL_TEXT = 0.9
_FAINT = 0.5  # similarity
_MOST_OF_A_PART = 0.8
_READ_FROM_NAMES = (Rule.OTHER_PHASE, Rule.OTHER_BUILDING, Rule.OTHER_NAME, Rule.OTHER_PLACE, Rule.NOTHING_SHARED)


def _shared(pairs: Pairs, part: str) -> np.ndarray:
    """How much of the shorter side's part is found in the longer side's, from 0 to 1."""
    common_characters = pairs.measure(LCSseq.similarity, *pairs.sides(part))
    return common_characters / np.maximum(pairs.lengths(part).min(axis=0), 1)


def share_evidence(pairs: Pairs) -> np.ndarray:
    """Whether two addresses share something that could make them one place. A road or a village alone cannot."""
    shared_text = _shared(pairs, "text")
    same_locality = pairs.share_a_road | pairs.same_village | pairs.agree("area_key")
    same_numbers = pairs.agree("number_key") | pairs.agree("all_codes") | pairs.agree("joined_codes")
    same_spot = same_numbers & (same_locality | (shared_text >= _ALIKE_TEXT))
    alike_without_numbers = ~pairs.either("all_codes") & (shared_text >= _NEARLY_EQUAL_TEXT)
    same_words = pairs.share_a_name | pairs.equal("identity") | pairs.agree("landmark")
    return same_words | same_spot | alike_without_numbers


def _is_worth_judging(found: Candidates) -> np.ndarray:
    """Two addresses that are only faintly alike must have most of their road, name or text in common."""
    is_tied = share_evidence(found.pairs)
    faint = np.flatnonzero(is_tied & (found.similarity < _FAINT))
    pairs = found.pairs.only(faint)
    shared = np.max([_shared(pairs, part) for part in ("road_key", "name_key", "text")], axis=0)
    is_tied[faint] = pairs.share_a_road | (shared >= _MOST_OF_A_PART)
    return is_tied | found.end_alike | (found.similarity >= _NEAR_MISS)


def _relaxed_for_equal_tails(pairs: Pairs, end_alike: np.ndarray, rules: np.ndarray) -> np.ndarray:
    """Only for `align link`. A register names more of a place's surroundings than people do.

    The parser may then take other words for the place's name or building. So between two addresses that end alike,
    the rules about those parts give way to the model.
    """
    same_door = pairs.equal("unit_key") & pairs.equal("floor_key") & pairs.equal("room_key")
    alike = end_alike & (same_door | (pairs.level != "door"))
    return np.where(alike & np.isin(rules, _READ_FROM_NAMES), np.uint8(Rule.MODEL), rules)


def _screened(found: Candidates, is_tied: np.ndarray, screen: Screen) -> pa.Table:
    """`is_tied` says which pairs have addresses that are worth judging. Two names are judged by themselves."""
    pairs, similarity, end_alike = found
    weighed = weigh(pairs, screen.tolerance)
    by_name = both_named(pairs)
    names_may_match = score_by_name(weighed["weight"].to_numpy(), address_score=1) >= _LEAST_SCORE_BY_NAME
    rows = np.flatnonzero(np.where(by_name, names_may_match, is_tied))
    pairs = pairs.only(rows)

    rules = _relaxed_for_equal_tails(pairs, end_alike[rows], screen.rules(pairs))
    near_miss = (similarity[rows] >= _NEAR_MISS) & ~np.isin(rules, _NO_NEAR_MISS)
    kept = ~forbids_same(rules) | near_miss | by_name[rows]
    rows = rows[kept]
    pairs = pairs.only(kept)

    side_a = pairs.traits.places.select(_CARRIED).take(pairs.a)
    side_b = pairs.traits.places.select(_CARRIED).take(pairs.b)
    return with_columns(
        screen.table(pairs, rules[kept]),
        text_hash_a=side_a["text_hash"],
        text_hash_b=side_b["text_hash"],
        place_a=side_a["place_hash"],
        place_b=side_b["place_hash"],
        name_a=side_a["row_name"],
        name_b=side_b["row_name"],
        sites_b=side_b["sites"],
        one_way=side_a["one_way"],
        similarity=similarity[rows],
        **{name: weighed[name].take(rows) for name in weighed.column_names},
    )


def _once_each(found: Candidates) -> Iterator[Candidates]:
    """The most alike copy of each pair, some at a time. There is at least one table."""
    found = found.only(np.sort(first_of_each(found.keys, -found.similarity)))
    starts = range(0, max(len(found.pairs), 1), _PAIRS_AT_ONCE)
    return (found.only(slice(start, start + _PAIRS_AT_ONCE)) for start in starts)


def _is_tied_by_extras(found: Candidates) -> np.ndarray:
    unnamed = np.flatnonzero(~both_named(found.pairs))
    near = found.pairs.only(unnamed)
    is_tied = np.zeros(len(found.pairs), bool)
    is_tied[unnamed] = share_evidence(near) | may_be_one_door(near)
    return is_tied


def screened_pairs(routed: pa.Table, search: Search, screen: Screen, gpu: RunBatches | None = None) -> pa.Table:
    """The candidates that the rules and the model should see, with the rules' verdict and both sides' keys."""
    by_address = find_candidates(routed, search, screen.level, gpu)
    tables = [_screened(found, _is_worth_judging(found), screen) for found in _once_each(by_address)]
    if routed["by_extras"].to_numpy().any():
        by_extras = find_by_extras(routed, search, screen.level, screen.tolerance)
        kept = pa.concat_tables(tables)
        kept_keys = mix(*(kept[name].to_numpy() for name in ("text_hash_a", "text_hash_b", "one_way")))
        others = by_extras.only(~np.isin(by_extras.keys, kept_keys))
        tables += [_screened(found, _is_tied_by_extras(found), screen) for found in _once_each(others)]
    return pa.concat_tables(tables)
