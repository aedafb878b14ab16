"""One level of an open register: its stored texts and marks, and the search in its index."""

from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.engine.job import Job
from address_align.stages.decide import decide
from address_align.stages.extras import settle_extras
from address_align.stages.ids.ledger import MARKS
from address_align.stages.index import best_candidates, hits, index_entries, place_keys
from address_align.stages.relational import inner_join, is_in, look_up, with_columns
from address_align.store.tables import LEVEL_TABLES, StoredTable
from address_align.strings import Column

QUERY_MARKS = ["query", *MARKS.names]


class Level:
    def __init__(self, tables: dict[str, StoredTable], job: Job) -> None:
        self.tables = tables
        self.job = job
        self.settings = job.settings

    def fetch(self, table: str, column: str, keys: Column | np.ndarray, columns: list[str] | None = None) -> pa.Table:
        return self.tables[self.job.named(table) if table in LEVEL_TABLES else table].fetch(column, keys, columns)

    @cached_property
    def widespread(self) -> pa.Table:
        return self.tables[self.job.named("terms")].whole()

    @cached_property
    def values(self) -> pa.Table | None:
        return self.tables["values"].whole() if "values" in self.tables and not self.job.is_above else None

    def settled(self, texts: pa.Table) -> pa.Table:
        """With the chains and default points that the register knows."""
        return texts if self.values is None else settle_extras(texts, self.values)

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
        marks = marks.filter(
            pc.field("is_leader") | ~pc.field("was_present")
        )  # A former leader may have left its place.
        return inner_join(inner_join(wanted, leaders, "key"), marks, "text_hash").select(QUERY_MARKS)

    def entries_of(self, texts: pa.Table) -> pa.Table:
        return index_entries(texts, texts, merge_vague=self.settings.merge_equal_vague)

    def candidates(self, queries: pa.Table, each_other_too: bool = False) -> pa.Table:
        """The HITS that share most of each query's rare keys."""
        wanted = self.entries_of(queries)
        entries = self.fetch("index", "key", wanted["key"])
        if each_other_too:
            entries = pa.concat_tables([entries.filter(~is_in(entries["text_hash"], queries["text_hash"])), wanted])
        return best_candidates(hits(wanted, entries))

    def decide(self, candidates: pa.Table, texts: pa.Table) -> pa.Table:
        return decide(candidates, texts, self.widespread, self.job.screen, self.job.own_scorer())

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
        return self.decide(candidates.filter(is_in(candidates["text_hash"], texts["text_hash"])), texts), texts
