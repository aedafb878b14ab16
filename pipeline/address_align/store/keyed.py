"""Stored tables from which a few rows can be fetched in a moment.

A result's files are packed. Each is unpacked when it is first needed, into a temporary file that has no name and is
mapped into memory. So the system keeps only the pages that are in use, and nothing stays behind on the disk.
"""

import mmap
import tempfile
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.arrays import spans
from address_align.store.parts import StoredPart, hash_range


def _mapped(table: pa.Table) -> pa.RecordBatch:
    batch = pa.record_batch([column.combine_chunks() for column in table.columns], schema=table.schema)
    with tempfile.TemporaryFile() as file:
        with pa.ipc.new_stream(file, table.schema) as writer:
            writer.write_batch(batch)
        file.flush()
        content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    return pa.ipc.open_stream(pa.py_buffer(content)).read_next_batch()


class SortedRows:
    """The rows of some files, sorted by their first column. It may hold `only` some of them."""

    def __init__(self, files: Sequence[StoredPart], schema: pa.Schema, only: pc.Expression | None) -> None:
        self.only = only
        self.files = files
        self.schema = schema

    @cached_property
    def rows(self) -> pa.RecordBatch:
        table = pa.concat_tables(file(self.schema.names) for file in self.files)
        table = table if self.only is None else table.filter(self.only)
        return _mapped(table.take(np.argsort(table[0].to_numpy(), kind="stable")))

    @cached_property
    def keys(self) -> np.ndarray:
        return self.rows[0].to_numpy()

    def having(self, keys: np.ndarray, most_of_each: int) -> pa.RecordBatch:
        starts = np.searchsorted(self.keys, keys)
        sizes = np.searchsorted(self.keys, keys, side="right") - starts
        _, positions = spans(starts, np.minimum(sizes, most_of_each))
        # A slice costs far less than `take` does on a table of many columns.
        return self.rows.slice(positions[0], 1) if len(positions) == 1 else self.rows.take(positions)


class KeyedTable:
    """`ranges` are equal ranges of the table's first column. Its `others` may hold any key."""

    def __init__(
        self,
        ranges: Sequence[StoredPart],
        others: Sequence[StoredPart],
        schema: pa.Schema,
        only: pc.Expression | None = None,
    ) -> None:
        self.schema = schema
        self._ranges = [SortedRows([file], schema, only) for file in ranges]
        self._others = [SortedRows(others, schema, only)] if others else []

    def unpack(self) -> None:
        """Afterwards, the result's own files are not read any more."""
        for part in (*self._ranges, *self._others):
            _ = part.keys

    def parts_for(self, keys: np.ndarray) -> Iterator[tuple[SortedRows, np.ndarray]]:
        """Each part that could hold some of these keys, with their positions."""
        if self._ranges:
            numbers = hash_range(keys, len(self._ranges))
            for number in set(numbers.tolist()):
                yield self._ranges[number], np.flatnonzero(numbers == number)
        for part in self._others:
            yield part, np.arange(len(keys))

    def fetch(self, keys: pa.ChunkedArray | np.ndarray, most_of_each: int = 1) -> pa.Table:
        wanted = np.unique(np.asarray(keys))
        found = [part.having(wanted[own], most_of_each) for part, own in self.parts_for(wanted)]
        return pa.Table.from_batches(found, self.schema).combine_chunks()
