"""From a path, folder, glob or URI to a source."""

from collections.abc import Callable
from pathlib import PurePosixPath
from urllib.parse import unquote

import pyarrow as pa
from fsspec.implementations.arrow import ArrowFSWrapper

from address_align.errors import InputError
from address_align.inputs import documents
from address_align.inputs.parquet import open_parquet
from address_align.inputs.sheets import joined
from address_align.inputs.source import Source, from_table, stamp
from address_align.location import Location, glob_base, refuse_s3_error
from address_align.settings import Settings

Reader = Callable[[Location, Settings], pa.Table]
_READERS: dict[str, Reader] = {
    **dict.fromkeys((".csv", ".tsv", ".txt"), documents.read_delimited),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), documents.read_json_lines),
    **dict.fromkeys((".xlsx", ".xlsm"), documents.read_workbook),
}


def _is_data(names: tuple[str, ...]) -> bool:
    """As in Spark and Hive, names that start with _ or . are not. Nor are Excel's locks, EMR's markers or results."""
    endings = ("_$folder$", ".aligned", ".errors.parquet")
    return not any(name.startswith((".", "_", "~$")) or name.endswith(endings) for name in names)


def _files(given: str) -> dict[str, tuple[str, ...]]:
    """Each file's path, and its names below the folder that was given."""
    location = Location.of(given)
    if location.is_file():
        return {location.path: ()}
    base = glob_base(location)
    matches = [base.path] if base == location else ArrowFSWrapper(base.filesystem).glob(location.path)
    entries = [entry for entry in base.filesystem.get_file_info(matches) if entry.type != pa.fs.FileType.NotFound]
    inside = [found for entry in entries if not entry.is_file for found in base.at(entry.path).entries(recursive=True)]
    files = {
        file.path: PurePosixPath(file.path).relative_to(base.path).parts for file in entries + inside if file.is_file
    }
    if not (data := {path: files[path] for path in sorted(files) if _is_data(files[path])}):
        state = "holds no files" if entries else "does not exist"
        raise InputError(f"The input {given} {state}. Give a file, a folder of them or a glob.")
    return data


def _hive_keys(names: tuple[str, ...]) -> dict[str, str | None]:
    """A folder named city=杭州 is a column. Its values stay text, and so keep leading zeros."""
    keys = (map(unquote, name.split("=", 1)) for name in names[:-1] if "=" in name)
    return {name: None if value == "__HIVE_DEFAULT_PARTITION__" else value for name, value in keys}


def _reader(file: Location) -> Reader | None:
    """None for Parquet, whose files often have no suffix."""
    suffix = PurePosixPath(file.name.lower().removesuffix(".gz")).suffix
    if suffix in (".xls", ".et", ".ods", ".numbers", ".zip"):
        raise InputError(f"Cannot read {suffix} files. Save {file} as .xlsx or .csv.")
    return _READERS.get(suffix)


def _document(read: Reader, file: Location, keys: dict[str, str | None], settings: Settings) -> pa.Table:
    try:
        table = read(file, settings)
    except UnicodeError as error:
        raise InputError(f"{file} is not valid text ({error}). Name its encoding with --encoding.") from None
    except OSError as error:
        refuse_s3_error(error, file)
        raise InputError(f"Cannot read {file} ({error}). Check it, or copy it again.") from None
    for name in (name for name in keys if name not in table.column_names):
        table = table.append_column(name, pa.repeat(pa.scalar(keys[name], pa.string()), len(table)))
    return table


def from_path(given: str, settings: Settings) -> Source:
    found = _files(given)
    files, keys = list(map(Location.of(given).at, found)), list(map(_hive_keys, found.values()))
    stamps, readers = list(map(stamp, files)), list(map(_reader, files))
    if not any(readers):
        return Source(given, *open_parquet(files, keys), files, stamps)
    if not all(readers):
        other = next(file for file, read in zip(files, readers, strict=True) if read)
        raise InputError(f"{given} holds both Parquet and {other.name}. Give a glob for one kind, such as '*.parquet'.")
    if sum(size or 0 for size, _ in stamps) > documents.MOST_TEXT_BYTES:
        raise documents.too_large(given, documents.MOST_TEXT_BYTES)
    each = zip(filter(None, readers), files, keys, strict=True)
    whole = from_table(joined([_document(read, file, own, settings) for read, file, own in each]))
    return Source(given, whole.schema, whole.pieces, files, stamps)
