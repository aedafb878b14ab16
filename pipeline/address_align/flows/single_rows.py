"""The whole of `align parse` and of `align score`: the same rows out, in order, each with some more columns.

One file has one writer, so the finished rows pass through the driver, a batch at a time.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial

import pyarrow as pa

from address_align.flows.job import Job
from address_align.flows.tables import Shuffled, Table, read_by
from address_align.inputs.columns import AddressColumns
from address_align.inputs.rows import read_addresses, read_pairs
from address_align.inputs.source import Chunk, Source, side_by_side
from address_align.stages.single_rows import ADDRESSES, GIVEN_PAIRS, parse_rows, score_pairs, screen_pairs

_ROWS_A_BATCH = 10_000


def _in_batches(job: Job, source: Source, schema: pa.Schema, read: Callable[[Chunk], pa.Table]) -> Shuffled:
    """Batches of equal size keep all workers busy, however the input's files are cut."""
    if source.files:
        job.resume_if_same(schema.names, source.files, source.stamps)
    rows = read_by(schema, [partial(read, chunk) for chunk in source.chunks])
    return rows.in_runs("row", _ROWS_A_BATCH, max(math.ceil(source.rows / _ROWS_A_BATCH), 1))


def parse(job: Job, source: Source, columns: AddressColumns) -> Table:
    """The PARSE_COLUMNS of the rows."""
    with job.stage("parse", steps=1) as counts:
        rows = _in_batches(job, source, ADDRESSES, partial(read_addresses, columns=columns))
        parts = job.run(partial(parse_rows, level=job.settings.level), rows, tool=job.parser(job.model.parser))
        counts["rows"] = source.rows
    return parts


def score(job: Job, source: Source, a_column: str, b_column: str) -> tuple[Table, dict[str, int]]:
    """The SCORE_COLUMNS of the rows, and how many have each relation."""
    with job.stage("parse", steps=1) as counts:
        pairs = _in_batches(job, source, GIVEN_PAIRS, partial(read_pairs, a_column=a_column, b_column=b_column))
        screened = job.run(partial(screen_pairs, screen=job.screen), pairs, tool=job.parser(job.model.parser))
        counts["pairs"] = source.rows
    with job.stage("score", steps=1) as counts:
        verdicts, relations = job.run(score_pairs, screened, tool=job.scorer())
        counts["pairs"] = source.rows
    return verdicts, relations.totals()


def with_added_columns(source: Source, added: Table, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    rows = (table for chunk in source.chunks for table in chunk.read())
    for table in side_by_side(rows, added.each(), schema):
        yield from table.to_batches()
