"""CSV, TSV, JSON Lines and xlsx. Unlike Parquet these are read whole, by the driver, so their size is limited."""

import csv
import io
import json
import re
import warnings
import zipfile
from collections.abc import Callable, Collection, Iterator
from itertools import islice
from typing import Any

import pyarrow as pa
from charset_normalizer import from_bytes

from address_align.errors import InputError
from address_align.inputs.columns import expected_names
from address_align.inputs.sheets import HEADER_WITHIN, Row, joined, named_header, table_of, typed_column
from address_align.location import Location, refuse_s3_error
from address_align.settings import Settings

MOST_TEXT_BYTES = 2**30
MOST_WORKBOOK_BYTES = 2**28  # unpacked
_MOST_KEYS = 2_000
_SEPARATORS = ",\t;|"
_LINES_AT_ONCE = 20_000


def too_large(name: object, most: int) -> InputError:
    return InputError(f"{name} holds more than the limit of {most >> 20:,} MiB for its format. Save it as Parquet.")


def _lines(file: Location, encoding: str | None) -> Callable[[], io.TextIOWrapper]:
    """A function that opens the file's text from its start."""
    with file.filesystem.open_input_stream(file.path) as stream:  # It unpacks a .gz.
        blocks, size = [], 0
        while block := stream.read(1 << 24):
            blocks.append(block)
            if (size := size + len(block)) > MOST_TEXT_BYTES:
                raise too_large(file, MOST_TEXT_BYTES)
    content = b"".join(blocks)
    if encoding is None:
        guess = from_bytes(content, cp_isolation=["utf_8", "gb18030", "utf_16", "utf_16_le"], threshold=1).best()
        if guess is None:
            raise InputError(f"{file} is not text in UTF-8, GB18030 or UTF-16. Name its encoding with --encoding.")
        encoding = guess.encoding
    codec = "utf-8-sig" if re.fullmatch("(?i)utf[-_]?8", encoding) else encoding
    return lambda: io.TextIOWrapper(io.BytesIO(content), codec, newline="")


def _separator(top: list[str], expected: Collection[str]) -> str:
    """The one that cuts out an expected column name, or else the most cells."""

    def merit(separator: str) -> tuple[bool, int]:
        rows = list(csv.reader(top, delimiter=separator, skipinitialspace=True))
        header = named_header(rows, expected)
        return header is not None, sum(map(len, rows)) if header is None else len(rows[header])

    return max(_SEPARATORS, key=merit)


def read_delimited(file: Location, settings: Settings) -> pa.Table:
    """Every cell is text, so ids and postcodes keep their zeros and digits."""
    text, expected = _lines(file, settings.encoding), expected_names(settings)
    csv.field_size_limit(max(csv.field_size_limit(), MOST_TEXT_BYTES))
    top = list(islice(text(), HEADER_WITHIN))
    separator = _separator(top, expected)
    # A space after a separator is the cell's own, unless the header has them too.
    cells = list(csv.reader(top, delimiter=separator))
    spaced = any(cell.startswith(" ") for row in cells[named_header(cells, expected) or 0 :][:1] for cell in row[1:])
    reader = csv.reader(text(), delimiter=separator, strict=True, skipinitialspace=spaced)

    def rows() -> Iterator[Row]:
        line = 0
        try:
            for row in reader:
                yield row
                line = reader.line_num
        except csv.Error:
            raise InputError(
                f"A quote in line {line + 1} of {file} is not closed at the end of its cell. "
                'Close it, and write a quote inside a quoted cell as "".'
            ) from None

    return table_of(rows(), expected, str(file))


def read_json_lines(file: Location, settings: Settings) -> pa.Table:
    def objects() -> Iterator[dict[str, Any]]:
        for number, line in enumerate(_lines(file, settings.encoding)(), 1):
            try:
                found = json.loads(line) if line.strip() else {}
            except (ValueError, RecursionError):
                found = None
            if not isinstance(found, dict):
                raise InputError(f"Line {number} of {file} is not a JSON object. Write one whole object a line.")
            if line.strip():
                yield found

    rows, tables, names = objects(), [], dict[str, None]()
    while batch := list(islice(rows, _LINES_AT_ONCE)):
        names |= dict.fromkeys(key for row in batch for key in row)
        if len(names) > _MOST_KEYS:
            raise InputError(f"{file} has more than {_MOST_KEYS:,} different keys. Keep those that you need.")
        tables.append(pa.table({name: typed_column([row.get(name) for row in batch]) for name in names}))
    if not tables:
        raise InputError(f"{file} is empty. Write one JSON object a line.")
    return joined(tables)


def _cell_value(cell: Any) -> Any:
    """A postcode that Excel shows as 010020 is stored as a number, with the format 000000."""
    if type(cell.value) is int and re.fullmatch("00+", cell.number_format):
        return str(cell.value).zfill(len(cell.number_format))
    return cell.value


def _rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # Some programs state them wrongly, and rows would be lost.
    return (tuple(map(_cell_value, row)) for row in sheet.iter_rows())


def _sheet(book: Any, file: Location, settings: Settings) -> Any:
    sheets = [sheet for sheet in book.worksheets if settings.sheet in (None, sheet.title)]
    if len(sheets) > 1:
        expected, tops = expected_names(settings), [list(islice(_rows(sheet), HEADER_WITHIN)) for sheet in sheets]
        sheets = [sheet for sheet, top in zip(sheets, tops, strict=True) if named_header(top, expected) is not None]
    if len(sheets) != 1:
        titles = ", ".join(repr(sheet.title) for sheet in book.worksheets)
        raise InputError(f"It is unclear which sheet of {file} to read. Give --sheet one of: {titles}.")
    return sheets[0]


def read_workbook(file: Location, settings: Settings) -> pa.Table:
    import openpyxl

    with file.reader() as content, warnings.catch_warnings(action="ignore"):
        try:
            if not content.size():
                raise InputError(f"{file} is empty. Save it again.")
            if sum(member.file_size for member in zipfile.ZipFile(content).infolist()) > MOST_WORKBOOK_BYTES:
                raise too_large(f"{file}, unpacked,", MOST_WORKBOOK_BYTES)
            book = openpyxl.load_workbook(content, read_only=True, data_only=True)
            return table_of(_rows(_sheet(book, file, settings)), expected_names(settings), str(file))
        except InputError:
            raise
        except Exception as error:  # A damaged workbook fails in the zip, XML or number readers.
            refuse_s3_error(error, file)
            raise InputError(
                f"Cannot read {file} as a workbook ({error}). Save it again as .xlsx, without a password."
            ) from None
