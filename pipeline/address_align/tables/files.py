"""From a path, folder, glob or URI to a source."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import PurePosixPath

import pyarrow as pa
import pyarrow.dataset as ds
from fsspec.implementations.arrow import ArrowFSWrapper

from address_align.errors import InputError
from address_align.tables.folder import glob_base
from address_align.tables.location import Location
from address_align.tables.source import BATCH_ROWS, Source, stamp


@contextmanager
def _reading(path: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        cause = str(error).strip().splitlines()[0].rpartition("': ")[2].rstrip(".")
        raise InputError(f"Cannot read {path} as Parquet ({cause}). Save or copy it again as a Parquet file.") from None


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


def _files(given: str) -> tuple[list[Location], Location | None]:
    """The files, and the folder below which names such as city=杭州 are columns."""
    location = Location.of(given)
    if location.is_file():
        return [location], None
    base = glob_base(location)
    matches = [base.path] if base == location else ArrowFSWrapper(base.filesystem).glob(location.path)
    entries = [entry for entry in base.filesystem.get_file_info(matches) if base.at(entry.path).exists()]
    files = {entry.path for entry in entries if entry.is_file}
    for folder in (entry for entry in entries if not entry.is_file):
        files.update(entry.path for entry in base.at(folder.path).entries(recursive=True) if entry.is_file)

    def is_data(file: str) -> bool:
        """As in Spark and Hive, names that start with _ or . are not. Nor is what is written beside an input."""
        names = PurePosixPath(file).relative_to(base.path).parts
        return not any(name[0] in "._" or name.endswith((".aligned", ".errors.parquet")) for name in names)

    if not (found := sorted(filter(is_data, files))):
        state = "holds no files" if entries else "does not exist"
        raise InputError(f"The input {given} {state}. Give a Parquet file, a folder of them or a glob.")
    return list(map(base.at, found)), base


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


def from_path(given: str) -> Source:
    files, folder = _files(given)
    stamps = list(map(stamp, files))
    with _reading(str(files[0])):
        hive = {"partitioning": "hive", "partition_base_dir": folder.path} if folder else {}
        dataset = ds.dataset([file.path for file in files], format="parquet", filesystem=files[0].filesystem, **hive)
    fragments, schemas = list(dataset.get_fragments()), [dataset.schema]
    for fragment in fragments:
        with _reading(fragment.path):
            schemas.append(fragment.physical_schema)
    try:
        schema = pa.unify_schemas(schemas, promote_options="permissive")
    except pa.ArrowException as error:
        raise InputError(
            f"The columns of {given} do not fit together ({error}). Give each one name and type."
        ) from None
    pieces = [piece for fragment in fragments for piece in _pieces(fragment, schema)]
    return Source(given, schema, pieces, files, stamps)
