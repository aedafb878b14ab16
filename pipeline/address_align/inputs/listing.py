"""Which files a path, folder or glob means."""

from contextlib import suppress
from pathlib import PurePosixPath

from fsspec.implementations.arrow import ArrowFSWrapper
from pyarrow import fs

from address_align.errors import InputError
from address_align.inputs.table_formats import why_not_plain
from address_align.location import Location, glob_base

Names = tuple[str, ...]  # of a file and of the folders above it, below the folder that was given


def _is_data(names: Names) -> bool:
    """As in Spark and Hive, names that start with _ or . are not. Nor are Excel's locks, EMR's markers or results."""
    endings = ("_$folder$", ".aligned", ".errors.parquet")
    return not any(name.startswith((".", "_", "~$")) or name.endswith(endings) for name in names)


def _is_result(folder: Location) -> bool:
    return (folder / "run.json").is_file() and ((folder / "records").exists() or (folder / "links").exists())


def _is_partition(name: str) -> bool:
    return "=" in name


def _table_root(base: Location) -> Location:
    """Above the partitions, and above the `data` folder that Iceberg has."""
    while _is_partition(base.name):
        base = base.parent
    return base.parent if base.name == "data" and "/" in base.path else base


def _refuse_table_formats(base: Location, below: list[Location]) -> None:
    messages = list(map(why_not_plain, [base, *below]))
    if _table_root(base) != base:
        with suppress(InputError, OSError):  # The user may have no right to look above the input.
            messages.append(why_not_plain(_table_root(base)))
    if message := next(filter(None, messages), None):
        raise InputError(message)


def _matching_files(location: Location, base: Location) -> list[fs.FileInfo] | None:
    """None if nothing matches, not even an empty folder."""
    matches = [base.path] if base == location else ArrowFSWrapper(base.filesystem).glob(location.path)
    entries = [entry for entry in base.filesystem.get_file_info(matches) if entry.type != fs.FileType.NotFound]
    inside = [found for entry in entries if not entry.is_file for found in base.at(entry.path).entries(recursive=True)]
    return [file for file in entries + inside if file.is_file] if entries else None


def list_files(given: str, output: str | None) -> dict[str, Names]:
    """Each file's path and names. Results and the `output` are left out, as are the empty files that Hive writes."""
    location = Location.of(given)
    if location.is_file():
        return {location.path: ()}
    base = glob_base(location)
    matching = _matching_files(location, base)
    if matching is None:
        raise InputError(f"The input {given} does not exist. Give a file, a folder of them or a glob.")
    files = {file.path: PurePosixPath(file.path).relative_to(base.path).parts for file in matching if file.size}
    files = {path: names for path, names in sorted(files.items()) if _is_data(names)}

    below = {names[:depth] for names in files.values() for depth in range(1, len(names))}
    folders = [base / "/".join(names) for names in sorted(below) if not _is_partition(names[-1])]
    _refuse_table_formats(base, folders)
    ours = [folder for folder in folders if _is_result(folder) or (output and folder == Location.of(output))]
    files = {path: names for path, names in files.items() if not any(own.holds(base.at(path)) for own in ours)}
    if not files:
        raise InputError(f"The input {given} holds no files. Give a file, a folder of them or a glob.")
    return files
