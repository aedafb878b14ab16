"""Running tasks on Ray. Tasks are plain functions that read and write files, and know nothing of Ray."""

import errno
import logging
import os
import warnings
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

import pyarrow as pa
import ray
from ray import exceptions
from ray.exceptions import RayError, RayTaskError

from address_align.errors import AlignError
from address_align.flows.progress import Progress
from address_align.flows.runtime import RETRIES
from address_align.settings import Settings

Task = Callable[[], int | None]
ToolTask = Callable[[Any], int | None]
CRASHES = (
    exceptions.WorkerCrashedError,
    exceptions.RayActorError,
    exceptions.OutOfMemoryError,
    exceptions.NodeDiedError,
    exceptions.LocalRayletDiedError,
)


@ray.remote(max_retries=0)  # Whatever other number is given, Ray retries for ever a task that it killed for memory.
def _call(task: Task) -> int:
    return task() or 0


@ray.remote(num_cpus=1)
class _Holder:
    """An actor that makes a tool once, and hands it to each task."""

    def make(self, make_tool: Callable[[], Any]) -> None:
        self.tool = make_tool()

    def call(self, task: ToolTask) -> int | None:
        return task(self.tool)


class Engine:
    """Ray Data reads. The later passes are Ray's own tasks and actors, which start sooner and leave no gaps."""

    def __init__(self, settings: Settings, progress: Progress) -> None:
        self.progress = progress
        cores = max(int(ray.cluster_resources().get("CPU", 1)), 1)
        self.workers = min(settings.workers or cores, cores)
        self._in_flight = self.workers if self.workers < cores else 2 * cores

    def read(self, tasks: Iterable[Task]) -> None:
        import ray.data

        refs = list(map(ray.put, tasks))

        def read_chunks(numbers: pa.Table) -> pa.Table:
            for number in numbers[0].to_pylist():
                ray.get(refs[number])()
            return numbers

        with _quiet_ray_data():
            chunks = ray.data.from_arrow([pa.table({"chunk": [number]}) for number in range(len(refs))])
            pool = ray.data.TaskPoolStrategy(size=self.workers)
            # Ray Data's default is to retry for ever, also a batch that always kills its worker.
            done = chunks.map_batches(
                read_chunks, batch_format="pyarrow", batch_size=1, compute=pool, max_retries=RETRIES
            )
            for _ in done.iter_batches(batch_size=None, prefetch_batches=0):
                self.progress.step()

    def run(self, tasks: Iterable[Task]) -> int:
        """Run the tasks, and add up what they return."""
        waiting, total = iter(tasks), 0
        running = {_call.remote(task): (task, 0) for task in islice(waiting, self._in_flight)}
        try:
            while running:
                (done,), _ = ray.wait(list(running))
                task, crashes = running.pop(done)
                try:
                    total += ray.get(done)
                except CRASHES:
                    if crashes == RETRIES:
                        raise
                    running[_call.remote(task)] = task, crashes + 1
                else:
                    running |= {_call.remote(task): (task, 0) for task in islice(waiting, 1)}
                    self.progress.step()
        finally:
            for unfinished in running:
                ray.cancel(unfinished, force=True)
        return total

    def run_in_actors(self, tasks: Iterable[ToolTask], make_tool: Callable[[], Any], actors: int, gpus: float) -> int:
        """Only an actor that has started gets a task, so one that has no node to start on holds nothing up."""
        waiting, crashes, total = deque(tasks), Counter[object](), 0
        busy: dict[ray.ObjectRef, tuple[Any, ToolTask | None]] = {}

        def start() -> None:
            actor = _Holder.options(num_gpus=gpus).remote()  # type: ignore[attr-defined]
            busy[actor.make.remote(make_tool)] = actor, None

        try:
            for _ in range(min(actors, len(waiting))):
                start()
            while waiting or any(task for _, task in busy.values()):
                (done,), _ = ray.wait(list(busy))
                actor, task = busy[done]
                try:
                    total += ray.get(done) or 0
                except CRASHES:
                    ray.kill(actor)  # One that was only out of reach may still be writing.
                    crashes[task] += 1
                    if crashes[task] > RETRIES * (1 if task else actors):
                        raise
                    waiting.extendleft([task] if task else [])
                    start()
                else:
                    if task:
                        self.progress.step()
                    if waiting:
                        task = waiting.popleft()
                        busy[actor.call.remote(task)] = actor, task
                    else:
                        ray.kill(actor)
                del busy[done]
        finally:
            for actor, _ in busy.values():
                ray.kill(actor)
        return total


@contextmanager
def _quiet_ray_data() -> Iterator[None]:
    """Without its bars and logs. The caller's own settings are back afterwards."""
    logger = logging.getLogger("ray.data")
    level = logger.level
    logger.setLevel(logging.CRITICAL + 1)
    try:
        with warnings.catch_warnings(action="ignore"):
            context = ray.data.DataContext.get_current().copy()
            context.enable_progress_bars = context.print_on_execution_start = False
            context.raise_original_map_exception = True
            with ray.data.DataContext.current(context):
                yield
    finally:
        logger.setLevel(level)


def _root_cause(error: BaseException) -> BaseException:
    cause = error.cause if isinstance(error, RayTaskError) else error.__cause__
    final = type(error).__module__ == AlignError.__module__ or isinstance(error, CRASHES)
    return error if cause is None or final else _root_cause(cause)


def _explained(error: RayError, stage: str) -> BaseException:
    cause = _root_cause(error)
    if isinstance(cause, AlignError):
        return cause
    if isinstance(cause, OSError) and cause.errno in (errno.ENOSPC, errno.EDQUOT):
        return OSError(cause.errno, os.strerror(cause.errno))
    if isinstance(cause, CRASHES):
        return AlignError(
            f"A batch of the {stage} stage killed its worker {RETRIES + 1} times. "
            "If memory ran out, lower workers or partition_rows in the config."
        )
    first_line = str(cause).strip().partition("\n")[0]
    return AlignError(f"A worker failed in the {stage} stage: {type(cause).__name__}: {first_line}")


@contextmanager
def engine(settings: Settings, progress: Progress) -> Iterator[Engine]:
    """Turns Ray's failures into one line each."""
    try:
        yield Engine(settings, progress)
    except RayError as error:
        raise _explained(error, next(reversed(progress.stages), "first")) from error
