"""What the steps of one run share: its engine, its devices and its checkpoints."""

import copy
import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, partial
from typing import Any, Self

import pyarrow as pa

from address_align.engine.devices import Devices, runtime_on, start_tagger
from address_align.engine.local_engine import LocalEngine
from address_align.engine.progress import Progress
from address_align.engine.steps import Engine, GpuWork, Plan, Save, Sender, Step, Task, Tool
from address_align.engine.tables import Input, Part, Shared, Shuffled, Table, in_memory
from address_align.fingerprints import code_fingerprint, fingerprint
from address_align.matching.decision import Scorer
from address_align.matching.model import Model
from address_align.matching.predictor import Network
from address_align.parsing.parser import Parser
from address_align.settings import Settings
from address_align.stages.blocking.nearest import start_gpu_search
from address_align.stages.stage import COUNTS, Stage, declaration_of
from address_align.store.checkpoints import Checkpoint, Receipt
from address_align.store.parts import StoredPart
from address_align.store.workspace import Workspace

# A run that is resumed with more memory or on another cluster gives the same result.
_NO_BEARING = {"workers", "batch_size", "actors_per_gpu", "gpu_memory_gib", "ray_address", "engine", "input", "output"}
_BYTES_A_SENDER = 8 << 20


class Counts:
    """The counts of a step's partitions."""

    def __init__(self, receipts: Sequence[Receipt]) -> None:
        self.of_partitions = [receipt.counts for receipt in receipts]

    def __getitem__(self, name: str) -> int:
        return sum(counts[name] for counts in self.of_partitions)

    def totals(self) -> dict[str, int]:
        return {name: self[name] for name in self.of_partitions[0]}


def _bundles(parts: Sequence[Part]) -> Iterator[list[Part]]:
    """Small files are read together, since each task costs the driver some milliseconds."""
    bundle: list[Part] = []
    size = 0
    for part in parts:
        bundle.append(part)
        size += part.size if isinstance(part, StoredPart) else _BYTES_A_SENDER
        if size >= _BYTES_A_SENDER:
            yield bundle
            bundle = []
            size = 0
    if bundle:
        yield bundle


def _outputs(step: Step, receipts: list[Receipt]) -> Any:
    if step.save:
        return receipts
    stored = zip(*(receipt.parts for receipt in receipts), strict=True)
    schemas = declaration_of(step.stage).writes
    outputs = [Counts(receipts) if schema == COUNTS else Table(schema, next(stored)) for schema in schemas]
    return outputs if len(outputs) > 1 else outputs[0]


def _keep_in_memory(partition: int, tables: Sequence[pa.Table], counts: dict[str, int]) -> Receipt:
    return Receipt(partition, list(map(in_memory, tables)), counts)


class Job:
    """Runs steps in one partition, and keeps their tables in memory. That suits a few rows, as in a lookup."""

    def __init__(self, model: Model, settings: Settings, progress: Progress) -> None:
        self.model = model
        self.progress = progress
        self.engine: Engine = LocalEngine()
        self.partitions = 1
        self.devices = Devices()
        self._tasks = Counter[str]()  # of the current stage: how many were "run", and how many "resumed"
        self._decide_with(settings, is_above=False)

    def _decide_with(self, settings: Settings, is_above: bool) -> None:
        self.settings = settings
        self.is_above = is_above  # It is for the buildings or the sites of a nested run.
        self.screen = self.model.screen(settings.level, settings.distance_tolerance)
        self.own_scorer = cache(partial(Scorer, self.model, settings.level, settings.threshold))

    def of_each_level(self) -> list[Self]:
        """This job, and in a nested run one for each level above."""
        jobs = [self]
        for level in self.settings.levels[1:]:
            jobs.append(copy.copy(self))
            jobs[-1]._decide_with(self.settings.above(level), is_above=True)
        return jobs

    def named(self, name: str) -> str:
        """The name of a stage or of a stored table, at this job's level."""
        return f"{self.settings.level}_{name}" if self.is_above else name

    @contextmanager
    def stage(self, name: str, plans: int) -> Iterator[dict[str, float]]:
        """Some plans, which the user sees as one line. The block fills in that line's counts.

        The number of `plans` only sets the length of the progress bar.
        """
        self._tasks.clear()
        with self.progress.stage(self.named(name), plans) as counts:
            yield counts
            if self._tasks["resumed"] and not self._tasks["run"]:
                counts["resumed"] = True
            elif self._tasks["resumed"]:
                counts["partitions_done_before"] = self._tasks["resumed"]

    def run(self, stage: Stage, *inputs: Input, tool: Tool | None = None) -> Any:
        """Run a stage over all partitions. It gives a Table for each table that it writes, and Counts for COUNTS."""
        return self.run_together({"only": Step(stage, inputs)}, tool)["only"]

    def run_together(self, steps: Mapping[str, Step], tool: Tool | None = None) -> dict[str, Any]:
        """Run steps that do not need each other, in one plan. A step that saves its own tables gives its receipts."""
        plan = Plan([], [], tool, writes_result=any(step.save for step in steps.values()))
        receipts: dict[str, dict[int, Receipt]] = {}  # for each step, by partition
        step_of_task: list[str] = []
        for name, step in steps.items():
            save, receipts[name] = (step.save, {}) if step.save else self._checkpoint(step)
            step_of_task += [name] * self._add_tasks(plan, step, save, receipts[name])

        resumed = sum(map(len, receipts.values()))
        share = 1 / (resumed + len(plan.tasks))
        self._tasks.update(run=len(plan.tasks), resumed=resumed)
        self.progress.advance(resumed * share)
        for task, receipt in self.engine.run(plan) if plan.tasks else ():
            receipts[step_of_task[task]][receipt.partition] = receipt
            self.progress.advance(share)
        return {name: _outputs(steps[name], [own[n] for n in range(len(own))]) for name, own in receipts.items()}

    def _add_tasks(self, plan: Plan, step: Step, save: Callable[[int], Save], finished: dict[int, Receipt]) -> int:
        """Add the partitions of a step that are not finished, and return how many those are."""
        keys = [given.key(self.partitions) for given in step.inputs if isinstance(given, Shuffled)]
        count = keys[0].count if keys else next(len(given.parts) for given in step.inputs if isinstance(given, Table))
        to_do = [partition for partition in range(count) if partition not in finished]
        tasks = {partition: len(plan.tasks) + number for number, partition in enumerate(to_do)}
        for number, (given, columns) in enumerate(zip(step.inputs, declaration_of(step.stage).reads, strict=True)):
            if isinstance(given, Shuffled) and to_do:
                key = given.key(self.partitions)
                plan.senders.extend(Sender(parts, columns, key, number, tasks) for parts in _bundles(given.table.parts))
        for partition in to_do:
            parts = [None if isinstance(given, Shuffled) else given.part(partition) for given in step.inputs]
            plan.tasks.append(Task(step.stage, partition, parts, save(partition)))
        return len(to_do)

    def _checkpoint(self, step: Step) -> tuple[Callable[[int], Save], dict[int, Receipt]]:
        """How the partitions of a step are saved, and those that are finished already."""
        return lambda _: _keep_in_memory, {}

    def share(self, table: pa.Table) -> Shared:
        return Shared(in_memory(table))

    def scorer(self, for_few_pairs: bool = False) -> Tool:
        return Tool("scorer", self.own_scorer)


class LargeJob(Job):
    """Runs steps in many partitions, on any engine. Each finished partition is saved in the work folder."""

    def __init__(self, engine: Engine, work: Workspace, model: Model, settings: Settings, rows: int) -> None:
        super().__init__(model, settings, Progress())
        self.engine = engine
        self.work = work
        self.partitions = max(math.ceil(rows / settings.partition_rows), 1)
        self._steps_folder = work.new_folder("scratch")
        self._step_numbers = itertools.count(1)

    def resume_if_same(self, *facts: object) -> None:
        """From here on, finished work is kept. An interrupted run that had these same facts left its own."""
        settings = self.settings.model_dump(exclude=_NO_BEARING)
        key = fingerprint(code_fingerprint(), self.model.fingerprint, self.model.synonyms, settings, *facts)
        self._steps_folder = self.work.steps_folder(key)

    @contextmanager
    def stage(self, name: str, plans: int) -> Iterator[dict[str, float]]:
        with super().stage(name, plans) as counts:
            yield counts
        self.work.confirm_lock()  # On S3, a run that has lost its lock must stop before it writes its tables.

    def _checkpoint(self, step: Step) -> tuple[Callable[[int], Save], dict[int, Receipt]]:
        name = f"{next(self._step_numbers):02}-{declaration_of(step.stage).name}"
        checkpoint = Checkpoint((self._steps_folder / name).make_folder())
        return lambda _: checkpoint.save, checkpoint.finished()

    def share(self, table: pa.Table) -> Shared:
        return Shared.of(StoredPart.write(self.work.new_folder("shared") / "table.arrow", table))

    def parser(self, parser: Parser) -> Tool:
        """It needs no actors, since each process keeps the tagger's session and the parser's caches anyway."""
        start = partial(start_tagger, parser.tagger, runtime_on(self.devices.scoring, self.settings, self.model))
        make = partial(Parser, parser.tagger, parser.boilerplate, parser.synonyms)
        return Tool("parser", make, in_actors=False, on_gpu=self._on_gpu(self.devices.scoring, start))

    def scorer(self, for_few_pairs: bool = False) -> Tool:
        """A warm worker opens a session sooner than an actor starts. So a little work needs no actors."""
        runtime = runtime_on(self.devices.scoring, self.settings, self.model)
        make = partial(Scorer, self.model, self.settings.level, self.settings.threshold, runtime)
        on_gpu = self._on_gpu(self.devices.scoring, partial(Network, self.model.graph, runtime))
        return Tool("scorer", make, in_actors=not for_few_pairs, on_gpu=on_gpu)

    def faiss_gpu(self) -> Tool | None:
        on_gpu = self._on_gpu(self.devices.faiss, start_gpu_search)
        return Tool("gpu", lambda run_batches: run_batches, in_actors=False, on_gpu=on_gpu) if on_gpu else None

    def _on_gpu(self, device: str, start: Callable[[], Any]) -> GpuWork | None:
        return GpuWork(start, self.settings.actors_per_gpu) if device == "cuda" else None
