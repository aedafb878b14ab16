from itertools import combinations

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from address_align.stages.clustering import merging
from address_align.stages.clustering.merging import Edges, Nodes, Outcome, follow_edges


def cluster(count, edges, conflicts=(), short=(), ruled=()):
    """The groups, and each edge's outcome."""
    clash = np.zeros((count, count), bool)
    for x, y in conflicts:
        clash[x, y] = clash[y, x] = True
    given = np.array([[node not in short] for node in range(count)], np.int8)
    a, b = np.array(list(edges), np.int64).reshape(-1, 2).T
    nodes = Nodes(lambda x, y: clash[x, y], given, np.arange(count))
    scores, forced = np.array(list(edges.values())), np.array([edge in ruled for edge in edges], bool)
    no_append = np.zeros(len(edges), bool)
    followed = follow_edges(nodes, Edges(a, b, scores, forced, no_append, no_append), 0.5)
    outcomes = dict(zip(edges, followed, strict=True))
    graph = nx.empty_graph(count)
    graph.add_edges_from(edge for edge, score in edges.items() if score >= 0.5 and outcomes[edge] == Outcome.JOINED)
    return sorted(map(sorted, nx.connected_components(graph))), outcomes


def test_a_chain_does_not_join_conflicting_ends():
    groups, outcomes = cluster(4, {(0, 1): 0.99, (1, 2): 0.95, (2, 3): 0.98}, conflicts=[(0, 3)])
    assert (groups, outcomes[1, 2]) == ([[0, 1], [2, 3]], Outcome.CONFLICT)


def test_a_ruled_edge_is_followed_first_and_despite_a_conflict():
    edges = {(0, 1): 0.6, (1, 2): 1.0}
    assert cluster(3, edges, conflicts=[(0, 1), (0, 2)], ruled=[(0, 1)])[0] == [[0, 1], [2]]


def test_a_short_address_that_fits_two_joins_neither():
    groups, outcomes = cluster(3, {(0, 1): 0.99, (0, 2): 0.95}, conflicts=[(1, 2)], short=[0])
    assert (groups, set(outcomes.values())) == ([[0], [1], [2]], {Outcome.AMBIGUOUS})


def test_a_short_address_joins_a_clearly_better_fit():
    assert cluster(3, {(0, 1): 0.99, (0, 2): 0.55}, conflicts=[(1, 2)], short=[0])[0] == [[0, 1], [2]]


@pytest.mark.parametrize(
    ("bridges", "groups"),
    [({(1, 2): 0.6}, [[0, 1], [2, 3]]), ({(1, 2): 0.97}, [[0, 1, 2, 3]]), ({(1, 2): 0.6, (0, 3): 0.6}, [[0, 1, 2, 3]])],
)
def test_one_weak_edge_does_not_join_two_groups(bridges, groups):
    assert cluster(4, {(0, 1): 0.99, (2, 3): 0.99} | bridges)[0] == groups


def test_weak_edges_build_a_star_but_no_chain():
    assert cluster(4, {(0, 1): 0.8, (0, 2): 0.7, (0, 3): 0.6})[0] == [[0, 1, 2, 3]]
    groups, outcomes = cluster(4, {(0, 1): 0.8, (1, 2): 0.7, (2, 3): 0.6})
    assert (groups, outcomes[2, 3]) == ([[0, 1, 2], [3]], Outcome.WEAK_LINK)


def test_an_entity_stops_growing_at_the_limit(monkeypatch):
    monkeypatch.setattr(merging, "MOST_FORMS", 3)
    groups, outcomes = cluster(4, {(0, 1): 1.0, (1, 2): 1.0, (2, 3): 1.0})
    assert (groups, outcomes[2, 3]) == ([[0, 1, 2], [3]], Outcome.TOO_LARGE)


@st.composite
def graphs(draw):
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    count = draw(st.sampled_from([2, 6, 15, 80]))  # The last is past the size that is checked in one call.
    pairs = list(combinations(range(count), 2))
    role = rng.choice(3, len(pairs), p=[0.9 - min(3 / count, 0.6), min(3 / count, 0.6), 0.1])
    edges = {pair: round(rng.uniform(0.3, 1), 1) for pair, r in zip(pairs, role, strict=True) if r == 1}
    return count, edges, [pair for pair, r in zip(pairs, role, strict=True) if r == 2], list(range(0, count, 3))


@given(graphs())
@settings(max_examples=150)
def test_no_group_holds_a_conflict(graph):
    groups, _ = cluster(*graph)
    assert not {pair for group in groups for pair in combinations(group, 2)} & set(graph[2])


@given(graphs())
def test_strong_edges_without_conflicts_give_connected_components(graph):
    count, edges, _, short = graph
    reference = nx.empty_graph(count)
    reference.add_edges_from(edges)
    assert cluster(count, dict.fromkeys(edges, 0.95), short=short)[0] == sorted(
        map(sorted, nx.connected_components(reference))
    )


@given(graphs())
def test_the_order_of_edges_does_not_count(graph):
    count, edges, conflicts, short = graph
    assert cluster(*graph) == cluster(count, dict(reversed(edges.items())), conflicts, short)
