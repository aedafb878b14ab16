"""Reading a result's tables for the report, a batch at a time."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds

from address_align.location import Location

Row = dict[str, Any]
OF_FIRST_LEVEL = pc.starts_with(pc.field("entity_id"), "E")  # `changes` also lists the buildings and sites.
# Reading ahead, or in threads, would make the memory grow with the table.
_ONE_AT_A_TIME: dict[str, Any] = {
    "batch_size": 50_000,
    "batch_readahead": 0,
    "fragment_readahead": 0,
    "use_threads": False,
}


def dataset(folder: Location, name: str) -> ds.Dataset:
    return ds.dataset((folder / name).path, filesystem=folder.filesystem)


def batches(
    folder: Location, name: str, columns: list[str] | None = None, only: pc.Expression | None = None
) -> Iterator[pa.Table]:
    """Without those of the `columns` that an older result lacks."""
    table = dataset(folder, name)
    columns = columns and [column for column in columns if column in table.schema.names]
    for batch in table.to_batches(columns=columns, filter=only, **_ONE_AT_A_TIME):
        yield pa.Table.from_batches([batch])


def is_among(column: str, values: Iterable[str | None]) -> pc.Expression:
    return pc.field(column).isin(pa.array(set(values) - {None}, pa.string()))


def first_rows(tables: Iterable[pa.Table], count: int) -> list[Row]:
    rows: list[Row] = []
    for table in tables:
        rows += table[: count - len(rows)].to_pylist()
        if len(rows) == count:
            break
    return rows


class Least:
    """The rows with the lowest rank among all that were added."""

    def __init__(self, count: int, rank: Callable[[pa.Table], np.ndarray]) -> None:
        self.count = count
        self.rank = rank
        self.table = pa.table({})

    def add(self, more: pa.Table) -> None:
        table = pa.concat_tables([self.table, more]) if self.table.num_columns else more
        self.table = table.take(np.argsort(self.rank(table), kind="stable")[: self.count])

    def rows(self) -> list[Row]:
        return self.table.to_pylist()
