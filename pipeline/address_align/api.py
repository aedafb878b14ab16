"""Whole jobs as functions. Everything that can be checked is checked before Ray starts."""

import atexit
import shutil
import sys
import tempfile
import time
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from address_align.errors import InputError
from address_align.flows.progress import Progress
from address_align.flows.runtime import ensure_ray
from address_align.result import Result
from address_align.scoring.model import Model
from address_align.settings import Settings, load_settings
from address_align.tables import folder
from address_align.tables.columns import AddressColumns, ColumnCheck
from address_align.tables.results import RECORD_COLUMNS
from address_align.tables.source import Source, from_path, from_table


def open_source(data: Any, settings: Settings) -> Source:
    if data is None:
        raise InputError("No input was given. Pass --input, or set input in the config.")
    if isinstance(data, str | Path):
        return from_path(str(data))
    if isinstance(data, pd.DataFrame):
        try:
            data = pa.Table.from_pandas(data)
        except (pa.ArrowException, ValueError) as error:
            raise InputError(
                f"The DataFrame does not fit Arrow ({error}). Give each column one name and type."
            ) from None
    if isinstance(data, pa.Table):
        return from_table(data)
    if "ray.data" in sys.modules and isinstance(data, sys.modules["ray.data"].Dataset):
        ensure_ray(settings.ray_address, settings.workers)
        from address_align.flows.datasets import from_dataset

        return from_dataset(data)
    raise InputError(f"Cannot read a {type(data).__name__}. Pass a path, a pandas or Arrow table, or a Ray Dataset.")


def _output(data: Any, settings: Settings) -> Path:
    if settings.output is not None:
        return folder.local_path(settings.output)
    if isinstance(data, str | Path):
        return folder.default_output(str(data)).resolve()
    scratch = tempfile.mkdtemp(prefix="align-")
    atexit.register(shutil.rmtree, scratch, ignore_errors=True)
    return Path(scratch, "result")


def dedupe(data: Any, *, config: str | Path | None = None, **settings: Any) -> Result:
    """Give every row of `data` the id of the place that it names.

    `data` is a path, a pandas or Arrow table, or a Ray Dataset. `settings` are the keys of the config file, such as
    `output`, `address_column`, `id_column` and `level`. Without `output`, a path's result lies beside it, and a
    table's in a temporary folder that lasts as long as this process.
    """
    started, chosen = time.perf_counter(), load_settings(config, **settings)
    data = chosen.input if data is None else data
    source = open_source(data, chosen)
    columns = AddressColumns.find(source.schema, source.rows, chosen, list(RECORD_COLUMNS))
    model, output, progress = Model.load(chosen.model, chosen.weights), _output(data, chosen), Progress()
    folder.check_output(output, source.files)
    with folder.building(output) as fresh:
        ensure_ray(chosen.ray_address, chosen.workers)
        from address_align.flows import dedupe as flow  # Only now: Ray reads its environment on import.
        from address_align.flows.engine import engine

        with engine(chosen, progress) as ray_data:
            outcome = flow.dedupe(ray_data, source, columns, model, chosen, fresh)
        used = chosen.model_dump() | {"input": source.name, "output": str(output), "address_column": columns.address}
        timing = {"stages": progress.stages, "seconds": round(time.perf_counter() - started, 2)}
        run = folder.write_run(fresh, {"version": version("address-align"), "settings": used} | outcome | timing)
    return Result(output, run)


def score_file(settings: Settings) -> dict[str, int]:
    """Score the pairs of `settings.input` into `settings.output`, and count each relation."""
    source = open_source(settings.input, settings)
    if settings.output is None:
        raise InputError("No output was given. Pass --output FILE.parquet.")
    check = ColumnCheck(source.schema, source.rows)
    check.text(settings.a_column, "--a-column")
    check.text(settings.b_column, "--b-column")
    check.free([settings.column_prefix + name for name in ("score", "relation")])
    check.finish()
    model = Model.load(settings.model, settings.weights)
    with folder.building_file(folder.local_path(settings.output), source.files) as fresh:
        ensure_ray(settings.ray_address, settings.workers)
        from address_align.flows.engine import engine
        from address_align.flows.score import score

        with engine(settings, Progress()) as ray_data:
            return score(ray_data, source, model, settings, fresh)
