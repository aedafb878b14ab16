"""Giving each row a key of its own, its mark, and its place.

A mark is what an id is remembered by: the hash of an address as typed. A row that cannot be matched has its own key
as its mark, since equal words such as 不详 do not make one place.

Another parser, or another level, may find that an address can be matched after all, or that it cannot. Its rows then
have other marks than before. For that one night they also give their former marks, with no rows, and so keep their ids.
"""

import numpy as np
import pyarrow as pa

from address_align.arrays import mix, rank_in_run, starts_of_runs
from address_align.parsing.schema import STATUSES, VAGUE
from address_align.stages.clustering.overrides import Overrides
from address_align.stages.parse import TEXTS
from address_align.stages.read import OCCURRENCES, ROWS
from address_align.stages.relational import Groups, distinct_rows, is_in, join, with_columns
from address_align.stages.stage import COUNTS, HASH, conformed, counts, extended, part_of, stage

FACTS = part_of(
    TEXTS, ["text_hash", "address", "spelling", "detail", "length", "status", "granularity", "can_match", "row_name"]
)
TEXTS_IN_CHUNKS = extended(
    FACTS, key=HASH, chunk=pa.int32(), copy_hash=HASH, earlier_rows=pa.int64(), has_other_marks=pa.bool_()
)
# In their order. A result keeps them. `batch` is 0 for the rows of a full run, and counts the appends after it.
STORED_ROWS = pa.schema({"row_key": HASH, "mark": HASH, "text_hash": HASH, "batch": pa.int32()})
MARKED_ROWS = extended(STORED_ROWS, chunk=pa.int32())
# What the previous run's ledger says of a mark. All three are null for a mark that it does not know.
HISTORY = {"origin": HASH, "family": HASH, "was_present": pa.bool_()}
# A row for each mark in each chunk.
MARKS = extended(
    FACTS,
    chunk=pa.int32(),
    mark=HASH,
    place_hash=HASH,
    may_merge=pa.bool_(),
    rows=pa.int64(),
    least_row_key=HASH,
    **HISTORY,
)


@stage(reads=[OCCURRENCES, [*FACTS.names, "key"], ["text_hash"], ["mark"]], writes=[TEXTS_IN_CHUNKS])
def texts_in_chunks(occurrences: pa.Table, texts: pa.Table, known_texts: pa.Table, known_marks: pa.Table) -> pa.Table:
    """By text. The last two tables are the previous ledger's."""
    is_known = is_in(texts["text_hash"], known_texts["text_hash"])
    could_match = is_in(texts["text_hash"], known_marks["mark"])
    has_other_marks = (is_known | could_match) & (could_match != texts["can_match"].to_numpy())
    return join(occurrences, with_columns(texts, has_other_marks=has_other_marks), "text_hash")


def _row_keys(rows: pa.Table) -> np.ndarray:
    """A key that no other row has: from its id, or else from its text and how often that came before."""
    if not rows["id_hash"].null_count:
        return rows["id_hash"].to_numpy()
    copies = rows["copy_hash"].to_numpy()
    order = np.argsort(copies, kind="stable")
    earlier_in_chunk = np.empty(len(rows), np.int64)
    earlier_in_chunk[order] = rank_in_run(starts_of_runs(copies[order]))
    return mix(copies, rows["earlier_rows"].to_numpy() + earlier_in_chunk)


def marks_of(rows: pa.Table, overrides: Overrides, merge_vague: bool) -> pa.Table:
    """The MARKS of rows that have their text's facts, a `mark` and a `row_key`. One that may not merge is a place."""
    may_merge = rows["can_match"].to_numpy() | ((rows["status"].to_numpy() == VAGUE) & merge_vague)
    keys, may_merge = overrides.applied(rows["spelling"].to_numpy(), rows["key"].to_numpy(), may_merge)
    of_mark = Groups(rows, "mark")
    no_history = {name: pa.scalar(None, kind) for name, kind in HISTORY.items()}  # `recall_marks` fills it in.
    marks = with_columns(
        rows,
        place_hash=np.where(may_merge, keys, rows["mark"].to_numpy()),
        may_merge=may_merge,
        rows=of_mark.size(),
        least_row_key=of_mark.min(rows["row_key"]),
        **no_history,
    )
    return distinct_rows(marks, ["mark"])


def _with_former_marks(marks: pa.Table, rows: pa.Table) -> pa.Table:
    changed = join(rows.filter(rows["has_other_marks"]), marks, "mark")
    former = np.where(changed["can_match"].to_numpy(), changed["row_key"].to_numpy(), changed["text_hash"].to_numpy())
    return pa.concat_tables(conformed(table, MARKS) for table in (marks, with_columns(changed, mark=former, rows=0)))


@stage(reads=[TEXTS_IN_CHUNKS, ROWS], writes=[MARKED_ROWS, MARKS, COUNTS])
def mark_rows(
    texts: pa.Table, rows: pa.Table, *, overrides: Overrides, merge_vague: bool, batch: int
) -> tuple[pa.Table, ...]:
    """By chunk."""
    rows = join(rows, texts, "copy_hash")  # Each row gets what is known of its text.
    text_hashes = rows["text_hash"].to_numpy()
    row_keys = _row_keys(rows)
    own_marks = np.where(rows["can_match"].to_numpy(), text_hashes, row_keys)
    rows = with_columns(rows, row_key=row_keys, mark=own_marks, batch=batch)

    status = rows["status"].to_numpy()
    by_status = {f"status_{name}": (status == code).sum() for code, name in enumerate(STATUSES)}
    input_sum = mix(row_keys, text_hashes).sum()  # for the input's fingerprint, which the order of rows does not change
    marks = _with_former_marks(marks_of(rows, overrides, merge_vague), rows)
    return rows, marks, counts(input_sum=input_sum, **by_status)
