"""Keeping a second run away from an output. Neither lock outlasts a killed process."""

import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from filelock import FileLock, Timeout

from address_align.errors import AlignError
from address_align.location import Location
from address_align.s3 import read_versioned, write_if_unchanged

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
    assert file.store
    read = partial(read_versioned, file.store, file.path)
    write = partial(write_if_unchanged, file.store, file.path)
    name = uuid.uuid4().hex
    stop = threading.Event()

    def confirm() -> None:
        if not read().text.startswith(name):
            raise _taken(output)

    def beat() -> None:
        while not stop.wait(_BEAT_SECONDS):
            with suppress(OSError):
                held = read()
                if held.text.startswith(name):
                    write(f"{name} {time.monotonic()}", held.tag)

    seen = read()
    for _ in range(_SILENT_BEATS if seen.text else 0):
        time.sleep(_BEAT_SECONDS)
        if read() != seen:
            raise _taken(output)
    if not write(name, seen.tag):
        raise _taken(output)
    time.sleep(_BEAT_SECONDS)  # Where a store ignores the condition, the later of two writes wins.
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
