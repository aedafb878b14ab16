"""The result folder: built beside its final place, and moved there when it is whole."""

import json
import shutil
import tempfile
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from address_align.errors import InputError

FORMAT = "address-align result"
FORMAT_VERSION = 1
TABLES = ("records", "entities", "pairs")


def local_path(location: str) -> Path:
    if "://" in location:
        raise InputError(
            f"{location} is a URI, and only local paths are written. Give --output a local or mounted path."
        )
    return Path(location).expanduser().resolve()


def _beside(output: Path) -> Path:
    return output.with_name(f".{output.name}.{uuid.uuid4().hex[:8]}")


@contextmanager
def _writing_to(output: Path) -> Iterator[None]:
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise InputError(f"Cannot write to {output.parent}: {error.strerror}. Choose another --output.") from None


def default_output(location: str) -> Path:
    """addresses.parquet gives addresses.aligned beside it; a glob is named after its folder."""
    path = Path(location).expanduser().absolute()
    while not path.exists() and any(character in str(path) for character in "*?["):
        path = path.parent
    path = path.resolve() if path.name == ".." else path
    return path.parent / f"{path.stem if path.is_file() else path.name}.aligned"


def read_run(folder: Path) -> dict[str, Any] | None:
    """The folder's run.json, or None if the folder is no result."""
    try:
        run = json.loads((folder / "run.json").read_text(encoding="utf-8"))
    except (OSError, ValueError):
        return None
    if not isinstance(run, dict) or run.get("format") != FORMAT:
        return None
    if run["format_version"] > FORMAT_VERSION:
        raise InputError(f"{folder} was written by a newer address-align. Upgrade, or choose another --output.")
    return run


def write_run(folder: Path, facts: dict[str, Any]) -> dict[str, Any]:
    run = {"format": FORMAT, "format_version": FORMAT_VERSION} | facts
    (folder / "run.json").write_text(json.dumps(run, ensure_ascii=False, indent=2) + "\n", encoding="utf-8")
    return run


def write_part(table_folder: Path, name: str, tables: Iterable[pa.Table], schema: pa.Schema) -> None:
    if not table_folder.is_dir():
        raise InputError(
            f"A worker cannot see {table_folder.parent}. On a cluster, put --output on storage that all nodes share."
        )
    with pq.ParquetWriter(table_folder / f"part-{name}.parquet", schema, compression="zstd") as writer:
        for table in tables:
            writer.write_table(table)


def check_output(output: Path, inputs: Sequence[Path]) -> None:
    if any(file.is_relative_to(output) for file in inputs):
        raise InputError(f"The input lies inside the output folder {output}. Choose another --output.")
    if output.exists() and not (output.is_dir() and (not any(output.iterdir()) or read_run(output))):
        raise InputError(f"{output} exists and is not an earlier result. Choose a new or empty folder for --output.")


def model_output(location: str | None) -> Path:
    if location is None:
        raise InputError("No output was given. Pass --output with a new folder for the model.")
    output = local_path(location)
    if output.exists() and not (output.is_dir() and not any(output.iterdir())):
        raise InputError(f"{output} exists, and a model is never written over anything. Give --output a new folder.")
    with _writing_to(output), tempfile.TemporaryFile(dir=output.parent):  # Better to learn it now than after training.
        return output


@contextmanager
def building(output: Path, tables: Sequence[str] = TABLES) -> Iterator[Path]:
    """A folder to write into, which takes the place of `output` unless the block fails."""
    fresh, old = _beside(output), _beside(output)
    with _writing_to(output):
        fresh.mkdir()
        for name in tables:
            (fresh / name).mkdir()
    try:
        yield fresh
        if output.exists():
            _keep_users_files(output, fresh)
            output.rename(old)
        fresh.rename(output)
        shutil.rmtree(old, ignore_errors=True)
    finally:
        shutil.rmtree(fresh, ignore_errors=True)


@contextmanager
def building_file(output: Path, inputs: Sequence[Path]) -> Iterator[Path]:
    """Like `building`, for a single file."""
    if output in inputs or output.is_dir():
        raise InputError(
            f"{output} is {'a folder' if output.is_dir() else 'the input'}. Give --output another file name."
        )
    fresh = _beside(output)
    with _writing_to(output):
        fresh.touch()
    try:
        yield fresh
        fresh.replace(output)
    finally:
        fresh.unlink(missing_ok=True)


def _keep_users_files(earlier: Path, fresh: Path) -> None:
    for entry in earlier.iterdir():
        if not (fresh / entry.name).exists():
            copy = shutil.copytree if entry.is_dir() else shutil.copy2
            copy(entry, fresh / entry.name)
