"""A Parquet file that is sorted by one column of hashes, so that a few rows can be read without the rest."""

import mmap
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from address_align.arrays import spans
from address_align.location import Location
from address_align.s3 import refuse_s3_error

_ROWS_A_GROUP = 4096
_LAST_BYTES = 8  # A Parquet file ends with the length of its footer, and four letters.


class DamagedFile(Exception):
    """Its bytes are not those that were written."""


def _footer(file: pa.NativeFile) -> bytes:
    end = file.size() - _LAST_BYTES
    length = int.from_bytes(file.read_at(4, end), "little")
    return file.read_at(length, end - length)


def rows_having(rows: pa.Table, column: str, keys: np.ndarray) -> pa.Table:
    """Both the table's `column` and the `keys` ascend."""
    own = rows[column].to_numpy()
    starts = np.searchsorted(own, keys)
    _, positions = spans(starts, np.searchsorted(own, keys, side="right") - starts)
    # A slice costs far less than `take` does on a table of many columns.
    return rows.slice(positions[0], 1) if len(positions) == 1 else rows.take(positions)


@dataclass(frozen=True)
class SortedFile:
    file: Location
    column: str
    size: int
    checksum: int
    footer_checksum: int  # Pages have their own checksums. So a part of the file can be checked too.

    @classmethod
    def write(cls, file: Location, rows: pa.Table, column: str) -> "SortedFile":
        buffer = pa.BufferOutputStream()
        pq.write_table(
            rows.take(np.argsort(rows[column].to_numpy(), kind="stable")),
            buffer,
            row_group_size=_ROWS_A_GROUP,
            compression="zstd",
            use_dictionary=False,
            write_statistics=[column],
            write_page_checksum=True,
        )
        content = buffer.getvalue()
        with file.writer() as sink:
            sink.write(content)
        return cls(file, column, len(content), zlib.crc32(content), zlib.crc32(_footer(pa.BufferReader(content))))

    @classmethod
    def from_json(cls, folder: Location, entry: dict[str, Any]) -> "SortedFile":
        return cls(**entry | {"file": folder / entry["file"]})

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"file": self.file.name}

    def linked_into(self, folder: Location) -> "SortedFile":
        if self.file.parent != folder:
            self.file.link_to(folder / self.file.name)
        return replace(self, file=folder / self.file.name)

    @contextmanager
    def _opened(self) -> Iterator[pa.NativeFile]:
        try:
            with self.file.reader() as content:
                yield content
        except (OSError, ValueError, pa.ArrowException) as error:
            refuse_s3_error(error, self.file)
            raise DamagedFile(self.file) from None

    def read(self, columns: list[str]) -> pa.Table:
        with self._opened() as file:
            content = file.read_buffer()
            if zlib.crc32(content) != self.checksum:
                raise DamagedFile(self.file)
            return pq.ParquetFile(pa.BufferReader(content)).read(columns, use_threads=False)

    def fetch(self, keys: np.ndarray, columns: list[str]) -> pa.Table:
        """The rows that have these keys, which ascend."""
        return rows_having(self.around(keys, keys, columns), self.column, keys).select(columns)

    def around(self, lows: np.ndarray, highs: np.ndarray, columns: list[str]) -> pa.Table:
        """The row groups that could hold a key from one of these ranges, which ascend. No others are read."""
        with self._opened() as file:
            if file.size() != self.size or zlib.crc32(_footer(file)) != self.footer_checksum:
                raise DamagedFile(self.file)
            parquet = pq.ParquetFile(file, page_checksum_verification=True, pre_buffer=not self.file.is_local)
            paths = [parquet.schema.column(number).path for number in range(len(parquet.schema))]
            groups = []
            for group in range(parquet.num_row_groups):
                own = parquet.metadata.row_group(group).column(paths.index(self.column)).statistics
                if own and np.searchsorted(highs, own.min) < np.searchsorted(lows, own.max, side="right"):
                    groups.append(group)
            return parquet.read_row_groups(groups, list(dict.fromkeys([self.column, *columns])), use_threads=False)


@dataclass(frozen=True)
class LoadedFile:
    """A sorted file that answers in a moment, also after it was removed.

    It is unpacked into a temporary file that has no name and is mapped into memory. So the system keeps only the pages
    that are in use, and nothing stays behind on the disk.
    """

    rows: pa.Table
    column: str

    @classmethod
    def of(cls, stored: SortedFile, columns: list[str]) -> "LoadedFile":
        rows = stored.read(columns).combine_chunks()
        with tempfile.TemporaryFile() as file:
            with pa.ipc.new_stream(file, rows.schema) as writer:
                writer.write_table(rows)
            file.flush()
            content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        return cls(pa.ipc.open_stream(pa.py_buffer(content)).read_all(), stored.column)

    def read(self, columns: list[str]) -> pa.Table:
        return self.rows.select(columns)

    def fetch(self, keys: np.ndarray, columns: list[str]) -> pa.Table:
        return rows_having(self.rows, self.column, keys).select(columns)
