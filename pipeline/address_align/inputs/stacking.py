"""Several tables one below the other, as one source. It has every column that any of them has."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa

from address_align.inputs.columns import plain_type, shared_spellings
from address_align.inputs.parquet import unified
from address_align.inputs.source import Piece, Source


class Made(NamedTuple):
    """A text column that a table does not have, but that follows from some of its own."""

    needs: Sequence[str]
    make: Callable[[pa.Table], pa.Array | pa.ChunkedArray]


def repeated(value: str | None, table: pa.Table) -> pa.Array:
    return pa.repeat(pa.scalar(value, pa.string()), len(table))


@dataclass(frozen=True)
class _StackedPiece:
    piece: Piece
    schema: pa.Schema
    own_names: Mapping[str, str]  # as its own table spells each column that it has
    made: Mapping[str, Made]

    @property
    def rows(self) -> int:
        return self.piece.rows

    def _column(self, table: pa.Table, field: pa.Field) -> pa.Array | pa.ChunkedArray:
        if field.name in self.made:
            return self.made[field.name].make(table).cast(field.type)
        if field.name in self.own_names:
            column = table[self.own_names[field.name]]
            return column if column.type == field.type else column.cast(plain_type(column.type)).cast(field.type)
        return pa.nulls(len(table), field.type)

    def read(self, columns: list[str] | None = None) -> Iterator[pa.Table]:
        schema = pa.schema(map(self.schema.field, columns or self.schema.names))
        needed = [self.own_names[name] for name in schema.names if name in self.own_names]
        needed += [own for name in schema.names if name in self.made for own in self.made[name].needs]
        for table in self.piece.read(list(dict.fromkeys(needed or self.own_names.values()))):
            yield pa.table([self._column(table, field) for field in schema], schema=schema)


def stacked(name: str, sources: Sequence[Source], made: Sequence[Mapping[str, Made]]) -> Source:
    """`made` has, for each source, the columns to add to it."""
    names = shared_spellings([source.schema.names for source in sources])
    alike: dict[str, list[pa.Field]] = {}
    for source, shared_names in zip(sources, names, strict=True):
        for field, shared in zip(source.schema, shared_names, strict=True):
            alike.setdefault(shared, []).append(field.with_name(shared))
    for added in made:
        for column in added:
            alike.setdefault(column, []).append(pa.field(column, pa.string()))
    schema = pa.schema(unified(fields).with_nullable(True) for fields in alike.values())

    pieces = []
    for source, shared_names, added in zip(sources, names, made, strict=True):
        own_names = dict(zip(shared_names, source.schema.names, strict=True))
        pieces += [_StackedPiece(piece, schema, own_names, added) for piece in source.pieces]
    return Source(
        name,
        schema,
        pieces,
        files=[file for source in sources for file in source.files],
        stamps=[stamp for source in sources for stamp in source.stamps],
        warnings=[warning for source in sources for warning in source.warnings],
    )
