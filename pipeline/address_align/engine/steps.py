"""What an engine is asked to run. A step is one stage over all its partitions, and a plan is one or more steps."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa

from address_align.engine.tables import Input, Key, Part
from address_align.stages.stage import COUNTS, Stage, declaration_of
from address_align.store.checkpoints import Receipt

# Stores the outputs of one partition. It is given the partition's number, its tables and its counts.
Save = Callable[[int, Sequence[pa.Table], dict[str, int]], Receipt]


class Step(NamedTuple):
    stage: Stage
    inputs: Sequence[Input]
    # For a step that writes a part of the result: how each partition is saved. Other steps write checkpoints.
    save: Callable[[int], Save] | None = None


class GpuWork(NamedTuple):
    """The part of a step that runs in actors on the GPUs."""

    start: Callable[[], Callable[[Any], Any]]  # gives the function that runs one batch
    actors_per_gpu: int

    @property
    def share(self) -> float:
        return math.floor(10_000 / self.actors_per_gpu) / 10_000  # Ray counts in ten-thousandths.


class Tool(NamedTuple):
    """Something that a stage takes by keyword and that is slow to make, such as an ONNX session."""

    name: str
    make: Callable[..., Any]  # With `on_gpu`, it is given the RunBatches that reaches those actors.
    in_actors: bool = True  # If not, each task makes its own.
    on_gpu: GpuWork | None = None


class Parcel(NamedTuple):
    """Rows on their way to one input of one task."""

    task: int
    input: int
    rows: pa.Table


@dataclass(frozen=True)
class Sender:
    """Reads some partitions of a shuffled input, and cuts their rows into parcels."""

    parts: Sequence[Part]
    columns: list[str]
    key: Key
    input: int
    tasks: Mapping[int, int]  # the task of each partition that is not finished yet

    def parcels(self) -> Iterator[Parcel]:
        read = list(dict.fromkeys([*self.columns, self.key.column]))
        rows = pa.concat_tables(part(read) for part in self.parts)
        partitions = self.key.partitions_of(rows)
        order = np.argsort(partitions, kind="stable")
        starts = np.searchsorted(partitions[order], np.arange(self.key.count + 1))
        rows = rows.select(self.columns).take(order)
        for partition, task in self.tasks.items():
            yield Parcel(task, self.input, rows[starts[partition] : starts[partition + 1]])


@dataclass(frozen=True)
class Task:
    """One partition of a step."""

    stage: Stage
    partition: int
    inputs: Sequence[Part | None]  # how to read each input, or None if it comes in parcels
    save: Save

    def run(self, parcels: Sequence[Parcel], tools: dict[str, Any]) -> Receipt:
        inputs = []
        for number, (part, columns) in enumerate(zip(self.inputs, declaration_of(self.stage).reads, strict=True)):
            received = [parcel.rows for parcel in parcels if parcel.input == number]
            inputs.append(part(columns) if part else pa.concat_tables(received).combine_chunks())
        results = self.stage(*inputs, **tools)
        tables = []
        counts = {}
        for table in results if isinstance(results, tuple) else [results]:
            if table.schema == COUNTS:
                counts = dict(zip(table["name"].to_pylist(), table["count"].to_pylist(), strict=True))
            else:
                tables.append(table)
        return self.save(self.partition, tables, counts)


class Plan(NamedTuple):
    senders: list[Sender]
    tasks: list[Task]  # those that no earlier attempt finished
    tool: Tool | None
    writes_result: bool

    def only(self, tasks: Sequence[int]) -> "Plan":
        """With those tasks alone, which are numbered anew."""
        numbers = {task: number for number, task in enumerate(tasks)}
        senders = []
        for sender in self.senders:
            wanted = {partition: numbers[task] for partition, task in sender.tasks.items() if task in numbers}
            senders += [replace(sender, tasks=wanted)] if wanted else []
        return self._replace(senders=senders, tasks=[self.tasks[task] for task in tasks])


def tools_of(tool: Tool | None) -> dict[str, Any]:
    return {tool.name: tool.make()} if tool else {}


class Engine(Protocol):
    name: str

    def run(self, plan: Plan) -> Iterator[tuple[int, Receipt]]:
        """The number of each task with its receipt, in any order."""
        ...
