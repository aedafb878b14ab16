"""Actors that hold a GPU for one step. They only run the batches that the step's CPU workers have made ready."""

import random
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import ray

from address_align.engine.ray_settings import count_of, wait_for_worker
from address_align.engine.steps import GpuWork
from address_align.onnx_runtime import RunBatches

_BATCHES_AHEAD = 2  # A worker prepares its next batch while these run.
_SECONDS_FOR_THE_REST = 10


# If its node is lost, a restart would wait for ever for that GPU. So the plan fails, and is tried again on those left.
@ray.remote(num_cpus=0, max_restarts=0)
class _GpuActor:
    def __init__(self, start: Callable[[], Callable[[Any], Any]]) -> None:
        self.start = start
        self.run_batch: Callable[[Any], Any] | None = None

    def is_placed(self) -> bool:
        return True

    def run(self, batch: Any) -> Any:
        if self.run_batch is None:  # Not in __init__, where Ray would hide the error behind a dead actor.
            self.run_batch = self.start()
        return self.run_batch(batch)


def _run_batches(actors: list[Any], batches: Iterable[Any]) -> Iterator[Any]:
    running: deque[ray.ObjectRef] = deque()
    for batch in batches:
        running.append(random.choice(actors).run.remote(batch))
        if len(running) > _BATCHES_AHEAD:
            yield ray.get(running.popleft())
    yield from map(ray.get, running)


def _placed(actors: list[Any]) -> list[Any]:
    """At least one. Another job may hold some of the GPUs, and a batch for an actor without one would wait for ever."""
    answers = {actor.is_placed.remote(): actor for actor in actors}
    ray.wait(list(answers))
    ready, _ = ray.wait(list(answers), num_returns=len(answers), timeout=_SECONDS_FOR_THE_REST)
    return [answers[answer] for answer in ready]


@contextmanager
def gpu_actors(work: GpuWork) -> Iterator[RunBatches]:
    """On all the GPUs that are free now. They are given back when the step ends."""
    wait_for_worker(work.share)
    options = _GpuActor.options(num_gpus=work.share)  # type: ignore[attr-defined]
    actors = [options.remote(work.start) for _ in range(max(count_of("GPU"), 1) * work.actors_per_gpu)]
    try:
        placed = _placed(actors)
        for actor in set(actors) - set(placed):
            ray.kill(actor)
        yield partial(_run_batches, placed)
    finally:
        for actor in actors:
            ray.kill(actor)
