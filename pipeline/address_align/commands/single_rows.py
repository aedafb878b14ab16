"""The whole of `align parse` and of `align score`: the same rows out, in order, each with some more columns.

One file has one writer, so the finished rows pass through the driver, a batch at a time.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial

import pyarrow as pa

from address_align.commands.sources import NO_TABLES, Tables, check_source, load_model, open_source
from address_align.engine.job import LargeJob
from address_align.engine.start import start_job
from address_align.engine.tables import Shuffled, Table, read_by
from address_align.errors import InputError
from address_align.inputs.columns import AddressColumns, ColumnCheck
from address_align.inputs.rows import read_addresses, read_pairs
from address_align.inputs.source import Chunk, Source, side_by_side
from address_align.location import Location
from address_align.settings import Settings
from address_align.stages.single_rows import (
    ADDRESSES,
    GIVEN_PAIRS,
    SCORE_COLUMNS,
    parse_rows,
    score_pairs,
    screen_pairs,
)
from address_align.stages.write import PARSE_COLUMNS
from address_align.store import folder
from address_align.store.copies import check_size, file_kind, write_file, write_parquet
from address_align.store.schemas import with_added

_ROWS_A_BATCH = 10_000
_FIRST_PARSE_COLUMNS = [name for name in PARSE_COLUMNS.names if name != "address_issues"]


def _added_by_parse(source: Source, prefix: str) -> pa.Schema:
    """A table that was parsed before `address_issues` was added may have a column of that name, which it keeps."""
    return pa.schema([field for field in PARSE_COLUMNS if prefix + field.name not in source.schema.names])


def _in_batches(job: LargeJob, source: Source, schema: pa.Schema, read: Callable[[Chunk], pa.Table]) -> Shuffled:
    """Batches of equal size keep all workers busy, however the input's files are cut."""
    if source.files:
        job.resume_if_same(schema.names, source.files, source.stamps)
    rows = read_by(schema, [partial(read, chunk) for chunk in source.chunks])
    return rows.in_runs("row", _ROWS_A_BATCH, max(math.ceil(source.rows / _ROWS_A_BATCH), 1))


def _parse(job: LargeJob, source: Source, columns: AddressColumns) -> Table:
    """The PARSE_COLUMNS of the rows."""
    with job.stage("parse", plans=1) as counts:
        rows = _in_batches(job, source, ADDRESSES, partial(read_addresses, columns=columns))
        parts = job.run(partial(parse_rows, level=job.settings.level), rows, tool=job.parser(job.model.parser))
        counts["rows"] = source.rows
    return parts


def _score(job: LargeJob, source: Source, a_column: str, b_column: str) -> tuple[Table, dict[str, int]]:
    """The SCORE_COLUMNS of the rows, and how many have each relation."""
    with job.stage("parse", plans=1) as counts:
        pairs = _in_batches(job, source, GIVEN_PAIRS, partial(read_pairs, a_column=a_column, b_column=b_column))
        screened = job.run(partial(screen_pairs, screen=job.screen), pairs, tool=job.parser(job.model.parser))
        counts["pairs"] = source.rows
    with job.stage("score", plans=1) as counts:
        verdicts, relations = job.run(score_pairs, screened, tool=job.scorer())
        counts["pairs"] = source.rows
    return verdicts, relations.totals()


def _with_added_columns(source: Source, added: Table, names: list[str], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    rows = (table for chunk in source.chunks for table in chunk.read())
    for table in side_by_side(rows, (own.select(names) for own in added.each()), schema):
        yield from table.to_batches()


def run_parse(
    source: Source, output: Location, settings: Settings, tables: Tables = NO_TABLES, keep: bool = False
) -> pa.Table:
    """Write the source's rows with their parts. They are also returned if the caller wants to `keep` them."""
    columns = AddressColumns.find(source.schema, source.rows, settings, _FIRST_PARSE_COLUMNS)
    check_source(source, columns.address[-1])
    added = _added_by_parse(source, settings.column_prefix)
    schema = with_added(source.schema, added, settings.column_prefix)
    check_size(file_kind(output), source.rows, len(schema))
    model = load_model(settings, tables)
    with (
        folder.building_file(output, source.files) as (work, fresh),
        start_job(work, model, settings, [source], searches=False) as job,
    ):
        batches = _with_added_columns(source, _parse(job, source, columns), added.names, schema)
        kept = list(batches) if keep else []
        write_file(kept or batches, schema, fresh)
    return pa.Table.from_batches(kept, schema)


def run_score(settings: Settings) -> dict[str, int]:
    """Score the pairs of `settings.input` into `settings.output`, and count each relation."""
    source = open_source(settings.input, settings)
    if settings.output is None:
        raise InputError("No output was given. Pass --output FILE.parquet.")
    check = ColumnCheck(source.schema, source.rows)
    a_column = check.text(settings.a_column, "--a-column")
    b_column = check.text(settings.b_column, "--b-column")
    check.free([settings.column_prefix + name for name in SCORE_COLUMNS.names])
    check.finish()
    check_source(source, a_column, b_column)
    schema = with_added(source.schema, SCORE_COLUMNS, settings.column_prefix)
    model = load_model(settings)
    with (
        folder.building_file(Location.of(settings.output), source.files) as (work, fresh),
        start_job(work, model, settings, [source], searches=False) as job,
    ):
        verdicts, relations = _score(job, source, a_column, b_column)
        with job.stage("write", plans=1) as counts, fresh.writer() as file:
            write_parquet(_with_added_columns(source, verdicts, SCORE_COLUMNS.names, schema), schema, file)
            counts["pairs"] = source.rows
    return relations
