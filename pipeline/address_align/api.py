"""Whole jobs as functions. Settings, columns and the output are checked before Ray starts."""

import atexit
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
import pyarrow as pa

from address_align.clustering.overrides import Overrides
from address_align.errors import InputError
from address_align.flows.parse import MOST_ROWS_WITHOUT_RAY, parts_in_process, parts_on_ray, with_parts
from address_align.flows.progress import Progress
from address_align.flows.runtime import ensure_ray
from address_align.flows.sources import open_source
from address_align.report.page import REPORT, render
from address_align.result import LinkResult, Result
from address_align.scoring.model import Model
from address_align.settings import READ_BY, Settings, load_settings
from address_align.tables import folder
from address_align.tables.columns import AddressColumns, ColumnCheck
from address_align.tables.copies import check_size, file_kind, write_copy, write_file
from address_align.tables.labels import NO_RULINGS, read_rulings
from address_align.tables.location import Location
from address_align.tables.results import (
    FIRST_RECORD_COLUMNS,
    LINK_COLUMNS,
    PARSE_COLUMNS,
    RECORD_COLUMNS,
    SCORE_COLUMNS,
    with_added,
)
from address_align.tables.source import Source
from address_align.tables.state import Previous
from address_align.tables.workspace import Workspace

if TYPE_CHECKING:
    from address_align.flows.job import Job


def _output(data: Any, settings: Settings) -> Location:
    if settings.output is not None:
        return Location.of(settings.output)
    if isinstance(data, str | Path):
        return folder.default_output(str(data))
    scratch = tempfile.mkdtemp(prefix="align-")
    atexit.register(shutil.rmtree, scratch, ignore_errors=True)
    return Location.of(scratch) / "result"


@contextmanager
def _job(work: Workspace, model: Model, settings: Settings, *sources: Source) -> Iterator["Job"]:
    """Flows are imported only inside this block, since Ray reads its environment on import."""
    ensure_ray(settings.ray_address, settings.workers)
    from address_align.flows.engine import engine
    from address_align.flows.job import Job

    try:
        with engine(settings, Progress()) as on_ray:
            yield Job(on_ray, work, model, settings, sum(source.rows for source in sources))
    finally:  # A changed input is also the true cause of any failure to read it.
        for source in sources:
            source.confirm_unchanged()
    work.confirm_lock()


def _settings(command: str, config: str | Path | None, given: dict[str, Any]) -> Settings:
    """A config file may serve several commands, but a keyword that would do nothing is a mistake."""
    settings, read = load_settings(config, **given), READ_BY[command] | {"format_version"}
    if unread := [key for key, value in given.items() if value is not None and key not in read]:
        raise InputError(f"The setting {unread[0]} is for another command than align {command}. Leave it out.")
    return settings


def _build(
    command: str,
    output: Location,
    settings: Settings,
    sources: Sequence[Source],
    columns: AddressColumns,
    flow: Callable[["Job", Location, Previous | None], dict[str, Any]],
) -> None:
    """A whole result folder. `flow` writes its tables, and returns what run.json says of them."""
    table, added = ("records", len(RECORD_COLUMNS)) if command == "run" else ("links", len(LINK_COLUMNS))
    check_size(settings.output_format, sources[0].rows, len(sources[0].schema) + added)
    model, started = Model.load(settings.model, settings.weights), time.perf_counter()
    used = {"input": sources[0].name, "output": str(output), "address_column": columns.address, "id_column": columns.id}
    with folder.building_result(output, command, [file for each in sources for file in each.files]) as (work, fresh):
        previous = Previous.find(output, settings) if command == "run" else None  # Under the lock, and before Ray.
        with _job(work, model, settings, *sources) as job:
            outcome = flow(job, fresh, previous)
            if settings.output_format:
                write_copy(fresh / table, settings.output_format)
        run = {
            "command": command,
            "version": version("address-align"),
            "settings": settings.model_dump(include=READ_BY[command]) | used,
            **outcome,
            "model_fingerprint": model.fingerprint,
            "device": asdict(job.devices),
            "stages": job.engine.progress.stages,
            "seconds": round(time.perf_counter() - started, 2),
            "finished_at": datetime.now(UTC).isoformat(timespec="milliseconds"),
        }
        if command == "run":
            (fresh / REPORT).write_text(render(fresh, run))
        folder.write_run(fresh, run)


def dedupe(data: Any, *, config: str | Path | None = None, **settings: Any) -> Result:
    """Give every row of `data` the id of the place that it names.

    `data` is a path, a pandas or Arrow table, or a Ray Dataset. `settings` are the keys of the config file, such as
    `output`, `address_column`, `id_column` and `level`; `overrides` may also be a table. Without `output`, a path's
    result lies beside it, and a table's in a temporary folder that lasts as long as this process.
    """
    table = None if isinstance(settings.get("overrides"), str | Path) else settings.pop("overrides", None)
    chosen = _settings("run", config, settings)
    data, ruled = chosen.input if data is None else data, chosen.overrides if table is None else table
    source, output = open_source(data, chosen), _output(data, chosen)
    columns = AddressColumns.find(source.schema, source.rows, chosen, list(FIRST_RECORD_COLUMNS))
    rulings = NO_RULINGS if ruled is None else read_rulings(open_source(ruled, Settings()))
    Overrides.of(rulings, Model.load(chosen.model).parser, chosen.level)  # Contradictions are found before any work.

    def flow(job: "Job", fresh: Location, previous: Previous | None) -> dict[str, Any]:
        from address_align.flows.dedupe import dedupe

        return dedupe(job, source, columns, rulings, previous, fresh)

    _build("run", output, chosen, [source], columns, flow)
    return Result._of(output, data, table)


def link(data: Any, reference: Any, *, config: str | Path | None = None, **settings: Any) -> LinkResult:
    """Give every row of `data` the best row of `reference`, or none. Both are given as to `dedupe`."""
    path = reference if isinstance(reference, str | Path) else None
    chosen = _settings("link", config, settings | {"reference": path})
    data, reference = chosen.input if data is None else data, chosen.reference if reference is None else reference
    if reference is None:
        raise InputError("No reference was given. Pass --reference, or set reference in the config.")
    source, known, output = open_source(data, chosen), open_source(reference, chosen), _output(data, chosen)
    columns = AddressColumns.find(source.schema, source.rows, chosen, list(LINK_COLUMNS))
    known_columns = AddressColumns.of_reference(known.schema, known.rows, chosen)

    def flow(job: "Job", fresh: Location, _: Previous | None) -> dict[str, Any]:
        from address_align.flows.link import link

        return link(job, (source, columns), (known, known_columns), fresh)

    _build("link", output, chosen, [source, known], columns, flow)
    return LinkResult._of(output, data)


def _parse_settings(config: str | Path | None, given: dict[str, Any]) -> Settings:
    """The tagger runs on the CPU and needs no ids, whatever a shared config says."""
    return _settings("parse", config, given).model_copy(update={"device": "cpu", "id_column": None})


def _parse_into(output: Location, source: Source, settings: Settings, keep: bool = False) -> pa.Table:
    """Write the source's rows with their parts. They are also returned if the caller wants to `keep` them."""
    columns = AddressColumns.find(source.schema, source.rows, settings, list(PARSE_COLUMNS))
    schema = with_added(source.schema, PARSE_COLUMNS, settings.column_prefix)
    check_size(file_kind(output), source.rows, len(schema))
    model = Model.load(settings.model)
    with folder.building_file(output, source.files) as (work, fresh):
        if source.rows <= MOST_ROWS_WITHOUT_RAY and settings.ray_address is None:
            parts = parts_in_process(source, columns, model.parser, settings.level)
        else:
            with _job(work, model, settings, source) as job:
                parts = parts_on_ray(job, source, columns)
        batches = with_parts(source, parts, schema)
        kept = list(batches) if keep else []
        write_file(kept or batches, schema, fresh)
        source.confirm_unchanged()
    return pa.Table.from_batches(kept, schema)


def parse_file(config: str | None, flags: dict[str, Any]) -> tuple[int, str]:
    """Parse `input` into `output`, and return the number of rows and that file."""
    settings = _parse_settings(config, flags)
    source = open_source(settings.input, settings)
    if settings.output is None:
        raise InputError("No output was given. Pass --output with a .parquet, .csv or .xlsx file.")
    _parse_into(Location.of(settings.output), source, settings)
    return source.rows, settings.output


def parse(data: Any, *, config: str | Path | None = None, **settings: Any) -> pd.DataFrame:
    """Every row of `data`, in order, with the parts of its address and its `standard_address`.

    `data` is given as to `dedupe`, or is a list or Series of addresses. With `output`, the rows are also written to
    that Parquet, CSV or xlsx file.
    """
    chosen = _parse_settings(config, settings)
    if isinstance(data, list | tuple | pd.Series):
        data = pd.Series(data, dtype=object).to_frame("address")
    source = open_source(chosen.input if data is None else data, chosen)
    with tempfile.TemporaryDirectory(prefix="align-") as scratch:
        table = _parse_into(Location.of(chosen.output or f"{scratch}/parts.parquet"), source, chosen, keep=True)
    if not isinstance(data, pd.DataFrame):
        return table.to_pandas()
    added = table.select([chosen.column_prefix + name for name in PARSE_COLUMNS]).replace_schema_metadata().to_pandas()
    return data.assign(**{name: added[name].array for name in added})  # with its own index and dtypes


def write_report(path: str) -> Location:
    result, location = Result(path), Location.of(path)
    (location / REPORT).write_text(render(location, result.run))
    return location / REPORT


def score_file(settings: Settings) -> dict[str, int]:
    """Score the pairs of `settings.input` into `settings.output`, and count each relation."""
    source = open_source(settings.input, settings)
    if settings.output is None:
        raise InputError("No output was given. Pass --output FILE.parquet.")
    check = ColumnCheck(source.schema, source.rows)
    names = [check.text(settings.a_column, "--a-column"), check.text(settings.b_column, "--b-column")]
    check.free([settings.column_prefix + name for name in SCORE_COLUMNS])
    check.finish()
    model = Model.load(settings.model, settings.weights)
    with (
        folder.building_file(Location.of(settings.output), source.files) as (work, fresh),
        _job(work, model, settings, source) as job,
    ):
        from address_align.flows.score import score

        return score(job, source, names, fresh)
