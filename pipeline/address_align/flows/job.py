"""What the stages of one run share, and the checkpoint after each."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from address_align.fingerprints import code_fingerprint, fingerprint
from address_align.flows.devices import choose_devices, runtime_on
from address_align.flows.engine import Engine
from address_align.scoring.decision import Scorer
from address_align.scoring.model import Model
from address_align.settings import Settings
from address_align.tables.location import Location
from address_align.tables.shuffle import Files
from address_align.tables.workspace import Workspace

# A shuffle costs the square of this in reads.
_MOST_PARTITIONS = 512
# A run that is resumed with more memory or on another cluster gives the same result.
_NO_BEARING = {"workers", "batch_size", "actors_per_gpu", "gpu_memory_gib", "ray_address", "input", "output"}

Counts = dict[str, float]


class Job:
    def __init__(self, engine: Engine, work: Workspace, model: Model, settings: Settings, rows: int) -> None:
        self.engine, self.work, self.model, self.settings = engine, work, model, settings
        self.screen = model.screen(settings.level)
        self.devices = choose_devices(settings, model)
        self.partitions = min(max(math.ceil(rows / settings.partition_rows), 1), _MOST_PARTITIONS)
        self.key = fingerprint(code_fingerprint(), model.fingerprint, settings.model_dump(exclude=_NO_BEARING))

    def depend_on(self, *facts: object) -> None:
        """Later stages are resumed only where these were the same."""
        self.key = fingerprint(self.key, *facts)

    def files(self, folder: Location, name: str) -> Files:
        return Files(folder, name, self.partitions)

    def scratch(self, name: str, count: int | None = None) -> Files:
        """Files that no later run resumes from."""
        return Files(self.work.new_folder(name), name, count or self.partitions)

    def stage(self, name: str, passes: int, build: Callable[[Location], Counts]) -> Location:
        """The folder that `build` fills, now or in an interrupted run."""
        with self.engine.progress.stage(name, passes * self.partitions) as counts:
            if finished := self.work.finished(name, self.key):
                folder, earlier = finished
                counts |= earlier | {"resumed": True}
            else:
                folder = self.work.new_folder(name)
                counts |= build(folder)
                self.work.finish(name, self.key, folder, counts)
        self.work.confirm_lock()  # On S3, a run that has lost its lock must stop before it writes its tables.
        return folder

    def run_in_actors(self, tasks: Iterable[Callable[[Any], int | None]], make: Callable[[], Any], device: str) -> int:
        pool = self.devices.pool(device, self.engine.workers, self.settings.actors_per_gpu)
        return self.engine.run_in_actors(tasks, make, *pool)

    def _scorer_maker(self) -> Callable[[], Scorer]:
        return partial(Scorer, self.model, self.settings.threshold, runtime_on(self.devices.scoring, self.settings))

    def run_scorers(self, tasks: Iterable[Callable[[Scorer], None]]) -> None:
        """On a pool of actors with one session each."""
        self.run_in_actors(tasks, self._scorer_maker(), self.devices.scoring)

    def run_with_scorer(self, tasks: Iterable[Callable[[Scorer], None]]) -> None:
        """For tasks that score few pairs. On a CPU, a warm worker opens a session sooner than an actor starts."""
        if self.devices.scoring == "cpu":
            self.engine.run(partial(_with_scorer, task, self._scorer_maker()) for task in tasks)
        else:
            self.run_scorers(tasks)


def _with_scorer(task: Callable[[Scorer], None], make_scorer: Callable[[], Scorer]) -> None:
    task(make_scorer())
