"""From scored pairs of places to entities. Until it has an id, an entity is named by the least hash of its places."""

import numpy as np
import pyarrow as pa

from address_align.arrays import find, pair_codes
from address_align.matching.decision import Scorer
from address_align.matching.levels import DIFFERENT
from address_align.matching.rules import Rule, forbids_same
from address_align.matching.screen import Screen
from address_align.parsing.schema import GRANULARITIES
from address_align.stages.clustering.conflicts import nodes_of
from address_align.stages.clustering.graph import Graph
from address_align.stages.clustering.merging import Outcome
from address_align.stages.clustering.overrides import Overrides
from address_align.stages.collapse import PLACE_MARKS, PLACES
from address_align.stages.components import COMPONENTS, LINKS, component_of
from address_align.stages.parse import ALL_COMPARED, COMPARABLE
from address_align.stages.relational import Groups, best_of_each, join, look_up, with_columns
from address_align.stages.stage import COUNTS, HASH, counts, extended, stage
from address_align.stages.terms import WIDESPREAD_TERMS, with_spread

NO_TEXT = 0

EDGES = pa.schema({"place_a": HASH, "place_b": HASH, "score": pa.float64()})
SCORED_EDGES = extended(EDGES, addresses_fit=pa.bool_())  # The model alone did not call them different.
MEMBERS = extended(COMPARABLE, place_hash=HASH)
LINKED_PLACES = pa.schema({"place_hash": HASH, "entity": HASH, "weakest_score": pa.float64()})
REFUSED = pa.schema({"place_a": HASH, "place_b": HASH, "outcome": pa.uint8()})  # each pair in both orders
ENTITIES = pa.schema(
    {
        "entity": HASH,
        "canonical_place": HASH,
        "text_hash": HASH,  # of its canonical address, or NO_TEXT if that may not merge
    }
)
ENTITY_MARKS = extended(
    PLACE_MARKS, entity=HASH, entity_size=pa.int64(), canonical_row_key=HASH, weakest_score=pa.float64()
)

_SCORED = [*EDGES.names, "rule", "one_way"]


def _open_pairs(scored: pa.Table) -> pa.Table:
    """The pairs of tonight's places that no rule forbids."""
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
    return pairs.filter(component_of(pairs["place_a"], components) == component_of(pairs["place_b"], components))


@stage(
    reads=[["text_hash", "place_hash"], ["text_hash", "name_terms", *ALL_COMPARED], COMPONENTS, WIDESPREAD_TERMS],
    writes=[MEMBERS],
)
def members_of_components(leaders: pa.Table, texts: pa.Table, components: pa.Table, widespread: pa.Table) -> pa.Table:
    """By text. The places that have a link, with all that the rules and the model compare."""
    is_linked = find(components["key"].to_numpy(), leaders["place_hash"].to_numpy()) >= 0
    return with_spread(join(leaders.filter(is_linked), texts, "text_hash"), widespread)


@stage(reads=[MEMBERS, SCORED_EDGES, EDGES], writes=[LINKED_PLACES, REFUSED, COUNTS])
def cluster(
    members: pa.Table, edges: pa.Table, settled: pa.Table, *, overrides: Overrides, screen: Screen, scorer: Scorer
) -> tuple[pa.Table, ...]:
    """By component. It is cut into entities where a `same` pair may not be followed. A `settled` edge always is."""
    members = members.sort_by("place_hash")
    places = members["place_hash"]
    graph = Graph.of(places, edges.select(EDGES.names), settled, overrides, scorer.threshold)
    fitting = edges.filter(edges["addresses_fit"])
    ends = (find(places.to_numpy(), fitting[side].to_numpy()) for side in ("place_a", "place_b"))
    nodes = nodes_of(members, screen, scorer, known_to_fit=np.sort(pair_codes(*ends)))
    outcomes = graph.resolve(nodes, scorer.threshold)

    is_same = graph.score >= scorer.threshold
    is_joined = outcomes == Outcome.JOINED
    numbers, weakest = graph.entities(is_followed=is_same & is_joined)
    linked = pa.table({"place_hash": places, "number": numbers, "weakest_score": weakest})
    linked = with_columns(linked, entity=Groups(linked, "number").min(places))

    pairs = pa.table([places.take(graph.a), places.take(graph.b), outcomes], schema=REFUSED)
    refused = pairs.filter(is_same & ~is_joined)
    mirrored = with_columns(refused, place_a=refused["place_b"], place_b=refused["place_a"]).select(REFUSED.names)
    totals = counts(linked_places=len(places), pairs_kept_apart=len(refused))
    return linked, pa.concat_tables([refused, mirrored]), totals


@stage(reads=[PLACES, PLACE_MARKS, LINKED_PLACES], writes=[ENTITIES, ENTITY_MARKS, COUNTS])
def form_entities(places: pa.Table, marks: pa.Table, linked: pa.Table) -> tuple[pa.Table, ...]:
    """By component. The canonical place of an entity has the most parts, and then the commonest spelling."""
    hashes = places["place_hash"]
    places = with_columns(
        places,
        entity=look_up(hashes, linked, "place_hash", "entity").fill_null(hashes),
        weakest_score=look_up(hashes, linked, "place_hash", "weakest_score").fill_null(1),
    )
    places = with_columns(places, entity_size=Groups(places, "entity").sum(places["rows"]))
    canonical = best_of_each(places, ["entity"], ["-detail", "-spelling_rows", "place_hash"])
    text_hashes = np.where(canonical["may_merge"].to_numpy(), canonical["text_hash"].to_numpy(), NO_TEXT)
    entities = with_columns(canonical, canonical_place=canonical["place_hash"], text_hash=text_hashes)

    marks = join(marks, places.select(["place_hash", "entity"]), "place_hash")
    marks = join(marks, entities.select(["entity", "entity_size", "canonical_row_key", "weakest_score"]), "entity")

    granularity = entities["granularity"].to_numpy()
    by_granularity = {name: (granularity == code).sum() for code, name in enumerate(GRANULARITIES)}
    largest = entities["entity_size"].to_numpy().max(initial=0)
    return entities, marks, counts(entities=len(entities), largest_entity=largest, **by_granularity)
