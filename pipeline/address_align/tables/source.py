"""The input table as pieces that workers read by themselves."""

import glob
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import pyarrow as pa
import pyarrow.dataset as ds

from address_align.errors import InputError

BATCH_ROWS = 50_000


class Piece(Protocol):
    @property
    def rows(self) -> int: ...

    def read(self, columns: list[str] | None = None) -> Iterator[pa.Table]: ...


@contextmanager
def _reading(path: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        cause = str(error).strip().splitlines()[0].rpartition("': ")[2].rstrip(".")
        raise InputError(f"Cannot read {path} as Parquet ({cause}). Save or copy it again as a Parquet file.") from None


@dataclass(frozen=True)
class FilePiece:
    """Some row groups of one file."""

    fragment: ds.ParquetFileFragment
    schema: pa.Schema
    rows: int

    def read(self, columns: list[str] | None = None) -> Iterator[pa.Table]:
        with _reading(self.fragment.path):
            for batch in self.fragment.to_batches(self.schema, columns, batch_size=BATCH_ROWS, batch_readahead=1):
                batch.validate(full=True)
                yield pa.Table.from_batches([batch])


@dataclass(frozen=True)
class MemoryPiece:
    table: pa.Table

    @property
    def rows(self) -> int:
        return len(self.table)

    def read(self, columns: list[str] | None = None) -> Iterator[pa.Table]:
        yield self.table.select(columns) if columns else self.table


@dataclass(frozen=True)
class Source:
    name: str
    schema: pa.Schema
    pieces: Sequence[Piece]
    files: Sequence[Path] = ()

    @property
    def rows(self) -> int:
        return sum(piece.rows for piece in self.pieces)

    def first_row(self, index: int) -> int:
        return sum(piece.rows for piece in self.pieces[:index])

    def read(self, columns: list[str]) -> pa.Table:
        """Whole columns in this process, for the small tables that carry labels."""
        names = list(dict.fromkeys(columns))
        tables = [table for piece in self.pieces for table in piece.read(names)]
        return pa.concat_tables(tables) if tables else self.schema.empty_table().select(names)

    def value(self, column: str, row: int) -> object:
        for piece in self.pieces:
            if row < piece.rows:
                return pa.concat_tables(piece.read([column]))[column][row].as_py()
            row -= piece.rows
        raise IndexError(row)


def from_table(table: pa.Table) -> Source:
    pieces = [MemoryPiece(table.slice(start, BATCH_ROWS)) for start in range(0, len(table), BATCH_ROWS)]
    return Source("the table", table.schema, pieces)


def _files(location: str) -> tuple[list[Path], Path | None]:
    """The files, and the folder below which names such as city=杭州 are columns."""
    if "://" in location:
        raise InputError(f"{location} is a URI, and only local paths are read. Copy the data, or mount it.")
    path = Path(location).expanduser()
    if path.is_file():
        return [path.resolve()], None
    matches = [path] if path.is_dir() else list(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
    files = {match.resolve() for match in matches if match.is_file()}
    for folder in (match.resolve() for match in matches if match.is_dir()):
        # As in Spark and Hive, names that start with _ or . are not data.
        visible = (file for file in folder.rglob("*") if not any(p[0] in "._" for p in file.relative_to(folder).parts))
        files.update(filter(Path.is_file, visible))
    if ".aligned" not in str(path.resolve()):
        # By default, results and error files are written beside their input.
        files = {f for f in files if ".aligned/" not in f.as_posix() and not f.name.endswith(".errors.parquet")}
    if not files:
        found = "holds no files" if matches else "does not exist"
        raise InputError(f"The input {location} {found}. Give a Parquet file, a folder of them or a glob.")
    return sorted(files), path.resolve() if path.is_dir() else None


def _pieces(fragment: ds.ParquetFileFragment, schema: pa.Schema) -> Iterator[FilePiece]:
    groups, rows = [], 0
    for group in fragment.row_groups:
        groups.append(group.id)
        rows += group.num_rows
        if rows >= BATCH_ROWS:
            yield FilePiece(fragment.subset(row_group_ids=groups), schema, rows)
            groups, rows = [], 0
    if rows:
        yield FilePiece(fragment.subset(row_group_ids=groups), schema, rows)


def from_path(location: str) -> Source:
    files, folder = _files(location)
    with _reading(str(files[0])):
        hive = {"partitioning": "hive", "partition_base_dir": str(folder)} if folder else {}
        dataset = ds.dataset(list(map(str, files)), format="parquet", **hive)
    fragments, schemas = list(dataset.get_fragments()), [dataset.schema]
    for fragment in fragments:
        with _reading(fragment.path):
            schemas.append(fragment.physical_schema)
    try:
        schema = pa.unify_schemas(schemas, promote_options="permissive")
    except pa.ArrowException as error:
        raise InputError(
            f"The columns of {location} do not fit together ({error}). Give each one name and type."
        ) from None
    return Source(location, schema, [piece for fragment in fragments for piece in _pieces(fragment, schema)], files)
