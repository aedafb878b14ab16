"""The little that a run reads of each input row."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.arrays import digests, mix
from address_align.errors import InputError
from address_align.inputs.columns import AddressColumns, as_text
from address_align.inputs.extras import ExtraColumns
from address_align.inputs.source import Chunk, Source
from address_align.matching.extras import hashes_of_texts

_ID_PREFIX = "\0id\0"  # so that an id never has the hash of an address
_ROUNDED_BY_EXCEL = re.compile(r"\d\.\d+E\+\d+|\d{15}0{1,5}")


def read_addresses(chunk: Chunk, columns: AddressColumns) -> pa.Table:
    """Each row's position and its address as typed."""
    table = pa.concat_tables(chunk.read(columns.names))
    return pa.table({"row": chunk.row_numbers, "raw_text": columns.addresses(table)})


def read_pairs(chunk: Chunk, a_column: str, b_column: str) -> pa.Table:
    table = pa.concat_tables(chunk.read(list({a_column, b_column})))
    return pa.table({"row": chunk.row_numbers, "a": as_text(table[a_column]), "b": as_text(table[b_column])})


def read_rows(chunk: Chunk, columns: AddressColumns, extra_columns: ExtraColumns) -> pa.Table:
    """Each row's position, address, extras and id, and their hashes. Without an id column, the ids are null."""
    table = pa.concat_tables(chunk.read(list(dict.fromkeys(columns.names + extra_columns.names))))
    texts = columns.addresses(table)
    extras = extra_columns.read(table)
    text_hashes = hashes_of_texts(texts, extras)
    nulls = [table[name].is_null().to_numpy() for name in columns.address]
    if columns.id is None:
        ids = pa.nulls(len(table), pa.large_string())
        id_hashes = pa.nulls(len(table), pa.int64())
    else:
        ids = _ids(table, columns.id, chunk.first_row)
        id_hashes = digests(pc.binary_replace_slice(ids, 0, 0, _ID_PREFIX))
    return pa.table(
        {
            "chunk": np.full(len(table), chunk.number, np.int32),
            "row": chunk.row_numbers,
            "raw_text": texts,
            **dict(zip(extras.column_names, extras.columns, strict=True)),
            "text_hash": text_hashes,
            "copy_hash": mix(text_hashes, *nulls),
            "row_id": ids,
            "id_hash": id_hashes,
        }
    )


def _ids(table: pa.Table, column: str, first_row: int) -> pa.ChunkedArray:
    ids = as_text(table[column])
    if ids.null_count:
        row = first_row + ids.to_pylist().index(None)
        raise InputError(f"Id column {column!r} is null in row {row + 1}. Fill it in, or leave out --id-column.")
    return ids


def repeated_id(source: Source, column: str, first_row: int, second_row: int) -> InputError:
    value = source.value(column, first_row)
    mend = "Name a column of unique ids, or leave out --id-column."
    if _ROUNDED_BY_EXCEL.fullmatch(str(value)):
        mend = "Excel seems to have rounded them; export the ids again, as text."
    return InputError(f"Id column {column!r} repeats {value!r}, in rows {first_row + 1} and {second_row + 1}. {mend}")
