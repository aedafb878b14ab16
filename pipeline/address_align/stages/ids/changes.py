"""What happened to ids between the previous run and this one."""

import pyarrow as pa

from address_align.stages.ids.ledger import is_merged_away
from address_align.stages.relational import distinct_rows, is_in
from address_align.stages.stage import HASH

CHANGE_NAMES = ("new", "merged", "split", "retired", "revived")
CHANGES = pa.schema({"id": HASH, "change": pa.string(), "other_id": HASH})


def _changes(name: str, ids: pa.ChunkedArray, others: pa.ChunkedArray | None = None) -> pa.Table:
    others = pa.nulls(len(ids), HASH) if others is None else others
    return pa.table([ids, pa.repeat(name, len(ids)), others], schema=CHANGES)


def list_changes(before: pa.Table, after: pa.Table, new_ids: pa.Table, split_off: pa.Table) -> pa.Table:
    """`before` and `after` are the same rows of IDS.

    `split_off` has the rows whose `current_id` went to another entity, each with the `id` that it has now.
    """
    was_live = before["is_live"].to_numpy()
    is_live = after["is_live"].to_numpy()
    merged = after.filter(~is_merged_away(before) & is_merged_away(after))
    retired = after.filter(was_live & ~is_live & ~is_merged_away(after))
    revived = after.filter(~was_live & is_live)
    # An address that only returns tonight was not in the entity that a reader knows, so it splits nothing.
    splits = distinct_rows(split_off.filter(split_off["was_present"]), ["id", "current_id"])
    new = new_ids.filter(~is_in(new_ids["id"], splits["id"]))
    return pa.concat_tables(
        [
            _changes("new", new["id"]),
            _changes("merged", merged["id"], merged["current_id"]),
            _changes("split", splits["id"], splits["current_id"]),
            _changes("retired", retired["id"]),
            _changes("revived", revived["id"]),
        ]
    )
