"""Each command from its settings to its finished output. Columns and the output are checked before any work."""

import atexit
import shutil
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from address_align.errors import InputError
from address_align.flows import single_rows
from address_align.flows.append import append, check_append, needs_recount
from address_align.flows.dedupe import dedupe
from address_align.flows.engines import start_job
from address_align.flows.indexing import is_stale
from address_align.flows.job import Job
from address_align.flows.link import link
from address_align.flows.reading import Given
from address_align.flows.sources import NO_TABLES, Tables, check_source, load_model, open_source
from address_align.inputs.columns import AddressColumns, ColumnCheck
from address_align.inputs.extras import ExtraColumns
from address_align.inputs.labels import NO_RULINGS, read_rulings
from address_align.inputs.source import Source
from address_align.location import Location
from address_align.matching.model import Model
from address_align.report.page import REPORT, render
from address_align.settings import READ_BY, Settings
from address_align.stages.clustering.overrides import Overrides
from address_align.stages.single_rows import SCORE_COLUMNS
from address_align.stages.write import PARSE_COLUMNS, RECORD_COLUMNS
from address_align.store import folder
from address_align.store.copies import check_size, file_kind, write_copy, write_file, write_parquet
from address_align.store.schemas import FIRST_RECORD_COLUMNS, LINK_COLUMNS, with_added
from address_align.store.state import Previous

# Writes a result's tables into a folder, and returns what run.json says of them.
Flow = Callable[[Job, Location], dict[str, Any]]
_ROW_TABLES = {"run": ("records", len(RECORD_COLUMNS)), "link": ("links", len(LINK_COLUMNS))}


def _output(data: Any, settings: Settings) -> Location:
    if settings.output is not None:
        return Location.of(settings.output)
    if isinstance(data, str | Path):
        return folder.default_output(str(data))
    scratch = tempfile.mkdtemp(prefix="align-")
    atexit.register(shutil.rmtree, scratch, ignore_errors=True)
    return Location.of(scratch) / "result"


class _Plan(NamedTuple):
    flow: Flow
    stored_rows: int = 0  # that it works on, beside its input


def _build(
    command: str, output: Location, settings: Settings, model: Model, given: Sequence[Given], plan: Callable[[], _Plan]
) -> None:
    """A whole result folder. The `plan` is made under the output's lock, and before Ray starts."""
    sources = [table.source for table in given]
    row_table, added = _ROW_TABLES[command]
    check_size(settings.output_format, sources[0].rows, len(sources[0].schema) + added)
    for table in given:
        table.source.require(table.columns.address[-1], table.columns.id)
    started = time.perf_counter()
    used = {"input": sources[0].name, "output": str(output), "sheet": sources[0].sheet or settings.sheet}
    used |= given[0].as_settings(settings.column_prefix)
    inputs = [file for source in sources for file in source.files]
    last = Location.of(settings.previous) if command == "run" and settings.previous else output
    with folder.building_result(output, command, inputs, last) as (work, fresh):
        flow, stored_rows = plan()
        with start_job(work, model, settings, sources, stored_rows=stored_rows) as job:
            outcome = flow(job, fresh)
            if settings.output_format:
                write_copy(fresh / row_table, settings.output_format)
        run = {
            "command": command,
            "version": version("address-align"),
            "settings": settings.model_dump(include=READ_BY[command]) | used,
            **outcome,
            "model_fingerprint": model.fingerprint,
            "engine": job.engine.name,
            "device": asdict(job.devices),
            "stages": job.progress.stages,
            "seconds": round(time.perf_counter() - started, 2),
            "finished_at": datetime.now(UTC).isoformat(timespec="milliseconds"),
        }
        if command == "run":
            (fresh / REPORT).write_text(render(fresh, run))
        folder.write_run(fresh, run)


def run_dedupe(data: Any, settings: Settings, tables: Tables = NO_TABLES) -> Location:
    """Returns the result folder."""
    source = open_source(data, settings)
    output = _output(data, settings)
    columns = AddressColumns.find(source.schema, source.rows, settings, FIRST_RECORD_COLUMNS)
    table = Given(source, columns, ExtraColumns.find(source.schema, source.rows, settings))
    model = load_model(settings, tables)
    ruled = settings.overrides if tables.overrides is None else tables.overrides
    rulings = NO_RULINGS if ruled is None else read_rulings(open_source(ruled, Settings()), bool(table.extras.name))
    # Contradictions are found before any work.
    Overrides.of(rulings, model.parser, settings.level, where=settings.overrides or "")

    def plan() -> _Plan:
        previous = Previous.find(output, settings)
        if not (previous and settings.append):
            return _Plan(lambda job, fresh: dedupe(job, table, rulings, previous, fresh))
        check_append(previous, settings, model)
        stale = is_stale(previous, model, settings)
        stored_rows = previous.run["all_rows"] if stale or needs_recount(previous, source.rows) else 0
        return _Plan(lambda job, fresh: append(job, table, rulings, previous, fresh, stale), stored_rows)

    _build("run", output, settings, model, [table], plan)
    return output


def run_link(data: Any, reference: Any, settings: Settings, tables: Tables = NO_TABLES) -> Location:
    """Returns the result folder."""
    if reference is None:
        raise InputError("No reference was given. Pass --reference, or set reference in the config.")
    source = open_source(data, settings)
    known = open_source(reference, settings)
    output = _output(data, settings)
    columns = AddressColumns.find(source.schema, source.rows, settings, LINK_COLUMNS)
    known_columns = AddressColumns.of_reference(known.schema, known.rows, settings)
    table = Given(source, columns, ExtraColumns.find(source.schema, source.rows, settings))
    register = Given(known, known_columns, ExtraColumns.find(known.schema, known.rows, settings, of_reference=True))

    def plan() -> _Plan:
        return _Plan(lambda job, fresh: link(job, table, register, fresh))

    _build("link", output, settings, load_model(settings, tables), [table, register], plan)
    return output


def run_parse(
    source: Source, output: Location, settings: Settings, tables: Tables = NO_TABLES, keep: bool = False
) -> pa.Table:
    """Write the source's rows with their parts. They are also returned if the caller wants to `keep` them."""
    columns = AddressColumns.find(source.schema, source.rows, settings, PARSE_COLUMNS.names)
    check_source(source, columns.address[-1])
    schema = with_added(source.schema, PARSE_COLUMNS, settings.column_prefix)
    check_size(file_kind(output), source.rows, len(schema))
    model = load_model(settings, tables)
    with (
        folder.building_file(output, source.files) as (work, fresh),
        start_job(work, model, settings, [source], searches=False) as job,
    ):
        batches = single_rows.with_added_columns(source, single_rows.parse(job, source, columns), schema)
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
        verdicts, relations = single_rows.score(job, source, a_column, b_column)
        with job.stage("write", steps=1) as counts, fresh.writer() as file:
            write_parquet(single_rows.with_added_columns(source, verdicts, schema), schema, file)
            counts["pairs"] = source.rows
    return relations
