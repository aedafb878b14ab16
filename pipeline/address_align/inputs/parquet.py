"""Parquet files as pieces that workers read by themselves."""

import math
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import pairwise

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from address_align.errors import InputError
from address_align.inputs.columns import plain_type, shared_spellings
from address_align.inputs.source import BATCH_ROWS, Source, lacking_columns, stamp
from address_align.location import Location
from address_align.s3 import refuse_s3_error

# Spark writes times as INT96. As nanoseconds, which is Arrow's default, 9999-12-31 would overflow to 1816.
_TIME_UNIT = "us"
READ_OPTIONS = ds.ParquetReadOptions(coerce_int96_timestamp_unit=_TIME_UNIT)
_BYTES_AT_ONCE = 8 << 20
_MOST_ROWS_A_PIECE = 250_000
_MOST_CUTS = 40


@contextmanager
def reading(path: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        refuse_s3_error(error, path)
        cause = str(error).strip().splitlines()[0].rpartition("': ")[2].rstrip(".")
        raise InputError(
            f"Cannot read {path} as Parquet ({cause}). Copy it again, or end its name in .orc, .csv, .tsv, .jsonl "
            "or .xlsx if it is one of those."
        ) from None


@dataclass(frozen=True)
class ParquetPiece:
    """Some row groups of one file, or some rows of a huge one."""

    fragment: ds.ParquetFileFragment
    groups: list[int]
    schema: pa.Schema
    rows: int
    own_names: dict[str, str]  # for the columns that this file spells in another way
    skipped: int = 0  # rows of those groups that come before this piece

    def _column(self, batch: pa.RecordBatch, field: pa.Field) -> pa.Array:
        """One that the file does not store comes from its folder's name, or is null."""
        name = self.own_names.get(field.name, field.name)
        if name in batch.schema.names:
            return batch[name].cast(field.type)
        value = ds.get_partition_keys(self.fragment.partition_expression).get(name)
        return pa.repeat(pa.scalar(value, field.type), len(batch))

    def _batches(self, names: list[str]) -> Iterator[pa.RecordBatch]:
        """Not by the fragment's own scanner, which decodes a whole row group at once."""
        wanted = [self.own_names.get(name, name) for name in names]
        with self.fragment.open() as content:
            file = pq.ParquetFile(content, coerce_int96_timestamp_unit=_TIME_UNIT, buffer_size=_BYTES_AT_ONCE)
            stored = [name for name in wanted if name in file.schema_arrow.names]
            yield from file.iter_batches(BATCH_ROWS, self.groups, stored)

    def read(self, columns: list[str] | None = None) -> Iterator[pa.Table]:
        schema = pa.schema(map(self.schema.field, columns or self.schema.names), self.schema.metadata)
        start = -self.skipped  # of the next batch, within this piece
        with reading(self.fragment.path):
            for batch in self._batches(schema.names):
                own = batch[max(-start, 0) : max(self.rows - start, 0)]
                start += len(batch)
                if len(own):
                    own.validate(full=True)
                    yield pa.table([self._column(own, field) for field in schema], schema=schema)
                if start >= self.rows:
                    return


def _cut(piece: ParquetPiece) -> Iterator[ParquetPiece]:
    """A row group can only be decoded from its start, so each cut costs time."""
    count = min(math.ceil(piece.rows / _MOST_ROWS_A_PIECE), _MOST_CUTS)
    for start, end in pairwise(piece.rows * number // count for number in range(count + 1)):
        yield replace(piece, skipped=start, rows=end - start)


def pieces_of(
    fragment: ds.ParquetFileFragment, schema: pa.Schema, own_names: dict[str, str] | None = None
) -> Iterator[ParquetPiece]:
    groups = []
    rows = 0
    for group in fragment.row_groups:
        groups.append(group.id)
        rows += group.num_rows
        if rows >= BATCH_ROWS:
            yield from _cut(ParquetPiece(fragment, groups, schema, rows, own_names or {}))
            groups = []
            rows = 0
    if rows:
        yield ParquetPiece(fragment, groups, schema, rows, own_names or {})


def unified(fields: list[pa.Field]) -> pa.Field:
    """One column as several files type it. Numbers in one file and text in another are text."""
    kinds = {plain_type(field.type) for field in fields}
    would_round = kinds & {pa.int64(), pa.uint64()} and any(map(pa.types.is_floating, kinds))
    if len({field.type for field in fields}) > 1 and (kinds & {pa.string(), pa.large_string()} or would_round):
        return pa.field(fields[0].name, pa.large_string())
    try:
        return pa.unify_schemas([pa.schema([field]) for field in fields], promote_options="permissive").field(0)
    except pa.ArrowException:
        found = " and ".join(sorted(map(str, kinds)))
        raise InputError(f"Column {fields[0].name!r} holds {found} in different files. Give it one type.") from None


def _open_file(file: Location, keys: dict[str, str | None]) -> tuple[ds.ParquetFileFragment, list[pa.Field]]:
    """Its fields include the `keys` that it does not store itself."""
    parquet = ds.ParquetFileFormat(READ_OPTIONS)
    with reading(str(file)):
        fragment = parquet.make_fragment(file.path, file.filesystem)
        stored = fragment.physical_schema
        keys = {name: value for name, value in keys.items() if name not in stored.names}
        known = ds.scalar(True)
        for name, value in keys.items():
            known &= ds.field(name).is_null() if value is None else ds.field(name) == value
        if keys:
            fragment = parquet.make_fragment(file.path, file.filesystem, known)
        fragment.ensure_complete_metadata()
    if len(set(stored.names)) < len(stored):
        raise InputError(f"Two columns of {file} have one name. Rename one of them.")
    return fragment, [*stored, *(pa.field(name, pa.string()) for name in keys)]


def open_parquet(
    name: str, files: list[Location], keys: list[dict[str, str | None]], leave_out: Collection[str] = ()
) -> Source:
    """`keys` are the columns that each file has from its folders' names."""
    stamps = list(map(stamp, files))
    fragments, own_fields = zip(*map(_open_file, files, keys), strict=True)
    names = shared_spellings([[field.name for field in fields] for fields in own_fields])
    alike: dict[str, list[pa.Field]] = {}
    for fields, own_names in zip(own_fields, names, strict=True):
        for field, shared in zip(fields, own_names, strict=True):
            if shared not in leave_out:
                alike.setdefault(shared, []).append(field.with_name(shared))
    columns = [
        unified(each) if len(each) == len(files) else unified(each).with_nullable(True) for each in alike.values()
    ]
    # pandas' note on one file's index and types is wrong for several.
    are_alike = len({fragment.physical_schema for fragment in fragments}) == 1
    schema = pa.schema(columns, fragments[-1].physical_schema.metadata if are_alike else None)

    pieces: list[ParquetPiece] = []
    with_rows = {}
    for file, fragment, fields, own_names in zip(files, fragments, own_fields, names, strict=True):
        respelt = {shared: field.name for shared, field in zip(own_names, fields, strict=True) if shared != field.name}
        pieces += pieces_of(fragment, schema, respelt)
        if fragment.metadata.num_rows:
            with_rows[file] = own_names
    return Source(name, schema, pieces, files, stamps, faults=lacking_columns(schema.names, with_rows))
