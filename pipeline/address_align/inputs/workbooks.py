"""Excel workbooks: which sheet, and what its cells show."""

import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import IO, Any, NamedTuple
from xml.etree.ElementTree import iterparse

from address_align.errors import InputError, Notice
from address_align.inputs.columns import expected_names
from address_align.inputs.documents import Document, too_large
from address_align.inputs.sheets import HEADER_WITHIN, Row, filled, named_header, table_of
from address_align.location import Location
from address_align.s3 import refuse_s3_error
from address_align.settings import Settings

MOST_WORKBOOK_BYTES = 2**28  # unpacked
_STYLES = "xl/styles.xml"
_EMPTY_FILL = re.compile(rb"<((?:\w+:)?)fill\s*(?:/>|></(?:\w+:)?fill>)")


class _Archive(zipfile.ZipFile):
    """Some programs write a style with an empty <fill/>, which Excel opens and openpyxl does not."""

    def read(self, name: Any, pwd: bytes | None = None) -> bytes:
        content = super().read(name, pwd)
        return _EMPTY_FILL.sub(rb"<\1fill><\1patternFill/></\1fill>", content) if name == _STYLES else content


class _Layout(NamedTuple):
    """What openpyxl does not give while it streams a sheet."""

    merged: dict[int, list[tuple[int, int]]]  # for each row that starts merged ranges: each one's column and last row
    unsaved: set[tuple[int, int]]  # the row and column of each formula without a value. All count from 1.


def _layout(sheet_xml: IO[bytes]) -> _Layout:
    from openpyxl.utils import coordinate_to_tuple, range_boundaries

    layout = _Layout(defaultdict(list), set())
    for _, element in iterparse(sheet_xml):
        if element.tag.endswith("}mergeCell"):
            column, first_row, _, last_row = range_boundaries(element.attrib["ref"])
            layout.merged[first_row].append((column, last_row))
        elif element.tag.endswith("}row"):
            for cell in element.iterfind("{*}c[{*}f][@r]"):
                gives_empty_text = cell.get("t") == "str" and cell.find("{*}v") is not None
                if not cell.findtext("{*}v") and not gives_empty_text:
                    layout.unsaved.add(coordinate_to_tuple(cell.attrib["r"]))
            element.clear()
    return layout


def _cell_value(cell: Any) -> Any:
    """A postcode that Excel shows as 010020 is stored as a number, with the format 000000."""
    if type(cell.value) is int and re.fullmatch("00+", cell.number_format):
        return str(cell.value).zfill(len(cell.number_format))
    if type(cell.value) is str and "_x" in cell.value:  # such as _x000D_, which is a line break
        from openpyxl.utils.escape import unescape

        return unescape(cell.value)
    return cell.value


def _rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # Some programs state them wrongly, and rows would be lost.
    return (tuple(map(_cell_value, row)) for row in sheet.iter_rows())


def _as_shown(rows: Iterator[Row], layout: _Layout) -> Iterator[Row]:
    """A merged cell holds for all its rows. It is not repeated sideways, which would repeat its words."""
    spanning: dict[int, tuple[Any, int]] = {}  # for a column, the value and the last row that it holds for
    for number, row in enumerate(rows, 1):
        cells = dict(enumerate(row, 1))
        if filled(row):  # A row that is merged in every column is only the lower half of the one above.
            cells |= {column: value for column, (value, last_row) in spanning.items() if number <= last_row}
        for column, last_row in layout.merged.get(number, ()):
            spanning[column] = cells.get(column), last_row
        yield tuple(cells.get(column) for column in range(1, max(cells, default=0) + 1))


def _choose_sheet(book: Any, file: Location, settings: Settings) -> tuple[Any, list[str]]:
    """The sheet to read, and the titles of the others that have rows, unless the user has chosen."""
    sheets = [sheet for sheet in book.worksheets if settings.sheet in (None, sheet.title)]
    tops = {sheet.title: list(islice(_rows(sheet), HEADER_WITHIN)) for sheet in sheets}
    if len(sheets) > 1:
        expected = expected_names(settings)
        sheets = [sheet for sheet in sheets if named_header(tops[sheet.title], expected) is not None]
    if len(sheets) != 1:
        titles = ", ".join(repr(sheet.title) for sheet in book.worksheets)
        raise InputError(f"It is unclear which sheet of {file} to read. Give --sheet one of: {titles}.")
    return sheets[0], [title for title, top in tops.items() if title != sheets[0].title and any(map(filled, top))]


def _unsaved_formulas(layout: _Layout, names: list[str], file: Location) -> dict[str, str]:
    """A message for each column that has some."""
    messages = {}
    for row, column in sorted(layout.unsaved, reverse=True):
        name = names[column - 1] if column <= len(names) else f"column_{column}"
        messages[name] = (
            f"Column {name!r} of {file} has formulas without a saved value, first in row {row}. "
            "Open the file in Excel or WPS, and save it."
        )
    return messages


def _read(archive: _Archive, content: Any, file: Location, settings: Settings) -> Document:
    from openpyxl.reader.excel import ExcelReader

    reader = ExcelReader(content, read_only=True, data_only=True)
    reader.archive = archive
    reader.read()
    sheet, others = _choose_sheet(reader.wb, file, settings)
    paths = {listed.name: link.target for listed, link in reader.parser.find_sheets()}
    layout = _layout(archive.open(paths[sheet.title]))
    table, names = table_of(_as_shown(_rows(sheet), layout), expected_names(settings), str(file))

    faults = _unsaved_formulas(layout, names, file)
    notes = [Notice("unsaved_formulas", fault) for fault in faults.values()]
    if others:
        titles = ", ".join(map(repr, others))
        text = f"Only the sheet {sheet.title!r} of {file} was read, though {titles} has rows too. See --sheet."
        notes.append(Notice("other_sheets", text))
    return Document(table, sheet.title, notes, faults)


def read_workbook(file: Location, settings: Settings) -> Document:
    with file.reader() as content, warnings.catch_warnings(action="ignore"):
        try:
            if not content.size():
                raise InputError(f"{file} is empty. Save it again.")
            archive = _Archive(content)
            if sum(member.file_size for member in archive.infolist()) > MOST_WORKBOOK_BYTES:
                raise too_large(f"{file}, unpacked,", MOST_WORKBOOK_BYTES)
            return _read(archive, content, file, settings)
        except InputError:
            raise
        except Exception as error:  # A damaged workbook fails in the zip, XML or number readers.
            refuse_s3_error(error, file)
            raise InputError(
                f"Cannot read {file} as a workbook ({error}). Save it again as .xlsx, without a password."
            ) from None
