"""Bringing each entity together with all the families whose ids it could take.

An entity's families are those of its marks, and those of the vacant ids that it resembles. Most entities have one
family, or none. An entity's anchor is the least of its families, and says to which partition it is sent.

If an entity has the families 1 and 2, then both must be in that partition. So it gives the link (1, 2). The driver
joins these few links into groups, and each group goes to one partition.
"""

import pyarrow as pa

from address_align.stages.cluster import ENTITIES, ENTITY_MARKS
from address_align.stages.components import LINKS
from address_align.stages.ids.recall import LOOKALIKES
from address_align.stages.relational import best_of_each, distinct_rows, is_in, join, look_up, with_columns
from address_align.stages.stage import HASH, extended, stage

ANCHORED_ENTITIES = extended(
    ENTITIES,
    anchor=HASH,
    hash_is_taken=pa.bool_(),  # The entity's hash is an earlier id, so it cannot serve as a new one.
)
ANCHORED_MARKS = extended(ENTITY_MARKS, anchor=HASH)
ANCHORED_LOOKALIKES = extended(LOOKALIKES, entity=HASH, anchor=HASH)


@stage(
    reads=[ENTITIES, ["entity", "family"], LOOKALIKES, ["id"]],
    writes=[ANCHORED_ENTITIES, ANCHORED_LOOKALIKES, LINKS],
)
def anchor_entities(entities: pa.Table, marks: pa.Table, lookalikes: pa.Table, ids: pa.Table) -> tuple[pa.Table, ...]:
    """By component. An entity without a family is its own anchor."""
    # Only the canonical place speaks for an entity, since a shorter member may also fit another place.
    canonical = pa.table({"place_hash": entities["canonical_place"], "entity": entities["entity"]})
    lookalikes = join(lookalikes, canonical, "place_hash")

    resembled = pa.table({"entity": lookalikes["entity"], "family": lookalikes["id"]})
    claimed = marks.filter(marks["family"].is_valid())
    families = distinct_rows(pa.concat_tables([claimed, resembled]), ["entity", "family"])
    anchors = best_of_each(families, ["entity"], ["family"])
    hashes = entities["entity"]
    entities = with_columns(
        entities,
        anchor=look_up(hashes, anchors, "entity", "family").fill_null(hashes),
        hash_is_taken=is_in(hashes, ids["id"]),
    )

    links = pa.table({"a": look_up(families["entity"], anchors, "entity", "family"), "b": families["family"]})
    links = links.filter(links["a"].to_numpy() != links["b"].to_numpy())
    return entities, join(lookalikes, entities, "entity"), links


@stage(reads=[ENTITY_MARKS, ["entity", "anchor"]], writes=[ANCHORED_MARKS])
def anchor_marks(marks: pa.Table, entities: pa.Table) -> pa.Table:
    """By component. Each mark goes where its entity goes."""
    return join(marks, entities, "entity")


@stage(reads=[ENTITIES], writes=[ANCHORED_ENTITIES])
def without_ledger(entities: pa.Table) -> pa.Table:
    """In a first run, each entity is its own anchor."""
    return with_columns(entities, anchor=entities["entity"], hash_is_taken=False)
