"""Which two places may never share an entity: a rule parts them, or the scorer calls them different."""

from functools import partial

import numpy as np
import pyarrow as pa

from address_align.arrays import mix
from address_align.matching.decision import DIFFERENT, Scorer
from address_align.matching.pairs import Pairs, Traits
from address_align.matching.rules import Rule, is_conflict
from address_align.matching.screen import Screen
from address_align.stages.clustering.merging import Nodes

# With its tenant, these are all that can set a place against another.
_SITE_KEYS = (
    "cities", "county_code", "township_key", "village_key", "area_key", "road_key", "road_type", "road_section",
    "crossing_key", "bearing_key", "zones", "number_key", "building_key", "codes", "place_key", "landmark",
)  # fmt: skip
_SCORED_AT_ONCE = 50_000


def _can_disagree(pairs: Pairs) -> np.ndarray:
    """文三路9号 and 翠柏花园 say nothing against each other, so 文三路9号翠柏花园 may join them."""
    streets = pairs.both("road_key") & (pairs.both("number_key") | ~pairs.share_a_road)
    localities = pairs.differ("village_key") | pairs.differ("township_key") | pairs.differ("county_code")
    return pairs.both("name_key") | streets | localities


def _conflict(traits: Traits, screen: Screen, scorer: Scorer, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    pairs = Pairs(traits, a, b)
    rules = screen.rules(pairs)
    conflict = is_conflict(rules)
    open_to_model = np.flatnonzero((rules == Rule.MODEL) & _can_disagree(pairs))
    for start in range(0, len(open_to_model), _SCORED_AT_ONCE):
        rows = open_to_model[start : start + _SCORED_AT_ONCE]
        scored = scorer(screen.table(pairs.only(rows), rules[rows]))
        conflict[rows] = scored["relation"].to_numpy() == DIFFERENT
    return conflict


def _forms(traits: Traits) -> np.ndarray:
    """The firms in the rooms of one tower are many places, and one form."""
    tenant = np.where(traits["has_door"], 0, traits["tenant_key"])
    return np.unique(mix(*(traits[name] for name in _SITE_KEYS), tenant), return_inverse=True)[1]


def nodes_of(places: pa.Table, screen: Screen, scorer: Scorer) -> Nodes:
    """A node for each row of `places`."""
    traits = Traits(places, screen.level)
    return Nodes(partial(_conflict, traits, screen, scorer), traits.given(), _forms(traits))
