"""The functions that users call."""

import tempfile
from pathlib import Path
from typing import Any

import pandas as pd

from address_align.errors import InputError
from address_align.flows.commands import run_dedupe, run_link, run_parse
from address_align.flows.sources import Tables, open_source
from address_align.location import Location
from address_align.report.page import REPORT, render
from address_align.result import LinkResult, Result
from address_align.settings import Settings, settings_of
from address_align.stages.write import PARSE_COLUMNS


def dedupe(data: Any, *, config: str | Path | None = None, **settings: Any) -> Result:
    """Give every row of `data` the id of the place that it names.

    `data` is a path, a pandas or Arrow table, or a Ray Dataset. `settings` are the keys of the config file, such as
    `output`, `address_column`, `id_column` and `level`; `overrides` and `synonyms` may also be tables. Without
    `output`, a path's result lies beside it, and a table's in a temporary folder that lasts as long as this process.
    """
    tables = Tables.taken_from(settings, "overrides", "synonyms")
    chosen = settings_of("run", config, settings)
    data = chosen.input if data is None else data
    return Result._of(run_dedupe(data, chosen, tables), data, tables)


def link(data: Any, reference: Any, *, config: str | Path | None = None, **settings: Any) -> LinkResult:
    """Give every row of `data` the best row of `reference`, or none. Both are given as to `dedupe`."""
    path = reference if isinstance(reference, str | Path) else None
    tables = Tables.taken_from(settings, "synonyms")
    chosen = settings_of("link", config, settings | {"reference": path})
    data = chosen.input if data is None else data
    reference = chosen.reference if reference is None else reference
    return LinkResult._of(run_link(data, reference, chosen, tables), data)


def _parse_settings(config: str | Path | None, given: dict[str, Any]) -> Settings:
    """The tagger runs on the CPU and needs no ids, whatever a shared config says."""
    return settings_of("parse", config, given).model_copy(
        update={"device": "cpu", "weights": "fp32", "id_column": None}
    )


def parse_file(config: str | None, flags: dict[str, Any]) -> tuple[int, str]:
    """Parse `input` into `output`, and return the number of rows and that file."""
    settings = _parse_settings(config, flags)
    source = open_source(settings.input, settings)
    if settings.output is None:
        raise InputError("No output was given. Pass --output with a .parquet, .csv or .xlsx file.")
    run_parse(source, Location.of(settings.output), settings)
    return source.rows, settings.output


def parse(data: Any, *, config: str | Path | None = None, **settings: Any) -> pd.DataFrame:
    """Every row of `data`, in order, with the parts of its address and its `standard_address`.

    `data` is given as to `dedupe`, or is a list or Series of addresses. With `output`, the rows are also written to
    that Parquet, CSV or xlsx file.
    """
    tables = Tables.taken_from(settings, "synonyms")
    chosen = _parse_settings(config, settings)
    if isinstance(data, list | tuple | pd.Series):
        data = pd.Series(data, dtype=object).to_frame("address")
    source = open_source(chosen.input if data is None else data, chosen)
    with tempfile.TemporaryDirectory(prefix="align-") as scratch:
        table = run_parse(source, Location.of(chosen.output or f"{scratch}/parts.parquet"), chosen, tables, keep=True)
    if not isinstance(data, pd.DataFrame):
        return table.to_pandas()
    names = [chosen.column_prefix + name for name in PARSE_COLUMNS.names]
    added = table.select(names).replace_schema_metadata().to_pandas()
    return data.assign(**{name: added[name].array for name in added})  # with its own index and dtypes


def write_report(path: str) -> Location:
    result = Result(path)
    location = Location.of(path)
    (location / REPORT).write_text(render(location, result.run))
    return location / REPORT
