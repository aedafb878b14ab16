"""CSV, TSV and JSON Lines. Unlike Parquet these are read whole, by the driver, so their size is limited."""

import csv
import io
import json
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import pyarrow as pa
from charset_normalizer import from_bytes

from address_align.errors import InputError, Notice
from address_align.inputs.columns import expected_names
from address_align.inputs.sheets import HEADER_WITHIN, Row, joined, named_header, table_of, typed_column
from address_align.location import Location
from address_align.settings import Settings

MOST_TEXT_BYTES = 2**30
_ENCODINGS = ["utf_8", "gb18030", "utf_16", "utf_16_le"]
_MOST_MESS = 0.25  # Big5, or UTF-8 that was cut short, is a greater mess when it is read as GB18030.
_MOST_KEYS = 2_000
_SEPARATORS = ",\t;|"
_HIVE_NULL = "\\N"
_LINES_AT_ONCE = 20_000
_HALF_A_CHARACTER = re.compile(r"[\ud800-\udfff]")


class Document(NamedTuple):
    """The other fields are as a Source has them."""

    table: pa.Table
    sheet: str | None = None
    warnings: Sequence[Notice] = ()
    faults: Mapping[str, str] = {}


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
        guess = from_bytes(content, cp_isolation=_ENCODINGS, threshold=_MOST_MESS).best()
        if guess is None:
            raise InputError(
                f"{file} is not clean text in UTF-8, GB18030 or UTF-16. Name its encoding with --encoding, "
                "such as big5. If it was cut short, copy it again."
            )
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


def _has_swallowed_rows(separator: str, cell: str) -> bool:
    """A cell may have several lines. But with tabs or a \\" in it too, a stray quote has run on into later rows."""
    return "\n" in cell and ('\\"' in cell or (separator == "\t" and "\t" in cell))


def read_delimited(file: Location, settings: Settings) -> Document:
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
                if reader.line_num > line + 1 and any(map(partial(_has_swallowed_rows, separator), row)):
                    raise csv.Error
                yield [None if cell == _HIVE_NULL else cell for cell in row] if _HIVE_NULL in row else row
                line = reader.line_num
        except csv.Error:
            raise InputError(
                f"A quote in line {line + 1} of {file} is not closed at the end of its cell. "
                'Close it, and write a quote inside a quoted cell as "". If Spark wrote it as \\", set its option '
                'escape to ". Hive puts no quotes around cells, so export such a table as Parquet or ORC.'
            ) from None

    table, _ = table_of(rows(), expected, str(file), separator)
    return Document(table)


def read_json_lines(file: Location, settings: Settings) -> Document:
    def objects() -> Iterator[dict[str, Any]]:
        for number, line in enumerate(_lines(file, settings.encoding)(), 1):
            try:
                found = json.loads(line) if line.strip() else {}
            except (ValueError, RecursionError):
                found = None
            if not isinstance(found, dict):
                raise InputError(f"Line {number} of {file} is not a JSON object. Write one whole object a line.")
            if "\\u" in line and _HALF_A_CHARACTER.search(json.dumps(found, ensure_ascii=False)):
                raise InputError(f"Line {number} of {file} has half of a character, such as a cut emoji. Remove it.")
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
    return Document(joined(tables))
