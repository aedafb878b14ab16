"""Whole jobs as functions. Everything that can be checked is checked before Ray starts."""

import atexit
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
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
from address_align.flows.progress import Progress
from address_align.flows.runtime import ensure_ray
from address_align.report.page import REPORT, render
from address_align.result import LinkResult, Result
from address_align.scoring.model import Model
from address_align.settings import OF_OTHER_COMMANDS, Settings, load_settings
from address_align.tables import folder
from address_align.tables.columns import AddressColumns, ColumnCheck
from address_align.tables.copies import check_size, write_copy
from address_align.tables.files import from_path
from address_align.tables.labels import NO_RULINGS, read_rulings
from address_align.tables.location import Location
from address_align.tables.results import LINK_COLUMNS, RECORD_COLUMNS, SCORE_COLUMNS
from address_align.tables.source import Source, from_table
from address_align.tables.state import Previous
from address_align.tables.workspace import Workspace

if TYPE_CHECKING:
    from address_align.flows.job import Job


def _as_arrow(frame: pd.DataFrame, kept: bool) -> pa.Table:
    """In a result folder that is not `kept`, a column of mixed objects may be text: `records` has the original."""

    def fitting(column: pd.Series) -> pd.Series:
        try:
            pa.array(column, from_pandas=True)
        except (pa.ArrowException, OverflowError):
            return column.map(str, na_action="ignore")
        return column

    try:
        if not kept:
            columns = {str(name): fitting(column).array for name, column in frame.items()}
            frame = pd.DataFrame(columns) if frame.columns.is_unique else frame
        return pa.Table.from_pandas(frame)
    except (pa.ArrowException, ValueError, OverflowError) as error:
        raise InputError(f"The DataFrame does not fit Arrow ({error}). Give each column one name and type.") from None


def open_source(data: Any, settings: Settings) -> Source:
    if data is None:
        raise InputError("No input was given. Pass --input, or set input in the config.")
    if isinstance(data, Source):
        return data
    if isinstance(data, str | Path):
        return from_path(str(data), settings)
    if isinstance(data, pd.DataFrame):
        data = _as_arrow(data, kept=settings.output is not None)
    if isinstance(data, pa.Table):
        return from_table(data)
    if "ray.data" in sys.modules and isinstance(data, sys.modules["ray.data"].Dataset):
        ensure_ray(settings.ray_address, settings.workers)
        from address_align.flows.datasets import from_dataset

        return from_dataset(data)
    raise InputError(f"Cannot read a {type(data).__name__}. Pass a path, a pandas or Arrow table, or a Ray Dataset.")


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


def _frame(data: Any) -> pd.DataFrame | None:
    return data.copy(deep=False) if isinstance(data, pd.DataFrame) else None


def _describer(command: str, source: Source, columns: AddressColumns, output: Location) -> Callable[..., dict]:
    """Starts the clock. The function that it returns gives the content of run.json."""
    started = time.perf_counter()

    def describe(job: "Job", outcome: dict[str, Any]) -> dict[str, Any]:
        used = {"input": source.name, "output": str(output), "address_column": columns.address, "id_column": columns.id}
        facts: dict[str, Any] = {
            "command": command,
            "version": version("address-align"),
            "settings": job.settings.model_dump(exclude=OF_OTHER_COMMANDS) | used,
        }
        facts |= outcome | {"model_fingerprint": job.model.fingerprint, "device": asdict(job.devices)}
        facts |= {"stages": job.engine.progress.stages, "seconds": round(time.perf_counter() - started, 2)}
        return facts | {"finished_at": datetime.now(UTC).isoformat(timespec="milliseconds")}

    return describe


def dedupe(data: Any, *, config: str | Path | None = None, **settings: Any) -> Result:
    """Give every row of `data` the id of the place that it names.

    `data` is a path, a pandas or Arrow table, or a Ray Dataset. `settings` are the keys of the config file, such as
    `output`, `address_column`, `id_column` and `level`; `overrides` may also be a table. Without `output`, a path's
    result lies beside it, and a table's in a temporary folder that lasts as long as this process.
    """
    ruled = None if isinstance(settings.get("overrides"), str | Path) else settings.pop("overrides", None)
    chosen = load_settings(config, **settings).model_copy(update={"accept": "same"})  # That key is for links.
    data, ruled = chosen.input if data is None else data, chosen.overrides if ruled is None else ruled
    source = open_source(data, chosen)
    columns = AddressColumns.find(source.schema, source.rows, chosen, list(RECORD_COLUMNS))
    overrides = Overrides.of(
        NO_RULINGS if ruled is None else read_rulings(open_source(ruled, Settings())), chosen.level
    )
    model, output = Model.load(chosen.model, chosen.weights), _output(data, chosen)
    check_size(chosen.output_format, source.rows, len(source.schema) + len(RECORD_COLUMNS))
    describe = _describer("run", source, columns, output)
    with folder.building_result(output, "run", source.files) as (work, fresh):
        previous = Previous.find(output, chosen)
        with _job(work, model, chosen, source) as job:
            from address_align.flows import dedupe as flow

            outcome = flow.dedupe(job, source, columns, overrides, previous, fresh)
            if chosen.output_format:
                write_copy(fresh / "records", chosen.output_format)
        run = describe(job, outcome)
        (fresh / REPORT).write_text(render(fresh, run))
        folder.write_run(fresh, run)
    result = Result(str(output))
    result._frame, result._overrides = _frame(data), None if isinstance(ruled, str) else ruled
    return result


def link(data: Any, reference: Any, *, config: str | Path | None = None, **settings: Any) -> LinkResult:
    """Give every row of `data` the best row of `reference`, or none. Both are given as to `dedupe`."""
    chosen = load_settings(config, reference=reference if isinstance(reference, str | Path) else None, **settings)
    data, reference = chosen.input if data is None else data, chosen.reference if reference is None else reference
    if reference is None:
        raise InputError("No reference was given. Pass --reference, or set reference in the config.")
    source, known = open_source(data, chosen), open_source(reference, chosen)
    columns = AddressColumns.find(source.schema, source.rows, chosen, list(LINK_COLUMNS))
    known_columns = AddressColumns.of_reference(known.schema, known.rows, chosen)
    model, output = Model.load(chosen.model, chosen.weights), _output(data, chosen)
    check_size(chosen.output_format, source.rows, len(source.schema) + len(LINK_COLUMNS))
    describe = _describer("link", source, columns, output)
    with folder.building_result(output, "link", [*source.files, *known.files]) as (work, fresh):
        with _job(work, model, chosen, source, known) as job:
            from address_align.flows import link as flow

            outcome = flow.link(job, (source, columns), (known, known_columns), fresh)
            if chosen.output_format:
                write_copy(fresh / "links", chosen.output_format)
        folder.write_run(fresh, describe(job, outcome))
    result = LinkResult(str(output))
    result._frame = _frame(data)
    return result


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
