"""A result's register, opened to match a few rows with it. It runs in this process, and changes nothing."""

import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.engine.job import Job
from address_align.engine.progress import Progress
from address_align.engine.start import start_job
from address_align.errors import InputError
from address_align.inputs.extras import ExtraColumns
from address_align.inputs.source import from_table
from address_align.location import Location
from address_align.matching.extras import hashes_of_texts
from address_align.matching.model import Model
from address_align.register.bulk import match_all
from address_align.register.level import Level
from address_align.register.reading import Night
from address_align.register.stored import is_up_to_date
from address_align.report.rulings import stored_rulings
from address_align.settings import Settings, load_settings
from address_align.stages.learning import LESSONS
from address_align.stages.parse import parse_levels
from address_align.store.folder import FORMAT_VERSION, read_run, write_run
from address_align.store.records import as_given
from address_align.store.sorted_files import DamagedFile
from address_align.store.state import Batch, Previous
from address_align.store.workspace import Workspace
from address_align.strings import Column

Outcome = TypeVar("Outcome")

_AS_AN_APPEND = {
    "append": True, "upsert": False, "deleted_column": None, "fresh": False, "max_retired": None, "device": "cpu",
    "engine": "auto", "ray_address": None,
}  # fmt: skip


class Register:
    def __init__(self, result: Previous, model: Model, settings: Settings) -> None:
        self.result = result
        self.model = model
        self.settings = settings
        self.extra_columns = ExtraColumns.as_named(settings)
        self.job = Job(model, settings, Progress(is_silent=True))
        self._use(result)

    @classmethod
    def open(cls, folder: Location, model_folder: str | None = None) -> "Register":
        """It decides with the result's own settings and synonyms. `model_folder` is for a model that has moved."""
        result = Previous.open(folder)
        settings = load_settings(**result.run["settings"] | _AS_AN_APPEND)
        model = replace(Model.load(model_folder or settings.model, settings.weights), synonyms=result.state.synonyms)
        register = cls(result, model, settings)
        if not is_up_to_date(result, model, settings):
            register._make_again()
        return register

    def _use(self, source: Previous) -> None:
        self.source = source  # the result itself, or a temporary one if that is out of date
        self.tables = dict(source.state.tables)
        self.parser = replace(self.model.parser, boilerplate=tuple(source.run.get("boilerplate", ())))
        self.levels = [Level(self.tables, job) for job in self.job.of_each_level()]
        self._is_loaded = False

    def _make_again(self) -> None:
        print(
            f"The index of {self.result.folder} is damaged, or from another release or model. A new one is made for "
            "now; the next run stores one.",
            file=sys.stderr,
        )
        self._scratch = tempfile.TemporaryDirectory(prefix="align-")  # It lasts as long as this object.
        self._use(_with_nothing_appended(self.result, self.model, self.settings, Location.of(self._scratch.name)))

    def unless_damaged(self, work: Callable[[], Outcome]) -> Outcome:
        """If the work meets a damaged file, the register is made again, and so is the work."""
        try:
            return work()
        except DamagedFile:
            if read_run(self.result.folder) != self.result.run:
                raise InputError(f"A later run has replaced {self.result.folder}. Open it again.") from None
        self._make_again()
        return work()

    def load(self) -> None:
        """Afterwards it answers lookups at full speed, also when its folder is replaced."""
        if self._is_loaded:
            return
        self.unless_damaged(
            lambda: self.tables.update({name: self.tables[name].loaded() for name in self._read_by_lookups()})
        )
        _ = [level.widespread for level in self.levels], self.levels[0].values, self.ties
        self._is_loaded = True
        pa.default_memory_pool().release_unused()

    def _read_by_lookups(self) -> list[str]:
        names = [level.job.named(name) for level in self.levels for name in ("ids", "marks", "texts", "index", "pairs")]
        return names + ["rows"] * self.settings.merge_equal_vague + ["sightings"] * self.settings.learn

    def fetch(self, table: str, column: str, keys: Column | np.ndarray, columns: list[str] | None = None) -> pa.Table:
        return self.tables[table].fetch(column, keys, columns)

    @cached_property
    def ties(self) -> pa.Table:
        """The LESSONS that tie a name to a house number."""
        lessons = self.tables["lessons"].whole() if self.settings.learn else LESSONS.empty_table()
        return lessons.filter(pc.field("tie_house") != 0)

    def parsed(self, addresses: pa.ChunkedArray, extras: pa.Table) -> list[pa.Table]:
        """For each level, a row of TEXTS for each address."""
        hashes = hashes_of_texts(addresses, extras)
        texts = parse_levels(hashes, addresses.to_pylist(), self.parser, self.settings.levels, extras)
        return [level.settled(own) for level, own in zip(self.levels, texts, strict=True)]


def _with_nothing_appended(result: Previous, model: Model, settings: Settings, scratch: Location) -> Previous:
    """An append keeps every entity and its id, and writes the register anew."""
    given = as_given(result, result.state.last_batch)
    used = list(dict.fromkeys(given.columns.names + given.extras.names))
    given = given._replace(source=from_table(given.source.schema.empty_table().select(used)))
    batches = [*result.state.batches, Batch(0, None, given.as_settings(settings.column_prefix))]
    night = Night(given, stored_rulings(result.folder, result.run, result.state), len(batches) - 1, batches)
    folder = (scratch / "result").make_folder()
    work = Workspace((scratch / "work").make_folder(), confirm_lock=lambda: None)
    with start_job(work, model, settings, [], stored_rows=result.run.get("all_rows", result.run["rows"])) as job:
        write_run(folder, result.run | match_all(job, night, result, folder) | {"format_version": FORMAT_VERSION})
    work.folder.remove()
    return Previous.open(folder)
