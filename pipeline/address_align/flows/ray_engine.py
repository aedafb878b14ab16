"""Running steps on Ray Data. Each is one plan: read, shuffle if need be, and then map or write.

A Ray Dataset has one schema. So the inputs of a stage travel as one table, in which each row says which input it
belongs to, and which partition.
"""

import gc
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import ray
import ray.data
from ray.data._internal.arrow_ops.transform_pyarrow import hash_partition
from ray.data.block import BlockMetadata

from address_align.flows.gpu_actors import gpu_actors
from address_align.flows.ray_settings import count_of, data_context, wait_for_worker
from address_align.flows.runtime import RETRIES, is_local
from address_align.flows.steps import Carried, Step, Task, tools_of
from address_align.flows.tables import Part
from address_align.stages.relational import with_columns
from address_align.store.checkpoints import Receipt
from address_align.store.parts import StoredPart

_LABEL = "_partition"
_INPUT = "_input"
_NO_INPUT = -1  # Each partition gets one such row, so that it runs even if it has no other.
_FINISHED = -1
_CANDIDATES_A_BLOCK = 100  # enough that no block is missed
_BYTES_A_BUNDLE = 8 << 20
_READS_A_CORE = 3
# Ray Data's default is to retry for ever, also if the task kills its worker.
_RETRIED: dict[str, Any] = {"max_retries": RETRIES}


def _cores() -> int:
    return max(count_of("CPU"), 1)


def _labels(step: Step) -> np.ndarray:
    """The label that the rows of each partition get, or _FINISHED.

    Ray sends a label to the block that its hash names. Plain numbers would leave a third of the blocks empty and put
    several partitions in others. So the labels are picked to fill one block each. Only speed depends on that.
    """
    to_do = [task.partition for task in step.tasks]
    key = step.carried[0].key
    labels = np.full(key.count if key else len(step.carried[0].parts), _FINISHED, np.int32)
    candidates = pa.table({_LABEL: np.arange(_CANDIDATES_A_BLOCK * len(to_do), dtype=np.int32)})
    blocks = hash_partition(candidates, hash_cols=[_LABEL], num_partitions=len(to_do))
    labels[to_do] = [block[_LABEL][0].as_py() for block in blocks.values()]
    return labels


def _joint_schema(step: Step) -> pa.Schema:
    labels = pa.schema({_LABEL: pa.int32(), _INPUT: pa.int8()})
    return pa.unify_schemas([labels, *(carried.schema for carried in step.carried)])


def _widened(rows: pa.Table, schema: pa.Schema) -> pa.Table:
    """With nulls in the columns of the other inputs."""
    own = set(rows.column_names)
    columns = [rows[field.name] if field.name in own else pa.nulls(len(rows), field.type) for field in schema]
    return pa.Table.from_arrays(columns, schema=schema)


def _placeholders(labels: list[int], schema: pa.Schema) -> pa.Table:
    return _widened(pa.table({_LABEL: labels, _INPUT: [_NO_INPUT] * len(labels)}), schema)


def _read_in_place(part: Part, columns: list[str], label: int, schema: pa.Schema) -> pa.Table:
    rows = with_columns(part(columns), **{_LABEL: label, _INPUT: 0})
    return pa.concat_tables([_widened(rows, schema), _placeholders([label], schema)])


def _read_to_shuffle(carried: Carried, number: int, labels: np.ndarray, schema: pa.Schema) -> pa.Table:
    assert carried.key
    rows = pa.concat_tables(part(carried.columns_read) for part in carried.parts)
    row_labels = labels[carried.key.partitions_of(rows)]
    rows = with_columns(rows.select(carried.schema.names), **{_LABEL: row_labels, _INPUT: number})
    return _widened(rows.filter(row_labels != _FINISHED) if _FINISHED in labels else rows, schema)


def _bundles(parts: Sequence[Part]) -> Iterator[list[Part]]:
    """Small files are read together, since each task costs the driver some milliseconds."""
    bundle: list[Part] = []
    size = 0
    for part in parts:
        bundle.append(part)
        size += part.size if isinstance(part, StoredPart) else _BYTES_A_BUNDLE
        if size >= _BYTES_A_BUNDLE:
            yield bundle
            bundle = []
            size = 0
    if bundle:
        yield bundle


def _read_task(read: Callable[[], pa.Table]) -> ray.data.ReadTask:
    def read_blocks() -> list[pa.Table]:  # Ray asks for this function's name when the task holds much data.
        return [read()]

    return ray.data.ReadTask(
        read_blocks, BlockMetadata(num_rows=None, size_bytes=None, exec_stats=None, input_files=None)
    )


class _Source(ray.data.Datasource):
    """A block from each of some functions."""

    def __init__(self, readers: list[Callable[[], pa.Table]]) -> None:
        super().__init__()
        self.readers = readers

    def estimate_inmemory_data_size(self) -> None:
        return None

    def get_read_tasks(self, *_: Any, **__: Any) -> list[ray.data.ReadTask]:
        return list(map(_read_task, self.readers))


def _read(readers: list[Callable[[], pa.Table]], at_once: int | None = None) -> ray.data.Dataset:
    return ray.data.read_datasource(
        _Source(readers),
        override_num_blocks=len(readers),
        compute=ray.data.TaskPoolStrategy(size=at_once),
        ray_remote_args=_RETRIED,
    )


def _rows(step: Step, labels: np.ndarray) -> ray.data.Dataset:
    """The carried inputs. Each block holds whole partitions."""
    schema = _joint_schema(step)
    to_do = [task.partition for task in step.tasks]
    first = step.carried[0]
    if first.key is None:
        return _read([partial(_read_in_place, first.parts[n], first.columns_read, labels[n], schema) for n in to_do])
    readers: list[Callable[[], pa.Table]] = [partial(_placeholders, labels[to_do].tolist(), schema)]
    for number, carried in enumerate(step.carried):
        for parts in _bundles(carried.parts):
            readers.append(partial(_read_to_shuffle, carried._replace(parts=parts), number, labels, schema))
    # Reads that ran far ahead of the shuffle would fill the memory with rows that are not yet compressed.
    return _read(readers, _READS_A_CORE * _cores()).repartition(len(to_do), keys=[_LABEL])


@cache
def _stop_collecting_modules() -> None:
    """Once in each worker. Python's collector would walk all that was imported, again and again."""
    gc.freeze()


class _Runner:
    """Runs the task of each partition in a block."""

    def __init__(self, step: Step, labels: np.ndarray) -> None:
        self.stage = step.stage
        self.tool = step.tool
        self.columns = [carried.schema.names for carried in step.carried]
        # A task that writes may hold a chunk of the input, so a worker fetches only those that it runs.
        self.tasks = {labels[task.partition]: ray.put(task) if step.writes_result else task for task in step.tasks}

    def _task(self, label: int) -> Task:
        task = self.tasks[label]
        return task if isinstance(task, Task) else ray.get(task)

    def receipts(self, block: pa.Table, tools: dict[str, Any]) -> Iterator[Receipt]:
        for label in pc.unique(block[_LABEL]).to_pylist() if len(block) else []:
            in_partition = pc.equal(block[_LABEL], label)
            carried = [
                block.select(columns).filter(pc.and_(in_partition, pc.equal(block[_INPUT], number))).combine_chunks()
                for number, columns in enumerate(self.columns)
            ]
            yield self._task(label).run(self.stage, carried, tools)

    def map(self, block: pa.Table, tools: dict[str, Any] | None = None) -> pa.Table:
        _stop_collecting_modules()
        receipts = self.receipts(block, tools_of(self.tool) if tools is None else tools)
        return pa.table({"receipt": pa.array(map(pickle.dumps, receipts), pa.binary())})


class _Actor:
    """Makes the step's tool once, and keeps it for all its blocks."""

    def __init__(self, runner: _Runner) -> None:
        self.runner = runner
        self.tools: dict[str, Any] | None = None

    def __call__(self, block: pa.Table) -> pa.Table:
        if self.tools is None:  # Not in __init__, where Ray would hide the error behind a dead actor.
            self.tools = tools_of(self.runner.tool)
        receipts = self.runner.map(block, self.tools)
        gc.freeze()  # Python's collector would walk the gazetteer and the caches again and again.
        return receipts


class _Sink(ray.data.Datasink[list[Receipt]]):
    def __init__(self, runner: _Runner) -> None:
        self.runner = runner
        self.receipts: list[Receipt] = []

    def write(self, blocks: Iterable[Any], _: Any) -> list[Receipt]:
        return [receipt for block in blocks for receipt in self.runner.receipts(block, {})]

    def on_write_complete(self, result: Any) -> None:
        self.receipts = [receipt for returned in result.write_returns for receipt in returned]


def _map_in_tasks(rows: ray.data.Dataset, runner: _Runner) -> ray.data.Dataset:
    # Ray lends the core of a task that waits for a GPU to the next task. Without a limit, all would start at once.
    at_once = _cores() if runner.tool and runner.tool.on_gpu else None
    tasks = ray.data.TaskPoolStrategy(size=at_once)
    return rows.map_batches(runner.map, batch_size=None, batch_format="pyarrow", compute=tasks, **_RETRIED)


class RayEngine:
    name = "ray"

    def __init__(self, workers: int | None) -> None:
        self.workers = workers
        wait_for_worker()

    def run(self, step: Step) -> Iterator[Receipt]:
        tool = step.tool
        if tool and tool.on_gpu:
            with gpu_actors(tool.on_gpu) as run_batches:
                yield from self._run(step._replace(tool=tool._replace(make=partial(tool.make, run_batches))))
        else:
            yield from self._run(step)

    def _run(self, step: Step) -> Iterator[Receipt]:
        with data_context(self.workers):
            labels = _labels(step)
            rows = _rows(step, labels)
            runner = _Runner(step, labels)
            if step.writes_result:
                sink = _Sink(runner)
                rows.write_datasink(sink, ray_remote_args=_RETRIED)
                yield from sink.receipts
                return
            in_actors = step.tool and step.tool.in_actors
            mapped = self._map_in_actors(rows, runner) if in_actors else _map_in_tasks(rows, runner)
            for batch in mapped.iter_batches(batch_size=None, prefetch_batches=0):
                yield from map(pickle.loads, batch["receipt"])

    def _map_in_actors(self, rows: ray.data.Dataset, runner: _Runner) -> ray.data.Dataset:
        """The pool starts with an actor on each core, and grows when nodes join."""
        rows = rows.materialize()  # Otherwise the actors could take every core, and the read would never get one.
        most = min(self.workers or len(runner.tasks), len(runner.tasks))
        if is_local():  # No node can join, and a spare actor would start only when the work is done.
            most = min(most, _cores())
        pool = ray.data.ActorPoolStrategy(
            min_size=1, max_size=most, initial_size=min(_cores(), most), max_tasks_in_flight_per_actor=2
        )
        return rows.map_batches(
            _Actor,
            fn_constructor_args=[runner],
            batch_size=None,
            batch_format="pyarrow",
            compute=pool,
            num_cpus=1,
            max_task_retries=RETRIES,
        )
