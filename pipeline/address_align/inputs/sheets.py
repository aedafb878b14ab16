"""Rows of cells as people save them, with titles, gaps and stray columns, turned into an Arrow table."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice, takewhile, zip_longest
from typing import Any

import pyarrow as pa

from address_align.errors import InputError
from address_align.inputs.columns import is_division_name, plain_name, shared_spellings

HEADER_WITHIN = 50  # rows
_BATCH_ROWS = 20_000
_ADDRESS = re.compile(r"[省市区县路街村].{0,40}\d+[号號栋幢室]|[省市][^省市区县\W]{2,8}[市区县].{0,12}[镇乡村路街].")

Row = Sequence[Any]


def filled(row: Row) -> int:
    return sum(cell is not None and bool(str(cell).strip()) for cell in row)


def _has_an_address(row: Row, expected: Collection[str] = ()) -> bool:
    return any(isinstance(cell, str) and _ADDRESS.search(cell) and plain_name(cell) not in expected for cell in row)


def named_header(rows: Sequence[Row], expected: Collection[str]) -> int | None:
    """The first row with an expected name in it, unless that name alone is the title above a fuller one.

    A row that also has an address is data, in which 注册地址 is only a value.
    """
    named = [
        number
        for number, row in enumerate(rows)
        if any(plain_name(str(cell)) in expected for cell in row)
        if number == 0 or not _has_an_address(row, expected)
    ]
    titled = len(named) > 1 and filled(rows[named[0]]) == 1 < filled(rows[named[1]])
    return named[titled] if named else None


def _header_row(top: list[Row], expected: Collection[str], where: str) -> int:
    """Without an expected name, it is the fullest row above the first address."""
    named = named_header(top, expected)
    if named is not None:
        return named
    above = list(takewhile(lambda row: not _has_an_address(row), top))
    if not any(map(filled, above)):
        raise InputError(f"{where} starts with an address, and has no header. Add a first row that names its columns.")
    return max(range(len(above)), key=lambda number: filled(above[number]))


def _with_subheadings(header: Row, below: Row, expected: Collection[str]) -> list[Any] | None:
    """A heading such as 收货地址 may span the columns 省, 市, 区 and 详细地址 of the row below. None if none does."""
    columns = list(zip_longest(header, below))
    under_blanks = [str(lower) for upper, lower in columns if not filled([upper])]
    if not any(plain_name(name) in expected or is_division_name(name) for name in under_blanks):
        return None
    names = []
    heading = None
    for upper, lower in columns:
        heading = upper if filled([upper]) else heading
        is_repeated = list(below).count(lower) > 1
        names.append(upper if not filled([lower]) else f"{heading}_{lower}" if is_repeated else lower)
    return names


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
    names = shared_spellings([table.column_names for table in tables])
    tables = [table.rename_columns(own) for table, own in zip(tables, names, strict=True)]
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
        if len(row) > width and filled(row[width:]):
            raise InputError(
                f"Row {number} of {where} has {len(row)} cells, and its header has {width}. "
                "Name every column, and put quotes around cells that hold the separator."
            )
        # In a file of one column, "" is a row with a blank address.
        if (row and isinstance(row[0], str) and row[0].strip()) or filled(row) or (width == 1 and list(row) == [""]):
            yield row if len(row) == width else [*row[:width], *[None] * (width - len(row))]


def table_of(
    rows: Iterator[Row], expected: Collection[str], where: str, separator: str | None = None
) -> tuple[pa.Table, list[str]]:
    """The table, and the name of each of the file's columns. Only a text file has a `separator`.

    What stands above the header is a title. Empty rows are skipped, and empty cells are null.
    """
    top = list(islice(rows, HEADER_WITHIN))
    if not any(map(filled, top)):
        raise InputError(f"{where} is empty. Give it a header row and addresses.")
    at = _header_row(top, expected, where)
    header = list(top[at])
    if at + 1 < len(top) and (both_rows := _with_subheadings(header, top[at + 1], expected)):
        header = both_rows
        at += 1
    if separator is None:  # A sheet's column needs no name.
        header += [None] * (max(map(len, top)) - len(header))
    names = _names(header, where)

    rows = chain(top[at + 1 :], rows)
    if separator and len(names) == 1:  # Nobody puts quotes around the lines of a plain list.
        rows = ([separator.join(row)] if filled(row[1:]) else row for row in rows)
    body = _body(rows, at + 2, len(names), where)
    tables = []
    while batch := list(islice(body, _BATCH_ROWS)):
        columns = ([None if cell == "" else cell for cell in column] for column in zip(*batch, strict=True))
        tables.append(pa.table(list(map(typed_column, columns)), names))
    table = joined(tables) if tables else pa.table([pa.nulls(0)] * len(names), names)
    unused = [
        name for name, cell in zip(names, header, strict=True) if not filled([cell]) and table[name].type == pa.null()
    ]
    table = table.drop_columns(unused)
    return table.cast(pa.schema([f.with_type(pa.string()) if f.type == pa.null() else f for f in table.schema])), names
