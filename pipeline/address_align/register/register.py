"""A result's register, opened to match a few rows with it. It runs in this process, and changes nothing."""

import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import TypeVar

import numpy as np
import pyarrow as pa

from address_align.engine.job import Job
from address_align.engine.progress import Progress
from address_align.engine.start import start_job
from address_align.errors import InputError
from address_align.inputs.extras import ExtraColumns
from address_align.inputs.labels import NO_RULINGS
from address_align.inputs.source import from_table
from address_align.location import Location
from address_align.matching.extras import hashes_of_texts
from address_align.matching.model import Model
from address_align.register.bulk import match_all
from address_align.register.reading import Night
from address_align.register.stored import is_up_to_date
from address_align.report.doubts import IS_RULING
from address_align.report.tables import batches
from address_align.settings import Settings, load_settings
from address_align.stages.decide import decide
from address_align.stages.extras import settle_extras
from address_align.stages.ids.ledger import MARKS
from address_align.stages.index import best_candidates, hits, index_entries, place_keys
from address_align.stages.parse import parse_batch
from address_align.stages.relational import is_in, look_up, with_columns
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
_READ_BY_LOOKUPS = ("ids", "marks", "texts", "index", "pairs")


def stored_rulings(result: Location) -> pa.Table:
    """The overrides that a result has applied."""
    found = [NO_RULINGS]
    for pairs in batches(result, "pairs", NO_RULINGS.column_names, IS_RULING):
        columns = [
            pairs[name] if name in pairs.column_names else pa.nulls(len(pairs), pa.string())
            for name in found[0].column_names
        ]
        found.append(pa.table([column.fill_null("") for column in columns], schema=NO_RULINGS.schema))
    return pa.concat_tables(found)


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
        if not self._is_loaded:
            needed = (*_READ_BY_LOOKUPS, "rows") if self.settings.merge_equal_vague else _READ_BY_LOOKUPS
            self.unless_damaged(lambda: self.tables.update({name: self.tables[name].loaded() for name in needed}))
            _ = self.widespread, self._values
            self._is_loaded = True
            pa.default_memory_pool().release_unused()

    def fetch(self, table: str, column: str, keys: Column | np.ndarray, columns: list[str] | None = None) -> pa.Table:
        return self.tables[table].fetch(column, keys, columns)

    @cached_property
    def widespread(self) -> pa.Table:
        return self.tables["terms"].whole()

    @cached_property
    def _values(self) -> pa.Table | None:
        return self.tables["values"].whole().sort_by("value") if "values" in self.tables else None

    def settled(self, texts: pa.Table) -> pa.Table:
        """With the chains and default points that the register knows."""
        return texts if self._values is None else settle_extras(texts, self._values)

    def parsed(self, addresses: pa.ChunkedArray, extras: pa.Table) -> pa.Table:
        """A row of TEXTS for each address."""
        hashes = hashes_of_texts(addresses, extras)
        return self.settled(parse_batch(hashes, addresses.to_pylist(), self.parser, self.settings.level, extras))

    def with_stored(self, texts: pa.Table, wanted: Column) -> pa.Table:
        """These TEXTS, and those of the `wanted` ones that they lack."""
        missing = wanted.filter(~is_in(wanted, texts["text_hash"]))
        if not len(missing):
            return texts
        return pa.concat_tables([texts, self.settled(self.fetch("texts", "text_hash", missing))])

    def marks_of_texts(self, texts: Column, vague_too: bool = True) -> pa.Table:
        """A text is its own mark, unless it is vague. Then each of its rows has one."""
        marks = self.fetch("marks", "mark", texts)
        others = texts.filter(~is_in(texts, marks["mark"]))
        if not vague_too or not len(others):
            return marks
        row_keys = self.fetch("rows", "text_hash", others, ["row_key"])["row_key"]
        return pa.concat_tables([marks, self.fetch("marks", "mark", row_keys)])

    def marks_of_places(self, texts: pa.Table) -> pa.Table:
        """For each of these texts as a `query`, the MARKS of the stored leaders that differ from it in nothing."""
        wanted = pa.table({"query": texts["text_hash"], "key": place_keys(texts)})
        leaders = self.fetch("index", "key", wanted["key"], ["key", "text_hash"])
        marks = self.marks_of_texts(leaders["text_hash"], vague_too=self.settings.merge_equal_vague)
        found = wanted.join(leaders, "key", join_type="inner", use_threads=False)
        return found.join(marks, "text_hash", join_type="inner", use_threads=False).select(["query", *MARKS.names])

    def entries_of(self, texts: pa.Table) -> pa.Table:
        return index_entries(texts, texts, merge_vague=self.settings.merge_equal_vague)

    def candidates(self, queries: pa.Table, each_other_too: bool = False) -> pa.Table:
        """The HITS that share most of each query's rare keys."""
        wanted = self.entries_of(queries)
        entries = self.fetch("index", "key", wanted["key"])
        if each_other_too:
            entries = pa.concat_tables([entries.filter(~is_in(entries["text_hash"], queries["text_hash"])), wanted])
        return best_candidates(hits(wanted, entries))

    def search(self, queries: pa.Table, texts: pa.Table, changed: pa.Table | None = None) -> tuple[pa.Table, pa.Table]:
        """The SCORED pairs of the queries, and `texts` with those that were compared.

        An update gives the marks that it has `changed`. Its queries then find each other too. A pair with a leader
        that no row has is `one_way`: it can only hand on an id.
        """
        candidates = self.candidates(queries, each_other_too=changed is not None)
        marks = self.fetch("marks", "mark", candidates["text_hash"], ["mark", "is_leader", "was_present"])
        if changed is not None:
            marks = pa.concat_tables([changed.select(marks.column_names), marks])  # `look_up` takes the first.
        is_present = look_up(candidates["text_hash"], marks, "mark", "was_present").fill_null(False).to_numpy()
        is_leader = look_up(candidates["text_hash"], marks, "mark", "is_leader").fill_null(False)
        candidates = with_columns(candidates, one_way=~is_present).filter(is_leader)
        texts = self.with_stored(texts, candidates["text_hash"])
        candidates = candidates.filter(is_in(candidates["text_hash"], texts["text_hash"]))
        return decide(candidates, texts, self.widespread, self.job.screen, self.job.own_scorer()), texts


def _with_nothing_appended(result: Previous, model: Model, settings: Settings, scratch: Location) -> Previous:
    """An append keeps every entity and its id, and writes the register anew."""
    given = as_given(result, result.state.last_batch)
    used = list(dict.fromkeys(given.columns.names + given.extras.names))
    given = given._replace(source=from_table(given.source.schema.empty_table().select(used)))
    batches = [*result.state.batches, Batch(0, None, given.as_settings(settings.column_prefix))]
    night = Night(given, stored_rulings(result.folder), len(batches) - 1, batches)
    folder = (scratch / "result").make_folder()
    work = Workspace((scratch / "work").make_folder(), confirm_lock=lambda: None)
    with start_job(work, model, settings, [], stored_rows=result.run.get("all_rows", result.run["rows"])) as job:
        write_run(folder, result.run | match_all(job, night, result, folder) | {"format_version": FORMAT_VERSION})
    work.folder.remove()
    return Previous.open(folder)
