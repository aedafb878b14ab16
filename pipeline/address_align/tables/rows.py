"""The little that is kept of each input row, and an identity for it that does not depend on its position."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.arrays import digests, mix, rank_in_run, starts_of_runs
from address_align.errors import InputError
from address_align.tables.columns import AddressColumns, as_text
from address_align.tables.source import Chunk, Source


def read_rows(chunk: Chunk, columns: AddressColumns) -> pa.Table:
    table = pa.concat_tables(chunk.read(columns.names))
    texts = columns.addresses(table)
    hashes = digests(texts)
    ids = mix(hashes, *(table[name].is_null().to_numpy() for name in columns.address))  # for want of an id column
    if columns.id is not None:
        values = as_text(table[columns.id])
        if values.null_count:
            raise InputError(
                f"Id column {columns.id!r} is null in row {chunk.first_row + values.to_pylist().index(None) + 1}. "
                "Fill it in, or leave out --id-column."
            )
        ids = digests(pc.binary_replace_slice(values, 0, 0, "\0id\0"))
    return pa.table({"text": texts, "text_hash": hashes, "id_hash": ids})


def row_keys(source: Source, columns: AddressColumns, hashes: np.ndarray) -> np.ndarray:
    """A key that no other row has: from its id, or else from its text and how often that came before."""
    order = np.argsort(hashes, kind="stable")
    occurrence = np.empty(len(order), np.int64)
    occurrence[order] = rank_in_run(starts_of_runs(hashes[order]))
    if columns.id is None:
        return mix(hashes, occurrence)
    if occurrence.any():
        first, second = np.flatnonzero(hashes == hashes[np.argmax(occurrence > 0)])[:2]
        value, mend = source.value(columns.id, first), "Name a column of unique ids, or leave out --id-column."
        if re.fullmatch(r"\d\.\d+E\+\d+|\d{15}0{1,5}", str(value)):
            mend = "Excel seems to have rounded them; export the ids again, as text."
        raise InputError(f"Id column {columns.id!r} repeats {value!r}, in rows {first + 1} and {second + 1}. {mend}")
    return hashes
