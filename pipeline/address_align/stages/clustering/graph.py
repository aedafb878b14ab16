"""Scored pairs as a graph. A node is a place, and nodes are numbered in the order of their places' hashes."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import minimum_spanning_tree

from address_align.arrays import find, pair_codes, spans
from address_align.stages.clustering.merging import Edges, Nodes, Outcome, PairTest, components, follow_edges
from address_align.stages.clustering.overrides import NO_GROUP, Overrides
from address_align.stages.relational import best_of_each


@dataclass(frozen=True)
class Graph:
    group: np.ndarray  # For each node. Nodes of one group were ruled the same by a person.
    groups_apart: np.ndarray  # the `pair_codes` of the groups that were ruled different, ascending
    edges: Edges

    @classmethod
    def of(cls, places: pa.Table, scored: pa.Table, kept: pa.Table, overrides: Overrides, threshold: float) -> "Graph":
        """`places` have a `place_hash`, which ascends, and `is_stored`. The `kept` pairs must stay together."""
        hashes = places["place_hash"].to_numpy()
        group = overrides.groups_of(places["place_hash"])
        kept_a, kept_b = (find(hashes, kept[side].to_numpy()) for side in "ab")
        ruled_a, ruled_b = _chains(group)
        a = np.concatenate([find(hashes, scored["place_a"].to_numpy()), kept_a, ruled_a])
        b = np.concatenate([find(hashes, scored["place_b"].to_numpy()), kept_b, ruled_b])
        score = np.append(scored["score"].to_numpy(), np.full(len(kept_a) + len(ruled_a), threshold))
        learnt = pair_codes(a, b)[np.flatnonzero(scored["is_learnt"])]
        score[_in_one_group(group, a, b)] = 1

        # A pair below the threshold can only speak against a merge, so it matters only inside a component.
        is_same = score >= threshold
        component = components(len(places), a[is_same], b[is_same])
        pairs = pa.table({"a": np.minimum(a, b), "b": np.maximum(a, b), "score": score})
        pairs = best_of_each(pairs.filter(component[a] == component[b]), ["a", "b"], ["-score"])
        a, b, score = (column.to_numpy() for column in pairs.columns)

        stored_entity = components(len(places), kept_a, kept_b)
        is_stored = places["is_stored"].to_numpy()
        is_kept = stored_entity[a] == stored_entity[b]
        is_between_stored = is_stored[a] & is_stored[b] & ~np.isin(pair_codes(a, b), learnt)
        edges = Edges(a, b, score, _in_one_group(group, a, b), is_kept, is_between_stored)
        apart = np.unique(pair_codes(overrides.apart["group_a"].to_numpy(), overrides.apart["group_b"].to_numpy()))
        return cls(group, apart, edges)

    def resolve(self, nodes: Nodes, threshold: float) -> np.ndarray:
        """An Outcome for each edge."""
        form = np.where(self.group == NO_GROUP, nodes.form, -1 - self.group)  # Each group is one form of its own.
        nodes = Nodes(partial(self._conflict, nodes.conflict, _Teams(self.group)), nodes.given, form)
        is_free = self.edges.is_kept | ~self._ruled_apart(self.edges.a, self.edges.b)
        outcomes = np.full(len(is_free), Outcome.OVERRIDE, np.uint8)
        outcomes[is_free] = follow_edges(nodes, Edges(*(column[is_free] for column in self.edges)), threshold)
        return outcomes

    def entities(self, is_followed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each node, a number for its entity, and the lowest score on the strongest tree that spans that entity."""
        count = len(self.group)
        a = self.edges.a[is_followed]
        b = self.edges.b[is_followed]
        entity = components(count, a, b)
        cost = 2 - self.edges.score[is_followed]  # never 0, which would mean no edge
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
