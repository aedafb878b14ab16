"""Which `same` edges are followed. Nodes are numbered in an order that depends on their content alone."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from itertools import product

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from address_align.arrays import pair_codes, pairs_in_runs, starts_of_runs

STRONG = 0.9  # One edge below this does not join two groups.
UNLIKE = 0.1  # A scored pair below this counts as two places.
MOST_FORMS = 2_000  # Checking a merge costs the product of the two groups' sizes.
RIVAL_MARGIN = 0.2
MOST_RIVALS = 12
_SMALL_COMPONENT = 32


class Outcome(IntEnum):
    JOINED = 0
    AMBIGUOUS = 1
    CONFLICT = 2
    WEAK_LINK = 3
    TOO_LARGE = 4
    OVERRIDE = 5


PairTest = Callable[[np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Nodes:
    conflict: PairTest
    given: np.ndarray  # (nodes, parts): how much of each part a node names
    form: np.ndarray  # Nodes of one form conflict with the same others.


def components(count: int, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return connected_components(coo_matrix((np.ones(len(a), bool), (a, b)), (count, count)), directed=False)[1]


def _rivals(nodes: Nodes, a: np.ndarray, b: np.ndarray, score: np.ndarray, unlike: np.ndarray) -> dict[int, set[int]]:
    """For each short node that fits two conflicting ones about equally well, those nodes."""
    node, other, score = np.concatenate([a, b]), np.concatenate([b, a]), np.tile(score, 2)
    best = np.zeros(len(nodes.form))
    np.maximum.at(best, node, score)
    order = np.lexsort((other, -score, node))
    order = order[(score >= best[node] - RIVAL_MARGIN)[order]]
    first, second = (order[side] for side in pairs_in_runs(starts_of_runs(node[order]), MOST_RIVALS))
    short, u, w = node[first], other[first], other[second]
    leaves_open = (np.minimum(nodes.given[u], nodes.given[w]) > nodes.given[short]).any(1)
    short, u, w = short[leaves_open], u[leaves_open], w[leaves_open]
    clash = nodes.conflict(u, w) | np.isin(pair_codes(u, w), unlike)
    rivals = defaultdict(set)
    for one, *two in zip(short[clash].tolist(), u[clash].tolist(), w[clash].tolist(), strict=True):
        rivals[one].update(two)
    return rivals


class _Groups:
    """Groups that grow by merging, each with what is known of its ties to the others."""

    def __init__(self, nodes: Nodes, component: np.ndarray, threshold: float) -> None:
        self.nodes, self.threshold = nodes, threshold
        self.of = list(range(len(component)))
        self.members = {node: [node] for node in self.of}
        self.forms = {node: {form: node} for node, form in enumerate(nodes.form.tolist())}
        self.scores: dict[int, dict[int, list[float]]] = defaultdict(dict)
        self.barred: dict[int, set[int]] = defaultdict(set)
        # One call settles every pair of the many small components; a large one is asked merge by merge.
        small = np.bincount(component)[component] <= _SMALL_COMPONENT
        order = np.flatnonzero(small)[np.argsort(component[small], kind="stable")]
        a, b = (order[side] for side in pairs_in_runs(starts_of_runs(component[order]), _SMALL_COMPONENT))
        clash = nodes.conflict(a, b)
        self.small, self.clashes = small, set(zip(a[clash].tolist(), b[clash].tolist(), strict=True))
        self.refused: set[tuple[int, int]] = set()

    def _conflict(self, x: int, y: int) -> bool:
        if self.small[x]:
            return any((min(pair), max(pair)) in self.clashes for pair in product(self.members[x], self.members[y]))
        if (x, y) not in self.refused:
            a, b = np.meshgrid(list(self.forms[x].values()), list(self.forms[y].values()))
            if not self.nodes.conflict(a.ravel(), b.ravel()).any():
                return False
            self.refused.add((x, y))  # Groups only grow, so a conflict is for good.
        return True

    def objection(self, x: int, y: int) -> Outcome:
        if any(self.of[node] == y for node in self.barred[x]):
            return Outcome.AMBIGUOUS
        if len(self.forms[x]) + len(self.forms[y]) > MOST_FORMS:
            return Outcome.TOO_LARGE
        if self._conflict(x, y):
            return Outcome.CONFLICT
        scores = self.scores[x][y]
        two_groups = min(len(self.members[x]), len(self.members[y])) > 1
        lone_and_weak = two_groups and sum(s >= self.threshold for s in scores) < 2 and max(scores) < STRONG
        return Outcome.WEAK_LINK if lone_and_weak or sum(scores) < self.threshold * len(scores) else Outcome.JOINED

    def merge(self, small: int, large: int) -> None:
        for node in self.members[small]:
            self.of[node] = large
        self.members[large] += self.members.pop(small)
        self.forms[large] |= self.forms.pop(small)
        self.barred[large] |= self.barred.pop(small, set())
        for other, scores in self.scores.pop(small).items():
            del self.scores[other][small]
            if other != large:
                self.scores[other][large] = self.scores[large].setdefault(other, [])
                self.scores[large][other] += scores


def follow_edges(
    nodes: Nodes, a: np.ndarray, b: np.ndarray, score: np.ndarray, threshold: float, ruled: np.ndarray
) -> np.ndarray:
    """An Outcome for each scored pair, a < b. Pairs below the threshold only count against merges.

    `ruled` pairs are joined whatever speaks against it.
    """
    count, same = len(nodes.form), score >= threshold
    rivals = _rivals(nodes, a[same], b[same], score[same], pair_codes(a, b)[score < min(UNLIKE, threshold)])
    for settled in np.concatenate([a[ruled], b[ruled]]).tolist():
        rivals.pop(settled, None)
    groups = _Groups(nodes, components(count, a[same], b[same]), threshold)
    for x, y, value in zip(a.tolist(), b.tolist(), score.tolist(), strict=True):
        groups.scores[x][y] = groups.scores[y][x] = [value]
    for node, others in rivals.items():
        for other in others:
            groups.barred[node].add(other)
            groups.barred[other].add(node)
    # Strongest first, and ambiguous nodes last, so that they cannot claim a node that has a clear home.
    late = np.isin(a, list(rivals)) | np.isin(b, list(rivals))
    order = np.lexsort((b, a, -score, late, ~ruled))
    outcomes = np.zeros(len(a), np.uint8)
    for edge in order[same[order]].tolist():
        x, y = sorted((groups.of[a[edge]], groups.of[b[edge]]), key=lambda group: len(groups.members[group]))
        if x != y:
            outcomes[edge] = Outcome.JOINED if ruled[edge] else groups.objection(x, y)
            if not outcomes[edge]:
                groups.merge(x, y)
    group = np.array(groups.of, np.int64)
    return np.where(group[a] == group[b], np.uint8(Outcome.JOINED), outcomes)
