"""What `align run` and `align link` share: a result folder that appears whole, with its run.json."""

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

from address_align.engine.job import LargeJob
from address_align.engine.start import start_job
from address_align.inputs.rows import Given
from address_align.location import Location
from address_align.matching.model import Model
from address_align.report.page import REPORT, render
from address_align.settings import READ_BY, Settings
from address_align.stages.write import RECORD_COLUMNS
from address_align.store import folder
from address_align.store.copies import check_size, write_copy
from address_align.store.schemas import LINK_COLUMNS

_ROW_TABLES = {"run": ("records", len(RECORD_COLUMNS)), "link": ("links", len(LINK_COLUMNS))}


def output_of(data: Any, settings: Settings) -> Location:
    if settings.output is not None:
        return Location.of(settings.output)
    if isinstance(data, str | Path):
        return folder.default_output(str(data))
    scratch = tempfile.mkdtemp(prefix="align-")
    atexit.register(shutil.rmtree, scratch, ignore_errors=True)
    return Location.of(scratch) / "result"


class Work(NamedTuple):
    write: Callable[[LargeJob, Location], dict[str, Any]]  # writes the tables, and gives what run.json says of them
    stored_rows: int = 0  # that it works on, beside its input


def build_result(
    command: str, output: Location, settings: Settings, model: Model, given: Sequence[Given], choose: Callable[[], Work]
) -> None:
    """A whole result folder. Its work is chosen under the output's lock, and before Ray starts."""
    sources = [table.source for table in given]
    row_table, added = _ROW_TABLES[command]
    check_size(settings.output_format, sources[0].rows, len(sources[0].schema) + added)
    for table in given:
        table.source.require(table.columns.address[-1], table.columns.id, table.deleted)
    started = time.perf_counter()
    used = {"input": sources[0].name, "output": str(output), "sheet": sources[0].sheet or settings.sheet}
    used |= given[0].as_settings(settings.column_prefix)
    inputs = [file for source in sources for file in source.files]
    last = Location.of(settings.previous) if command == "run" and settings.previous else output
    with folder.building_result(output, command, inputs, last) as (work, fresh):
        write, stored_rows = choose()
        with start_job(work, model, settings, sources, stored_rows=stored_rows) as job:
            outcome = write(job, fresh)
            if settings.output_format:
                write_copy(fresh / row_table, settings.output_format)
        run = {
            "command": command,
            "version": version("address-align"),
            "settings": settings.model_dump(include=READ_BY[command]) | used,
            **outcome,
            "warnings": [warning.text for warning in outcome["warnings"]],
            "warning_codes": [warning.code for warning in outcome["warnings"]],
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
