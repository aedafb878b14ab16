"""Giving a new result the permissions that the user gave the last one. They may be what keeps its addresses private."""

import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path


def copy_access(source: Path, target: Path) -> None:
    if hasattr(os, "chown"):  # Windows has no groups of this kind.
        with suppress(PermissionError, LookupError):
            shutil.chown(target, group=source.stat().st_gid)
    mode = stat.S_IMODE(source.stat().st_mode)
    # The owner must still be able to swap a folder in, and later to remove it.
    target.chmod(mode | stat.S_IRWXU if target.is_dir() else mode)


def _strictest(paths: list[Path]) -> Path | None:
    return min(paths, key=lambda path: stat.S_IMODE(path.stat().st_mode).bit_count(), default=None)


def copy_modes(earlier: Path, fresh: Path, usual_file: Path | None = None) -> None:
    """A file or folder that is new takes after the strictest of its kind that stood beside it."""
    beside = [path for path in earlier.iterdir() if not path.is_symlink()]
    usual_file = _strictest([path for path in beside if path.is_file()]) or usual_file
    usual_folder = _strictest([path for path in beside if path.is_dir()]) or earlier
    for path in fresh.iterdir():
        before = earlier / path.name
        if path.is_dir():
            copy_modes(before if before.is_dir() else usual_folder, path, usual_file)
        elif model := before if before.is_file() else usual_file:
            copy_access(model, path)
    copy_access(earlier, fresh)
