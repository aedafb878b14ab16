"""A step is one stage over all its partitions. This is what an engine is asked to run."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import pyarrow as pa

from address_align.flows.tables import Key, Part
from address_align.stages.stage import COUNTS, Stage, declaration_of
from address_align.store.checkpoints import Receipt

# Stores the outputs of one partition. It is given the partition's number, its tables and its counts.
Save = Callable[[int, Sequence[pa.Table], dict[str, int]], Receipt]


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


class Carried(NamedTuple):
    """An input whose rows the engine brings to the stage."""

    parts: Sequence[Part]
    schema: pa.Schema  # the columns that the stage reads
    key: Key | None  # None if it is in place

    @property
    def columns_read(self) -> list[str]:
        """With the key, which the stage itself may not need."""
        names = self.schema.names
        return [*names, self.key.column] if self.key and self.key.column not in names else names


@dataclass(frozen=True)
class Task:
    """One partition of a step."""

    partition: int
    # For each input of the stage: None if it is carried, or else how to read this partition of it.
    lookups: Sequence[Part | None]
    save: Save

    def run(self, stage: Stage, carried: Sequence[pa.Table], tools: dict[str, Any]) -> Receipt:
        declared = declaration_of(stage)
        brought = iter(carried)
        inputs = [
            next(brought) if part is None else part(columns)
            for part, columns in zip(self.lookups, declared.reads, strict=True)
        ]
        results = stage(*inputs, **tools)
        tables = []
        counts = {}
        for table in results if isinstance(results, tuple) else [results]:
            if table.schema == COUNTS:
                counts = dict(zip(table["name"].to_pylist(), table["count"].to_pylist(), strict=True))
            else:
                tables.append(table)
        return self.save(self.partition, tables, counts)


class Step(NamedTuple):
    stage: Stage
    carried: list[Carried]  # all shuffled, or else one in place
    tasks: list[Task]  # those that no earlier attempt finished
    tool: Tool | None = None
    writes_result: bool = False


def tools_of(tool: Tool | None) -> dict[str, Any]:
    return {tool.name: tool.make()} if tool else {}


class Engine(Protocol):
    name: str

    def run(self, step: Step) -> Iterator[Receipt]:
        """A receipt for each task, in any order."""
        ...
