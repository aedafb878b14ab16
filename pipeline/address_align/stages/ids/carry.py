"""Giving each entity its id, and bringing the tables `ids` and `marks` up to date.

An id goes on with the entity that has most of its rows. Each entity takes the first of these that it can:

1. the oldest id that goes on with it. An id that was merged away counts once its rows have left again;
2. an id that has no rows now, and whose address it resembles;
3. a new id.

For example, id 1 had the rows A, B and C. Tonight A and B are one entity, and C is another. The first keeps id 1.
If C came in by a merge, it gets its own earlier id back. If not, it gets a new id.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.arrays import mix
from address_align.stages.entities import ENTITY_ROWS
from address_align.stages.ids.changes import CHANGE_NAMES, CHANGES, list_changes
from address_align.stages.ids.ledger import IDS, MARKS, is_merged_away
from address_align.stages.relational import Groups, best_of_each, distinct_rows, is_in, join, look_up, with_columns
from address_align.stages.stage import COUNTS, HASH, conformed, counts, extended, part_of, stage

_GIVEN = pa.schema({"entity": HASH, "id": HASH})  # an id for each entity
_WRITTEN = [
    "chunk", "batch", "row", "row_key", "row_id", "rows", "text_hash", "changed_mark", "place_hash", "status",
    "granularity", "issues", "source", "detail", "key_above", "entity_size", "is_canonical", "weakest_score",
    "current_id",
]  # fmt: skip
# `current_id` is the one that a row had before this run. A nested run fills in the ids of the levels above.
ROW_IDS = extended(
    part_of(ENTITY_ROWS, _WRITTEN),
    id=HASH,
    has_several_texts=pa.bool_(),
    sources=pa.string(),
    building_id=HASH,
    site_id=HASH,
)


def _sources(rows: pa.Table) -> pa.Array | pa.ChunkedArray:
    """For each row, the sources of its entity."""
    named = distinct_rows(rows.select(["entity", "source"]).drop_null(), ["entity", "source"]).sort_by("source")
    listed = named.group_by("entity", use_threads=False).aggregate([("source", "list")])
    listed = with_columns(listed, sources=pc.binary_join(listed["source_list"], " "))
    return look_up(rows["entity"], listed, "entity", "sources")


def _successors(known: pa.Table, id_column: str) -> pa.Table:
    """For each id in that column, a row with the `id`, the `entity` that it goes on with, and their shared `rows`.

    Its own rows count first, before those that a merge brought. So when a merge is undone, each id goes back to its
    place. Rows that return after an absence only break a tie.
    """
    shared = Groups(known, id_column, "entity")
    rows = known["rows"].to_numpy()
    rows_that_stayed = np.where(known["was_present"].to_numpy(), rows, 0)
    is_own = known["own_id"].to_numpy() == known[id_column].to_numpy()
    candidates = pa.table(
        {
            "id": known[id_column],
            "entity": known["entity"],
            "rows": shared.sum(rows),
            "rows_that_stayed": shared.sum(rows_that_stayed),
            "own_rows_that_stayed": shared.sum(np.where(is_own, rows_that_stayed, 0)),
        }
    )
    return best_of_each(candidates, ["id"], ["-own_rows_that_stayed", "-rows_that_stayed", "-rows", "entity"])


def _merges_undone(of_merged_away: pa.Table, of_current: pa.Table, ids: pa.Table) -> pa.Table:
    """Of the successors of merged-away ids, those that are not also the successor of the id that took them in."""
    current_ids = look_up(of_merged_away["id"], ids, "id", "current_id")
    has_left = pc.not_equal(of_merged_away["entity"], look_up(current_ids, of_current, "id", "entity"))
    return of_merged_away.filter(has_left)


def _still_without_id(table: pa.Table, given: pa.Table) -> pa.Table:
    return table.filter(~is_in(table["entity"], given["entity"]))


def _with_more(given: pa.Table, more: pa.Table) -> pa.Table:
    return pa.concat_tables([given, conformed(more, _GIVEN)])


def _oldest_ids(successors: pa.Table, ids: pa.Table) -> pa.Table:
    return best_of_each(join(successors, ids.select(["id", "born"]), "id"), ["entity"], ["born", "-rows", "id"])


def _is_only_best(lookalikes: pa.Table, of_each: str) -> np.ndarray:
    """True for the strongest row of each group, unless another row is as strong."""
    rivals = Groups(lookalikes, of_each)
    is_best = lookalikes["strength"].to_numpy() == rivals.max(lookalikes["strength"])
    return is_best & (rivals.sum(is_best) == 1)


def _recognised_ids(lookalikes: pa.Table, ids_without_rows: pa.Table) -> pa.Table:
    """An entity takes such an id if each is the other's only best match."""
    lookalikes = join(lookalikes, ids_without_rows.select(["id", "born"]), "id")  # This drops the other ids.
    # Two ids can have one address. They are no rivals: the older one speaks for both.
    lookalikes = best_of_each(lookalikes, ["entity", "text_hash"], ["born", "id"])
    return lookalikes.filter(_is_only_best(lookalikes, of_each="entity") & _is_only_best(lookalikes, of_each="id"))


def _new_ids(entities: pa.Table, born: int) -> pa.Table:
    """An entity's hash becomes its id. If that is taken, it is mixed with `born`, which no earlier run has used."""
    hashes = entities["entity"].to_numpy()
    other_hashes = mix(hashes, np.full(len(hashes), born))
    ids = np.where(entities["hash_is_taken"].to_numpy(), other_hashes, hashes)
    return with_columns(entities, id=ids, born=born, current_id=ids, is_live=True)


def _updated_ids(ids: pa.Table, of_current: pa.Table, of_merged_away: pa.Table, entities: pa.Table) -> pa.Table:
    """The earlier ids after this run. `entities` have their `id`."""

    def id_of_successor(keys: pa.ChunkedArray, successors: pa.Table) -> pa.ChunkedArray:
        return look_up(look_up(keys, successors, "id", "entity"), entities, "entity", "id")

    # Each is null for an id that it does not apply to.
    where_own_rows_are = id_of_successor(ids["id"], of_merged_away)
    where_its_entity_went = id_of_successor(ids["current_id"], of_current)
    current_ids = pc.coalesce(where_own_rows_are, where_its_entity_went, ids["current_id"])
    return with_columns(
        ids,
        current_id=current_ids,
        is_live=is_in(ids["id"], entities["id"]),
        text_hash=look_up(ids["id"], entities, "id", "text_hash").fill_null(ids["text_hash"]),
        component=look_up(current_ids, entities, "id", "component").fill_null(current_ids),
    )


def _present_marks(rows: pa.Table, ids: pa.Table) -> pa.Table:
    """`rows` have their entity's `id`. A mark that is new, or was split off, takes that as its own id."""
    keeps_own_id = pc.equal(look_up(rows["own_id"], ids, "id", "current_id"), rows["id"]).fill_null(False)
    marks = with_columns(
        rows,
        own_id=pc.if_else(keeps_own_id, rows["own_id"], rows["id"]),
        current_id=rows["id"],
        was_present=True,
        rows=Groups(rows, "mark").sum(rows["rows"]),
    )
    return best_of_each(conformed(marks, MARKS), ["mark"], ["own_id"])


def _absent_marks(absent: pa.Table, split_ids: pa.ChunkedArray, ids: pa.Table) -> pa.Table:
    """Nobody can tell to which part of a split an absent address belongs, so such an address is forgotten."""
    kept = absent.filter(~is_in(absent["current_id"], split_ids))
    now = {name: look_up(kept["own_id"], ids, "id", name) for name in ("current_id", "component")}
    return conformed(with_columns(kept, was_present=False, **now), MARKS)


@stage(
    reads=[
        ["entity", "text_hash", "hash_is_taken", "component"],
        ENTITY_ROWS,
        ["entity", "id", "text_hash", "strength"],
        IDS,
        MARKS,
    ],
    writes=[ROW_IDS, IDS, MARKS, CHANGES, COUNTS],
)
def carry_ids(
    entities: pa.Table, rows: pa.Table, lookalikes: pa.Table, ids: pa.Table, absent: pa.Table, *, born: int
) -> tuple[pa.Table, ...]:
    """By linked ids. `ids` and the `absent` marks come from the register."""
    known = rows.select(["entity", "own_id", "current_id", "was_present", "rows"]).filter(rows["own_id"].is_valid())
    of_current = _successors(known, "current_id")
    of_merged_away = _successors(known.filter(pc.field("own_id") != pc.field("current_id")), "own_id")
    ids_without_rows = ids.filter(~is_merged_away(ids) & ~is_in(ids["id"], of_current["id"]))

    # The three choices at the top of this file.
    successors = pa.concat_tables([of_current, _merges_undone(of_merged_away, of_current, ids)])
    given = conformed(_oldest_ids(successors, ids), _GIVEN)
    given = _with_more(given, _recognised_ids(_still_without_id(lookalikes, given), ids_without_rows))
    new_ids = _new_ids(_still_without_id(entities, given), born)
    given = _with_more(given, new_ids)
    entities = join(entities, given, "entity")
    rows = join(rows, entities.select(["entity", "id", "component"]), "entity")

    successor = look_up(known["current_id"], of_current, "id", "entity")
    split_off = join(known.filter(pc.not_equal(known["entity"], successor)), given, "entity")

    updated_ids = _updated_ids(ids, of_current, of_merged_away, entities)
    all_ids = pa.concat_tables([conformed(updated_ids, IDS), conformed(new_ids, IDS)])
    marks = [_present_marks(rows, updated_ids), _absent_marks(absent, split_off["current_id"], updated_ids)]
    changes = list_changes(ids, updated_ids, new_ids, split_off)
    by_kind = {name: pc.equal(changes["change"], name).to_numpy().sum() for name in CHANGE_NAMES}
    totals = counts(entities=len(entities), ids_made=len(new_ids), **by_kind)
    of_entity = Groups(rows, "entity")
    has_several_texts = of_entity.min(rows["text_hash"]) != of_entity.max(rows["text_hash"])
    not_yet = pa.scalar(None, HASH)
    rows = with_columns(rows, has_several_texts=has_several_texts, building_id=not_yet, site_id=not_yet)
    return with_columns(rows, sources=_sources(rows)), all_ids, pa.concat_tables(marks), changes, totals
