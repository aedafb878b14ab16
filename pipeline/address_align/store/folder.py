"""The result folder: what may be replaced, run.json, and how a result appears whole."""

import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from address_align.errors import InputError
from address_align.location import Location, glob_base
from address_align.store.modes import copy_access, copy_modes
from address_align.store.swap import recover, swap_in
from address_align.store.workspace import WORK, Workspace, workspace

FORMAT = "address-align result"
FORMAT_VERSION = 3
STATE = "_state"
DATE = r"\d{4}-\d\d-\d\d(?:\.\d{3})?"  # A day's second update is in 2026-12-31.002.
SUGGESTED = "suggested_synonyms"
EARLIER_RECORDS = "earlier_records"
_OURS = {
    "records", EARLIER_RECORDS, "entities", "pairs", "changes", "aliases", SUGGESTED, "links", STATE, "run.json",
    "report.html", "assignments", "buildings", "sites",
}  # fmt: skip


def default_output(given: str, suffix: str = ".aligned") -> Location:
    """addresses.parquet gives addresses.aligned beside it; a glob is named after its folder."""
    source = Location.of(given)
    if source.is_local:  # Beside a link, not beside its target, which may be another file each night.
        source = source.at(Path(os.path.normpath(Path(given).expanduser().absolute())).as_posix())
    source = glob_base(source)
    if not source.is_local and "/" not in source.path:
        raise InputError(f"{given} is a whole bucket, so there is no place beside it. Pass --output.")
    name = PurePosixPath(source.name.removesuffix(".gz")).stem if source.is_file() else source.name
    return Location.of(str(source.parent / (name + suffix)))


def read_run(folder: Location) -> dict[str, Any] | None:
    """The folder's run.json, or None if the folder is no result."""
    try:
        run = json.loads((folder / "run.json").read_text()) if (folder / "run.json").is_file() else None
    except ValueError:
        return None
    if not isinstance(run, dict) or run.get("format") != FORMAT or not isinstance(run.get("format_version"), int):
        return None
    if run["format_version"] > FORMAT_VERSION:
        raise InputError(f"{folder} was written by a newer address-align. Upgrade, or choose another --output.")
    return run


def dated_results(root: Location) -> list[str]:
    """The names of the whole results that the nightly job has written there, the oldest first."""
    dated = (entry.base_name for entry in root.entries() if re.fullmatch(DATE, entry.base_name))
    return sorted(name for name in dated if read_run(root / name))


def write_run(folder: Location, facts: dict[str, Any]) -> None:
    run = {"format": FORMAT, "format_version": FORMAT_VERSION} | facts
    (folder / "run.json").write_text(json.dumps(run, ensure_ascii=False, indent=2) + "\n")


def part_file(table_folder: Location, number: int) -> Location:
    return table_folder / f"part-{number:06}.parquet"


def write_part(table_folder: Location, number: int, tables: Iterable[pa.Table], schema: pa.Schema) -> None:
    with (
        part_file(table_folder, number).writer() as file,
        pq.ParquetWriter(file, schema, compression="zstd") as writer,
    ):
        for table in tables:
            writer.write_table(table)


def _check_output(output: Location, command: str, inputs: Sequence[Location]) -> None:
    if any(map(output.holds, inputs)):
        raise InputError(f"The input lies inside the output folder {output}. Choose another --output.")
    if output.is_local and os.path.ismount(output.path):
        raise InputError(f"{output} is a mount point, which cannot be swapped. Give --output a folder inside it.")
    earlier = read_run(output)
    if earlier and not output.is_local:
        raise InputError(
            f"{output} already holds a result, and S3 cannot swap one. "
            f"Give --output a new prefix{', and pass this one as --previous' * (command == 'run')}."
        )
    if earlier and earlier.get("command", "run") != command:
        raise InputError(f"{output} holds the result of another command than align {command}. Choose another --output.")
    names = {output.name} if output.is_file() else {entry.base_name for entry in output.entries()}
    unfinished = WORK in names and not output.is_local
    if names and not earlier and not unfinished:
        raise InputError(f"{output} exists and is not an earlier result. Choose a new or empty folder for --output.")


@contextmanager
def building_result(
    output: Location, command: str, inputs: Sequence[Location], last: Location | None = None
) -> Iterator[tuple[Workspace, Location]]:
    """A workspace, and the folder to write the result into. The block writes run.json last.

    The result gets the permissions of the one that it replaces, or else those of the `last` one.
    """
    _check_output(output, command, inputs)
    with workspace(output, inside=not output.is_local) as work:
        if output.is_local:
            recover(Path(output.path), Path(work.folder.path, "earlier"))
        _check_output(output, command, inputs)  # Another run may have ended while this one waited.
        if not output.is_local:
            _clear(output)
        fresh = work.new_folder("result") if output.is_local else output
        try:
            yield work, fresh
        except BaseException:
            if not output.is_local:
                work.confirm_lock()
                _clear(output)
            raise
        if output.is_local:
            like = output if output.exists() else last
            if like and like.is_local and like.exists():
                copy_modes(Path(like.path), Path(fresh.path))
            _keep_users_files(Path(output.path), Path(fresh.path), read_run(output) or {})
            swap_in(Path(fresh.path), Path(output.path))


def _clear(output: Location) -> None:
    """The tables of an unfinished result in S3."""
    for entry in sorted(output.entries(), key=lambda entry: entry.base_name != "run.json"):
        if entry.base_name in _OURS or PurePosixPath(entry.base_name).stem in _OURS:
            (output / entry.base_name).remove()


def _keep_users_files(earlier: Path, fresh: Path, run: dict[str, Any]) -> None:
    if not earlier.exists():
        return
    copies = {f"{table}.{run.get('settings', {}).get('output_format')}" for table in ("records", "links")}
    for entry in earlier.iterdir():
        if entry.name in _OURS | copies:
            continue
        if (fresh / entry.name).exists():
            raise InputError(f"{entry} is your own file, and would be written over. Move it, and run again.")
        if entry.is_dir() and not entry.is_symlink():
            shutil.copytree(entry, fresh / entry.name, symlinks=True)
        else:
            shutil.copy2(entry, fresh / entry.name, follow_symlinks=False)


@contextmanager
def building_file(output: Location, inputs: Sequence[Location]) -> Iterator[tuple[Workspace, Location]]:
    """A workspace, and a file in it that takes the place of `output` unless the block fails."""
    if output in inputs or (output.exists() and not output.is_file()):
        raise InputError(f"{output} is {'the input' if output in inputs else 'a folder'}. Give --output another name.")
    with workspace(output) as work:
        fresh = work.new_folder("result") / output.name
        yield work, fresh
        if output.is_local and output.exists():
            copy_access(Path(output.path), Path(fresh.path))
        output.filesystem.move(fresh.path, output.path)
