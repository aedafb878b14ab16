"""Which two places may never share an entity: a rule parts them, or the scorer calls them different."""

from functools import partial

import numpy as np
import pyarrow as pa

from address_align.arrays import find, mix, pair_codes
from address_align.matching.decision import Scorer
from address_align.matching.extras import has_point
from address_align.matching.levels import DIFFERENT
from address_align.matching.pairs import Pairs, Traits
from address_align.matching.rules import Rule, is_conflict
from address_align.matching.screen import Screen
from address_align.matching.weighing import set_apart, weigh
from address_align.stages.clustering.merging import Nodes
from address_align.strings import is_given, short_hashes

# With its tenant, these are all that can set a place against another.
_SITE_KEYS = (
    "cities", "county_code", "township_key", "village_key", "area_key", "road_key", "road_type", "road_section",
    "crossing_key", "bearing_key", "zones", "number_key", "building_key", "codes", "place_key", "landmark",
    "remainder", "indoor_zones",
)  # fmt: skip
_SCORED_AT_ONCE = 50_000
_NO_PAIRS = np.zeros(0, np.int64)
_FORM_CELL = 0.002  # degrees; points in one cell count as one


def _conflict(
    traits: Traits, screen: Screen, scorer: Scorer, known_to_fit: np.ndarray, a: np.ndarray, b: np.ndarray
) -> np.ndarray:
    pairs = Pairs(traits, a, b)
    rules = screen.rules(pairs)
    conflict = is_conflict(rules)
    is_unknown = find(known_to_fit, pair_codes(a, b)) < 0
    open_to_model = np.flatnonzero((rules == Rule.MODEL) & pairs.can_disagree & is_unknown)
    for start in range(0, len(open_to_model), _SCORED_AT_ONCE):
        rows = open_to_model[start : start + _SCORED_AT_ONCE]
        scored = scorer(screen.table(pairs.only(rows), rules[rows]))
        conflict[rows] = scored["relation"].to_numpy() == DIFFERENT
    return set_apart(pairs, weigh(pairs, screen.tolerance), conflict)


def forms_of(traits: Traits) -> np.ndarray:
    """The firms in the rooms of one tower are many places, and one form."""
    tenant = np.where(traits["has_door"], 0, traits["tenant_key"])
    names = [short_hashes(traits.places[name]) for name in ("name_core", "name_branch")]
    cell = [np.nan_to_num(traits.places[name].to_numpy() // _FORM_CELL) for name in ("longitude", "latitude")]
    forms = mix(*(traits[name] for name in _SITE_KEYS), tenant, *names, *(side.astype(np.int64) for side in cell))
    return np.unique(forms, return_inverse=True)[1]


def nodes_of(places: pa.Table, screen: Screen, scorer: Scorer, known_to_fit: np.ndarray = _NO_PAIRS) -> Nodes:
    """A node for each row of `places`. `known_to_fit` has, ascending, the `pair_codes` that the model has passed."""
    traits = Traits(places, screen.level)
    extras_given = [is_given(places["name_core"]), is_given(places["name_branch"]), has_point(places)]
    given = np.column_stack([traits.given(), *extras_given])
    return Nodes(partial(_conflict, traits, screen, scorer, known_to_fit), given, forms_of(traits))
