"""One partition of a table as an Arrow file, with a checksum."""

import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from address_align.location import Location


class DamagedPart(Exception):
    """The file's bytes are not those that were written."""


def hash_range(hashes: np.ndarray, count: int) -> np.ndarray:
    """Which of `count` equal ranges each hash lies in. Unlike remainders, ranges nest when `count` changes."""
    return ((hashes >> 32) + 2**31) * count >> 32


def ends_of_range(number: int, count: int) -> tuple[int, int]:
    """No hash of that range lies outside these two."""
    width = 2**64 // count
    margin = 2**33  # `hash_range` rounds.
    return max(number * width - margin, 0) - 2**63, min((number + 1) * width + margin, 2**64 - 1) - 2**63


def overlapping_ranges(number: int, count: int, other_count: int) -> range:
    """Those of `other_count` ranges that overlap range `number` of `count`."""
    first = number * other_count // count
    last = ((number + 1) * other_count - 1) // count
    return range(first, last + 1)


@dataclass(frozen=True)
class StoredPart:
    file: Location
    size: int
    checksum: int | None  # A result of format 1 has none.

    @classmethod
    def write(cls, file: Location, table: pa.Table) -> "StoredPart":
        buffer = pa.BufferOutputStream()
        options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
        with pa.ipc.new_file(buffer, table.schema, options=options) as writer:
            writer.write_table(table.combine_chunks())
        content = buffer.getvalue()
        with file.writer() as sink:
            sink.write(content)
        return cls(file, len(content), zlib.crc32(content))

    @classmethod
    def from_json(cls, folder: Location, entry: dict[str, Any]) -> "StoredPart":
        return cls(folder / entry["file"], entry["size"], entry["checksum"])

    def to_json(self) -> dict[str, Any]:
        return {"file": self.file.name, "size": self.size, "checksum": self.checksum}

    def content(self) -> pa.Buffer:
        try:
            with self.file.reader() as file:
                content = file.read_buffer()
        except FileNotFoundError:
            raise DamagedPart(self.file) from None
        if len(content) != self.size or self.checksum not in (None, zlib.crc32(content)):
            raise DamagedPart(self.file)
        return content

    def __call__(self, columns: list[str]) -> pa.Table:
        """Only these columns are unpacked."""
        content = self.content()
        try:
            names = pa.ipc.open_file(content).schema.names
            options = pa.ipc.IpcReadOptions(included_fields=[names.index(name) for name in columns], use_threads=False)
            table = pa.ipc.open_file(content, options=options).read_all().select(columns)
            if self.checksum is None:
                table.validate(full=True)
        except (OSError, ValueError):  # Only a file without a checksum gets this far.
            raise DamagedPart(self.file) from None
        return table
