"""From a path, folder, glob or URI to a source."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import PurePosixPath
from urllib.parse import unquote

import pyarrow as pa

from address_align.errors import InputError
from address_align.inputs import documents
from address_align.inputs.columns import shared_spellings
from address_align.inputs.documents import Document
from address_align.inputs.listing import list_files
from address_align.inputs.orc import is_orc, open_orc
from address_align.inputs.parquet import open_parquet
from address_align.inputs.sheets import joined
from address_align.inputs.source import Source, from_table, lacking_columns, stamp
from address_align.inputs.table_formats import is_delta, open_delta
from address_align.inputs.workbooks import read_workbook
from address_align.location import Location
from address_align.s3 import refuse_s3_error
from address_align.settings import Settings

Reader = Callable[[Location, Settings], Document]
_READERS: dict[str, Reader] = {
    **dict.fromkeys((".csv", ".tsv", ".txt"), documents.read_delimited),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), documents.read_json_lines),
    **dict.fromkeys((".xlsx", ".xlsm"), read_workbook),
}


def _hive_keys(names: tuple[str, ...]) -> dict[str, str | None]:
    """A folder named city=杭州 is a column. Its values stay text, and so keep leading zeros."""
    keys = (map(unquote, name.split("=", 1)) for name in names[:-1] if "=" in name)
    return {name: None if value == "__HIVE_DEFAULT_PARTITION__" else value for name, value in keys}


def _reader(file: Location) -> Reader | None:
    """None for Parquet and ORC, whose files often have no suffix."""
    suffix = PurePosixPath(file.name.lower().removesuffix(".gz")).suffix
    if suffix in (".xls", ".et", ".ods", ".numbers", ".zip"):
        raise InputError(f"Cannot read {suffix} files. Save {file} as .xlsx or .csv.")
    return _READERS.get(suffix)


def _document(read: Reader, file: Location, keys: dict[str, str | None], settings: Settings) -> Document:
    try:
        document = read(file, settings)
    except UnicodeError as error:
        raise InputError(f"{file} is not valid text ({error}). Name its encoding with --encoding.") from None
    except OSError as error:
        refuse_s3_error(error, file)
        raise InputError(f"Cannot read {file} ({error}). Check it, or copy it again.") from None
    table = document.table
    for name in (name for name in keys if name not in table.column_names):
        table = table.append_column(name, pa.repeat(pa.scalar(keys[name], pa.string()), len(table)))
    return document._replace(table=table)


def _from_documents(given: str, read: dict[Location, Document]) -> Source:
    whole = from_table(joined([document.table for document in read.values()]))
    names = shared_spellings([document.table.column_names for document in read.values()])
    with_rows = {file: own for (file, document), own in zip(read.items(), names, strict=True) if len(document.table)}
    faults = lacking_columns(whole.schema.names, with_rows)
    for document in read.values():
        faults |= document.faults
    sheets = {document.sheet for document in read.values()}
    return replace(
        whole,
        name=given,
        files=list(read),
        sheet=sheets.pop() if len(sheets) == 1 else None,
        warnings=[warning for document in read.values() for warning in document.warnings],
        faults=faults,
    )


def from_path(given: str, settings: Settings) -> Source:
    location = Location.of(given)
    if not location.is_file() and is_delta(location):
        return open_delta(given, location)
    found = list_files(given, settings.output)
    files = list(map(location.at, found))
    keys = list(map(_hive_keys, found.values()))
    readers = list(map(_reader, files))
    if not any(readers):
        return (open_orc if is_orc(files[0]) else open_parquet)(given, files, keys)
    if not all(readers):
        other = next(file for file, read in zip(files, readers, strict=True) if read)
        raise InputError(f"{given} holds both Parquet and {other.name}. Give a glob for one kind, such as '*.parquet'.")
    stamps = list(map(stamp, files))
    if sum(size or 0 for size, _ in stamps) > documents.MOST_TEXT_BYTES:
        raise documents.too_large(given, documents.MOST_TEXT_BYTES)
    each = zip(filter(None, readers), files, keys, strict=True)
    source = _from_documents(given, {file: _document(read, file, own, settings) for read, file, own in each})
    return replace(source, stamps=stamps)
