"""Writing a result's records again, without some of their rows."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.inputs.parquet import open_parquet
from address_align.inputs.rows import RowReader
from address_align.location import Location, files_in
from address_align.stages.relational import is_in
from address_align.stages.write import ids_in_words
from address_align.store.folder import part_file, write_part
from address_align.store.records import as_given, content_of, earlier_folder, records_folder
from address_align.store.schemas import record_columns
from address_align.store.state import Batch, Previous
from address_align.strings import Column, whole

RECORDED = pa.schema({"batch": pa.int32(), "row": pa.int64(), "text_hash": pa.int64(), "id_hash": pa.int64()})


def records_having(previous: Previous, column: str, keys: Column) -> pa.Table:
    """The RECORDED rows of all batches with one of these hashes, also those that no longer count."""
    found = [RECORDED.empty_table()]
    for number, batch in enumerate(previous.state.batches):
        source, columns, extras, _ = as_given(previous, number)
        positions = batch.positions()
        for chunk in source.chunks if source.rows else ():
            rows = RowReader(columns, extras, extras, batch=number).read(chunk).select(RECORDED.names)
            rows = rows.set_column(1, "row", [positions[rows["row"].to_numpy()]])
            found.append(rows.filter(is_in(rows[column], keys)))
    return pa.concat_tables(found)


def _replaced(table: pa.Table, name: str, values: Column) -> pa.Table:
    return table.set_column(table.column_names.index(name), table.field(name), values)


def _only_used(chunk: pa.DictionaryArray) -> pa.DictionaryArray:
    used = pc.unique(chunk.indices).drop_null().sort()
    indices = pc.index_in(chunk.indices, value_set=used).cast(chunk.type.index_type)
    return pa.DictionaryArray.from_arrays(indices, chunk.dictionary.take(used), ordered=chunk.type.ordered)


def _without_unused_categories(table: pa.Table) -> pa.Table:
    """A categorical column would keep the text of a row that is gone."""
    for field in table.schema:
        if pa.types.is_dictionary(field.type):
            chunks = map(_only_used, table[field.name].chunks)
            table = _replaced(table, field.name, pa.chunked_array(chunks, field.type))
    return table


class _BatchChange(NamedTuple):
    gone: np.ndarray  # positions
    relabelled: pa.Table  # ROW_IDS
    prefix: str
    added: list[str]

    def touches(self, positions: np.ndarray) -> bool:
        return bool(np.isin(positions, np.append(self.gone, self.relabelled["row"].to_numpy())).any())

    def applied(self, tables: Iterator[pa.Table], positions: np.ndarray) -> Iterator[pa.Table]:
        for records in tables:
            own, positions = np.split(positions, [len(records)])
            now = self.relabelled.take(pc.index_in(own, value_set=whole(self.relabelled["row"])))
            labels = ids_in_words(now) | {name: now[name] for name in ("entity_size", "is_canonical")}
            for name in labels.keys() & self.added:
                before = records[self.prefix + name]
                values = pc.if_else(now["id"].is_valid(), labels[name].cast(before.type), before)
                records = _replaced(records, self.prefix + name, values)
            yield _without_unused_categories(records.filter(~np.isin(own, self.gone)))


def write_records_without(previous: Previous, gone: pa.Table, relabelled: pa.Table, result: Location) -> list[Batch]:
    """`gone` are RECORDED rows. The `relabelled` ones get the ids and sizes that they have now. Returns the batches."""
    batches = []
    for number, batch in enumerate(previous.state.batches):
        target = result / "records" if number == previous.state.last_batch else earlier_folder(result, number)
        target.make_folder()
        of_batch = pc.field("batch") == number
        added = record_columns(batch.columns.get("nested", False)).names
        own_rows = (gone.filter(of_batch)["row"].to_numpy(), relabelled.filter(of_batch))
        change = _BatchChange(*own_rows, batch.columns["column_prefix"], added)
        positions = batch.positions()
        for part, file in enumerate(files_in(records_folder(previous, number))):
            source = open_parquet(str(file), [file], [{}])
            own, positions = np.split(positions, [source.rows])
            has_categories = any(pa.types.is_dictionary(field.type) for field in source.schema)
            if change.touches(own) or (has_categories and len(gone)):
                tables = (table for chunk in source.chunks for table in chunk.read())
                write_part(target, part, change.applied(tables, own), source.schema)
            else:
                file.link_to(part_file(target, part))
        if len(change.gone):  # A retried input must still be recognised as it was.
            batch = batch._replace(
                rows=batch.rows - len(change.gone),
                content=None,
                former_contents=[*batch.former_contents, content_of(previous, number)],
                forgotten=sorted([*batch.forgotten, *change.gone.tolist()]),
            )
        batches.append(batch)
    return batches
