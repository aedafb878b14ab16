"""The tables that pass between stages, as numbered Arrow files that any node can read."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from address_align.tables.location import Location


def hash_range(hashes: np.ndarray, count: int) -> np.ndarray:
    """Which of `count` equal ranges each hash lies in. Unlike remainders, ranges nest when `count` changes."""
    return ((hashes >> 32) + 2**31) * count >> 32


@dataclass(frozen=True)
class Files:
    """One task writes each file, and a task that runs again writes the same bytes over it."""

    folder: Location
    name: str
    count: int

    def file(self, number: int) -> Location:
        return self.folder / f"{self.name}-{number:05}.arrow"

    def _write(self, number: int, table: pa.Table, bounds: list[int]) -> None:
        batch = pa.record_batch([column.combine_chunks() for column in table.columns], schema=table.schema)
        options = pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False)
        with self.file(number).writer() as file, pa.ipc.new_file(file, table.schema, options=options) as writer:
            for start, end in zip(bounds, bounds[1:], strict=False):
                writer.write_batch(batch.slice(start, end - start))

    def _read(self, number: int, batch: int, columns: list[str] | None) -> pa.Table:
        with self.file(number).reader() as file:
            fields = list(map(pa.ipc.open_file(file).schema.names.index, columns)) if columns else None
            reader = pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(included_fields=fields, use_threads=False))
            table = pa.Table.from_batches([reader.get_batch(batch)])
        return table.select(columns) if columns else table

    def write(self, number: int, table: pa.Table) -> None:
        self._write(number, table, [0, len(table)])

    def read(self, number: int, columns: list[str] | None = None) -> pa.Table:
        return self._read(number, 0, columns)

    def scatter(self, number: int, table: pa.Table, partition: np.ndarray, partitions: int) -> None:
        """Write a file whose rows `collect` sorts out by their partition."""
        sizes = np.bincount(partition, minlength=partitions)
        self._write(number, table.take(np.argsort(partition, kind="stable")), [0, *sizes.cumsum().tolist()])

    def collect(self, partition: int = 0, columns: list[str] | None = None) -> pa.Table:
        """One partition of every file, with a chunk for each. Files from `write` have the one partition 0."""
        with ThreadPoolExecutor(1 if self.folder.is_local else 16) as pool:
            return pa.concat_tables(pool.map(lambda file: self._read(file, partition, columns), range(self.count)))

    def read_range(self, number: int, count: int, columns: list[str] | None = None) -> pa.Table:
        """Where each file holds a `hash_range`: the files that overlap range `number` of `count`."""
        first, end = number * self.count // count, -(-(number + 1) * self.count // count)
        return pa.concat_tables(self.read(file, columns) for file in range(first, end))

    def copy(self, number: int, folder: Location) -> None:
        self.folder.filesystem.copy_file(self.file(number).path, (folder / self.file(number).name).path)
