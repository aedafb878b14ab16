"""Giving each entity its id, and bringing the ledger up to date.

A claim is a mark of tonight that the ledger knows. The heir of an id is the entity that has most of the id's rows.
Each entity takes the first of these that it can:

1. the oldest id whose heir it is. A merged-away id counts once its rows have left its family, which undoes that merge;
2. a vacant id whose address it resembles;
3. a new id.

For example, id 1 had the rows A, B and C. Tonight A and B are one entity, and C is another. The first is the heir,
and keeps id 1. If C came in by a merge, it gets its own earlier id back. If not, it gets a new id.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.arrays import mix
from address_align.stages.cluster import ENTITY_MARKS
from address_align.stages.ids.changes import CHANGE_NAMES, CHANGES, list_changes
from address_align.stages.ids.ledger import IDS, KNOWN_MARKS, is_merged_away
from address_align.stages.relational import Groups, best_of_each, distinct_rows, is_in, join, look_up, with_columns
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
    """For each id in that column, a row with the `id`, its heir `entity`, and the `rows` that they share.

    Its own rows count first, before those that a merge brought. So when a merge is undone, each id goes back to its
    place. Rows that return after an absence only break a tie.
    """
    shared = Groups(claims, id_column, "entity")
    rows = claims["rows"].to_numpy()
    rows_that_stayed = np.where(claims["was_present"].to_numpy(), rows, 0)
    is_own = claims["origin"].to_numpy() == claims[id_column].to_numpy()
    candidates = pa.table(
        {
            "id": claims[id_column],
            "entity": claims["entity"],
            "rows": shared.sum(rows),
            "rows_that_stayed": shared.sum(rows_that_stayed),
            "own_rows_that_stayed": shared.sum(np.where(is_own, rows_that_stayed, 0)),
        }
    )
    return best_of_each(candidates, ["id"], ["-own_rows_that_stayed", "-rows_that_stayed", "-rows", "entity"])


def _out_of_their_families(origin_heirs: pa.Table, family_heirs: pa.Table, ids: pa.Table) -> pa.Table:
    families = look_up(origin_heirs["id"], ids, "id", "family")
    return origin_heirs.filter(pc.not_equal(origin_heirs["entity"], look_up(families, family_heirs, "id", "entity")))


def _still_without_id(table: pa.Table, given: pa.Table) -> pa.Table:
    return table.filter(~is_in(table["entity"], given["entity"]))


def _with_more(given: pa.Table, more: pa.Table) -> pa.Table:
    return pa.concat_tables([given, conformed(more, _GIVEN)])


def _oldest_ids(heirs: pa.Table, ids: pa.Table) -> pa.Table:
    """For each entity, the oldest of the ids whose heir it is."""
    return best_of_each(join(heirs, ids.select(["id", "born"]), "id"), ["entity"], ["born", "-rows", "id"])


def _is_only_best(lookalikes: pa.Table, of_each: str) -> np.ndarray:
    """True for the strongest row of each group, unless another row is as strong."""
    rivals = Groups(lookalikes, of_each)
    is_best = lookalikes["strength"].to_numpy() == rivals.max(lookalikes["strength"])
    return is_best & (rivals.sum(is_best) == 1)


def _recognised_ids(lookalikes: pa.Table, vacant_ids: pa.Table) -> pa.Table:
    """An entity takes a vacant id if each is the other's only best match."""
    lookalikes = join(lookalikes, vacant_ids.select(["id", "born"]), "id")  # This drops the ids that are not vacant.
    # Two vacant ids can have one address. They are no rivals: the older one speaks for both.
    lookalikes = best_of_each(lookalikes, ["entity", "text_hash"], ["born", "id"])
    return lookalikes.filter(_is_only_best(lookalikes, of_each="entity") & _is_only_best(lookalikes, of_each="id"))


def _new_ids(entities: pa.Table, born: int) -> pa.Table:
    """An entity's hash becomes its id. If that is taken, it is mixed with `born`, which no earlier run has used."""
    hashes = entities["entity"].to_numpy()
    other_hashes = mix(hashes, np.full(len(hashes), born))
    ids = np.where(entities["hash_is_taken"].to_numpy(), other_hashes, hashes)
    return with_columns(entities, id=ids, born=born, family=ids, is_live=True)


def _updated_ids(ids: pa.Table, family_heirs: pa.Table, origin_heirs: pa.Table, entities: pa.Table) -> pa.Table:
    """The earlier ids after tonight. `entities` have their `id`."""

    def id_of_heir(keys: pa.ChunkedArray, heirs: pa.Table) -> pa.ChunkedArray:
        heir = look_up(keys, heirs, "id", "entity")
        return look_up(heir, entities, "entity", "id")

    # Each is null for an id that it does not apply to.
    where_own_rows_are = id_of_heir(ids["id"], origin_heirs)  # only for an id that was merged away
    where_family_rows_are = id_of_heir(ids["family"], family_heirs)
    return with_columns(
        ids,
        family=pc.coalesce(where_own_rows_are, where_family_rows_are, ids["family"]),
        is_live=is_in(ids["id"], entities["id"]),
        text_hash=look_up(ids["id"], entities, "id", "text_hash").fill_null(ids["text_hash"]),
    )


def _present_marks(marks: pa.Table, ids: pa.Table) -> pa.Table:
    """Tonight's marks for the next ledger. `marks` have their entity's `id`.

    A mark keeps its origin while that id is in the family of its entity. A new mark, or one that was split off, takes
    its entity's id as its origin.
    """
    marks = marks.filter(pc.field("rows") > 0)  # A former mark has done its work.
    rows_in_all_chunks = Groups(marks, "mark").sum(marks["rows"])
    marks = distinct_rows(with_columns(marks, rows=rows_in_all_chunks), ["mark"])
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
        ["entity", "text_hash", "hash_is_taken"],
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
    claims_of_merged_away = claims.filter(pc.field("origin") != pc.field("family"))
    origin_heirs = _heirs(claims_of_merged_away, "origin")
    vacant_ids = ids.filter(~is_merged_away(ids) & ~is_in(ids["id"], family_heirs["id"]))

    # The three choices at the top of this file.
    heirs = pa.concat_tables([family_heirs, _out_of_their_families(origin_heirs, family_heirs, ids)])
    given = conformed(_oldest_ids(heirs, ids), _GIVEN)
    given = _with_more(given, _recognised_ids(_still_without_id(lookalikes, given), vacant_ids))
    new_ids = _new_ids(_still_without_id(entities, given), born)
    given = _with_more(given, new_ids)
    entities = join(entities, given, "entity")
    marks = join(marks, given, "entity")

    # A claim is split off if its entity is not the heir of its family.
    heir = look_up(claims["family"], family_heirs, "id", "entity")
    split_off = join(claims.filter(pc.not_equal(claims["entity"], heir)), given, "entity")

    updated_ids = _updated_ids(ids, family_heirs, origin_heirs, entities)
    all_ids = pa.concat_tables([conformed(updated_ids, IDS), conformed(new_ids, IDS)])
    known_marks = [_present_marks(marks, updated_ids), _absent_marks(absent, split_off["family"], updated_ids)]
    changes = list_changes(ids, updated_ids, new_ids, split_off)
    by_kind = {name: pc.equal(changes["change"], name).to_numpy().sum() for name in CHANGE_NAMES}
    return marks, all_ids, pa.concat_tables(known_marks), changes, counts(**by_kind)
