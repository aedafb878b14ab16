"""A run's work folder: finished stages to resume from, and the result until it is whole."""

import json
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from address_align.errors import InputError
from address_align.tables.location import Location, refuse_s3_error
from address_align.tables.locks import locked

WORK = "_work"
_LOCK = "lock"


def _sizes(folder: Location) -> dict[str, int]:
    return {entry.base_name: entry.size for entry in folder.entries()}


class Workspace:
    def __init__(self, folder: Location, confirm_lock: Callable[[], None]) -> None:
        self.folder, self.confirm_lock = folder, confirm_lock
        self.done = False

    def new_folder(self, name: str) -> Location:
        """Never one of an earlier attempt, whose tasks may still be writing."""
        return (self.folder / f"{name}-{uuid.uuid4().hex[:8]}").make_folder()

    def _marker(self, stage: str) -> dict:
        try:
            return json.loads((self.folder / f"{stage}.json").read_text())
        except (FileNotFoundError, ValueError):
            return {}

    def finished(self, stage: str, key: str) -> tuple[Location, dict[str, float]] | None:
        """The stage's files and counts, if they were made under `key` and are still whole."""
        marker = self._marker(stage)
        if marker.get("key") == key and _sizes(self.folder / marker["folder"]) == marker["sizes"]:
            return self.folder / marker["folder"], marker["counts"]
        return None

    def finish(self, stage: str, key: str, folder: Location, counts: dict[str, float]) -> None:
        marker = {"key": key, "folder": folder.name, "sizes": _sizes(folder), "counts": counts}
        (self.folder / f"{stage}.json").write_text(json.dumps(marker))

    def sweep(self) -> bool:
        """Remove all that no later run can resume from. True if something is left."""
        names = [entry.base_name for entry in self.folder.entries()]
        markers = {name: self._marker(name.removesuffix(".json")) for name in names if name.endswith(".json")}
        kept = {
            each for name, marker in markers.items() if marker and not self.done for each in (name, marker["folder"])
        }
        for name in set(names) - kept - {_LOCK}:
            (self.folder / name).remove()
        return bool(kept)


@contextmanager
def workspace(output: Location, inside: bool = False) -> Iterator[Workspace]:
    """Locks `output`. The folder is beside it or `inside` it, and outlasts the block only to be resumed from."""
    folder = output / WORK if inside else output.parent / f".{output.name}.work"
    with ExitStack() as stack:
        try:
            folder.make_folder()
            work = Workspace(folder, stack.enter_context(locked(folder / _LOCK, output)))
        except OSError as error:
            refuse_s3_error(error, folder.parent)
            cause = error.strerror or error
            raise InputError(f"Cannot write to {folder.parent}: {cause}. Choose another --output.") from None
        try:
            work.sweep()
            yield work
            work.done = True
        finally:
            work.confirm_lock()
            resumable = work.sweep()
            if not resumable and folder.is_local:
                Path(folder.path, _LOCK).unlink(missing_ok=True)
                with suppress(OSError):  # The next run has already begun.
                    Path(folder.path).rmdir()
            elif not resumable:
                stack.close()
                folder.remove()
