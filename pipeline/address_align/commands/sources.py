"""From whatever a caller passes as a table to a source, and the model with the caller's synonyms."""

import os
import re
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa

from address_align.engine.runtime import ensure_ray
from address_align.errors import InputError
from address_align.inputs.files import from_path
from address_align.inputs.source import Source, from_table
from address_align.inputs.synonyms import read_synonyms
from address_align.matching.model import Model
from address_align.parsing.parser import Parser
from address_align.parsing.synonyms import NO_SYNONYMS, Synonyms
from address_align.settings import Settings

_LIKE_A_PATH = re.compile(r"(?i)^(s3://|\.{0,2}/|~/)|/\*|\.(parquet|orc|csv|tsv|txt|jsonl?|ndjson|xls[xm]?|gz)$")


def _array_or_text(column: pd.Series) -> pa.Array:
    try:
        return pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        return pa.array(column.map(str, na_action="ignore"), from_pandas=True)


def _as_arrow(frame: pd.DataFrame, kept: bool) -> pa.Table:
    """In a result folder that is not `kept`, a column of mixed objects may be text: `records` has the original."""
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    try:
        if kept or frame.columns.has_duplicates:
            return pa.Table.from_pandas(frame, preserve_index=True if named else None)
        frame = frame.reset_index(named) if named else frame
        return pa.table([_array_or_text(column) for _, column in frame.items()], list(map(str, frame.columns)))
    except (pa.ArrowException, ValueError, OverflowError) as error:
        raise InputError(f"The DataFrame does not fit Arrow ({error}). Give each column one name and type.") from None


class Tables(NamedTuple):
    """Tables that a caller in Python gave in place of the files that these settings name."""

    overrides: Any = None
    synonyms: Any = None

    @classmethod
    def taken_from(cls, keywords: dict[str, Any], *names: str) -> "Tables":
        """They are removed from the `keywords`, which then hold only settings."""
        return cls(
            **{name: keywords.pop(name, None) for name in names if not isinstance(keywords.get(name), str | Path)}
        )


NO_TABLES = Tables()


def synonyms_of(settings: Settings, tables: Tables, parser: Parser) -> Synonyms:
    given = settings.synonyms if tables.synonyms is None else tables.synonyms
    return NO_SYNONYMS if given is None else read_synonyms(open_source(given, Settings()), parser)


def load_model(settings: Settings, tables: Tables = NO_TABLES) -> Model:
    """With the user's synonyms in its parser."""
    model = Model.load(settings.model, settings.weights)
    return replace(model, synonyms=synonyms_of(settings, tables, model.parser))


def check_source(source: Source, *needed_columns: str) -> None:
    """For a command that writes no run.json, which would hold the warnings."""
    source.require(*needed_columns)
    for warning in source.warnings:
        print(f"Warning: {warning.text}", file=sys.stderr)


def is_path(item: Any) -> bool:
    """Whether a caller means a file or folder, also one that is missing, and not an address."""
    if not isinstance(item, str):
        return isinstance(item, Path)
    return bool(_LIKE_A_PATH.search(item)) or os.path.exists(item)  # noqa: PTH110, since Path fails on a long text


def as_table(data: Any) -> Any:
    """A list or Series of addresses becomes a DataFrame. Anything else stays as it is."""
    is_column = isinstance(data, list | tuple | pd.Series)
    return pd.Series(data, dtype=object).to_frame("address") if is_column else data


def with_columns_of(data: Any, table: pa.Table, added: list[str]) -> pd.DataFrame:
    """`table` is `data` with some columns `added`. A DataFrame keeps its own index and dtypes."""
    if not isinstance(data, pd.DataFrame):
        return table.to_pandas()
    columns = table.select(added).replace_schema_metadata().to_pandas()
    return data.assign(**{name: columns[name].array for name in added})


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
        from address_align.engine.datasets import from_dataset

        return from_dataset(data)
    raise InputError(f"Cannot read a {type(data).__name__}. Pass a path, a pandas or Arrow table, or a Ray Dataset.")
