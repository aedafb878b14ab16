"""The functions that users call."""

import tempfile
from pathlib import Path
from typing import Any

import pandas as pd

from address_align.commands.forget import Removal, forget
from address_align.commands.link import run_link
from address_align.commands.lookup import look_up_rows, open_queries, write_lookups
from address_align.commands.run import run_dedupe
from address_align.commands.several_inputs import are_inputs
from address_align.commands.single_rows import run_parse
from address_align.commands.sources import Tables, as_table, is_path, open_source, with_columns_of
from address_align.errors import InputError
from address_align.location import Location
from address_align.register.register import Register
from address_align.report.page import REPORT, render
from address_align.result import LinkResult, Result
from address_align.settings import Settings, settings_of


def dedupe(data: Any, *, config: str | Path | None = None, **settings: Any) -> Result:
    """Give every row of `data` the id of the place that it names.

    `data` is a path, a pandas or Arrow table, a Ray Dataset, or a list or Series of addresses. Several sources are a
    list of paths or tables, or a dict of them by name. `settings` are the keys of the config file, such as
    `output`, `address_column`, `id_column` and `level`; `overrides` and `synonyms` may also be tables. Without
    `output`, a path's result lies beside it, and a table's in a temporary folder that lasts as long as this process.
    """
    tables = Tables.taken_from(settings, "overrides", "synonyms")
    chosen = settings_of("run", config, settings)
    data = chosen.input if data is None else data
    if not (isinstance(data, list | tuple) and are_inputs(data)):
        data = as_table(data)
    return Result._of(run_dedupe(data, chosen, tables), data, tables)


def dedupe_paths(paths: tuple[str, ...], config: str | None, **flags: Any) -> Result:
    """For `align run`, where each `--input` is a path, whatever it looks like."""
    if len(paths) < 2:
        return dedupe(None, config=config, input=next(iter(paths), None), **flags)
    return Result(str(run_dedupe(list(paths), settings_of("run", config, flags))))


def link(data: Any, reference: Any, *, config: str | Path | None = None, **settings: Any) -> LinkResult:
    """Give every row of `data` the best row of `reference`, or none. Both are given as to `dedupe`."""
    path = reference if isinstance(reference, str | Path) else None
    tables = Tables.taken_from(settings, "synonyms")
    chosen = settings_of("link", config, settings | {"reference": path}).model_copy(update={"nested": False})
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

    `data` is given as to `dedupe`, or is one address. With `output`, the rows are also written to that
    Parquet, CSV or xlsx file.
    """
    tables = Tables.taken_from(settings, "synonyms")
    chosen = _parse_settings(config, settings)
    is_one_address = isinstance(data, str) and not is_path(data) and (" " in data or not data.isascii())
    data = as_table([data] if is_one_address else data)
    source = open_source(chosen.input if data is None else data, chosen)
    with tempfile.TemporaryDirectory(prefix="align-") as scratch:
        table = run_parse(source, Location.of(chosen.output or f"{scratch}/parts.parquet"), chosen, tables, keep=True)
    return with_columns_of(data, table, table.column_names[len(source.schema) :])


def _query_settings(command: str, config: str | None, flags: dict[str, Any]) -> tuple[Settings, Location]:
    """A config's `input` and `output` are those of the run, so here they count only as flags."""
    settings = settings_of(command, config, flags).model_copy(
        update={name: flags.get(name) for name in ("input", "output", "ids")}
    )
    if settings.result is None:
        raise InputError("No result was given. Pass --result with the folder that align run wrote.")
    return settings, Location.of(settings.result)


def look_up_address(address: str, config: str | None, flags: dict[str, Any]) -> dict[str, str]:
    settings, result = _query_settings("lookup", config, flags)
    if settings.input or settings.output:
        raise InputError("Give either one address, or --input and --output.")
    register = Register.open(result, settings.model)
    (row,) = look_up_rows(register, open_source(as_table([address]), Settings()), Settings()).read_all().to_pylist()
    return {name: str(row[name]) for name in row if name != "address" and row[name] is not None}


def look_up_file(config: str | None, flags: dict[str, Any]) -> tuple[int, str]:
    """Look up `input` into `output`, and return the number of rows and that file."""
    settings, result = _query_settings("lookup", config, flags)
    if settings.input is None or settings.output is None:
        raise InputError("Give one address, or --input and an --output that ends in .parquet, .csv or .xlsx.")
    register = Register.open(result, settings.model)
    source = open_queries(settings.input, register.result, settings)
    write_lookups(register, source, Location.of(settings.output), settings)
    return source.rows, settings.output


def forget_file(config: str | None, flags: dict[str, Any]) -> Removal:
    settings, result = _query_settings("forget", config, flags)
    if (settings.input is None) == (settings.ids is None):
        raise InputError("Give either --input with a table of the addresses to forget, or --ids with one of row ids.")
    return forget(result, settings.input, settings.ids, settings)


def write_report(path: str) -> Location:
    result = Result(path)
    location = Location.of(path)
    (location / REPORT).write_text(render(location, result.run))
    return location / REPORT
