"""Running plans on Ray Data: read, shuffle if need be, and then map or write.

A Ray Dataset has one schema, but a plan moves the rows of several tables. So each parcel of rows travels packed, as
one row of the Dataset. Its label says to which block it goes. One block holds the same partition of every step.
"""

import gc
import pickle
import sys
import time
import uuid
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import ray
import ray.data
from ray.data._internal.arrow_ops.transform_pyarrow import hash_partition
from ray.data.block import BlockMetadata
from ray.exceptions import RayError

from address_align.engine.gpu_actors import gpu_actors
from address_align.engine.ray_settings import count_of, data_context, may_be_a_lost_node, wait_for_worker
from address_align.engine.runtime import RETRIES, is_local
from address_align.engine.steps import Parcel, Plan, Sender, Task, tools_of
from address_align.engine.tables import Part
from address_align.errors import InputError
from address_align.stages.stage import declaration_of
from address_align.store.checkpoints import Receipt

_PACKED = pa.schema(
    {"label": pa.int32(), "task": pa.int32(), "input": pa.int8(), "sender": pa.int32(), "rows": pa.large_binary()}
)
_NO_INPUT = -1  # Each task of a shuffle gets one such parcel, so that it runs even if it has no other.
_CANDIDATES_A_BLOCK = 100  # enough that no block is missed
_READS_A_CORE = 3
_SECONDS_TO_NOTICE_A_LOSS = 5
# Ray Data's default is to retry for ever, also if the task kills its worker.
_RETRIED: dict[str, Any] = {"max_retries": RETRIES}


def _cores() -> int:
    return max(count_of("CPU"), 1)


def _labels(plan: Plan) -> list[int]:
    """For each task, the label of its partition.

    Ray sends a label to the block that its hash names. Plain numbers would leave a third of the blocks empty and put
    several partitions in others. So the labels are picked to fill one block each. Only speed depends on that.
    """
    partitions = {task.partition for task in plan.tasks}
    candidates = pa.table({"label": np.arange(_CANDIDATES_A_BLOCK * len(partitions), dtype=np.int32)})
    blocks = hash_partition(candidates, hash_cols=["label"], num_partitions=len(partitions))
    labels = dict(zip(partitions, (block["label"][0].as_py() for block in blocks.values()), strict=True))
    return [labels[task.partition] for task in plan.tasks]


def _as_bytes(rows: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.CompressedOutputStream(sink, "lz4") as packed, pa.ipc.new_stream(packed, rows.schema) as writer:
        writer.write_table(rows)
    return sink.getvalue().to_pybytes()


def _from_bytes(content: pa.Buffer) -> pa.Table:
    return pa.ipc.open_stream(pa.CompressedInputStream(content, "lz4")).read_all()


def _packed(parcels: Iterable[Parcel], labels: Mapping[int, int] | list[int], sender: int = 0) -> pa.Table:
    rows = [
        {"label": labels[task], "task": task, "input": number, "sender": sender, "rows": _as_bytes(rows)}
        for task, number, rows in parcels
    ]
    return pa.Table.from_pylist(rows, _PACKED)


def _unpacked(block: pa.Table) -> dict[int, list[Parcel]]:
    """The parcels of each task. They are in the order of their senders, as the local engine has them."""
    parcels = defaultdict(list)
    for row in np.argsort(block["sender"].to_numpy(), kind="stable") if len(block) else []:
        task = block["task"][row].as_py()
        rows = _from_bytes(block["rows"][row].as_buffer())
        parcels[task].append(Parcel(task, block["input"][row].as_py(), rows))
    return parcels


def _send(senders: dict[int, Sender], labels: list[int]) -> pa.Table:
    return pa.concat_tables(_packed(sender.parcels(), labels, number) for number, sender in senders.items())


def _send_in_place(part: Part, columns: list[str], task: int) -> pa.Table:
    return _packed([Parcel(task, 0, part(columns))], {task: 0})


def _send_nothing(labels: list[int]) -> pa.Table:
    return _packed((Parcel(task, _NO_INPUT, pa.table({})) for task in range(len(labels))), labels)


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


def _shuffled(plan: Plan) -> ray.data.Dataset:
    """Each block holds all the parcels of its tasks."""
    labels = _labels(plan)
    readers: list[Callable[[], pa.Table]] = [partial(_send_nothing, labels)]
    # Each of Ray's tasks has a cost of its own. So the senders of several tables share one.
    count = min(len(set(labels)), len(plan.senders))
    senders = list(enumerate(plan.senders))
    readers += [partial(_send, dict(senders[first::count]), labels) for first in range(count)]
    # Reads that ran far ahead of the shuffle would fill the memory.
    return _read(readers, _READS_A_CORE * _cores()).repartition(len(set(labels)), keys=["label"])


def _in_place(plan: Plan) -> tuple[ray.data.Dataset, Plan]:
    """Ray Data reads the first input of each task, which thus need not hold it."""
    readers: list[Callable[[], pa.Table]] = []
    tasks = []
    for number, task in enumerate(plan.tasks):
        first, *others = task.inputs
        assert first
        readers.append(partial(_send_in_place, first, declaration_of(task.stage).reads[0], number))
        tasks.append(replace(task, inputs=[None, *others]))
    return _read(readers), plan._replace(tasks=tasks)


class _Runner:
    """Runs the tasks whose parcels a block has."""

    def __init__(self, plan: Plan) -> None:
        self.tool = plan.tool
        self.senders = Counter(task for sender in plan.senders for task in sender.tasks.values())
        # A task that writes may hold a chunk of the input, so a worker fetches only those that it runs.
        self.tasks = [ray.put(task) if plan.writes_result else task for task in plan.tasks]

    def _task(self, number: int) -> Task:
        task = self.tasks[number]
        return task if isinstance(task, Task) else ray.get(task)

    def receipts(self, block: pa.Table, tools: dict[str, Any]) -> Iterator[tuple[int, Receipt]]:
        for number, parcels in _unpacked(block).items():
            if (
                len(parcels) != self.senders[number] + 1
            ):  # One more is for no input, or else for one that stays in place.
                raise InputError(
                    "Ray sent the rows of one partition to two tasks, so its nodes hash differently. "
                    "Install polars on all of them or on none, with the same versions of pandas and pyarrow."
                )
            yield number, self._task(number).run(parcels, tools)

    def map(self, block: pa.Table, tools: dict[str, Any] | None = None) -> pa.Table:
        receipts = list(self.receipts(block, tools_of(self.tool) if tools is None else tools))
        gc.freeze()  # Python's collector would walk the modules, the gazetteer and the caches again and again.
        return pa.table({"receipt": pa.array(map(pickle.dumps, receipts), pa.binary())})


class _Actor:
    """Makes the step's tool once, and keeps it for all its blocks."""

    def __init__(self, runner: _Runner) -> None:
        self.runner = runner
        self.tools: dict[str, Any] | None = None

    def __call__(self, block: pa.Table) -> pa.Table:
        if self.tools is None:  # Not in __init__, where Ray would hide the error behind a dead actor.
            self.tools = tools_of(self.runner.tool)
        return self.runner.map(block, self.tools)


class _Sink(ray.data.Datasink[list[tuple[int, Receipt]]]):
    def __init__(self, runner: _Runner) -> None:
        self.runner = runner
        self.receipts: list[tuple[int, Receipt]] = []

    def write(self, blocks: Iterable[Any], _: Any) -> list[tuple[int, Receipt]]:
        return [receipt for block in blocks for receipt in self.runner.receipts(block, {})]

    def on_write_complete(self, result: Any) -> None:
        self.receipts = [receipt for returned in result.write_returns for receipt in returned]


def _unchanged(block: pa.Table) -> pa.Table:
    return block


def _map_in_tasks(rows: ray.data.Dataset, runner: _Runner) -> ray.data.Dataset:
    # Ray lends the core of a task that waits for a GPU to the next task. Without a limit, all would start at once.
    at_once = _cores() if runner.tool and runner.tool.on_gpu else None
    tasks = ray.data.TaskPoolStrategy(size=at_once)
    return rows.map_batches(runner.map, batch_size=None, batch_format="pyarrow", compute=tasks, **_RETRIED)


@contextmanager
def _names_for_actors() -> Iterator[Callable[[], dict[str, Any]]]:
    """The actors of a plan that fails would keep their cores. By these names, they can be ended."""
    names: list[str] = []

    def next_name() -> dict[str, Any]:
        names.append(f"align-{uuid.uuid4().hex}")
        return {"name": names[-1]}

    try:
        yield next_name
    except RayError:
        for name in names:
            with suppress(ValueError):  # It has ended already.
                ray.kill(ray.get_actor(name))
        raise


class RayEngine:
    name = "ray"

    def __init__(self, workers: int | None) -> None:
        self.workers = workers
        wait_for_worker()

    def run(self, plan: Plan) -> Iterator[tuple[int, Receipt]]:
        """Ray retries a task whose worker dies. What a lost node or GPU takes with it is done again here."""
        left = dict(enumerate(plan.tasks))
        can_lose_a_node = not is_local() or (plan.tool is not None and plan.tool.on_gpu is not None)
        for retries_left in reversed(range(RETRIES + 1)):
            numbers = list(left)
            try:
                for task, receipt in self._with_gpus(plan.only(numbers)):
                    if left.pop(numbers[task], None):
                        yield numbers[task], receipt
                return
            except RayError as error:
                if not left:
                    return
                if not (retries_left and can_lose_a_node and may_be_a_lost_node(error)):
                    raise
            print(f"A worker or a node was lost. Running {len(left):,} partitions again.", file=sys.stderr, flush=True)
            time.sleep(_SECONDS_TO_NOTICE_A_LOSS)
            wait_for_worker()

    def _with_gpus(self, plan: Plan) -> Iterator[tuple[int, Receipt]]:
        tool = plan.tool
        if tool and tool.on_gpu:
            with gpu_actors(tool.on_gpu) as run_batches:
                yield from self._run(plan._replace(tool=tool._replace(make=partial(tool.make, run_batches))))
        else:
            yield from self._run(plan)

    def _run(self, plan: Plan) -> Iterator[tuple[int, Receipt]]:
        with data_context(self.workers):
            rows, plan = (_shuffled(plan), plan) if plan.senders else _in_place(plan)
            runner = _Runner(plan)
            if plan.writes_result:
                sink = _Sink(runner)
                rows.write_datasink(sink, ray_remote_args=_RETRIED)
                yield from sink.receipts
                return
            with _names_for_actors() as next_name:
                in_actors = plan.tool and plan.tool.in_actors
                mapped = self._map_in_actors(rows, runner, next_name) if in_actors else _map_in_tasks(rows, runner)
                for batch in mapped.iter_batches(batch_size=None, prefetch_batches=0):
                    yield from map(pickle.loads, batch["receipt"])

    def _map_in_actors(
        self, rows: ray.data.Dataset, runner: _Runner, next_name: Callable[[], dict[str, Any]]
    ) -> ray.data.Dataset:
        """The pool starts with an actor on each core, and grows when nodes join."""
        if not is_local():
            # To rebuild a lost node's blocks, Ray would wait for a core that the actors hold. These just fail.
            rows = rows.map_batches(_unchanged, batch_size=None, batch_format="pyarrow", max_retries=0)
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
            ray_remote_args_fn=next_name,
        )
