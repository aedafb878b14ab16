"""The whole of `align lookup`, and how it and `align forget` read the addresses that they are given."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from address_align.commands.sources import check_source, open_source
from address_align.errors import InputError
from address_align.inputs.columns import AddressColumns, plain_name
from address_align.inputs.extras import ExtraColumns
from address_align.inputs.source import Source
from address_align.location import Location
from address_align.register.lookup import LOOKUP_COLUMNS, look_up_texts
from address_align.register.register import Register
from address_align.settings import Settings
from address_align.stages.write import NESTED_COLUMNS
from address_align.store.copies import check_size, file_kind, write_file
from address_align.store.folder import building_file
from address_align.store.schemas import with_added
from address_align.store.state import Previous

_LOOKED_UP_AT_ONCE = 2_000  # Each brings its stored candidates into memory.
_FIRST_COLUMNS = ["entity_id", "lookup_score", "canonical_address"]


def open_queries(data: Any, result: Previous, settings: Settings) -> Source:
    """A file may have the header that the result's own input had."""
    expected = settings.address_column or result.run["settings"]["address_column"]
    return open_source(data, settings.model_copy(update={"address_column": expected, "output": None}))


@dataclass(frozen=True)
class Queries:
    source: Source
    columns: AddressColumns
    extras: ExtraColumns

    @classmethod
    def of(cls, source: Source, register: Register, settings: Settings, added: list[str]) -> "Queries":
        """The columns are those of the result's own run, where the table has them. It may lack names and points."""
        own = register.settings
        given = set(map(plain_name, source.schema.names))

        def has(*names: str | None) -> bool:
            return all(name and plain_name(name) in given for name in names)

        address = settings.address_column or (own.address_column if has(*own.address_column) else [])
        chosen = settings.model_copy(update={"address_column": address, "id_column": None})
        columns = AddressColumns.find(source.schema, source.rows, chosen, added)
        check_source(source, columns.address[-1])

        if missing := [name for name in own.within_column if not has(name)]:
            raise InputError(
                f"The entities of {register.result.folder} lie within {missing[0]!r}. "
                "Give a table that has that column beside the address."
            )
        lacking: dict[str, None] = {}
        if not has(own.name_column):
            lacking["name_column"] = None
        if not has(own.longitude_column, own.latitude_column):
            lacking |= {"longitude_column": None, "latitude_column": None}
        return cls(source, columns, ExtraColumns.find(source.schema, source.rows, own.model_copy(update=lacking)))

    def batches(self) -> Iterator[tuple[pa.Table, pa.ChunkedArray, pa.Table]]:
        """Some rows, with their addresses and their extras."""
        for chunk in self.source.chunks:
            for table in chunk.read():
                for start in range(0, len(table), _LOOKED_UP_AT_ONCE):
                    rows = table.slice(start, _LOOKED_UP_AT_ONCE)
                    yield rows, self.columns.addresses(rows), self.extras.read(rows)


def added_by_lookup(register: Register, names: list[str], prefix: str) -> pa.Schema:
    """A table that was looked up before `lookup_status` was added may have a column of that name, which it keeps."""
    fields = [*LOOKUP_COLUMNS, *(NESTED_COLUMNS if register.settings.nested else [])]
    return pa.schema([field for field in fields if prefix + field.name not in names])


def look_up_addresses(register: Register, addresses: pa.ChunkedArray, extras: pa.Table) -> pa.Table:
    texts = register.parsed(addresses, extras)
    return register.unless_damaged(lambda: look_up_texts(register, texts))


def look_up_rows(register: Register, source: Source, settings: Settings) -> pa.RecordBatchReader:
    """The source's rows with the LOOKUP_COLUMNS. They are looked up as they are read."""
    queries = Queries.of(source, register, settings, _FIRST_COLUMNS + NESTED_COLUMNS.names * register.settings.nested)
    added = added_by_lookup(register, source.schema.names, settings.column_prefix)
    schema = with_added(source.schema, added, settings.column_prefix)
    if source.rows > _LOOKED_UP_AT_ONCE:
        register.load()

    def batches() -> Iterator[pa.RecordBatch]:
        for rows, addresses, extras in queries.batches():
            answers = look_up_addresses(register, addresses, extras).select(added.names)
            yield from pa.table([*rows.columns, *answers.columns], schema=schema).to_batches()

    return pa.RecordBatchReader.from_batches(schema, batches())


def write_lookups(register: Register, source: Source, output: Location, settings: Settings) -> None:
    if register.result.folder.holds(output):
        raise InputError(f"{output} lies inside the result, which a lookup never changes. Choose another --output.")
    rows = look_up_rows(register, source, settings)
    check_size(file_kind(output), source.rows, len(rows.schema))
    with building_file(output, source.files) as (_, fresh):
        write_file(rows, rows.schema, fresh)
