"""The few joins and groupings that stages are made of. Keys are integers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from address_align.arrays import find, mix, starts_of_runs
from address_align.strings import Column, flags, whole


def with_columns(table: pa.Table, **columns: Any) -> pa.Table:
    """Add or replace columns. A single value fills its whole column."""
    for name, values in columns.items():
        if np.isscalar(values) or isinstance(values, pa.Scalar):
            values = pa.repeat(values, len(table))
        elif isinstance(values, np.ndarray):
            values = pa.array(values)
        if name in table.column_names:
            table = table.drop_columns(name)
        table = table.append_column(name, values)
    return table


def is_in(keys: Column, others: Column) -> np.ndarray:
    return flags(pc.is_in(keys, value_set=whole(others)))


def look_up(keys: Column, table: pa.Table, key: str, column: str) -> Column:
    """For each of `keys`, the `column` of the row of `table` that has this `key`. Null where there is none."""
    return table[column].take(pc.index_in(keys, value_set=whole(table[key])))


def look_up_sorted(keys: Column, table: pa.Table, key: str, column: str) -> Column:
    """As `look_up`, for a table that is sorted by its key. It is quick however large that table is."""
    rows = find(table[key].to_numpy(), keys.to_numpy())
    return table[column].take(pa.array(rows, mask=rows < 0))


def join(left: pa.Table, right: pa.Table, key: str) -> pa.Table:
    """Each row of `left` that has a row in `right`, with the columns that only `right` has. Its keys must be unique."""
    rows = pc.index_in(left[key], value_set=whole(right[key]))
    if rows.null_count:
        left = left.filter(rows.is_valid())
        rows = rows.drop_null()
    added = {name: right[name].take(rows) for name in right.column_names if name not in left.column_names}
    return with_columns(left, **added)


def inner_join(left: pa.Table, right: pa.Table, key: str) -> pa.Table:
    """For keys that may repeat on both sides."""
    found = pa.table({key: left[key], "left": np.arange(len(left))})
    found = found.join(
        pa.table({key: right[key], "right": np.arange(len(right))}), key, join_type="inner", use_threads=False
    )
    rows = left.take(found["left"])
    return with_columns(rows, **{name: right[name].take(found["right"]) for name in right.column_names if name != key})


def best_of_each(table: pa.Table, keys: Sequence[str], order: Sequence[str] = ()) -> pa.Table:
    """One row for each group, sorted by the keys. `order` names the columns that choose it; "-rows" is most rows."""
    sorting = [(name.lstrip("-"), "descending" if name.startswith("-") else "ascending") for name in [*keys, *order]]
    rows = pc.sort_indices(table, sorting).to_numpy()
    is_first = starts_of_runs(*(table[name].to_numpy()[rows] for name in keys))
    return table.take(rows[is_first])


def distinct_rows(table: pa.Table, keys: Sequence[str]) -> pa.Table:
    """The first row of each group, sorted by the keys."""
    return best_of_each(table, keys)


class Groups:
    """The rows of a table that have equal keys. Each method gives every row the result for its group."""

    def __init__(self, table: pa.Table, *keys: str) -> None:
        self.of_row, distinct = pd.factorize(mix(*(table[name].to_numpy() for name in keys)))
        self.count = len(distinct)

    def size(self) -> np.ndarray:
        return np.bincount(self.of_row)[self.of_row]

    def sum(self, values: Column | np.ndarray) -> np.ndarray:
        return np.bincount(self.of_row, np.asarray(values)).astype(np.int64)[self.of_row]

    def any(self, values: Column | np.ndarray) -> np.ndarray:
        return self.sum(values) > 0

    def min(self, values: Column | np.ndarray) -> np.ndarray:
        return self._reduced(np.minimum, np.asarray(values))

    def max(self, values: Column | np.ndarray) -> np.ndarray:
        return self._reduced(np.maximum, np.asarray(values))

    def _reduced(self, reduce: np.ufunc, values: np.ndarray) -> np.ndarray:
        results = np.empty(self.count, values.dtype)
        results[self.of_row] = values  # Any value of a group serves as its start.
        reduce.at(results, self.of_row, values)
        return results[self.of_row]
