"""Parquet files as pieces that workers read by themselves."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.dataset as ds

from address_align.errors import InputError
from address_align.inputs.columns import plain_type
from address_align.inputs.source import BATCH_ROWS
from address_align.location import Location, refuse_s3_error


@contextmanager
def _reading(path: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        refuse_s3_error(error, path)
        cause = str(error).strip().splitlines()[0].rpartition("': ")[2].rstrip(".")
        raise InputError(
            f"Cannot read {path} as Parquet ({cause}). Copy it again, or end its name in .csv, .tsv, .jsonl or .xlsx "
            "if it is one of those."
        ) from None


@dataclass(frozen=True)
class ParquetPiece:
    """Some row groups of one file."""

    fragment: ds.ParquetFileFragment
    schema: pa.Schema
    rows: int

    def read(self, columns: list[str] | None = None) -> Iterator[pa.Table]:
        with _reading(self.fragment.path):
            for batch in self.fragment.to_batches(self.schema, columns, batch_size=BATCH_ROWS, batch_readahead=1):
                batch.validate(full=True)
                yield pa.Table.from_batches([batch])


def _pieces(fragment: ds.ParquetFileFragment, schema: pa.Schema) -> Iterator[ParquetPiece]:
    groups, rows = [], 0
    for group in fragment.row_groups:
        groups.append(group.id)
        rows += group.num_rows
        if rows >= BATCH_ROWS:
            yield ParquetPiece(fragment.subset(row_group_ids=groups), schema, rows)
            groups, rows = [], 0
    if rows:
        yield ParquetPiece(fragment.subset(row_group_ids=groups), schema, rows)


def _unified(fields: list[pa.Field]) -> pa.Field:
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


def open_parquet(
    files: list[Location], keys: list[dict[str, str | None]], leave_out: Collection[str] = ()
) -> tuple[pa.Schema, list[ParquetPiece]]:
    """`keys` are the columns that each file has from its folders' names."""
    fragments, fields = [], dict[str, list[pa.Field]]()
    for file, own in zip(files, keys, strict=True):
        with _reading(str(file)):
            fragment = ds.ParquetFileFormat().make_fragment(file.path, file.filesystem)
            stored, known = fragment.physical_schema, ds.scalar(True)
            own = {name: value for name, value in own.items() if name not in stored.names}
            for name, value in own.items():
                known &= ds.field(name).is_null() if value is None else ds.field(name) == value
            fragments.append(fragment.format.make_fragment(file.path, file.filesystem, known) if own else fragment)
            fragments[-1].ensure_complete_metadata()
        if len(set(stored.names)) < len(stored):
            raise InputError(f"Two columns of {file} have one name. Rename one of them.")
        for field in (*stored, *(pa.field(name, pa.string()) for name in own)):
            if field.name not in leave_out:
                fields.setdefault(field.name, []).append(field)
    columns = [
        _unified(each) if len(each) == len(files) else _unified(each).with_nullable(True) for each in fields.values()
    ]
    # pandas' note on one file's index and types is wrong for several.
    schema = pa.schema(columns, stored.metadata if len({part.physical_schema for part in fragments}) == 1 else None)
    return schema, [piece for fragment in fragments for piece in _pieces(fragment, schema)]
