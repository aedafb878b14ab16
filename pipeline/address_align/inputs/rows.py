"""The little that a run reads of each input row."""

import re
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.arrays import digests, mix
from address_align.errors import InputError
from address_align.inputs.columns import AddressColumns, as_text, plain_type
from address_align.inputs.extras import ExtraColumns
from address_align.inputs.source import Chunk, Source
from address_align.matching.extras import hashes_of_texts
from address_align.stages.read import EARLIER

_ID_PREFIX = "\0id\0"  # so that an id never has the hash of an address
_ROUNDED_BY_EXCEL = re.compile(r"\d\.\d+E\+\d+|\d{15}0{1,5}")
_MEANS_DELETED = pa.array(["true", "t", "yes", "y", "1", "d", "delete", "deleted", "是", "删除", "已删除"])
_MEANS_KEPT = pa.array(["", "false", "f", "no", "n", "0", "i", "insert", "u", "update", "否"])


class Given(NamedTuple):
    """An input whose columns have been found."""

    source: Source
    columns: AddressColumns
    extras: ExtraColumns
    deleted: str | None = None  # the column that says which rows an upsert removes

    def as_settings(self, prefix: str) -> dict[str, Any]:
        """The columns as the table spells them."""
        found: dict[str, Any] = {
            "address_column": self.columns.address,
            "id_column": self.columns.id,
            "column_prefix": prefix,
        }
        found |= {"source_column": self.columns.source} if self.columns.source else {}
        return found | self.extras.as_settings()


def read_addresses(chunk: Chunk, columns: AddressColumns) -> pa.Table:
    """Each row's position and its address as typed."""
    table = pa.concat_tables(chunk.read(columns.names))
    return pa.table({"row": chunk.row_numbers, "raw_text": columns.addresses(table)})


def read_pairs(chunk: Chunk, a_column: str, b_column: str) -> pa.Table:
    table = pa.concat_tables(chunk.read(list({a_column, b_column})))
    return pa.table({"row": chunk.row_numbers, "a": as_text(table[a_column]), "b": as_text(table[b_column])})


class RowReader(NamedTuple):
    """Reads a chunk as TYPED_ROWS. It holds no source, so that it is small enough to send with each chunk."""

    columns: AddressColumns
    extras: ExtraColumns
    former_extras: ExtraColumns  # those of them that the previous run had too
    deleted: str | None = None
    batch: int = 0
    is_earlier: bool = False  # The chunk is of a result's records.

    def read(self, chunk: Chunk) -> pa.Table:
        names = [*self.columns.names, *self.extras.names, *filter(None, [self.deleted])]
        table = pa.concat_tables(chunk.read(list(dict.fromkeys(names))))
        texts = self.columns.addresses(table)
        extras = self.extras.read(table)
        hashes = hashes_of_texts(texts, extras)
        former = hashes if self.former_extras == self.extras else hashes_of_texts(texts, self.former_extras.read(table))
        nulls = [table[name].is_null().to_numpy() for name in self.columns.address]

        sources = table[self.columns.source].cast(pa.string()) if self.columns.source else None
        unknown = pa.nulls(len(table), pa.int64())
        of_id = {"row_id": pa.nulls(len(table), pa.large_string()), "id_hash": unknown, "address_hash": unknown}
        if self.columns.id is not None:
            ids = _ids(table, self.columns.id, chunk.first_row)
            addresses = digests(texts) if self.extras.names else hashes
            of_id = {"row_id": ids, "id_hash": hashes_of_ids(ids, sources), "address_hash": addresses}
        return pa.table(
            {
                "chunk": np.full(len(table), EARLIER if self.is_earlier else chunk.number, np.int32),
                "batch": np.full(len(table), self.batch, np.int32),
                "row": chunk.row_numbers,
                "rows": np.ones(len(table), np.int64),
                "raw_text": texts,
                **dict(zip(extras.column_names, extras.columns, strict=True)),
                "text_hash": hashes,
                "copy_hash": mix(hashes, *nulls),
                "former_text_hash": former,
                "former_copy_hash": mix(former, *nulls),
                "source": pa.nulls(len(table), pa.string()) if sources is None else sources,
                **of_id,
                "is_deleted": _is_deleted(table, self.deleted, chunk.first_row),
                # Later stages work these out.
                "is_latest": np.zeros(len(table), bool),
                "row_key": unknown,
                "former_mark": unknown,
                "given_place": unknown,
            }
        )


def hashes_of_ids(ids: pa.ChunkedArray, sources: pa.ChunkedArray | None = None) -> np.ndarray:
    """Of their text, so the 7 of a CSV file is the 7 of a Parquet file."""
    hashes = digests(pc.binary_replace_slice(as_text(ids), 0, 0, _ID_PREFIX))
    return hashes if sources is None else mix(hashes, digests(as_text(sources).fill_null("")))


def _is_deleted(table: pa.Table, column: str | None, first_row: int) -> np.ndarray:
    if column is None:
        return np.zeros(len(table), bool)
    if pa.types.is_temporal(plain_type(table[column].type)):  # as in a column deleted_at
        return table[column].is_valid().to_numpy()
    words = pc.utf8_lower(pc.utf8_trim_whitespace(as_text(table[column]).fill_null("")))
    words = pc.replace_substring_regex(words, r"^([01])\.0+$|^nan$", r"\1")
    is_deleted = pc.is_in(words, _MEANS_DELETED).to_numpy()
    unclear = np.flatnonzero(~is_deleted & ~pc.is_in(words, _MEANS_KEPT).to_numpy())
    if len(unclear):
        raise InputError(
            f"Column {column!r} has {table[column][unclear[0]].as_py()!r} in row {first_row + unclear[0] + 1}. "
            "Write true or 1 for a row to delete, and false, 0 or nothing for any other."
        )
    return is_deleted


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
