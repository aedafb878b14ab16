"""Putting one local folder in the place of another, so that a reader or a crash finds one of them whole."""

import ctypes
import os
import sys
from pathlib import Path

_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


def _exchanged(one: Path, other: Path) -> bool:
    """Python has no call for Linux's atomic exchange. NFS, for one, does not support it."""
    rename = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    return rename is not None and not rename(_AT_FDCWD, bytes(one), _AT_FDCWD, bytes(other), _RENAME_EXCHANGE)


def _aside(output: Path) -> Path:
    return output.with_name(f".{output.name}.earlier")


def _flush(folder: Path) -> None:
    for path in folder.rglob("*") if os.name == "posix" else ():
        if not path.is_symlink():
            descriptor = os.open(path, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)


def swap_in(fresh: Path, output: Path) -> None:
    """Afterwards, `fresh` holds what `output` held."""
    _flush(fresh)
    if not output.exists():
        fresh.rename(output)
    elif not _exchanged(fresh, output):
        output.rename(_aside(output))
        try:
            fresh.rename(output)
        finally:
            recover(output, fresh)


def recover(output: Path, discard: Path) -> None:
    """Undo or finish a swap in two renames that was cut short."""
    if _aside(output).exists():
        _aside(output).rename(discard if output.exists() else output)
