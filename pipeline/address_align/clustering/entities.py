"""Entities as integer arrays: their rows, sizes and canonical members."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import minimum_spanning_tree

from address_align.arrays import find, first_of_each, pair_codes
from address_align.blocking.collapse import Places
from address_align.clustering.graph import Graph
from address_align.clustering.merging import components


def _best_of_each(groups: np.ndarray, *preferences: np.ndarray) -> np.ndarray:
    """As `first_of_each` for groups 0, 1, ..., without sorting the many that have one row."""
    sizes = np.bincount(groups)
    best, several = np.empty(len(sizes), np.int64), np.flatnonzero(sizes[groups] > 1)
    best[groups] = np.arange(len(groups))
    best[sizes > 1] = several[first_of_each(groups[several], *(column[several] for column in preferences))]
    return best


@dataclass(frozen=True)
class Entities:
    of_place: np.ndarray
    of_row: np.ndarray
    # by entity
    least_key: np.ndarray
    size: np.ndarray
    canonical_place: np.ndarray
    canonical_row: np.ndarray
    weakest: np.ndarray
    # by `same` pair of places that was kept apart, in the order of their `pair_codes`
    refused: np.ndarray
    reasons: np.ndarray

    @classmethod
    def of(
        cls, texts: pa.Table, places: Places, row_keys: np.ndarray, graph: Graph, outcomes: np.ndarray, threshold: float
    ) -> "Entities":
        a, b, same = graph.place[graph.a], graph.place[graph.b], graph.score >= threshold
        joined, refused = same & (outcomes == 0), same & (outcomes > 0)
        of_place = components(len(places.key), a[joined], b[joined])
        canonical = _best_of_each(of_place, -texts["detail"].to_numpy()[places.text], -places.rows)
        spelling, of_mark = texts["spelling"].to_numpy(), of_place[places.mark_place]
        other_text = spelling[places.mark_text] != spelling[places.text[canonical[of_mark]]]
        of_row = of_mark[places.row_mark]
        return cls(
            of_place=of_place,
            of_row=of_row,
            least_key=places.key[_best_of_each(of_place)],
            size=np.bincount(of_row),
            canonical_place=canonical,
            canonical_row=_best_of_each(of_row, other_text[places.row_mark], row_keys),
            weakest=_weakest(of_place, a[joined], b[joined], graph.score[joined]),
            refused=pair_codes(a, b)[refused],
            reasons=outcomes[refused],
        )

    def outcome(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """For pairs of places."""
        return np.append(self.reasons, np.uint8(0))[find(self.refused, pair_codes(a, b))]


def _weakest(of_place: np.ndarray, a: np.ndarray, b: np.ndarray, score: np.ndarray) -> np.ndarray:
    """For each entity, the lowest score on the strongest tree that spans it."""
    tree = minimum_spanning_tree(coo_matrix((2 - score, (a, b)), (len(of_place),) * 2)).tocoo()
    weakest = np.ones(of_place.max(initial=-1) + 1)
    np.minimum.at(weakest, of_place[tree.row], (2 - tree.data).round(4))
    return weakest
