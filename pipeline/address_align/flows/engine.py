"""Running tasks through Ray Data. Tasks are plain functions that read and write files, and know nothing of Ray."""

import errno
import logging
import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import ray
from ray.data import ActorPoolStrategy, DataContext, Dataset, TaskPoolStrategy
from ray.exceptions import RayActorError, RayError, RayTaskError, WorkerCrashedError

from address_align.errors import AlignError
from address_align.flows.progress import Progress
from address_align.settings import Settings

# Ray Data's default is to retry for ever, also a batch that always kills its worker.
_RETRIES = 3
_CRASHES = (WorkerCrashedError, RayActorError)


class _Runner:
    """Takes batches that hold a task's number. As an actor, it hands each task the tool that it made at its start."""

    def __init__(self, tasks: list[ray.ObjectRef], make_tool: Callable[[], Any] | None = None) -> None:
        self.tasks, self.make_tool, self.tools = tasks, make_tool, []  # type: ignore[var-annotated]

    def __call__(self, batch: pa.Table) -> pa.Table:
        if self.make_tool and not self.tools:  # Not in __init__, whose errors Ray would only retry.
            self.tools.append(self.make_tool())
        return pa.table({"count": [ray.get(self.tasks[number])(*self.tools) or 0 for number in batch[0].to_pylist()]})


class Engine:
    def __init__(self, settings: Settings, progress: Progress) -> None:
        self.progress = progress
        cores = int(ray.cluster_resources().get("CPU", 1))
        self.workers = max(min(settings.workers or cores, cores), 1)

    def _total(self, dataset: Dataset) -> int:
        total = 0
        for batch in dataset.iter_batches(batch_size=None, prefetch_batches=0):
            total += int(batch["count"].sum())
            self.progress.step()
        return total

    def _numbered(self, tasks: Iterable[Callable[..., int | None]]) -> tuple[list[ray.ObjectRef], Dataset]:
        refs = list(map(ray.put, tasks))
        return refs, ray.data.from_arrow([pa.table({"task": [number]}) for number in range(len(refs))])

    def run(self, tasks: Iterable[Callable[[], int | None]], gpus: float = 0) -> int:
        """Run one or more tasks, and add up what they return."""
        refs, numbers = self._numbered(tasks)
        runner = _Runner(refs)
        return self._total(
            numbers.map_batches(
                lambda batch: runner(batch),
                batch_format="pyarrow",
                batch_size=1,
                compute=TaskPoolStrategy(size=self.workers),
                num_gpus=gpus or None,
                max_retries=_RETRIES,
            )
        )

    def run_in_actors(
        self, tasks: Iterable[Callable[[Any], int | None]], make_tool: Callable[[], Any], actors: int, gpus: float
    ) -> int:
        refs, numbers = self._numbered(tasks)
        size = min(actors, len(refs))
        return self._total(
            numbers.map_batches(
                _Runner,
                fn_constructor_args=(refs, make_tool),
                batch_format="pyarrow",
                batch_size=1,
                # A pool that may shrink to one goes on when a node is lost.
                compute=ActorPoolStrategy(
                    min_size=1, initial_size=size, max_size=size, max_tasks_in_flight_per_actor=2
                ),
                num_cpus=1,
                num_gpus=gpus,
                max_restarts=_RETRIES,
                max_task_retries=_RETRIES,
            )
        )


def _root_cause(error: BaseException) -> BaseException:
    cause = error.cause if isinstance(error, RayTaskError) else error.__cause__
    final = type(error).__module__ == AlignError.__module__ or isinstance(error, _CRASHES)
    return error if cause is None or final else _root_cause(cause)


def _explained(error: RayError, stage: str) -> BaseException:
    cause = _root_cause(error)
    if isinstance(cause, AlignError):
        return cause
    if isinstance(cause, OSError) and cause.errno in (errno.ENOSPC, errno.EDQUOT):
        return OSError(cause.errno, os.strerror(cause.errno))
    if isinstance(cause, _CRASHES):
        return AlignError(
            f"A batch of the {stage} stage killed its worker {_RETRIES + 1} times. "
            "If memory ran out, lower workers or partition_rows in the config."
        )
    first_line = str(cause).strip().partition("\n")[0]
    return AlignError(f"A worker failed in the {stage} stage: {type(cause).__name__}: {first_line}")


@contextmanager
def engine(settings: Settings, progress: Progress) -> Iterator[Engine]:
    """Ray Data without its bars and logs. The caller's own Ray settings are back afterwards."""
    context = DataContext.get_current().copy()
    context.enable_progress_bars = context.print_on_execution_start = False
    context.raise_original_map_exception = True
    logger = logging.getLogger("ray.data")
    level = logger.level
    logger.setLevel(logging.CRITICAL + 1)
    try:
        with DataContext.current(context), warnings.catch_warnings(action="ignore"):
            yield Engine(settings, progress)
    except RayError as error:
        raise _explained(error, next(reversed(progress.stages), "first")) from error
    finally:
        logger.setLevel(level)
