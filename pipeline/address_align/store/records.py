"""The records of a result that has had updates. `records` is its last batch, and `earlier_records` has the others."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from address_align.arrays import digests
from address_align.errors import InputError
from address_align.inputs.columns import AddressColumns
from address_align.inputs.extras import ExtraColumns
from address_align.inputs.parquet import open_parquet
from address_align.inputs.rows import Given
from address_align.inputs.source import Source
from address_align.location import Location, files_in, link_folder
from address_align.settings import Settings
from address_align.store.copies import as_cells
from address_align.store.folder import EARLIER_RECORDS
from address_align.store.schemas import record_columns
from address_align.store.state import Batch, Previous

_BETWEEN_CELLS = "\x1f"
_NULL_CELL = "\0"
_UNNAMED_INDEX = "__index_level_"  # how Arrow names a DataFrame's index


def open_table(folder: Location, leave_out: list[str] | None = None) -> Source:
    """One of a result's tables."""
    files = files_in(folder)
    if not files:
        raise InputError(f"{folder} is missing from the result. Restore it, or run on the whole table again.")
    return open_parquet(str(folder), files, [{}] * len(files), leave_out or ())


def earlier_folder(result: Location, batch: int) -> Location:
    return result / EARLIER_RECORDS / f"{batch:06}"


def records_folder(previous: Previous, batch: int) -> Location:
    is_last = batch == previous.state.last_batch
    return previous.folder / "records" if is_last else earlier_folder(previous.folder, batch)


def as_given(previous: Previous, number: int) -> Given:
    """The records of a batch, to be read as its input was."""
    settings = Settings(**previous.state.batches[number].columns)
    columns = AddressColumns(settings.address_column, settings.id_column, settings.source_column)
    return Given(open_table(records_folder(previous, number)), columns, ExtraColumns.as_named(settings))


def _content(source: Source, columns: dict[str, Any]) -> str:
    """A hash of the user's cells and of which columns hold the address, whatever the order of the rows."""
    added = {columns["column_prefix"] + name for name in record_columns(columns.get("nested", False)).names}
    names = sorted(name for name in source.schema.names if name not in added and not name.startswith(_UNNAMED_INDEX))
    total = int(digests(columns["address_column"]).sum())
    for chunk in source.chunks:
        for table in chunk.read(names):
            cells = [as_cells(column.combine_chunks()).fill_null(_NULL_CELL) for column in table.columns]
            total += int(digests(pc.binary_join_element_wise(*cells, pa.scalar(_BETWEEN_CELLS))).sum())
    return f"{total % 2**64:016x}"


def content_of(previous: Previous, number: int) -> str:
    batch = previous.state.batches[number]
    return batch.content or _content(open_table(records_folder(previous, number)), batch.columns)


def find_batch(source: Source, previous: Previous, columns: dict[str, Any]) -> tuple[int, list[Batch]]:
    """The number of this input, and all batches. An input that was counted before has its earlier number."""
    content = _content(source, columns)
    batches = list(previous.state.batches)
    for number, earlier in enumerate(batches):
        is_equal = earlier.rows == source.rows and content == content_of(previous, number)
        # It may also be an input from which rows were forgotten since. Those then come back.
        if is_equal or content in earlier.former_contents:
            batches[number] = earlier._replace(rows=source.rows, content=content, columns=columns, forgotten=())
            return number, batches
    return len(batches), [*batches, Batch(source.rows, content, columns)]


def keep_earlier_records(previous: Previous, tonight: int, result: Location) -> None:
    """Each result has its own names for these files, so an older one may be deleted."""
    for batch in range(len(previous.state.batches)):
        if batch != tonight:
            link_folder(records_folder(previous, batch), earlier_folder(result, batch))
