"""From clustered places to entities. Until it has an id, an entity is named by the least hash of its places.

To get its id, an entity must meet all the earlier ids that it could take: those of its rows, and those that it
resembles. Most entities have one such id, or none. It is sent to the partition of its `least_id`. If it has the ids
1 and 2, both must be in that partition, so it gives the link (1, 2). The driver joins these few links into groups.
"""

import pyarrow as pa

from address_align.matching.decision import Scorer
from address_align.matching.screen import Screen
from address_align.stages.cluster import MEMBERS, REFUSED, SCORED_EDGES, cluster
from address_align.stages.clustering.overrides import Overrides
from address_align.stages.collapse import PLACE_ROWS, PLACES, ranks
from address_align.stages.components import COMPONENTS, LINKS, component_of
from address_align.stages.ids.recall import LOOKALIKES
from address_align.stages.relational import Groups, best_of_each, distinct_rows, is_in, join, look_up, with_columns
from address_align.stages.stage import COUNTS, HASH, counts, extended, stage

ENTITIES = pa.schema(
    {
        "entity": HASH,
        "text_hash": HASH,  # of its canonical address
        "component": HASH,
        "least_id": HASH,
        "hash_is_taken": pa.bool_(),  # The entity's hash is an earlier id, so it cannot serve as a new one.
    }
)
ENTITY_ROWS = extended(
    PLACE_ROWS, entity=HASH, least_id=HASH, entity_size=pa.int64(), is_canonical=pa.bool_(), weakest_score=pa.float64()
)
ENTITY_LOOKALIKES = extended(LOOKALIKES, entity=HASH, least_id=HASH)


def _with_entities(places: pa.Table, linked: pa.Table) -> pa.Table:
    hashes = places["place_hash"]
    places = with_columns(
        places,
        entity=look_up(hashes, linked, "place_hash", "entity").fill_null(hashes),
        weakest_score=look_up(hashes, linked, "place_hash", "weakest_score").fill_null(1),
    )
    return with_columns(places, entity_size=Groups(places, "entity").sum(places["rows"]))


def _earlier_ids(rows: pa.Table, lookalikes: pa.Table) -> pa.Table:
    """Each `entity` with each `id` that it could take, and with the least of them."""
    of_rows = rows.select(["entity", "current_id"]).drop_null().rename_columns(["entity", "id"])
    ids = distinct_rows(pa.concat_tables([of_rows, lookalikes.select(["entity", "id"])]), ["entity", "id"])
    return with_columns(ids, least_id=Groups(ids, "entity").min(ids["id"]))


@stage(
    reads=[MEMBERS, SCORED_EDGES, LINKS, PLACES, PLACE_ROWS, LOOKALIKES, ["id"], COMPONENTS],
    writes=[ENTITIES, ENTITY_ROWS, ENTITY_LOOKALIKES, LINKS, REFUSED, COUNTS],
)
def form_entities(
    members: pa.Table,
    edges: pa.Table,
    kept: pa.Table,
    places: pa.Table,
    rows: pa.Table,
    lookalikes: pa.Table,
    taken: pa.Table,
    components: pa.Table,
    *,
    overrides: Overrides,
    screen: Screen,
    scorer: Scorer,
) -> tuple[pa.Table, ...]:
    """By component. The canonical place of an entity has the most parts, and then the commonest spelling.

    That of a site has the most rows first. Among hundreds of rows, the one with the most parts is an oddity.
    """
    linked, refused = cluster(members, edges, kept, overrides, screen, scorer)
    places = _with_entities(places, linked)
    order = ["-detail", "-spelling_rows", "place_hash"]
    entities = best_of_each(places, ["entity"], ["-rows", *order] if screen.level == "site" else order)
    rows = join(rows, places.select(["place_hash", "entity"]), "place_hash")
    # Only the canonical place speaks for an entity, since a shorter member may also fit another place.
    lookalikes = join(lookalikes, entities.select(["place_hash", "entity"]), "place_hash")

    ids = _earlier_ids(rows, lookalikes)
    hashes = entities["entity"]
    entities = with_columns(
        entities,
        component=component_of(hashes, components),
        least_id=look_up(hashes, ids, "entity", "least_id").fill_null(hashes),
        hash_is_taken=is_in(hashes, taken["id"]),
    )
    facts = entities.select(["entity", "least_id", "entity_size", "weakest_score", "canonical_rank"])
    rows = join(rows, facts, "entity")
    rows = with_columns(rows, is_canonical=ranks(rows) == rows["canonical_rank"].to_numpy())

    links = pa.table({"a": ids["least_id"], "b": ids["id"]}).filter(ids["least_id"].to_numpy() != ids["id"].to_numpy())
    totals = counts(linked_places=len(members), pairs_kept_apart=len(refused) // 2)
    return entities, rows, join(lookalikes, facts, "entity"), links, refused, totals
