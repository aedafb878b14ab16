"""Weighing two rows' names and distance together with the verdict on their addresses.

Each weight is in log-odds: 0 is an even chance, 2 is 88%, and -2 is 12%. The weights of a pair are added up.
They were set by hand. docs/other-columns.md says what they lead to.
"""

from enum import IntEnum

import numpy as np
import pyarrow as pa
from scipy.special import expit, logit

from address_align.matching.decision import mergeable
from address_align.matching.extras import COMPARED_EXTRAS, positions
from address_align.matching.levels import DIFFERENT, RELATED, SAME
from address_align.matching.name_pairs import NamePairs
from address_align.matching.pairs import Pairs
from address_align.matching.rules import Rule, forbids_same
from address_align.strings import is_given

NEVER = -20
FAR_APART = -6  # Distance alone parts two rows from this weight on.

# Distances are in tolerances. Beyond one tolerance, each doubling counts against a match.
_DISTANCES = [0, 0.05, 0.3, 1]
_NEARNESS = [3.2, 3, 1.5, 0]
_A_DOUBLING = -3
_NEARNESS_WITHOUT_NAMES = 0.5  # Neighbours are near too, and only a name tells them apart.
_SUREST_ADDRESS = 0.995
_ONE_DOOR_IN_OTHER_WORDS = 0.2  # the score of such a pair, until nearness raises it

# For two rows that both have a name.
_EQUAL_NAMES = 1.4
_A_TENTH_LESS_ALIKE = -1.4
_COMMON_NAME = -3.5
_GENERIC_NAME = -2  # beside that for a common one
_SAME_BRANCH = 2
_OTHER_BRANCH = -5.2
_CODES_ON_ONE_SIDE = -2
_SAME_ADDRESS = 2.5  # times the score of the two addresses
_SHARED_LOCALITY = 1
_SAME_HOUSE = 2
_OTHER_LOCALITY = -3
_OTHER_LOCALITY_OF_A_SITE = -1  # An estate lies between several roads, and has several gates.
_OTHER_NUMBER = -3
_OTHER_COUNTY = -2.5
_NO_CITY = -3

WEIGHED = pa.schema(
    {
        "names": pa.uint8(),  # Names
        "metres": pa.float32(),  # NaN if unknown
        "weight": pa.float32(),
        "may_be_one_door": pa.bool_(),
    }
)


class Names(IntEnum):
    NEITHER = 0
    ONE_SIDE = 1
    EQUAL = 2
    ALIKE = 3
    OTHER_BRANCH = 4
    DIFFER = 5


_NAMES_IN_WORDS = {
    Names.ONE_SIDE: "only one row has a name",
    Names.EQUAL: "the rows' names are equal",
    Names.ALIKE: "the rows' names are alike",
    Names.OTHER_BRANCH: "the rows name other branches",
    Names.DIFFER: "the rows' names differ",
}


def both_named(pairs: Pairs) -> np.ndarray:
    is_named = is_given(pairs.traits.places["name_core"])
    return is_named[pairs.a] & is_named[pairs.b]


def may_be_one_door(pairs: Pairs) -> np.ndarray:
    """文三路9号3栋501 and 翠柏花园3栋501. The model finds nothing that ties them, but a point can."""
    return pairs.agree("codes") & ~pairs.can_disagree


def _nearness(metres: np.ndarray, tolerance: float) -> np.ndarray:
    """0 where the distance is unknown."""
    distance = np.nan_to_num(metres / tolerance, nan=1)
    return np.interp(distance, _DISTANCES, _NEARNESS) + _A_DOUBLING * np.log2(np.maximum(distance, 1))


def _is_in(codes: str, others: str) -> bool:
    """3 501 is in 3 2 501, and so is its floor 3 5. It is not in 3 502."""
    remaining = iter(others.split())
    return all(any(code in (other, other[:-2]) for other in remaining) for code in codes.split())


def _neither_is_in_the_other(a: str, b: str) -> bool:
    return not (_is_in(a, b) or _is_in(b, a))


def _certain_conflict(pairs: Pairs) -> np.ndarray:
    """No name makes two cities, phases, buildings or doors one. A door that one side leaves out is unknown."""
    other_codes = pairs.where_unequal("codes", _neither_is_in_the_other)
    other_door = other_codes & ~pairs.same_codes & ~pairs.equal("joined_codes")
    return pairs.other_city | pairs.zones_conflict | other_door


def _weight_of_addresses(pairs: Pairs, metres: np.ndarray, are_sites: np.ndarray) -> np.ndarray:
    """What their parts say. This holds for vague addresses too, which the model does not score."""
    shared = pairs.share_a_road | pairs.same_village | pairs.share_a_name
    other = pairs.both("road_key") | pairs.both("village_key") | pairs.differ("township_key")
    return (
        _SHARED_LOCALITY * shared
        + _SAME_HOUSE * pairs.same_house
        + np.where(are_sites, _OTHER_LOCALITY_OF_A_SITE, _OTHER_LOCALITY) * (other & ~shared)
        + np.where(are_sites, _OTHER_LOCALITY_OF_A_SITE, _OTHER_NUMBER) * (pairs.same_road & pairs.differ("number_key"))
        + _OTHER_COUNTY * (pairs.differ("county_code") & ~pairs.counties_are_kin)
        + _NO_CITY * (~pairs.both("cities") & ~shared & np.isnan(metres))
        + NEVER * _certain_conflict(pairs)
    )


def _weight_of_names(names: NamePairs) -> np.ndarray:
    return (
        _EQUAL_NAMES
        + _A_TENTH_LESS_ALIKE * 10 * (1 - names.likeness)
        + _COMMON_NAME * names.is_common
        + _GENERIC_NAME * names.are_generic
        + _SAME_BRANCH * names.same_branch
        + _OTHER_BRANCH * names.other_branch
        + _CODES_ON_ONE_SIDE * names.one_has_codes
    )


def weigh(pairs: Pairs, tolerance: float) -> pa.Table:
    """The WEIGHED columns of each pair: all that counts beside the score of its addresses."""
    # Only the rows that these pairs have, since a crowded site asks about a few of its many places at a time.
    used, sides = np.unique(np.append(pairs.a, pairs.b), return_inverse=True)
    a, b = sides.reshape(2, -1)
    places = pairs.traits.places.select(COMPARED_EXTRAS).take(used)
    points = positions(places)
    metres = np.linalg.norm(points[a] - points[b], axis=1)
    nearness = _nearness(metres, tolerance)
    weight = np.where(nearness > 0, nearness * _NEARNESS_WITHOUT_NAMES, nearness)

    is_named = is_given(places["name_core"])
    state = np.where(is_named[a] | is_named[b], Names.ONE_SIDE, Names.NEITHER)
    named = np.flatnonzero(is_named[a] & is_named[b])
    if len(named):
        state[named] = Names.DIFFER
        weight[named] = NEVER
        rows = named[~NamePairs(places, a[named], b[named]).differ]
        names = NamePairs(places, a[rows], b[rows])
        is_equal = np.isclose(names.likeness, 1)
        state[rows] = np.select([names.other_branch, is_equal], [Names.OTHER_BRANCH, Names.EQUAL], Names.ALIKE)
        of_addresses = _weight_of_addresses(pairs.only(rows), metres[rows], names.are_sites)
        weight[rows] = _weight_of_names(names) + of_addresses + nearness[rows]
    columns = [state.astype(np.uint8), metres.astype(np.float32), weight.astype(np.float32), may_be_one_door(pairs)]
    return pa.table(columns, schema=WEIGHED)


def score_by_name(weight: np.ndarray, address_score: np.ndarray | float) -> np.ndarray:
    return expit(weight.astype(np.float64) + _SAME_ADDRESS * address_score)


def with_final_verdict(scored: pa.Table, threshold: float) -> pa.Table:
    """`scored` has the WEIGHED columns. Its `score`, `relation` and `rule` are those of the addresses."""
    names = scored["names"].to_numpy()
    weight = scored["weight"].to_numpy()
    rules = scored["rule"].to_numpy()
    address_score = mergeable(rules, scored["score"].to_numpy())
    by_name = names >= Names.EQUAL
    # Nearness cannot add to a rule that is certain, but distance can speak against it.
    by_distance = ~by_name & ~forbids_same(rules) & ((weight < 0) | ((weight > 0) & (rules == Rule.MODEL)))
    changed = by_name | by_distance
    if not changed.any():
        return scored

    least = _ONE_DOOR_IN_OTHER_WORDS * (scored["may_be_one_door"].to_numpy() & (weight > 0))
    address_weight = logit(np.clip(address_score, least, _SUREST_ADDRESS))
    score = np.where(by_name, score_by_name(weight, address_score), expit(address_weight + weight)).round(4)
    was_different = scored["relation"].to_numpy() == DIFFERENT
    relation = np.select([score >= threshold, was_different | (weight <= FAR_APART)], [SAME, DIFFERENT], RELATED)
    rule = np.select([names == Names.DIFFER, by_name], [Rule.OTHER_THING, Rule.NAME], Rule.DISTANCE)
    for name, values in (("score", score), ("relation", relation), ("rule", rule)):
        column = pa.array(np.where(changed, values, scored[name].to_numpy())).cast(scored[name].type)
        scored = scored.set_column(scored.column_names.index(name), name, column)
    return scored


def with_extras_in_words(evidence: str, names: int, metres: float) -> str:
    """Such as "agrees: city, road; the rows' names are alike; 35 m apart"."""
    phrases = [evidence, _NAMES_IN_WORDS.get(Names(names), ""), "" if np.isnan(metres) else f"{metres:,.0f} m apart"]
    return "; ".join(filter(None, phrases))


def set_apart(pairs: Pairs, weighed: pa.Table, address_conflict: np.ndarray) -> np.ndarray:
    """Whether two rows may never share an entity, given whether their addresses conflict.

    Two rows of one name are set apart if something speaks against them, and their names do not make up for it.
    """
    names = weighed["names"].to_numpy()
    weight = weighed["weight"].to_numpy()
    other_road = pairs.both("road_key") & ~pairs.share_a_road
    is_doubted = address_conflict | other_road | (names == Names.OTHER_BRANCH)
    addresses_fit = ~address_conflict & ~other_road
    are_two = is_doubted & (score_by_name(weight, addresses_fit) < 0.5)
    return (weight <= FAR_APART) | np.where(names >= Names.EQUAL, are_two, address_conflict)
