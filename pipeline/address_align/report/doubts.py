"""Which pairs a person should look at."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.arrays import digests, first_of_each, mix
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


def _side_keys(pairs: pa.Table) -> list[np.ndarray]:
    """An earlier format has no names."""
    keys = []
    for side in "ab":
        columns = [
            pairs[name].cast(pa.string()).fill_null("") for name in (side, f"name_{side}") if name in pairs.column_names
        ]
        keys.append(digests(joined(*columns, separator=NEWLINE)))
    return keys


def ruling_keys(pairs: pa.Table) -> np.ndarray:
    """Equal for the pairs that one ruling would answer. It names addresses and names, but no points."""
    a, b = _side_keys(pairs)
    return mix(np.minimum(a, b), np.maximum(a, b))


def can_be_ruled(pairs: pa.Table) -> np.ndarray:
    a, b = _side_keys(pairs)
    return a != b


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
    is_first = np.isin(np.arange(len(pairs)), first_of_each(ruling_keys(pairs), doubts))
    doubts = np.where(is_first & can_be_ruled(pairs), doubts, np.inf)
    return np.where(_is_answered(pairs, rulings), np.inf, doubts) if len(rulings) else doubts
