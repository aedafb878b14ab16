"""Delta, Hudi and Iceberg tables. Their folders also hold deleted rows, and only a log says which files count."""

import pyarrow as pa
import pyarrow.dataset as ds
from pyarrow import fs

from address_align.errors import InputError
from address_align.inputs.parquet import READ_OPTIONS, pieces_of, reading
from address_align.inputs.source import Source, stamp
from address_align.location import Location

_AS_A_DATASET = "Read it with ray.data.{reader}, and pass that Dataset to address_align.dedupe in Python."


def is_delta(folder: Location) -> bool:
    return (folder / "_delta_log").exists()


def _is_iceberg(folder: Location) -> bool:
    metadata = folder / "metadata"
    return not metadata.is_file() and any(".metadata.json" in entry.base_name for entry in metadata.entries())


def why_not_plain(folder: Location) -> str | None:
    """A message, if the files below this folder may not be read as plain files."""
    danger = "whose files also hold deleted rows"
    if is_delta(folder):
        return f"{folder} is a Delta table, {danger}. Give --input that folder itself."
    if (folder / ".hoodie").exists():
        return f"{folder} is a Hudi table, {danger}. {_AS_A_DATASET.format(reader='read_hudi')}"
    if (folder / "_spark_metadata").exists():
        return (
            f"{folder} is written by a Spark stream, so it may hold files that were never committed. "
            "Read it with Spark, write its rows to a new folder, and give that."
        )
    if _is_iceberg(folder):
        return f"{folder} is an Iceberg table, {danger}. {_AS_A_DATASET.format(reader='read_iceberg')}"
    return None


def _snapshot(folder: Location) -> ds.FileSystemDataset:
    try:
        from deltalake import DeltaTable
        from deltalake.exceptions import DeltaError
    except ImportError:
        raise InputError(
            f'{folder} is a Delta table. To read it, run in a clone of address-align: pip install ".[delta]"'
        ) from None
    try:
        options = folder.store.delta_options(folder.path.partition("/")[0]) if folder.store else None
        table = DeltaTable(str(folder), storage_options=options)
        files = fs.SubTreeFileSystem(folder.path, folder.filesystem)
        return table.to_pyarrow_dataset(filesystem=files, parquet_read_options=READ_OPTIONS)
    except (DeltaError, OSError, pa.ArrowException) as error:
        cause = str(error).strip().splitlines()[0].rstrip(".")
        raise InputError(
            f"Cannot read the Delta table {folder} ({cause}). Export its current rows as Parquet, and give that."
        ) from None


def open_delta(given: str, folder: Location) -> Source:
    """Its current snapshot. The files of a snapshot never change, so writers may go on meanwhile."""
    dataset = _snapshot(folder)
    fragments = sorted(dataset.get_fragments(), key=lambda fragment: fragment.path)
    files = [folder / fragment.path for fragment in fragments]
    with reading(str(folder)):
        pieces = [piece for fragment in fragments for piece in pieces_of(fragment, dataset.schema)]
    return Source(given, dataset.schema, pieces, files, list(map(stamp, files)))
