"""Precision, recall and their kin."""

from typing import NamedTuple

import numpy as np

from address_align.arrays import starts_of_runs


class Quality(NamedTuple):
    precision: float
    recall: float

    @classmethod
    def of_counts(cls, hits: float, said: float, true: float) -> "Quality":
        """Whoever says nothing says nothing wrong."""
        return cls(float(hits / said) if said else 1.0, float(hits / true) if true else 1.0)

    @classmethod
    def of(cls, true: np.ndarray, said: np.ndarray) -> "Quality":
        return cls.of_counts((true & said).sum(), said.sum(), true.sum())

    @property
    def f1(self) -> float:
        return 2 * self.precision * self.recall / (self.precision + self.recall or 1)

    def __str__(self) -> str:
        return f"precision {self.precision:.3f}  recall {self.recall:.3f}  F1 {self.f1:.3f}"


def _sizes(*labels: np.ndarray) -> np.ndarray:
    """For each row, how many rows have all its labels."""
    _, index, counts = np.unique(np.stack(labels), axis=1, return_inverse=True, return_counts=True)
    return counts[index.ravel()]


def cluster_quality(truth: np.ndarray, found: np.ndarray) -> tuple[Quality, Quality]:
    """Over pairs of rows, and B-cubed, which weighs each row alike however large its entity."""
    both, said, true = _sizes(truth, found), _sizes(found), _sizes(truth)
    pairwise = Quality.of_counts((both - 1).sum(), (said - 1).sum(), (true - 1).sum())
    return pairwise, Quality(float((both / said).mean()), float((both / true).mean()))


def split_pairs(group: np.ndarray, other: np.ndarray, limit: int) -> tuple[np.ndarray, np.ndarray, int]:
    """Pairs of rows in one `group` that `other` parts: all, or a uniform sample of `limit`; and how many there are."""
    order = np.lexsort((other, group))

    def ends(*columns: np.ndarray) -> np.ndarray:
        starts = starts_of_runs(*(column[order] for column in columns))
        return np.append(np.flatnonzero(starts)[1:], len(order))[starts.cumsum() - 1]

    # A row's partners are the rows from the end of its cell to the end of its group.
    first_partner = ends(group, other)
    partners = ends(group) - first_partner
    total, before = int(partners.sum()), partners.cumsum() - partners
    picks = np.arange(total) if total <= limit else np.random.default_rng(0).choice(total, limit, replace=False)
    rows = np.searchsorted(partners.cumsum(), picks, side="right")
    return order[rows], order[first_partner[rows] + picks - before[rows]], total


def threshold_for(true: np.ndarray, score: np.ndarray, precision: float) -> tuple[float, Quality] | None:
    """The lowest threshold at which these pairs have the wanted precision."""
    order = np.argsort(-score, kind="stable")
    hits, said = true[order].cumsum(), np.arange(1, len(order) + 1)
    last_of_tie = np.append(np.diff(score[order]) < 0, True)[: len(order)]
    reached = np.flatnonzero(last_of_tie & (hits >= precision * said) & (score[order] > 0))
    if not len(reached):
        return None
    return float(score[order][reached[-1]]), Quality.of_counts(hits[reached[-1]], said[reached[-1]], true.sum())


def average_precision(true: np.ndarray, score: np.ndarray) -> float:
    """Pairs with one score count as found together."""
    _, tie, sizes = np.unique(-score, return_inverse=True, return_counts=True)
    hits = np.bincount(tie, true)
    return float((hits * hits.cumsum() / sizes.cumsum()).sum() / max(true.sum(), 1))


def calibration_error(true: np.ndarray, score: np.ndarray) -> float:
    """How far the scores are from the share of `same` pairs that have them, in tenths of the range."""
    return float(abs(np.bincount(np.minimum(score * 10, 9).astype(int), score - true)).sum() / len(true))


def scorer_figures(allowed: np.ndarray, score: np.ndarray, relation: np.ndarray) -> dict[str, float]:
    """`allowed` has a one at each relation that a label allows. Macro-F1 needs labels that tell all three apart."""
    true = allowed[:, 0] > 0
    same = Quality.of(true, relation == 0)
    figures = {"precision": same.precision, "recall": same.recall, "F1": same.f1}
    figures |= {
        "average precision": average_precision(true, score),
        "calibration error": calibration_error(true, score),
    }
    if (allowed.sum(1) == 1).all() and allowed.any(0).all():
        figures["macro-F1"] = float(np.mean([Quality.of(allowed[:, r] > 0, relation == r).f1 for r in range(3)]))
    return figures
