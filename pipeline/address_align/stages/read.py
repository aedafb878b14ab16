"""From the input's rows to the rows that count, and to their distinct texts.

A text is an address as typed, with the row's extras if the run has any.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.arrays import mix, rank_in_run, starts_of_runs
from address_align.matching.boilerplate import SAMPLE_TEXTS
from address_align.matching.extras import EXTRAS, PointFault
from address_align.stages.ids.ledger import ADDRESSES
from address_align.stages.relational import Groups, distinct_rows, is_in, with_columns
from address_align.stages.stage import COUNTS, HASH, counts, extended, stage
from address_align.strings import Column

# A register keeps these for each row that it counts.
STORED_ROWS = pa.schema(
    {
        "row_key": HASH,  # No other row has it. It is made from the row's id, or else from its text.
        "batch": pa.int32(),  # 0 for the input of a full run, and one more for each input after it
        "row": pa.int64(),  # its position in that input
        "text_hash": HASH,
        "copy_hash": HASH,  # of the text and of which address cells are null, so a null is no copy of ""
        "source": pa.string(),  # null unless the run has several
        # Without an id column, these three are null.
        "id_hash": HASH,
        "row_id": pa.large_string(),
        "address_hash": HASH,  # of the address alone
        "is_latest": pa.bool_(),  # False if an append has given its id another address too.
    }
)
EARLIER = -1  # the chunk of a row that an earlier run brought
ROWS = extended(
    STORED_ROWS,
    chunk=pa.int32(),
    rows=pa.int64(),  # how many rows it stands for: 1, except in a lookup
    former_mark=HASH,  # the mark that the previous run gave it, where that is known before its text is parsed
    given_place=HASH,  # Above the first level of a nested run, the place of its whole entity below.
)
# The two hashes are as the previous run would have made them. It may have had no names or points.
READ_ROWS = extended(ROWS, is_deleted=pa.bool_(), former_text_hash=HASH, former_copy_hash=HASH)
RAW_TEXTS = pa.schema([("text_hash", HASH), ("raw_text", pa.large_string()), *EXTRAS])
TYPED_ROWS = extended(pa.unify_schemas([READ_ROWS, RAW_TEXTS]), point_fault=pa.int8())
SAMPLE = pa.schema({"text_hash": HASH, "raw_text": pa.large_string()})
REPEATS = pa.schema({"first_row": pa.int64(), "row": pa.int64()})
# Each id's last canonical address.
ID_TEXTS = pa.schema({"text_hash": HASH, "id": HASH, "level": pa.string(), "is_absent": pa.bool_()})

_LATEST_STORED = 2**30  # later than any batch


@stage(reads=[TYPED_ROWS], writes=[READ_ROWS, RAW_TEXTS, SAMPLE, COUNTS])
def split_off_texts(rows: pa.Table) -> tuple[pa.Table, ...]:
    """By chunk. `layout` is a sum that changes when any row does, or its position."""
    texts = distinct_rows(rows.select(RAW_TEXTS.names), ["text_hash"])
    read = ("chunk", "row", "copy_hash", "id_hash", "is_deleted")
    faults = rows["point_fault"].to_numpy()
    totals = counts(
        layout=mix(*(rows[name].cast(pa.int64()).fill_null(0).to_numpy() for name in read)).sum(),
        points=(faults != PointFault.MISSING).sum(),
        swapped_points=(faults == PointFault.SWAPPED).sum(),
        impossible_points=(faults == PointFault.IMPOSSIBLE).sum(),
    )
    return rows, texts, texts[:SAMPLE_TEXTS], totals


@stage(reads=[STORED_ROWS], writes=[READ_ROWS])
def as_read(stored: pa.Table, *, without_batch: int) -> pa.Table:
    """Stored rows, to go beside the input's. An input that comes again takes the place of its own batch."""
    rows = stored.filter(pc.field("batch") != without_batch)
    unchanged = {"former_text_hash": rows["text_hash"], "former_copy_hash": rows["copy_hash"]}
    unknown = dict.fromkeys(("former_mark", "given_place"), pa.scalar(None, HASH))
    return with_columns(rows, chunk=EARLIER, rows=1, is_deleted=False, **unknown, **unchanged)


def _first_repeat(rows: pa.Table) -> pa.Table:
    rows = rows.select(["id_hash", "row"]).sort_by([("id_hash", "ascending"), ("row", "ascending")])
    seconds = np.flatnonzero(rank_in_run(starts_of_runs(rows["id_hash"].to_numpy())) == 1)
    repeats = pa.table({"first_row": rows["row"].take(seconds - 1), "row": rows["row"].take(seconds)})
    return repeats.sort_by("row").slice(0, 1)


@stage(reads=[READ_ROWS], writes=[READ_ROWS, REPEATS, COUNTS])
def rows_that_count(rows: pa.Table, *, upsert: bool) -> tuple[pa.Table, ...]:
    """By id. Also gives the earliest row of the input that repeats an id, if there is one.

    In an upsert, a row of the input takes the place of all earlier rows with its id. In an append, it takes the place
    only of one that also has its address. So an id can have several rows. The first keeps the id's hash as its key.
    """
    is_given = rows["chunk"].to_numpy() != EARLIER
    repeats = _first_repeat(rows.filter(is_given))
    of_id = Groups(rows, "id_hash")
    is_deleted = rows["is_deleted"].to_numpy()
    totals = counts(unknown_deleted=(is_deleted & (of_id.size() == 1)).sum())
    if upsert:
        rows = rows.filter(~is_deleted & (is_given | ~of_id.any(is_given)))

    of_id = Groups(rows, "id_hash")
    of_address = Groups(rows, "id_hash", "address_hash")
    ids, addresses, batch = (rows[name].to_numpy() for name in ("id_hash", "address_hash", "batch"))
    had_first_key = pc.equal(rows["row_key"], rows["id_hash"]).fill_null(False).to_numpy()
    first_seen = of_address.min(np.where(had_first_key, -1, batch))
    keys = np.where(first_seen == of_id.min(first_seen), ids, mix(ids, addresses))

    is_given = rows["chunk"].to_numpy() != EARLIER
    order = np.select([is_given, rows["is_latest"].to_numpy()], [_LATEST_STORED + 1, _LATEST_STORED], batch)
    rows = with_columns(rows, row_key=keys, is_latest=order == of_id.max(order))
    return rows.filter(order == of_address.max(order)), repeats, totals


def row_keys(rows: pa.Table, copy_hash: str = "copy_hash") -> Column:
    """A row without an id is known by its text, and by how often that came before. All its copies must be here."""
    if not rows["id_hash"].null_count:
        return rows["row_key"]
    copies = rows[copy_hash].to_numpy()
    order = np.lexsort((rows["row"].to_numpy(), rows["batch"].to_numpy(), copies))
    earlier_copies = np.empty(len(rows), np.int64)
    earlier_copies[order] = rank_in_run(starts_of_runs(copies[order]))
    return pa.array(mix(copies, earlier_copies))


@stage(reads=[ROWS, RAW_TEXTS, ["text_hash", "id", "level"], ADDRESSES], writes=[ROWS, ID_TEXTS, RAW_TEXTS])
def gather_texts(rows: pa.Table, typed: pa.Table, id_texts: pa.Table, stored: pa.Table) -> tuple[pa.Table, ...]:
    """By text. Each text once, with those that only the register still has, in their cleaned words."""
    id_texts = with_columns(id_texts, is_absent=~is_in(id_texts["text_hash"], rows["text_hash"]))
    is_needed = is_in(stored["text_hash"], rows["text_hash"]) | is_in(stored["text_hash"], id_texts["text_hash"])
    kept = stored.filter(is_needed & ~is_in(stored["text_hash"], typed["text_hash"]))
    texts = pa.concat_tables([typed, kept.rename_columns(RAW_TEXTS.names).cast(RAW_TEXTS)])
    return with_columns(rows, row_key=row_keys(rows)), id_texts, distinct_rows(texts, ["text_hash"])
