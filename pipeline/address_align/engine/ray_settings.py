"""How Ray Data is set up for a step, what the user is told while it waits, and how its failures are put in words."""

import errno
import logging
import os
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import ray
import ray.data
from ray import exceptions
from ray.data.context import ShuffleStrategy

from address_align.engine.runtime import RETRIES
from address_align.errors import AlignError

CRASHES = (
    exceptions.WorkerCrashedError,
    exceptions.RayActorError,
    exceptions.OutOfMemoryError,
    exceptions.NodeDiedError,
    exceptions.LocalRayletDiedError,
)
_SECONDS_BEFORE_SAYING = 5
_SECONDS_BETWEEN_LOOKS = 0.05
_SHUFFLED_AT_ONCE = 32 << 20  # bytes; a task needs several times this in memory


def count_of(resource: str) -> int:
    """How many the cluster has now, also those that other jobs hold."""
    return int(ray.cluster_resources().get(resource, 0))


@contextmanager
def data_context(workers: int | None) -> Iterator[None]:
    """The caller's own settings are back afterwards."""
    context = ray.data.DataContext.get_current().copy()
    context.enable_progress_bars = False
    context.print_on_execution_start = False
    context.raise_original_map_exception = True
    context.max_errored_blocks = 0
    context.memory_usage_poll_interval_s = None  # It would start a thread in each task.
    context.shuffle_strategy = ShuffleStrategy.SHUFFLE_V2  # The sorting ones cannot repartition by key.
    context.target_max_block_size = None  # A block that was split would no longer hold whole partitions.
    context.shuffle_input_batch_bytes = _SHUFFLED_AT_ONCE
    context.shuffle_compression = "none"  # Parcels are compressed already.
    context.execution_no_progress_timeout_s = -1  # A run may wait long for a node, or for others' GPUs.
    # Ray Data would keep a core back for each operator of the plan. Without that, Ray queues the tasks itself.
    context.op_resource_reservation_enabled = False
    if workers and workers < count_of("CPU"):
        context.op_resource_reservation_enabled = True
        context.execution_options.resource_limits = ray.data.ExecutionResources.for_limits(cpu=workers)
    logger = logging.getLogger("ray.data")
    level = logger.level
    logger.setLevel(logging.CRITICAL + 1)
    try:
        with warnings.catch_warnings(action="ignore"), ray.data.DataContext.current(context):
            yield
    finally:
        logger.setLevel(level)


@ray.remote
def _nothing() -> None:
    pass


def _what_is_missing(gpus: float) -> str | None:
    total = ray.cluster_resources()
    free = ray.available_resources()
    if gpus and not total.get("GPU"):
        return "Waiting for a node with a GPU to join the cluster. To run without one, pass --device cpu."
    if gpus and free.get("GPU", 0) < gpus:
        return "Waiting for a GPU: other jobs hold them all. To run without one, pass --device cpu."
    if not total.get("CPU"):
        return "Waiting for a worker node to join the cluster: it has no CPUs yet."
    if free.get("CPU", 0) < 1:
        return "Waiting for a CPU: other jobs hold them all."
    return None


def wait_for_worker(gpus: float = 0) -> None:
    """Returns once a task has run on so many GPUs, or else on a core. An autoscaler starts a node for it."""
    trial = _nothing.options(num_cpus=0 if gpus else 1, num_gpus=gpus).remote()  # A GPU node may offer no core.
    started = time.monotonic()
    said = None
    while not ray.wait([trial], timeout=0)[0]:
        time.sleep(_SECONDS_BETWEEN_LOOKS)  # Here, and not inside Ray, a Ctrl-C ends the wait cleanly.
        missing = time.monotonic() - started > _SECONDS_BEFORE_SAYING and _what_is_missing(gpus)
        if missing and missing != said:
            print(missing, file=sys.stderr, flush=True)
            said = missing


def dead_nodes() -> int:
    return sum(not node["Alive"] for node in ray.nodes())


def may_be_a_lost_node(error: exceptions.RayError) -> bool:
    """Ray reports that in many ways, and often before it has declared the node dead."""
    cause = _root_cause(error)
    return isinstance(cause, exceptions.RayError) or isinstance(cause.__context__, exceptions.RayError)


def _root_cause(error: BaseException) -> BaseException:
    cause = error.cause if isinstance(error, exceptions.RayTaskError) else error.__cause__
    is_ours = type(error).__module__.startswith("address_align")
    return error if cause is None or is_ours or isinstance(error, CRASHES) else _root_cause(cause)


def explained(error: exceptions.RayError, stage: str) -> BaseException:
    """A failure of Ray in one line."""
    cause = _root_cause(error)
    if type(cause).__module__.startswith("address_align"):
        return cause
    if isinstance(cause, OSError) and cause.errno in (errno.ENOSPC, errno.EDQUOT):
        return OSError(cause.errno, os.strerror(cause.errno))
    if may_be_a_lost_node(error) and dead_nodes():
        return AlignError(
            f"The {stage} stage kept failing, and the cluster has lost {dead_nodes()} of its nodes. "
            "Check them, and run the same command again."
        )
    if isinstance(cause, CRASHES):
        return AlignError(
            f"A batch of the {stage} stage killed its worker {RETRIES + 1} times. "
            "If memory ran out, lower workers or partition_rows in the config."
        )
    first_line = str(cause).strip().partition("\n")[0]
    return AlignError(f"A worker failed in the {stage} stage: {type(cause).__name__}: {first_line}")
