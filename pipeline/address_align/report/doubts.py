"""Which pairs a person should look at."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.matching.rules import WEIGHED_BY
from address_align.stages.evidence import OVERRIDE
from address_align.stages.relational import is_in
from address_align.strings import NEWLINE, flags, joined

IS_RULING = pc.field("decided_by") == OVERRIDE
_OPEN_QUESTIONS = ["ambiguous", "conflict", "weak_link"]
_DOUBT_IF_KEPT_APART = 0.1


def _either_way(pairs: pa.Table, a: str, b: str) -> pa.ChunkedArray:
    sides = [pairs[name].cast(pa.string()) for name in (a, b)]
    return joined(pc.min_element_wise(*sides), pc.max_element_wise(*sides), separator=NEWLINE)


def _is_answered(pairs: pa.Table, rulings: pa.Table) -> np.ndarray:
    """A ruling answers its own pair, and one that parts two entities answers every pair between them."""
    ids = ("entity_id_a", "entity_id_b")
    parting = rulings.filter(pc.field(ids[0]) != pc.field(ids[1]))
    is_ruled = is_in(_either_way(pairs, "a", "b"), _either_way(rulings, "a", "b"))
    return is_ruled | is_in(_either_way(pairs, *ids), _either_way(parting, *ids))


def doubt(pairs: pa.Table, threshold: float, rulings: pa.Table) -> np.ndarray:
    """Lower for a pair that a ruling would help more: near the threshold, or `same` and yet kept apart."""
    distance = np.abs(pairs["score"].to_numpy() - threshold)
    is_kept_apart = is_in(pairs["kept_apart"].cast(pa.string()), pa.array(_OPEN_QUESTIONS))
    is_weighed = is_in(pairs["decided_by"], pa.array(WEIGHED_BY)) & flags(pc.is_null(pairs["kept_apart"]))
    doubts = np.select([is_kept_apart, is_weighed], [np.minimum(distance, _DOUBT_IF_KEPT_APART), distance], np.inf)
    return np.where(_is_answered(pairs, rulings), np.inf, doubts) if len(rulings) else doubts
