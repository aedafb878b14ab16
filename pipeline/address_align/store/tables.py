"""The tables of a register, and the one way to read them: `fetch`.

A full run writes each table as sorted files, each of which holds an equal range of hashes. A table that is fetched by
two columns is written twice. An update leaves those files as they are. It writes one small file with the rows that
were added since, and one with the keys of the rows that were removed.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from address_align.arrays import distinct, find
from address_align.inputs.labels import NO_RULINGS
from address_align.location import Location
from address_align.matching.decision import MEMORY
from address_align.parsing.schema import LEVELS
from address_align.stages.extras import WIDESPREAD_VALUES
from address_align.stages.ids.ledger import ADDRESSES, IDS, MARKS
from address_align.stages.index import INDEX
from address_align.stages.learning import LESSONS, SIGHTINGS
from address_align.stages.parse import TEXTS
from address_align.stages.read import STORED_ROWS
from address_align.stages.relational import is_in
from address_align.stages.score import SCORED
from address_align.stages.stage import HASH, conformed, extended
from address_align.stages.terms import WIDESPREAD_TERMS
from address_align.store.parts import ends_of_range, hash_range, overlapping_ranges
from address_align.store.sorted_files import LoadedFile, SortedFile
from address_align.strings import Column


class Declared(NamedTuple):
    schema: pa.Schema
    key: str  # Rows are removed by this column.
    sorted_by: tuple[str, ...]
    can_be_made_again: bool = True


TABLES = {
    "rows": Declared(STORED_ROWS, "row_key", ("text_hash", "id_hash"), can_be_made_again=False),
    "ids": Declared(IDS, "id", ("id", "component"), can_be_made_again=False),
    "marks": Declared(MARKS, "mark", ("mark", "component"), can_be_made_again=False),
    "addresses": Declared(ADDRESSES, "text_hash", ("text_hash",), can_be_made_again=False),
    "texts": Declared(TEXTS, "text_hash", ("text_hash",)),
    "index": Declared(INDEX, "text_hash", ("key",)),
    "pairs": Declared(SCORED, "text_hash_a", ("text_hash_a",)),
    "scores": Declared(MEMORY, "input_hash", ("input_hash",)),
    "terms": Declared(WIDESPREAD_TERMS, "term", ("term",)),
    "values": Declared(WIDESPREAD_VALUES, "value", ("value",)),
    "sightings": Declared(SIGHTINGS, "text_hash", ("topic",)),
    "lessons": Declared(LESSONS, "text_hash", ("text_hash",)),
    "rulings": Declared(extended(NO_RULINGS.schema, number=HASH), "number", ("number",)),
}
# A nested run has these once more for each level above the door, such as `site_marks`.
LEVEL_TABLES = ("ids", "marks", "texts", "index", "pairs", "scores", "terms")
TABLES |= {f"{level}_{name}": TABLES[name] for level in LEVELS[1:] for name in LEVEL_TABLES}
_READS_AT_ONCE = 4


def file_name(table: str, column: str, number: int) -> str:
    return f"{table}-by-{column}-{number:05}.parquet"


def _at_once(reads: Sequence[partial[pa.Table]]) -> list[pa.Table]:
    with ThreadPoolExecutor(_READS_AT_ONCE) as pool:
        return list(pool.map(lambda read: read(), reads))


@dataclass(frozen=True)
class StoredTable:
    name: str
    files: Mapping[str, Sequence[Any]]  # for each column that it is sorted by, each a SortedFile or a LoadedFile
    added: Any = None
    removed: Any = None

    @property
    def declared(self) -> Declared:
        return TABLES[self.name]

    @cached_property
    def _added(self) -> pa.Table:
        schema = self.declared.schema
        return conformed(self.added.read(schema.names), schema) if self.added else schema.empty_table()

    @cached_property
    def _removed(self) -> np.ndarray:
        return self.removed.read(["key"])["key"].to_numpy() if self.removed else np.zeros(0, np.int64)

    def _up_to_date(self, stored: Iterable[pa.Table], added: pa.Table, columns: list[str]) -> pa.Table:
        schema = pa.schema(map(self.declared.schema.field, columns))
        if self.removed:
            stored = (rows.filter(find(self._removed, rows[self.declared.key].to_numpy()) < 0) for rows in stored)
        return pa.concat_tables(conformed(rows, schema) for rows in (*stored, added)).combine_chunks()

    def _with_keys(self, column: str, columns: list[str]) -> list[str]:
        return list(dict.fromkeys([*columns, column, self.declared.key]))

    def fetch(self, column: str, keys: Column | np.ndarray, columns: list[str] | None = None) -> pa.Table:
        """The rows that have one of these keys. If the table is not sorted by that column, all of it is scanned."""
        columns = columns or self.declared.schema.names
        read = self._with_keys(column, columns)
        wanted = pa.array(keys) if isinstance(keys, np.ndarray) else keys.drop_null()
        if column in self.files:
            files = self.files[column]
            hashes = distinct(np.asarray(wanted, np.int64))
            numbers = hash_range(hashes, len(files))
            reads = [partial(files[n].fetch, hashes[numbers == n], read) for n in distinct(numbers)]
            stored = _at_once(reads) if isinstance(files[0], SortedFile) else [each() for each in reads]
        else:
            scanned = (file.read(read) for file in self._first_files) if len(wanted) else ()
            stored = [rows.filter(is_in(rows[column], wanted)) for rows in scanned]
        added = self._added.select(read)
        return self._up_to_date(stored, added.filter(is_in(added[column], wanted)) if len(added) else added, columns)

    @property
    def _first_files(self) -> Sequence[Any]:
        return self.files[self.declared.sorted_by[0]]

    def range(self, number: int, count: int) -> Callable[[list[str]], pa.Table]:
        """How to read one of `count` equal ranges of the first column that it is sorted by."""
        files = self._first_files
        own = [files[other] for other in overlapping_ranges(number, count, len(files))]
        return partial(replace(self, files={self.declared.sorted_by[0]: own})._read_range, number, count)

    def _read_range(self, number: int, count: int, columns: list[str]) -> pa.Table:
        column = self.declared.sorted_by[0]
        read = self._with_keys(column, columns)
        added = self.declared.schema.empty_table()
        if self.added:
            added = self.added.around(*np.array([ends_of_range(number, count)]).T, read)
        rows = self._up_to_date([file.read(read) for file in self._first_files], added, read)
        is_own = hash_range(rows[column].to_numpy(), count) == number
        return rows.select(columns) if is_own.all() else rows.select(columns).filter(is_own)

    def whole(self, columns: list[str] | None = None) -> pa.Table:
        return self._read_range(0, 1, columns or self.declared.schema.names)

    def changed(self, removed: Column, added: pa.Table, folder: Location) -> "StoredTable":
        """Without the rows that have these keys, and then with the `added` ones. The two files go into `folder`."""
        key = self.declared.key
        kept = self._added.filter(~is_in(self._added[key], removed))
        rows = pa.concat_tables([kept, conformed(added, self.declared.schema)])
        keys = pa.table({"key": distinct(np.append(self._removed, np.asarray(removed, np.int64)))})
        return replace(
            self,
            added=SortedFile.write(folder / f"{self.name}-added.parquet", rows, self.declared.sorted_by[0]),
            removed=SortedFile.write(folder / f"{self.name}-removed.parquet", keys, "key"),
        )

    def erased(self, keys: Mapping[str, Column], folder: Location) -> "StoredTable":
        """No file keeps a row that has one of these keys. The files that had one are written again, into `folder`."""
        columns = [column for column in keys if column in self.declared.schema.names and len(keys[column])]

        def is_gone(rows: pa.Table) -> np.ndarray:
            return np.any([is_in(rows[column], keys[column]) for column in columns], axis=0)

        def without_them(file: SortedFile) -> SortedFile:
            if not columns or not is_gone(file.read(columns)).any():
                return file
            rows = file.read(self.declared.schema.names)
            return SortedFile.write(folder / file.file.name, rows.filter(~is_gone(rows)), file.column)

        files = {column: list(map(without_them, own)) for column, own in self.files.items()}
        return replace(self, files=files, added=self.added and without_them(self.added))

    def _with_each_file(self, change: Any) -> "StoredTable":
        files = {column: list(map(change, own)) for column, own in self.files.items()}
        return StoredTable(self.name, files, self.added and change(self.added), self.removed and change(self.removed))

    def loaded(self) -> "StoredTable":
        def load(file: SortedFile) -> LoadedFile:
            return LoadedFile.of(file, ["key"] if file is self.removed else self.declared.schema.names)

        return self._with_each_file(load)

    def linked_into(self, folder: Location) -> "StoredTable":
        return self._with_each_file(lambda file: file.linked_into(folder))

    def all_files(self) -> list[SortedFile]:
        return [*(file for own in self.files.values() for file in own), *filter(None, (self.added, self.removed))]

    def to_json(self) -> dict[str, Any]:
        described = self._with_each_file(SortedFile.to_json)
        return {"files": described.files, "added": described.added, "removed": described.removed}

    @classmethod
    def from_json(cls, name: str, folder: Location, entry: dict[str, Any]) -> "StoredTable":
        return cls(name, **entry)._with_each_file(partial(SortedFile.from_json, folder))
