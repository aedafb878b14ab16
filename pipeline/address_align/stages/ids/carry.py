"""Giving each entity its id, and bringing the ledger up to date.

A claim is a mark of tonight that the ledger knows. The heir of an id is the entity that has most of its rows.
Each entity takes the first of these that it can:

1. the oldest id among the families whose heir it is;
2. the oldest merged-away id whose heir it is, which undoes that merge;
3. a vacant id whose address it resembles;
4. a new id.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.arrays import mix
from address_align.stages.cluster import ENTITY_MARKS
from address_align.stages.ids.changes import CHANGE_NAMES, CHANGES, list_changes
from address_align.stages.ids.ledger import IDS, KNOWN_MARKS, is_merged_away
from address_align.stages.relational import Groups, best_of_each, is_in, join, look_up, with_columns
from address_align.stages.stage import COUNTS, HASH, conformed, counts, part_of, stage

_GIVEN = pa.schema({"entity": HASH, "id": HASH})  # an id for each entity
# What the rows of each mark in each chunk are told.
ROW_IDS = pa.schema(
    [
        *part_of(ENTITY_MARKS, ["chunk", "mark", "place_hash", "entity_size", "canonical_row_key", "weakest_score"]),
        ("id", HASH),
    ]
)


def _heirs(claims: pa.Table, id_column: str) -> pa.Table:
    """For each `id` in that column, its heir `entity` and their `rows`. Rows that stayed beat rows that return."""
    share = Groups(claims, id_column, "entity")
    rows = claims["rows"].to_numpy()
    shares = pa.table(
        {
            "id": claims[id_column],
            "entity": claims["entity"],
            "rows": share.sum(rows),
            "rows_that_stayed": share.sum(rows * claims["was_present"].to_numpy()),
        }
    )
    return best_of_each(shares, ["id"], ["-rows_that_stayed", "-rows", "entity"])


def _without_id(table: pa.Table, given: pa.Table) -> pa.Table:
    return table.filter(~is_in(table["entity"], given["entity"]))


def _give(given: pa.Table, more: pa.Table) -> pa.Table:
    return pa.concat_tables([given, conformed(more, _GIVEN)])


def _oldest_ids(heirs: pa.Table, ids: pa.Table) -> pa.Table:
    """For each entity, the oldest of the ids whose heir it is."""
    return best_of_each(join(heirs, ids.select(["id", "born"]), "id"), ["entity"], ["born", "-rows", "id"])


def _is_clearly_best(lookalikes: pa.Table, among: str) -> np.ndarray:
    rivals = Groups(lookalikes, among)
    is_best = lookalikes["strength"].to_numpy() == rivals.max(lookalikes["strength"])
    return is_best & (rivals.sum(is_best) == 1)


def _recognised_ids(lookalikes: pa.Table, vacant_ids: pa.Table) -> pa.Table:
    """An entity takes a vacant id if each is clearly the other's best match."""
    lookalikes = join(lookalikes, vacant_ids.select(["id", "born"]), "id")
    lookalikes = best_of_each(lookalikes, ["entity", "text_hash"], ["born", "id"])  # Two ids can have one address.
    return lookalikes.filter(_is_clearly_best(lookalikes, among="entity") & _is_clearly_best(lookalikes, among="id"))


def _new_ids(entities: pa.Table, born: int) -> pa.Table:
    """An entity's name becomes its id. If that is taken, it is mixed with `born`, which no earlier id was made with."""
    names = entities["entity"].to_numpy()
    ids = np.where(entities["name_is_an_id"].to_numpy(), mix(names, np.full(len(names), born)), names)
    return with_columns(entities, id=ids, born=born, family=ids, is_live=True)


def _updated_ids(ids: pa.Table, family_heirs: pa.Table, origin_heirs: pa.Table, entities: pa.Table) -> pa.Table:
    """The earlier ids after tonight. `entities` have their `id`."""

    def id_of_heir(keys: pa.ChunkedArray, heirs: pa.Table) -> pa.ChunkedArray:
        return look_up(look_up(keys, heirs, "id", "entity"), entities, "entity", "id")

    # A merged-away id follows its own rows. Any other id follows its family's rows, or else stays where it was.
    family = pc.coalesce(id_of_heir(ids["id"], origin_heirs), id_of_heir(ids["family"], family_heirs), ids["family"])
    return with_columns(
        ids,
        family=family,
        is_live=is_in(ids["id"], entities["id"]),
        text_hash=look_up(ids["id"], entities, "id", "text_hash").fill_null(ids["text_hash"]),
    )


def _present_marks(marks: pa.Table, ids: pa.Table) -> pa.Table:
    """A mark keeps its origin while that id is in the family of its entity. `marks` have their entity's `id`."""
    marks = best_of_each(with_columns(marks, rows=Groups(marks, "mark").sum(marks["rows"])), ["mark"])
    family_of_origin = look_up(marks["origin"], ids, "id", "family")
    keeps_origin = pc.equal(family_of_origin, marks["id"]).fill_null(False)
    origin = pc.if_else(keeps_origin, marks["origin"], marks["id"])
    return conformed(with_columns(marks, origin=origin, family=marks["id"], was_present=True), KNOWN_MARKS)


def _absent_marks(absent: pa.Table, split_families: pa.ChunkedArray, ids: pa.Table) -> pa.Table:
    """Nobody can tell to which part of a split an absent address belongs, so such an address is forgotten."""
    kept = absent.filter(~is_in(absent["family"], split_families))
    family = look_up(kept["origin"], ids, "id", "family")
    return conformed(with_columns(kept, family=family, was_present=False), KNOWN_MARKS)


@stage(
    reads=[
        ["entity", "text_hash", "name_is_an_id"],
        ENTITY_MARKS,
        ["entity", "id", "text_hash", "strength"],
        IDS,
        KNOWN_MARKS,
    ],
    writes=[ROW_IDS, IDS, KNOWN_MARKS, CHANGES, COUNTS],
)
def carry_ids(
    entities: pa.Table, marks: pa.Table, lookalikes: pa.Table, ids: pa.Table, absent: pa.Table, *, born: int
) -> tuple[pa.Table, ...]:
    """By linked families. `ids` and the `absent` marks come from the previous ledger."""
    claims = marks.filter(marks["origin"].is_valid())
    family_heirs = _heirs(claims, "family")
    merged_away_claims = claims.filter(pc.field("origin") != pc.field("family"))
    origin_heirs = _heirs(merged_away_claims, "origin")
    vacant_ids = ids.filter(~is_merged_away(ids) & ~is_in(ids["id"], family_heirs["id"]))

    given = conformed(_oldest_ids(family_heirs, ids), _GIVEN)
    given = _give(given, _oldest_ids(_without_id(origin_heirs, given), ids))
    given = _give(given, _recognised_ids(_without_id(lookalikes, given), vacant_ids))
    new_ids = _new_ids(_without_id(entities, given), born)
    given = _give(given, new_ids)

    marks = join(marks, given, "entity")
    updated_ids = _updated_ids(ids, family_heirs, origin_heirs, join(entities, given, "entity"))
    heir = look_up(claims["family"], family_heirs, "id", "entity")
    split_off = join(claims.filter(pc.not_equal(claims["entity"], heir)), given, "entity")

    all_ids = pa.concat_tables([conformed(updated_ids, IDS), conformed(new_ids, IDS)])
    known_marks = [_present_marks(marks, updated_ids), _absent_marks(absent, split_off["family"], updated_ids)]
    changes = list_changes(ids, updated_ids, new_ids, split_off)
    by_kind = {name: pc.equal(changes["change"], name).to_numpy().sum() for name in CHANGE_NAMES}
    return marks, all_ids, pa.concat_tables(known_marks), changes, counts(**by_kind)
