"""The input table as chunks that workers read by themselves."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

import numpy as np
import pyarrow as pa

from address_align.errors import AlignError, InputError, Notice
from address_align.location import Location

BATCH_ROWS = 50_000


class Piece(Protocol):
    @property
    def rows(self) -> int: ...

    def read(self, columns: list[str] | None = None) -> Iterator[pa.Table]: ...


@dataclass(frozen=True)
class MemoryPiece:
    table: pa.Table

    @property
    def rows(self) -> int:
        return len(self.table)

    def read(self, columns: list[str] | None = None) -> Iterator[pa.Table]:
        yield self.table.select(columns) if columns else self.table


@dataclass(frozen=True)
class Chunk:
    """The work of one task: neighbouring pieces, so that many small files are not many tasks."""

    number: int
    first_row: int
    pieces: Sequence[Piece]

    @property
    def rows(self) -> int:
        return sum(piece.rows for piece in self.pieces)

    @property
    def row_numbers(self) -> np.ndarray:
        return np.arange(self.first_row, self.first_row + self.rows)

    def read(self, columns: list[str] | None = None) -> Iterator[pa.Table]:
        for piece in self.pieces:
            yield from piece.read(columns)


def side_by_side(rows: Iterable[pa.Table], added: Iterable[pa.Table], schema: pa.Schema) -> Iterator[pa.Table]:
    """Each of `rows` with its row of `added`. The two may be cut into tables at different rows."""
    more = iter(added)
    waiting = next(more)
    for table in rows:
        while len(waiting) < len(table):
            waiting = pa.concat_tables([waiting, next(more)])
        yield pa.table([*table.columns, *waiting[: len(table)].columns], schema=schema)
        waiting = waiting[len(table) :]


def stamp(file: Location) -> tuple[int | None, int | None]:
    info = file.info()
    return info.size, info.mtime_ns


def lacking_columns(names: list[str], of_files: Mapping[Location, list[str]]) -> dict[str, str]:
    """For each of these columns that some file does not have, a message that names that file."""
    return {
        name: (
            f"{file} has no column {name!r}, as the other files do; it has {', '.join(map(repr, own))}. "
            "Give it the same header, or leave it out."
        )
        for file, own in reversed(list(of_files.items()))
        for name in set(names) - set(own)
    }


@dataclass(frozen=True)
class Source:
    name: str
    schema: pa.Schema
    pieces: Sequence[Piece]
    files: Sequence[Location] = ()
    stamps: Sequence[tuple[int | None, int | None]] = field(default=(), repr=False)
    sheet: str | None = None  # of a workbook
    warnings: Sequence[Notice] = ()
    faults: Mapping[str, str] = field(default_factory=dict)  # for some columns, why they lack values that were meant

    def require(self, *columns: str | None) -> None:
        """Refuse a column that the work depends on, if its values could not all be read."""
        for column in columns:
            if column and column in self.faults:
                raise InputError(self.faults[column])

    @cached_property
    def rows(self) -> int:
        return sum(piece.rows for piece in self.pieces)

    @cached_property
    def chunks(self) -> list[Chunk]:
        """At least one."""
        chunks: list[Chunk] = []
        pieces, first, rows = [], 0, 0
        for piece in self.pieces:
            pieces.append(piece)
            rows += piece.rows
            if rows >= BATCH_ROWS or first + rows == self.rows:
                chunks.append(Chunk(len(chunks), first, pieces))
                pieces, first, rows = [], first + rows, 0
        return chunks or [Chunk(0, 0, [MemoryPiece(self.schema.empty_table())])]

    def read(self, columns: list[str]) -> pa.Table:
        """Whole columns in this process, for the small tables that carry labels."""
        return pa.concat_tables(table for chunk in self.chunks for table in chunk.read(list(dict.fromkeys(columns))))

    def value(self, column: str, row: int) -> object:
        chunk = next(chunk for chunk in self.chunks if row < chunk.first_row + chunk.rows)
        return pa.concat_tables(chunk.read([column]))[column][row - chunk.first_row].as_py()

    def confirm_unchanged(self) -> None:
        """Rows are read twice, and the second reading gets the ids of the first."""
        for file, then in zip(self.files, self.stamps, strict=True):
            if stamp(file) != then:
                raise AlignError(f"{file} changed during the run. Run again once it is complete.")


def from_table(table: pa.Table) -> Source:
    for number, column in enumerate(table.schema):
        if pa.types.is_string_view(column.type):  # Ray cannot send views, which Polars makes.
            table = table.set_column(number, column.with_type(pa.large_string()), table[number].cast(pa.large_string()))
    pieces = [MemoryPiece(table.slice(start, BATCH_ROWS)) for start in range(0, len(table), BATCH_ROWS)]
    return Source("the table", table.schema, pieces)
