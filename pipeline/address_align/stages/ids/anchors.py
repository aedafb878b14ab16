"""Bringing each entity together with all the families whose ids it could take.

Most entities have to do with one family, or with none. An entity's anchor is the least of its families. Its other
families are linked to the anchor, and only those few links go to the driver.
"""

import pyarrow as pa

from address_align.stages.cluster import ENTITIES, ENTITY_MARKS
from address_align.stages.components import LINKS
from address_align.stages.ids.recall import LOOKALIKES
from address_align.stages.relational import best_of_each, is_in, join, look_up, with_columns
from address_align.stages.stage import HASH, extended, stage

ANCHORED_ENTITIES = extended(
    ENTITIES,
    anchor=HASH,
    name_is_an_id=pa.bool_(),  # If so, a new id cannot simply be the entity's name.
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
    families = best_of_each(pa.concat_tables([marks.drop_null(), resembled]), ["entity", "family"])
    anchors = best_of_each(families, ["entity"], ["family"])
    names = entities["entity"]
    entities = with_columns(
        entities,
        anchor=look_up(names, anchors, "entity", "family").fill_null(names),
        name_is_an_id=is_in(names, ids["id"]),
    )

    links = pa.table({"a": look_up(families["entity"], anchors, "entity", "family"), "b": families["family"]})
    links = links.filter(links["a"].to_numpy() != links["b"].to_numpy())
    return entities, join(lookalikes, entities, "entity"), links


@stage(reads=[ENTITY_MARKS, ["entity", "anchor"]], writes=[ANCHORED_MARKS])
def anchor_marks(marks: pa.Table, entities: pa.Table) -> pa.Table:
    """By component."""
    return join(marks, entities, "entity")


@stage(reads=[ENTITIES], writes=[ANCHORED_ENTITIES])
def without_ledger(entities: pa.Table) -> pa.Table:
    return with_columns(entities, anchor=entities["entity"], name_is_an_id=False)
