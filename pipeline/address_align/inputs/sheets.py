"""Rows of cells as people save them, with titles, gaps and stray columns, turned into an Arrow table."""

import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

import pyarrow as pa

from address_align.errors import InputError
from address_align.inputs.columns import plain_name

HEADER_WITHIN = 50  # rows
_BATCH_ROWS = 20_000

Row = Sequence[Any]


def _filled(row: Row) -> int:
    return sum(cell is not None and bool(str(cell).strip()) for cell in row)


def named_header(rows: Sequence[Row], expected: Collection[str]) -> int | None:
    """The first row with an expected name in it, unless that name alone is the title above a fuller one."""
    named = [n for n, row in enumerate(rows) if any(plain_name(str(cell)) in expected for cell in row)]
    titled = len(named) > 1 and _filled(rows[named[0]]) == 1 < _filled(rows[named[1]])
    return named[titled] if named else None


def _as_text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else str(value)


def typed_column(values: Sequence[Any]) -> pa.Array:
    """Values keep their type where they have one in common, and are otherwise text, so that none is rounded."""
    kinds = set(map(type, values)) - {type(None)}
    exact_floats = kinds == {int, float} and all(abs(value) < 2**53 for value in values if type(value) is int)
    if (len(kinds) == 1 and not kinds & {list, dict}) or exact_floats:
        try:
            return pa.array(values)
        except (pa.ArrowException, OverflowError):
            pass
    return pa.array(list(map(_as_text, values)), pa.string() if kinds else pa.null())


def joined(tables: Sequence[pa.Table]) -> pa.Table:
    """Tables one below the other. A column is found whatever its capitals, and is text where its types differ."""
    names: dict[str, str] = {}
    distinct = all(len(set(map(plain_name, table.column_names))) == table.num_columns for table in tables)
    if distinct and len({tuple(table.column_names) for table in tables}) > 1:
        tables = [t.rename_columns([names.setdefault(plain_name(n), n) for n in t.column_names]) for t in tables]
    kinds: dict[str, set[pa.DataType]] = {}
    for field in chain.from_iterable(table.schema for table in tables):
        kinds.setdefault(field.name, set()).add(field.type)
    mixed = {name for name, found in kinds.items() if len(found - {pa.null()}) > 1}
    schemas = (pa.schema([f.with_type(pa.string()) if f.name in mixed else f for f in t.schema]) for t in tables)
    return pa.concat_tables(map(pa.Table.cast, tables, schemas), promote_options="default")


def _names(header: Row, where: str) -> list[str]:
    names = [" ".join(str("" if cell is None else cell).split()) or f"column_{n}" for n, cell in enumerate(header, 1)]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"Two columns of {where} are named {repeated[0]!r}. Rename one of them.")
    return names


def _body(rows: Iterable[Row], first: int, width: int, where: str) -> Iterator[Row]:
    for number, row in enumerate(rows, first):
        if len(row) > width and _filled(row[width:]):
            raise InputError(
                f"Row {number} of {where} has {len(row)} cells, and its header has {width}. "
                "Name every column, and put quotes around cells that hold the separator."
            )
        # In a file of one column, "" is a row with a blank address.
        if (row and isinstance(row[0], str) and row[0].strip()) or _filled(row) or (width == 1 and list(row) == [""]):
            yield row if len(row) == width else [*row[:width], *[None] * (width - len(row))]


def table_of(rows: Iterator[Row], expected: Collection[str], where: str) -> pa.Table:
    """What stands above the header is a title. Empty rows are skipped, and empty cells are null."""
    top = list(islice(rows, HEADER_WITHIN))
    if not any(map(_filled, top)):
        raise InputError(f"{where} is empty. Give it a header row and addresses.")
    at = named_header(top, expected)
    at = max(range(len(top)), key=lambda n: _filled(top[n])) if at is None else at
    header = [*top[at], *[None] * (0 if isinstance(top[at], list) else max(map(len, top)) - len(top[at]))]
    names = _names(header, where)
    body, tables = _body(chain(top[at + 1 :], rows), at + 2, len(names), where), []
    while batch := list(islice(body, _BATCH_ROWS)):
        columns = ([None if cell == "" else cell for cell in column] for column in zip(*batch, strict=True))
        tables.append(pa.table(list(map(typed_column, columns)), names))
    table = joined(tables) if tables else pa.table([pa.nulls(0)] * len(names), names)
    unused = [
        name for name, cell in zip(names, header, strict=True) if not _filled([cell]) and table[name].type == pa.null()
    ]
    table = table.drop_columns(unused)
    return table.cast(pa.schema([f.with_type(pa.string()) if f.type == pa.null() else f for f in table.schema]))
