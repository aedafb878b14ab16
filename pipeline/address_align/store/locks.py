"""Keeping a second run away from an output. Neither lock outlasts a killed process."""

import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from filelock import FileLock, Timeout

from address_align.errors import AlignError
from address_align.location import Location

_BEAT_SECONDS = 2
_SILENT_BEATS = 5


def _taken(output: Location) -> AlignError:
    return AlignError(f"Another run is writing {output}. Wait for it to end, or choose another --output.")


@contextmanager
def _file_lock(file: Location, output: Location) -> Iterator[Callable[[], None]]:
    lock = FileLock(file.path, blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise _taken(output) from None
    try:
        yield lambda: None
    finally:
        lock.release()


@contextmanager
def _lease(file: Location, output: Location) -> Iterator[Callable[[], None]]:
    """S3 has no locks. The holder keeps rewriting a file, and a newcomer watches it, so no clocks are compared."""
    name, stop = uuid.uuid4().hex, threading.Event()

    def content() -> str:
        return file.read_text() if file.exists() else ""

    def confirm() -> None:
        if not content().startswith(name):
            raise _taken(output)

    def beat() -> None:
        while not stop.wait(_BEAT_SECONDS):
            with suppress(OSError, AlignError):
                confirm()
                file.write_text(f"{name} {time.monotonic()}")

    if seen := content():
        for _ in range(_SILENT_BEATS):
            time.sleep(_BEAT_SECONDS)
            if content() != seen:
                raise _taken(output)
    file.write_text(name)
    time.sleep(_BEAT_SECONDS)  # Of two runs that start together, the later write wins.
    confirm()
    heart = threading.Thread(target=beat, daemon=True)
    heart.start()
    try:
        yield confirm
    finally:
        stop.set()
        heart.join()
        with suppress(OSError, AlignError):
            confirm()
            file.remove()


@contextmanager
def locked(file: Location, output: Location) -> Iterator[Callable[[], None]]:
    """Yields a function that raises if the lock has been lost since."""
    with (_file_lock if file.is_local else _lease)(file, output) as confirm:
        yield confirm
