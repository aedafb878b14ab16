"""The scored pairs as a graph of integers, cut into components that are resolved apart."""

from dataclasses import dataclass

import numpy as np

from address_align.arrays import find, first_of_each, pair_codes, rows_by_group, spans
from address_align.clustering.merging import Nodes, Outcome, PairTest, components, follow_edges
from address_align.clustering.overrides import NO_GROUP


@dataclass(frozen=True)
class Graph:
    """The places that have a `same` edge, and every scored pair within their components."""

    # by node
    place: np.ndarray
    component: np.ndarray
    group: np.ndarray  # of the places that a person has ruled the same
    # by edge, in the order of their `pair_codes`
    a: np.ndarray
    b: np.ndarray
    score: np.ndarray
    # the `pair_codes` of groups that a person has ruled different
    apart: np.ndarray

    @classmethod
    def of(
        cls, a: np.ndarray, b: np.ndarray, score: np.ndarray, threshold: float, groups: np.ndarray, apart: np.ndarray
    ) -> "Graph":
        """From the pairs of places that no rule forbids, and each place's group."""
        ruled = np.flatnonzero(groups != NO_GROUP)
        ruled = ruled[np.argsort(groups[ruled], kind="stable")]
        chained = np.flatnonzero(groups[ruled[1:]] == groups[ruled[:-1]])
        a, b = np.concatenate([a, ruled[chained]]), np.concatenate([b, ruled[chained + 1]])
        score = np.where(_one_group(groups, a, b), 1, np.concatenate([score, np.ones(len(chained))]))
        same = score >= threshold
        linked = np.zeros(len(groups), bool)
        linked[a[same]] = linked[b[same]] = True
        place, node, inside = np.flatnonzero(linked), linked.cumsum() - 1, linked[a] & linked[b]
        (a, b), score = np.sort([node[a[inside]], node[b[inside]]], axis=0), score[inside]
        component = components(len(place), a[score >= threshold], b[score >= threshold])
        edges = first_of_each(pair_codes(a, b))
        edges = edges[(component[a] == component[b])[edges]]
        return cls(place, component, groups[place], a[edges], b[edges], score[edges], apart)

    def split(self, count: int) -> list[tuple[np.ndarray, "Graph"]]:
        """Whole components in `count` graphs, each after its edges' numbers here."""
        part, graphs = self.component % count, []
        for nodes, edges in zip(rows_by_group(part, count), rows_by_group(part[self.a], count), strict=True):
            a, b = np.searchsorted(nodes, [self.a[edges], self.b[edges]])
            own = (self.place[nodes], self.component[nodes], self.group[nodes])
            graphs.append((edges, Graph(*own, a, b, self.score[edges], self.apart)))
        return graphs

    def _ruled_apart(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return find(self.apart, pair_codes(self.group[a], self.group[b])) >= 0

    def _overruled(self, conflict: PairTest) -> PairTest:
        """A group conflicts with a place only if all its members do, and with the groups that it was ruled out of."""
        groups = np.where(self.group == NO_GROUP, -1 - np.arange(len(self.group)), self.group)
        _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
        members, starts = np.argsort(group, kind="stable"), sizes.cumsum() - sizes

        def test(a: np.ndarray, b: np.ndarray) -> np.ndarray:
            clash = conflict(a, b) & (group[a] != group[b])
            doubted = np.flatnonzero(clash & (sizes[group[a]] + sizes[group[b]] > 2))
            if len(doubted):
                pair, left = spans(starts[group[a[doubted]]], sizes[group[a[doubted]]])
                each, right = spans(starts[group[b[doubted[pair]]]], sizes[group[b[doubted[pair]]]])
                clash[doubted[pair[each][~conflict(members[left[each]], members[right])]]] = False
            return clash | self._ruled_apart(a, b)

        return test

    def resolve(self, nodes: Nodes, threshold: float) -> np.ndarray:
        """An Outcome for each edge."""
        form = np.where(self.group == NO_GROUP, nodes.form, -1 - self.group)
        nodes = Nodes(self._overruled(nodes.conflict), nodes.given, form)
        outcomes, free = np.full(len(self.a), Outcome.OVERRIDE, np.uint8), ~self._ruled_apart(self.a, self.b)
        a, b = self.a[free], self.b[free]
        outcomes[free] = follow_edges(nodes, a, b, self.score[free], threshold, _one_group(self.group, a, b))
        return outcomes


def _one_group(groups: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return (groups[a] != NO_GROUP) & (groups[a] == groups[b])
