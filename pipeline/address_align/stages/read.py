"""From the input's rows to its distinct texts, and to where each of them occurs."""

import numpy as np
import pyarrow as pa

from address_align.arrays import mix, rank_in_run, starts_of_runs
from address_align.matching.extras import EXTRAS, PointFault
from address_align.stages.relational import Groups, best_of_each, distinct_rows, with_columns
from address_align.stages.stage import COUNTS, HASH, counts, extended, stage

ROWS = pa.schema(
    {
        "chunk": pa.int32(),
        "row": pa.int64(),  # its position in the input
        "text_hash": HASH,
        "copy_hash": HASH,  # of the text and of which address cells are null, so a null is no copy of ""
        "id_hash": HASH,  # null without an id column
    }
)
# A text is an address as typed, with the row's extras if the run has any.
RAW_TEXTS = pa.schema([("text_hash", HASH), ("raw_text", pa.large_string()), *EXTRAS])
TYPED_ROWS = extended(pa.unify_schemas([ROWS, RAW_TEXTS]), row_id=pa.large_string(), point_fault=pa.int8())
# The copies of one address in one chunk. A text that fills a million rows thus takes only a few entries.
_COPIES = pa.schema(
    {
        "text_hash": HASH,
        "copy_hash": HASH,
        "chunk": pa.int32(),
        "rows": pa.int64(),
        "first_row": pa.int64(),
        "first_id": pa.large_string(),
    }
)
TYPED_COPIES = pa.unify_schemas([_COPIES, RAW_TEXTS])
OCCURRENCES = extended(_COPIES, earlier_rows=pa.int64())  # how many copies lie in earlier chunks
ID_ROWS = pa.schema({"id_hash": HASH, "row": pa.int64()})
REPEATS = pa.schema({"first_row": pa.int64(), "row": pa.int64()})


@stage(reads=[TYPED_ROWS], writes=[ROWS, TYPED_COPIES, COUNTS])
def count_copies(rows: pa.Table) -> tuple[pa.Table, ...]:
    """By chunk. `layout` is a sum that changes when any row does, or its position."""
    counted = with_columns(rows, rows=Groups(rows, "copy_hash").size(), first_row=rows["row"], first_id=rows["row_id"])
    copies = best_of_each(counted, ["copy_hash"], ["row"])
    layout = mix(*(rows[name].fill_null(0).to_numpy() for name in ("chunk", "row", "copy_hash", "id_hash"))).sum()
    faults = rows["point_fault"].to_numpy()
    totals = counts(
        rows=len(rows),
        layout=layout,
        points=(faults != PointFault.MISSING).sum(),
        swapped_points=(faults == PointFault.SWAPPED).sum(),
        impossible_points=(faults == PointFault.IMPOSSIBLE).sum(),
    )
    return rows, copies, totals


@stage(reads=[TYPED_COPIES], writes=[RAW_TEXTS, OCCURRENCES])
def distinct_texts(copies: pa.Table) -> tuple[pa.Table, ...]:
    """By text. The texts come out in the order of their hashes."""
    texts = distinct_rows(copies.select(RAW_TEXTS.names), ["text_hash"])
    copies = copies.select(_COPIES.names).sort_by([("copy_hash", "ascending"), ("chunk", "ascending")])
    rows = copies["rows"].to_numpy()
    rows_above = np.cumsum(rows) - rows
    earlier_rows = rows_above - Groups(copies, "copy_hash").min(rows_above)
    return texts, with_columns(copies, earlier_rows=earlier_rows)


def _ranked_by_id(rows: pa.Table) -> tuple[pa.Table, np.ndarray]:
    """The rows sorted by id, and for each how many earlier rows have its id."""
    rows = rows.sort_by([("id_hash", "ascending"), ("row", "ascending")])
    return rows, rank_in_run(starts_of_runs(rows["id_hash"].to_numpy()))


@stage(reads=[ID_ROWS], writes=[ID_ROWS])
def first_two_of_each_id(rows: pa.Table) -> pa.Table:
    """Two rows are enough to show a repeat, also when every row has one id."""
    rows, rank = _ranked_by_id(rows)
    return rows.filter(rank < 2)


@stage(reads=[ID_ROWS], writes=[REPEATS])
def first_repeated_id(rows: pa.Table) -> pa.Table:
    """By id. The earliest row that repeats an id, if there is one."""
    rows, rank = _ranked_by_id(rows)
    seconds = np.flatnonzero(rank == 1)
    repeats = pa.table({"first_row": rows["row"].take(seconds - 1), "row": rows["row"].take(seconds)})
    return repeats.sort_by("row").slice(0, 1)
