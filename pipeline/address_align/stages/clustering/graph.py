"""Scored pairs as a graph. A node is a place, and nodes are numbered in the order of their places' hashes."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import minimum_spanning_tree

from address_align.arrays import find, pair_codes, spans
from address_align.stages.clustering.merging import Nodes, Outcome, PairTest, components, follow_edges
from address_align.stages.clustering.overrides import NO_GROUP, Overrides
from address_align.stages.relational import best_of_each


@dataclass(frozen=True)
class Graph:
    group: np.ndarray  # For each node. Nodes of one group were ruled the same by a person.
    groups_apart: np.ndarray  # the `pair_codes` of the groups that were ruled different, ascending
    # For each edge, its two nodes and its score. a < b.
    a: np.ndarray
    b: np.ndarray
    score: np.ndarray
    is_settled: np.ndarray  # It holds a stored entity together.

    @classmethod
    def of(
        cls, places: pa.ChunkedArray, scored: pa.Table, settled: pa.Table, overrides: Overrides, threshold: float
    ) -> "Graph":
        """`places` ascend. The two tables of pairs have the columns place_a, place_b and score."""
        pairs = pa.concat_tables([settled, scored])
        group = overrides.groups_of(places)
        chain_a, chain_b = _chains(group)
        a = np.append(find(places.to_numpy(), pairs["place_a"].to_numpy()), chain_a)
        b = np.append(find(places.to_numpy(), pairs["place_b"].to_numpy()), chain_b)
        score = np.append(pairs["score"].to_numpy(), np.ones(len(chain_a)))
        score[_in_one_group(group, a, b)] = 1

        # A pair below the threshold can only speak against a merge, so it matters only inside a component.
        is_same = score >= threshold
        component = components(len(places), a[is_same], b[is_same])
        edges = pa.table({"a": np.minimum(a, b), "b": np.maximum(a, b), "score": score})
        edges = edges.append_column("is_settled", [np.arange(len(edges)) < len(settled)])
        edges = best_of_each(edges.filter(component[a] == component[b]), ["a", "b"], ["-is_settled", "-score"])

        apart = np.unique(pair_codes(overrides.apart["group_a"].to_numpy(), overrides.apart["group_b"].to_numpy()))
        return cls(group, apart, *(edges[name].to_numpy() for name in ("a", "b", "score", "is_settled")))

    def resolve(self, nodes: Nodes, threshold: float) -> np.ndarray:
        """An Outcome for each edge."""
        form = np.where(self.group == NO_GROUP, nodes.form, -1 - self.group)  # Each group is one form of its own.
        nodes = Nodes(partial(self._conflict, nodes.conflict, _Teams(self.group)), nodes.given, form)
        is_free = self.is_settled | ~self._ruled_apart(self.a, self.b)
        a = self.a[is_free]
        b = self.b[is_free]
        outcomes = np.full(len(self.a), Outcome.OVERRIDE, np.uint8)
        is_ruled = self.is_settled[is_free] | _in_one_group(self.group, a, b)
        outcomes[is_free] = follow_edges(nodes, a, b, self.score[is_free], threshold, is_ruled)
        return outcomes

    def entities(self, is_followed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each node, a number for its entity, and the lowest score on the strongest tree that spans that entity."""
        count = len(self.group)
        a = self.a[is_followed]
        b = self.b[is_followed]
        entity = components(count, a, b)
        cost = 2 - self.score[is_followed]  # never 0, which would mean no edge
        tree = minimum_spanning_tree(coo_matrix((cost, (a, b)), (count, count))).tocoo()
        weakest = np.ones(count)
        np.minimum.at(weakest, entity[tree.row], (2 - tree.data).round(4))
        return entity, weakest[entity]

    def _ruled_apart(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return find(self.groups_apart, pair_codes(self.group[a], self.group[b])) >= 0

    def _conflict(self, conflict: PairTest, teams: "_Teams", a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """`conflict`, as the overrides change it. A group conflicts with a place only if all its members do."""
        clashes = conflict(a, b) & ~_in_one_group(self.group, a, b)
        doubted = np.flatnonzero(clashes & (teams.has_others(a) | teams.has_others(b)))
        if len(doubted):
            pair, left, right = teams.all_pairs(a[doubted], b[doubted])
            with_an_exception = pair[~conflict(left, right)]
            clashes[doubted[with_an_exception]] = False
        return clashes | self._ruled_apart(a, b)


class _Teams:
    """The nodes that stand together: those of a group, or else a node alone."""

    def __init__(self, group: np.ndarray) -> None:
        labels = np.where(group == NO_GROUP, -1 - np.arange(len(group)), group)
        _, team, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        self.members = np.argsort(team, kind="stable")
        self.size = sizes[team]  # for each node
        self.start = (sizes.cumsum() - sizes)[team]  # where each node's team starts in `members`

    def has_others(self, nodes: np.ndarray) -> np.ndarray:
        return self.size[nodes] > 1

    def all_pairs(self, a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each member of a's team with each member of b's. First comes the position in `a` that they stand for."""
        pair, left = spans(self.start[a], self.size[a])
        repeated, right = spans(self.start[b[pair]], self.size[b[pair]])
        return pair[repeated], self.members[left[repeated]], self.members[right]


def _chains(group: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Edges from each node of a group to the next one of that group."""
    ruled = np.flatnonzero(group != NO_GROUP)
    ruled = ruled[np.argsort(group[ruled], kind="stable")]
    continues = group[ruled[:-1]] == group[ruled[1:]]
    return ruled[:-1][continues], ruled[1:][continues]


def _in_one_group(group: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return (group[a] != NO_GROUP) & (group[a] == group[b])
