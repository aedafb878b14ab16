"""The few Ray Data operations that flows are made of. Stages are plain functions from Arrow tables to Arrow tables."""

import logging
import math
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import ray
from ray.data import ActorPoolStrategy, DataContext, Dataset, TaskPoolStrategy
from ray.data.context import ShuffleStrategy
from ray.exceptions import RayError, RayTaskError

from address_align.errors import AlignError
from address_align.flows.progress import Progress
from address_align.settings import Settings

Stage = Callable[[pa.Table], pa.Table]
_PARTITION = "__partition"


@dataclass(frozen=True)
class Blocks:
    """A stage's output in Ray's object store. Unlike a Dataset it can be empty without losing its way."""

    refs: list[Any]
    rows: int

    def dataset(self) -> Dataset:
        return ray.data.from_arrow_refs(self.refs)


def _per_block(function: Callable[[pa.Table], Any]) -> Callable[[pa.Table], Iterator[pa.Table]]:
    def stage(table: pa.Table) -> Iterator[pa.Table]:
        result = function(table)
        yield from (part for part in ([result] if isinstance(result, pa.Table) else result or ()) if len(part))

    return stage


class Engine:
    def __init__(self, settings: Settings, progress: Progress) -> None:
        self.progress, self.partition_rows = progress, settings.partition_rows
        cores = int(ray.cluster_resources().get("CPU", 1))
        self.workers = max(min(settings.workers or cores, cores), 1)
        self._tasks: dict[str, Any] = {"batch_format": "pyarrow", "compute": TaskPoolStrategy(size=self.workers)}

    def partitions(self, rows: int) -> int:
        return max(math.ceil(rows / self.partition_rows), 1)

    def _run(self, dataset: Dataset) -> Blocks:
        refs, rows = [], 0
        for bundle in dataset.iter_internal_ref_bundles():
            for ref, block in zip(bundle.block_refs, bundle.metadata, strict=True):
                if block.num_rows:
                    refs.append(ref)
                    rows += block.num_rows
            self.progress.step()
        return Blocks(refs, rows)

    def each(self, count: int, function: Callable[[int], Iterable[pa.Table] | None]) -> Blocks:
        """Call `function` with 0, 1, ... in the workers."""
        if not count:
            return Blocks([], 0)
        numbers = ray.data.from_arrow([pa.table({"number": [number]}) for number in range(count)])
        stage = _per_block(lambda table: function(table["number"][0].as_py()))
        return self._run(numbers.map_batches(stage, batch_size=None, **self._tasks))

    def even(self, blocks: Blocks, count: int) -> Blocks:
        """The same rows in at least `count` blocks."""
        return (
            blocks if len(blocks.refs) >= count or not blocks.rows else self._run(blocks.dataset().repartition(count))
        )

    def map(self, blocks: Blocks, function: Callable[[pa.Table], pa.Table | None]) -> Blocks:
        if not blocks.rows:
            return blocks
        return self._run(blocks.dataset().map_batches(_per_block(function), batch_size=None, **self._tasks))

    def gather(self, blocks: Blocks, schema: pa.Schema, function: Stage | None = None) -> pa.Table:
        """Bring numbers, never text, to the driver."""
        mapped = self.map(blocks, function or (lambda table: table.select(schema.names)))
        return pa.concat_tables([schema.empty_table(), *ray.get(mapped.refs)]).combine_chunks()

    def shuffle(self, blocks: Blocks, spread: Stage, key: str, function: Stage, gpus: float = 0) -> Blocks:
        """Call `function` on tables that hold all the rows of `spread`'s output with their values of `key`."""
        if not blocks.rows:
            return blocks
        count = self.partitions(blocks.rows)

        def labelled(table: pa.Table) -> pa.Table:
            table = spread(table)
            return table.append_column(_PARTITION, [(table[key].to_numpy() % count).astype(np.int32)])

        spread_out = self.map(blocks, labelled)
        if not spread_out.rows:
            return spread_out
        groups = spread_out.dataset().groupby(_PARTITION, num_partitions=count)
        stage = _per_block(lambda table: function(table.drop_columns(_PARTITION)))
        return self._run(groups.map_groups(stage, num_gpus=gpus or None, **self._tasks))

    def actors(self, blocks: Blocks, actor: type, arguments: tuple[Any, ...], count: int, gpus: float) -> Blocks:
        if not blocks.rows:
            return blocks
        size = min(count, len(blocks.refs))
        dataset = blocks.dataset().map_batches(
            actor,
            fn_constructor_args=arguments,
            batch_format="pyarrow",
            batch_size=self.partition_rows if gpus else None,  # Ray wants a number beside a GPU.
            compute=ActorPoolStrategy(min_size=1, initial_size=size, max_size=size, max_tasks_in_flight_per_actor=2),
            num_cpus=1,
            num_gpus=gpus,
            # Ray's default is to retry for ever, also a batch that always kills its actor.
            max_restarts=3,
            max_task_retries=3,
        )
        return self._run(dataset)


def _root_cause(error: BaseException) -> BaseException:
    cause = error.cause if isinstance(error, RayTaskError) else error.__cause__
    return error if cause is None or type(error).__module__ == AlignError.__module__ else _root_cause(cause)


@contextmanager
def engine(settings: Settings, progress: Progress) -> Iterator[Engine]:
    """Ray Data without its bars and logs. The caller's own Ray settings are back afterwards."""
    context = DataContext.get_current().copy()
    context.enable_progress_bars = context.print_on_execution_start = False
    context.raise_original_map_exception = True
    context.shuffle_strategy = ShuffleStrategy.SORT_SHUFFLE_PULL_BASED
    logger = logging.getLogger("ray.data")
    level = logger.level
    logger.setLevel(logging.CRITICAL + 1)
    try:
        with DataContext.current(context), warnings.catch_warnings(action="ignore"):
            yield Engine(settings, progress)
    except RayError as error:
        cause = _root_cause(error)
        if isinstance(cause, AlignError):
            raise cause from None
        raise AlignError(
            f"A worker failed: {type(cause).__name__}: {str(cause).strip().partition(chr(10))[0]}"
        ) from error
    finally:
        logger.setLevel(level)
