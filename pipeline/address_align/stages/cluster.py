"""Cutting the components that `same` pairs connect into entities."""

import numpy as np
import pyarrow as pa

from address_align.arrays import find, pair_codes
from address_align.matching.decision import Scorer
from address_align.matching.levels import DIFFERENT
from address_align.matching.rules import Rule, forbids_same
from address_align.matching.screen import Screen
from address_align.stages.clustering.conflicts import nodes_of
from address_align.stages.clustering.graph import Graph
from address_align.stages.clustering.merging import Outcome
from address_align.stages.clustering.overrides import Overrides
from address_align.stages.components import COMPONENTS, LINKS, component_of
from address_align.stages.parse import ALL_COMPARED, COMPARABLE
from address_align.stages.relational import Groups, distinct_rows, join, with_columns
from address_align.stages.stage import HASH, extended, stage
from address_align.stages.terms import WIDESPREAD_TERMS, with_spread

# `addresses_fit` if the model alone did not call them different.
SCORED_EDGES = pa.schema(
    {"place_a": HASH, "place_b": HASH, "score": pa.float64(), "addresses_fit": pa.bool_(), "is_learnt": pa.bool_()}
)
MEMBERS = extended(COMPARABLE, place_hash=HASH, is_stored=pa.bool_())
REFUSED = pa.schema({"place_a": HASH, "place_b": HASH, "outcome": pa.uint8()})  # each pair in both orders
_HELD_PLACES = pa.schema({"place_hash": HASH, "current_id": HASH})

_SCORED = ["place_a", "place_b", "score", "rule", "one_way"]


def _open_pairs(scored: pa.Table) -> pa.Table:
    """The pairs of this run's places that no rule forbids."""
    return scored.filter(~scored["one_way"].to_numpy() & ~forbids_same(scored["rule"].to_numpy()))


@stage(reads=[_SCORED], writes=[LINKS])
def same_pairs(scored: pa.Table, *, threshold: float) -> pa.Table:
    pairs = _open_pairs(scored)
    pairs = pairs.filter(pairs["score"].to_numpy() >= threshold)
    return pa.table({"a": pairs["place_a"], "b": pairs["place_b"]})


@stage(reads=[[*_SCORED, "relation"], COMPONENTS], writes=[SCORED_EDGES])
def edges_in_components(scored: pa.Table, components: pa.Table) -> pa.Table:
    pairs = _open_pairs(scored)
    by_model = pairs["rule"].to_numpy() == Rule.MODEL
    pairs = with_columns(pairs, addresses_fit=by_model & (pairs["relation"].to_numpy() != DIFFERENT))
    pairs = with_columns(pairs, is_learnt=pairs["rule"].to_numpy() == Rule.LEARNT)
    return pairs.filter(component_of(pairs["place_a"], components) == component_of(pairs["place_b"], components))


@stage(reads=[["place_hash", "current_id", "was_present"]], writes=[_HELD_PLACES])
def held_places(rows: pa.Table) -> pa.Table:
    """In an append, the places of a stored entity stay together."""
    return distinct_rows(rows.filter(rows["was_present"].fill_null(False)), _HELD_PLACES.names)


@stage(reads=[_HELD_PLACES], writes=[LINKS])
def held_links(places: pa.Table) -> pa.Table:
    """By stored entity. Its least place is linked to each other one."""
    least = Groups(places, "current_id").min(places["place_hash"])
    return pa.table({"a": least, "b": places["place_hash"]}).filter(least != places["place_hash"].to_numpy())


@stage(
    reads=[
        ["text_hash", "place_hash", "was_present"],
        ["text_hash", "name_terms", *ALL_COMPARED],
        COMPONENTS,
        WIDESPREAD_TERMS,
    ],
    writes=[MEMBERS],
)
def members_of_components(
    leaders: pa.Table, texts: pa.Table, components: pa.Table, widespread: pa.Table, *, is_append: bool
) -> pa.Table:
    """By text. The places that have a link, with all that the rules and the model compare."""
    is_linked = find(components["key"].to_numpy(), leaders["place_hash"].to_numpy()) >= 0
    leaders = with_columns(leaders, is_stored=leaders["was_present"].to_numpy() & is_append)
    return with_spread(join(leaders.filter(is_linked), texts, "text_hash"), widespread)


def cluster(
    members: pa.Table, edges: pa.Table, kept: pa.Table, overrides: Overrides, screen: Screen, scorer: Scorer
) -> tuple[pa.Table, pa.Table]:
    """For whole components: the `entity` and `weakest_score` of each `place_hash`, and the REFUSED pairs."""
    members = members.sort_by("place_hash")
    places = members["place_hash"]
    graph = Graph.of(members, edges, kept, overrides, scorer.threshold)
    fitting = edges.filter(edges["addresses_fit"])
    ends = (find(places.to_numpy(), fitting[side].to_numpy()) for side in ("place_a", "place_b"))
    nodes = nodes_of(members, screen, scorer, known_to_fit=np.sort(pair_codes(*ends)))
    outcomes = graph.resolve(nodes, scorer.threshold)

    is_same = graph.edges.score >= scorer.threshold
    is_joined = outcomes == Outcome.JOINED
    numbers, weakest = graph.entities(is_followed=is_same & is_joined)
    linked = pa.table({"place_hash": places, "number": numbers, "weakest_score": weakest})
    linked = with_columns(linked, entity=Groups(linked, "number").min(places))

    pairs = pa.table([places.take(graph.edges.a), places.take(graph.edges.b), outcomes], schema=REFUSED)
    refused = pairs.filter(is_same & ~is_joined)
    mirrored = with_columns(refused, place_a=refused["place_b"], place_b=refused["place_a"]).select(REFUSED.names)
    return linked, pa.concat_tables([refused, mirrored])
