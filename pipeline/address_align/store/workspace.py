"""A run's work folder: finished steps to resume from, and the result until it is whole."""

import stat
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from address_align.errors import InputError
from address_align.location import Location
from address_align.s3 import refuse_s3_error
from address_align.store.checkpoints import MARKER
from address_align.store.locks import locked

WORK = "_work"
_LOCK = "lock"
_STEPS = "steps-"


class Workspace:
    def __init__(self, folder: Location, confirm_lock: Callable[[], None]) -> None:
        self.folder = folder
        self.confirm_lock = confirm_lock
        self.is_spent = False  # Nothing in it is worth resuming from.

    def _names(self) -> list[str]:
        return [entry.base_name for entry in self.folder.entries()]

    def new_folder(self, name: str) -> Location:
        """Never one of an earlier attempt, whose tasks may still be writing. No later run resumes from it."""
        return (self.folder / f"{name}-{uuid.uuid4().hex[:8]}").make_folder()

    def steps_folder(self, key: str) -> Location:
        """The checkpoints of the runs that have this key. Those of any other key are stale, and are removed."""
        for name in self._names():
            if name.startswith(_STEPS) and name != _STEPS + key:
                (self.folder / name).remove()
        return (self.folder / (_STEPS + key)).make_folder()

    def _can_be_resumed(self, name: str) -> bool:
        if self.is_spent or not name.startswith(_STEPS):
            return False
        return any(entry.base_name.endswith(MARKER) for entry in (self.folder / name).entries(recursive=True))

    def sweep(self) -> bool:
        """Remove all that no later run can resume from. True if something is left."""
        names = set(self._names()) - {_LOCK}
        kept = set(filter(self._can_be_resumed, names))
        for name in names - kept:
            (self.folder / name).remove()
        return bool(kept)


@contextmanager
def workspace(output: Location, inside: bool = False) -> Iterator[Workspace]:
    """Locks `output`. The folder is beside it or `inside` it, and outlasts the block only to be resumed from.

    On a disk, it is for its owner alone.
    """
    folder = output / WORK if inside else output.parent / f".{output.name}.work"
    with ExitStack() as stack:
        try:
            folder.make_folder()
            if folder.is_local:
                Path(folder.path).chmod(stat.S_IRWXU | Path(folder.path).stat().st_mode & stat.S_ISGID)
            work = Workspace(folder, stack.enter_context(locked(folder / _LOCK, output)))
        except OSError as error:
            refuse_s3_error(error, folder.parent)
            cause = error.strerror or error
            raise InputError(f"Cannot write to {folder.parent}: {cause}. Choose another --output.") from None
        try:
            work.sweep()
            yield work
            work.is_spent = True
        finally:
            work.confirm_lock()
            resumable = work.sweep()
            if not resumable and folder.is_local:
                if sys.platform == "win32":  # There, a file that is open cannot be removed.
                    stack.close()
                with suppress(OSError):  # The next run has already begun.
                    Path(folder.path, _LOCK).unlink(missing_ok=True)
                    Path(folder.path).rmdir()
            elif not resumable:
                stack.close()
                folder.remove()
