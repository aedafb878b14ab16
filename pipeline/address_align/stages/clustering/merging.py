"""Which `same` edges are followed. Nodes are numbered in an order that depends on their content alone."""

from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from itertools import islice, product
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from address_align.arrays import pair_codes, pairs_in_runs, starts_of_runs

STRONG = 0.9  # An edge below this is weak. Alone, it does not join two groups, nor extend a chain of weak edges.
UNLIKE = 0.1  # A scored pair below this counts as two places.
MOST_FORMS = 300  # Checking a merge asks the scorer about each form of one group with each of the other.
RIVAL_MARGIN = 0.2
MOST_RIVALS = 12
_SMALL_COMPONENT = 32
_EDGES_AHEAD = 1_000
_PAIRS_AHEAD = 20_000


class Outcome(IntEnum):
    JOINED = 0
    AMBIGUOUS = 1
    CONFLICT = 2
    WEAK_LINK = 3
    TOO_LARGE = 4
    OVERRIDE = 5
    STORED = 6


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
        self.is_small = np.bincount(component)[component] <= _SMALL_COMPONENT
        self.clashes: dict[tuple[int, int], bool] = {}  # for the pairs of nodes that were asked about
        self.refused: set[tuple[int, int]] = set()
        self.weak_neighbours: dict[int, list[int]] = defaultdict(list)  # along the lone weak edges that were followed
        self.edges_ahead: deque[tuple[int, int]] = deque()
        # One call settles every pair of the many small components.
        order = np.flatnonzero(self.is_small)[np.argsort(component[self.is_small], kind="stable")]
        a, b = (order[side].tolist() for side in pairs_in_runs(starts_of_runs(component[order]), _SMALL_COMPONENT))
        self._ask(list(zip(a, b, strict=True)))

    def _ask(self, pairs: list[tuple[int, int]]) -> None:
        a, b = np.array(pairs, np.int64).reshape(-1, 2).T
        self.clashes.update(zip(pairs, self.nodes.conflict(a, b).tolist(), strict=True))

    def _pairs_between(self, x: int, y: int) -> list[tuple[int, int]]:
        """The pairs of nodes that say whether two groups conflict."""
        if self.is_small[x]:
            return [(min(pair), max(pair)) for pair in product(self.members[x], self.members[y])]
        # A form that both groups have was checked against all the others when it joined each.
        left = [node for form, node in self.forms[x].items() if form not in self.forms[y]]
        right = [node for form, node in self.forms[y].items() if form not in self.forms[x]] if left else []
        return list(product(left, right))

    def _ask_ahead(self, unknown: list[tuple[int, int]]) -> None:
        """Each call costs as much as a thousand pairs. So it also asks what the next edges are likely to need."""
        for ends in islice(self.edges_ahead, _EDGES_AHEAD):
            if len(unknown) > _PAIRS_AHEAD:
                break
            x, y = self._smaller_first(*ends)
            if x != y and (x, y) not in self.refused:
                unknown += [pair for pair in self._pairs_between(x, y) if pair not in self.clashes]
        self._ask(list(dict.fromkeys(unknown)))

    def _conflict(self, x: int, y: int) -> bool:
        if (x, y) not in self.refused:  # Groups only grow, so a conflict is for good.
            pairs = self._pairs_between(x, y)
            unknown = [pair for pair in pairs if pair not in self.clashes]
            if unknown and not any(map(self.clashes.get, pairs)):
                self._ask_ahead(unknown)
            if any(map(self.clashes.get, pairs)):
                self.refused.add((x, y))
        return (x, y) in self.refused

    def _is_lone_and_weak(self, x: int, y: int) -> bool:
        scores = self.scores[x][y]
        return max(scores) < STRONG and sum(score >= self.threshold for score in scores) < 2

    def _hangs_weakly(self, node: int) -> bool:
        """Whether two weak edges in a row already end at this node."""
        return any(len(self.weak_neighbours[other]) > 1 for other in self.weak_neighbours[node])

    def _is_too_weak(self, a: int, b: int) -> bool:
        x, y = self.of[a], self.of[b]
        scores = self.scores[x][y]
        if sum(scores) < self.threshold * len(scores):
            return True
        two_groups = min(len(self.members[x]), len(self.members[y])) > 1
        return self._is_lone_and_weak(x, y) and (two_groups or self._hangs_weakly(a) or self._hangs_weakly(b))

    def objection(self, a: int, b: int) -> Outcome:
        """What speaks against joining the groups of two nodes. The costliest question comes last."""
        x, y = self._smaller_first(a, b)
        if any(self.of[node] == y for node in self.barred[x]):
            return Outcome.AMBIGUOUS
        if len(self.forms[x].keys() | self.forms[y].keys()) > MOST_FORMS:
            return Outcome.TOO_LARGE
        too_weak = self._is_too_weak(a, b)
        if (self.is_small[x] or not too_weak) and self._conflict(x, y):
            return Outcome.CONFLICT
        return Outcome.WEAK_LINK if too_weak else Outcome.JOINED

    def _smaller_first(self, a: int, b: int) -> list[int]:
        return sorted((self.of[a], self.of[b]), key=lambda group: len(self.members[group]))

    def merge(self, a: int, b: int) -> None:
        small, large = self._smaller_first(a, b)
        if self._is_lone_and_weak(small, large):
            self.weak_neighbours[a].append(b)
            self.weak_neighbours[b].append(a)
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


class Edges(NamedTuple):
    """Scored pairs of nodes, with a < b. Those below the threshold only count against merges."""

    a: np.ndarray
    b: np.ndarray
    score: np.ndarray
    is_ruled: np.ndarray  # A person ruled them the same.
    is_kept: np.ndarray  # They are in one entity of an append's register.
    is_between_stored: np.ndarray  # In an append, only a new place or a lesson joins two stored entities.


def follow_edges(nodes: Nodes, edges: Edges, threshold: float) -> np.ndarray:
    """An Outcome for each edge. One that is ruled or kept is followed, whatever speaks against it."""
    a, b, score, ruled, is_kept, is_between_stored = edges
    is_forced = ruled | is_kept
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
    order = np.lexsort((b, a, -score, late, ~is_forced))
    outcomes = np.zeros(len(a), np.uint8)
    order = order[same[order]]
    groups.edges_ahead.extend(zip(a[order].tolist(), b[order].tolist(), strict=True))
    for edge in order.tolist():
        ends = groups.edges_ahead.popleft()
        if groups.of[ends[0]] != groups.of[ends[1]]:
            outcomes[edge] = Outcome.JOINED if is_forced[edge] else groups.objection(*ends)
            if outcomes[edge] == Outcome.JOINED and is_between_stored[edge] and not is_forced[edge]:
                outcomes[edge] = Outcome.STORED
            if outcomes[edge] == Outcome.JOINED:
                groups.merge(*ends)
    group = np.array(groups.of, np.int64)
    return np.where(group[a] == group[b], np.uint8(Outcome.JOINED), outcomes)
