"""Rows as one file: Parquet, or CSV or xlsx that Excel opens as they are."""

import sys
import tempfile
from collections.abc import Iterable
from datetime import date
from itertools import chain
from pathlib import PurePosixPath

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from address_align.errors import InputError
from address_align.location import Location

_MOST_ROWS, _MOST_COLUMNS, _LONGEST_CELL = 1_048_575, 16_384, 32_767
_TYPES_OF_EXCEL = (pa.types.is_floating, pa.types.is_boolean, pa.types.is_date, pa.types.is_timestamp)
_FORMULA = r"^[\s\x{3000}]*[-=+@＝＋－＠]"
_PLAIN_NUMBER = r"^-\d+(\.\d+)?$"
# Excel would drop a zero, round, or see a power or a date.
_MISREAD = r"^(0\d+|-?\d{12,}|\d+[Ee][-+]?\d+|\d{1,2}[-/]\d{1,4}([-/]\d{1,4})?)$"


def check_size(kind: str | None, rows: int, columns: int) -> None:
    if kind == "xlsx" and (rows > _MOST_ROWS or columns > _MOST_COLUMNS):
        raise InputError(
            f"A sheet holds {_MOST_ROWS:,} rows of {_MOST_COLUMNS:,} columns. "
            "Pass --output-format csv, or give align parse a .csv output."
        )


def as_cells(column: pa.Array) -> pa.Array:
    try:
        return column.cast(pa.string())
    except pa.ArrowException:  # Lists, structs and bytes have no cast.
        return pa.array([None if value is None else str(value) for value in column.to_pylist()], pa.string())


def _guarded(column: pa.Array) -> pa.Array:
    """CSV has no types. An apostrophe before a formula, and a tab after a numeral, make Excel take them as text."""
    text = as_cells(column)
    if pa.types.is_timestamp(column.type):
        return pc.replace_substring_regex(text, r"\.0+\b", "")
    if pa.types.is_floating(column.type):
        return text
    formula = pc.and_not(pc.match_substring_regex(text, _FORMULA), pc.match_substring_regex(text, _PLAIN_NUMBER))
    before, after = pc.if_else(formula, "'", ""), pc.if_else(pc.match_substring_regex(text, _MISREAD), "\t", "")
    return pc.binary_join_element_wise(before, text, after, "")


def _write_csv(batches: Iterable[pa.RecordBatch], names: list[str], file: pa.NativeFile) -> None:
    file.write("\ufeff".encode())  # Without it, Chinese Excel reads GBK.
    schema = pa.schema([(name, pa.string()) for name in _guarded(pa.array(names)).to_pylist()])
    with pyarrow.csv.CSVWriter(file, schema) as writer:
        for batch in batches:
            writer.write_batch(pa.record_batch(list(map(_guarded, batch.columns)), schema=schema))


def _cells(column: pa.Array) -> list:
    if pa.types.is_integer(column.type):  # Excel's numbers have 15 digits.
        return [value if value is None or abs(value) < 10**11 else str(value) for value in column.to_pylist()]
    keeps_type = any(test(column.type) for test in _TYPES_OF_EXCEL)
    return (column if keeps_type else as_cells(column)).to_pylist()


def _write_xlsx(batches: Iterable[pa.RecordBatch], names: list[str], file: pa.NativeFile) -> None:
    import xlsxwriter

    with tempfile.TemporaryDirectory() as scratch:
        options = {"constant_memory": True, "nan_inf_to_errors": True, "use_zip64": True, "tmpdir": scratch}
        options |= {"default_date_format": "yyyy-mm-dd hh:mm:ss", "remove_timezone": True}
        with xlsxwriter.Workbook(f"{scratch}/copy.xlsx", options) as book:
            sheet, cut = book.add_worksheet(), 0
            sheet.freeze_panes(1, 0)
            rows = (row for batch in batches for row in zip(*map(_cells, batch.columns), strict=True))
            for number, row in enumerate(chain([names], rows)):
                for column, value in enumerate(row):
                    if isinstance(value, str):  # `write` would look for formulas and links in it.
                        cut += len(value) > _LONGEST_CELL
                        sheet.write_string(number, column, value[:_LONGEST_CELL])
                    elif isinstance(value, date) and value.year < 1900:  # before Excel's first day
                        sheet.write_string(number, column, str(value))
                    elif value is not None:
                        sheet.write(number, column, value)
        with pa.OSFile(f"{scratch}/copy.xlsx") as made:
            file.upload(made)
    if cut:
        print(f"In the xlsx copy, {cut:,} cells are cut to Excel's {_LONGEST_CELL:,} characters.", file=sys.stderr)


def write_parquet(batches: Iterable[pa.RecordBatch], schema: pa.Schema, file: pa.NativeFile) -> None:
    with pq.ParquetWriter(file, schema, compression="zstd") as writer:
        for batch in batches:
            writer.write_batch(batch)


def file_kind(output: Location) -> str:
    kind = PurePosixPath(output.name).suffix.lower().removeprefix(".")
    if kind not in ("parquet", "csv", "xlsx"):
        raise InputError(f"The name {output.name} gives no format. End --output in .parquet, .csv or .xlsx.")
    return kind


def write_file(batches: Iterable[pa.RecordBatch], schema: pa.Schema, output: Location) -> None:
    """In the format that its name gives."""
    kind = file_kind(output)
    with output.writer() as file:
        if kind == "parquet":
            write_parquet(batches, schema, file)
        else:
            (_write_csv if kind == "csv" else _write_xlsx)(batches, schema.names, file)


def write_copy(table: Location, kind: str) -> None:
    rows = ds.dataset(table.path, filesystem=table.filesystem)
    write_file(rows.to_batches(fragment_readahead=1), rows.schema, table.parent / f"{table.name}.{kind}")
