"""What the steps of one run share: its engine, its devices and its checkpoints."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import pyarrow as pa

from address_align.fingerprints import code_fingerprint, fingerprint
from address_align.flows.devices import Devices, runtime_on, start_tagger
from address_align.flows.progress import Progress
from address_align.flows.steps import Carried, Engine, GpuWork, Save, Step, Task, Tool
from address_align.flows.tables import Input, Shared, Shuffled, Table
from address_align.matching.decision import Scorer
from address_align.matching.model import Model
from address_align.matching.predictor import Network
from address_align.parsing.parser import Parser
from address_align.settings import Settings
from address_align.stages.blocking.nearest import start_gpu_search
from address_align.stages.stage import COUNTS, Stage, declaration_of, part_of
from address_align.store.checkpoints import Checkpoint, Receipt
from address_align.store.parts import StoredPart
from address_align.store.workspace import Workspace

# A run that is resumed with more memory or on another cluster gives the same result.
_NO_BEARING = {"workers", "batch_size", "actors_per_gpu", "gpu_memory_gib", "ray_address", "engine", "input", "output"}


class Counts:
    """The counts of a step's partitions."""

    def __init__(self, receipts: Sequence[Receipt]) -> None:
        self.of_partitions = [receipt.counts for receipt in receipts]

    def __getitem__(self, name: str) -> int:
        return sum(counts[name] for counts in self.of_partitions)

    def totals(self) -> dict[str, int]:
        return {name: self[name] for name in self.of_partitions[0]}

    def highest(self, name: str) -> int:
        return max(counts[name] for counts in self.of_partitions)


class Job:
    def __init__(self, engine: Engine, work: Workspace, model: Model, settings: Settings, rows: int) -> None:
        self.engine = engine
        self.work = work
        self.model = model
        self.settings = settings
        self.screen = model.screen(settings.level, settings.distance_tolerance)
        self.progress = Progress()
        self.partitions = max(math.ceil(rows / settings.partition_rows), 1)
        self.devices = Devices()
        self._steps_folder = work.new_folder("scratch")
        self._steps_begun = 0
        self._tasks = Counter[str]()  # of the current stage: how many were "run", and how many "resumed"

    def resume_if_same(self, *facts: object) -> None:
        """From here on, finished work is kept. An interrupted run that had these same facts left its own."""
        settings = self.settings.model_dump(exclude=_NO_BEARING)
        key = fingerprint(code_fingerprint(), self.model.fingerprint, self.model.synonyms, settings, *facts)
        self._steps_folder = self.work.steps_folder(key)

    @contextmanager
    def stage(self, name: str, steps: int) -> Iterator[dict[str, float]]:
        """Some steps, which the user sees as one line. The block fills in that line's counts.

        The number of `steps` only sets the length of the progress bar.
        """
        self._tasks.clear()
        with self.progress.stage(name, steps) as counts:
            yield counts
            if self._tasks["resumed"] and not self._tasks["run"]:
                counts["resumed"] = True
            elif self._tasks["resumed"]:
                counts["partitions_done_before"] = self._tasks["resumed"]
        self.work.confirm_lock()  # On S3, a run that has lost its lock must stop before it writes its tables.

    def run(self, stage: Stage, *inputs: Input, tool: Tool | None = None) -> Any:
        """Run a stage over all partitions. It gives a Table for each table that it writes, and Counts for COUNTS."""
        declared = declaration_of(stage)
        self._steps_begun += 1
        checkpoint = Checkpoint((self._steps_folder / f"{self._steps_begun:02}-{declared.name}").make_folder())
        step = self._step(stage, inputs, lambda _: checkpoint.save)._replace(tool=tool)
        receipts = self._finish(step, checkpoint.finished())
        stored = zip(*(receipt.parts for receipt in receipts), strict=True)
        outputs = [Counts(receipts) if schema == COUNTS else Table(schema, next(stored)) for schema in declared.writes]
        return outputs if len(outputs) > 1 else outputs[0]

    def write(self, stage: Stage, *inputs: Input, save: Callable[[int], Save]) -> Counts:
        """Run a stage whose tables are part of the result. `save` says for each partition how they are written."""
        return Counts(self._finish(self._step(stage, inputs, save)._replace(writes_result=True), {}))

    def share(self, table: pa.Table) -> Shared:
        return Shared.of(StoredPart.write(self.work.new_folder("shared") / "table.arrow", table))

    def parser(self, parser: Parser, for_few_texts: bool = False) -> Tool:
        """A warm worker opens a session sooner than an actor starts. So a little work needs no actors."""
        start = partial(start_tagger, parser.tagger, runtime_on(self.devices.scoring, self.settings, self.model))
        make = partial(Parser, parser.tagger, parser.boilerplate, parser.synonyms)
        return Tool("parser", make, in_actors=not for_few_texts, on_gpu=self._on_gpu(self.devices.scoring, start))

    def scorer(self, for_few_pairs: bool = False) -> Tool:
        runtime = runtime_on(self.devices.scoring, self.settings, self.model)
        make = partial(Scorer, self.model, self.settings.level, self.settings.threshold, runtime)
        on_gpu = self._on_gpu(self.devices.scoring, partial(Network, self.model.graph, runtime))
        return Tool("scorer", make, in_actors=not for_few_pairs, on_gpu=on_gpu)

    def faiss_gpu(self) -> Tool | None:
        on_gpu = self._on_gpu(self.devices.faiss, start_gpu_search)
        return Tool("gpu", lambda run_batches: run_batches, in_actors=False, on_gpu=on_gpu) if on_gpu else None

    def _on_gpu(self, device: str, start: Callable[[], Any]) -> GpuWork | None:
        return GpuWork(start, self.settings.actors_per_gpu) if device == "cuda" else None

    def _step(self, stage: Stage, inputs: Sequence[Input], save: Callable[[int], Save]) -> Step:
        """The engine carries the shuffled inputs, or else the first. Each task reads its part of the others."""
        any_shuffled = any(isinstance(given, Shuffled) for given in inputs)
        carried = []
        looked_up: list[Table | Shared | None] = []
        for given, columns in zip(inputs, declaration_of(stage).reads, strict=True):
            if isinstance(given, Shuffled):
                carried.append(
                    Carried(given.table.parts, part_of(given.table.schema, columns), given.key(self.partitions))
                )
                looked_up.append(None)
            elif isinstance(given, Table) and not any_shuffled and not carried:
                carried.append(Carried(given.parts, part_of(given.schema, columns), None))
                looked_up.append(None)
            else:
                looked_up.append(given)
        first = carried[0]
        count = first.key.count if first.key else len(first.parts)
        tasks = [Task(n, [table.part(n) if table else None for table in looked_up], save(n)) for n in range(count)]
        return Step(stage, carried, tasks)

    def _finish(self, step: Step, receipts: dict[int, Receipt]) -> list[Receipt]:
        """A receipt for each partition, in order. Those in `receipts` are not run again."""
        count = len(step.tasks)
        to_do = [task for task in step.tasks if task.partition not in receipts]
        self._tasks.update(run=len(to_do), resumed=len(receipts))
        self.progress.advance(len(receipts) / count)
        for receipt in self.engine.run(step._replace(tasks=to_do)) if to_do else ():
            receipts[receipt.partition] = receipt
            self.progress.advance(1 / count)
        return [receipts[partition] for partition in range(count)]
