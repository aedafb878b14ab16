"""Matching a change of rows with a register, without the rest of its rows.

The change touches some components: those of the rows that go, of the places that come, and of all that a new leader
matches. Their rows and scored pairs are fetched, and go through the same steps as in a full run.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.engine.job import Job
from address_align.engine.tables import Table
from address_align.register.register import Register
from address_align.register.resolve import Places, Resolved, places_of, resolve
from address_align.register.stored import NO_LEDGER, Ledger
from address_align.stages.clustering.overrides import Overrides
from address_align.stages.clustering.ruled_rows import for_rows, ruled_texts
from address_align.stages.decide import between_leaders, same_only
from address_align.stages.ids.recall import texts_of_ids
from address_align.stages.read import ROWS, as_read
from address_align.stages.relational import is_in
from address_align.stages.score import SCORED
from address_align.stages.stage import conformed
from address_align.strings import Column

_NO_BATCH = -1


class Change(NamedTuple):
    removed: pa.Table  # STORED_ROWS
    added: pa.Table  # ROWS
    parsed: pa.Table  # the TEXTS that came with them


class Touched(NamedTuple):
    """What the register has of some components."""

    marks: pa.Table
    ids: pa.Table
    rows: pa.Table  # ROWS

    @classmethod
    def fetch(cls, register: Register, components: Column) -> "Touched":
        marks = register.fetch("marks", "component", components)
        present = marks.filter(marks["was_present"])
        rows = register.fetch("rows", "text_hash", present["text_hash"])
        rows = rows.filter(is_in(rows["text_hash"], present["mark"]) | is_in(rows["row_key"], present["mark"]))
        ids = register.fetch("ids", "component", components)
        return cls(marks, ids, conformed(as_read(rows, without_batch=_NO_BATCH), ROWS))

    def with_those_of(self, register: Register, marks: pa.Table) -> "Touched":
        others = marks["component"].filter(~is_in(marks["component"], self.marks["component"]))
        return Touched(*map(pa.concat_tables, zip(self, Touched.fetch(register, others), strict=True)))

    def rows_after(self, change: Change) -> pa.Table:
        kept = self.rows.filter(~is_in(self.rows["row_key"], change.removed["row_key"]))
        return pa.concat_tables([kept, conformed(change.added, ROWS)])


class Matched(NamedTuple):
    touched: Touched
    places: Places
    scored: pa.Table  # all pairs between the touched places
    resolved: Resolved
    searched: pa.Table  # the TEXTS of the new leaders
    new_pairs: pa.Table  # theirs, also with places that were not touched


def ledger_of_some(ids: pa.Table, marks: pa.Table, next_born: int) -> Ledger:
    return Ledger(Table.of(ids), Table.of(marks), NO_LEDGER.addresses, Table.of(ids), next_born)


def resolve_some(job: Job, register: Register, places: Places, scored: pa.Table, ids: pa.Table) -> Resolved:
    return resolve(job, places, Table.of(scored), job.share(register.widespread), Table.of(texts_of_ids(ids)))


def _ruled(register: Register, overrides: Overrides, texts: pa.Table) -> tuple[Overrides, pa.Table]:
    """The overrides for the rows, and the marks of the stored addresses that they name."""
    if not len(overrides.pairs):
        return overrides, register.fetch("marks", "mark", np.zeros(0, np.int64))
    named = pa.chunked_array([*overrides.pairs["a"].chunks, *overrides.pairs["b"].chunks])
    stored = register.fetch("addresses", "address", named, ["text_hash"])["text_hash"]
    marks = register.marks_of_texts(stored)
    if register.extra_columns.names:
        texts = register.with_stored(texts, stored)
        return for_rows(overrides, ruled_texts(texts, texts, overrides=overrides)), marks
    # A ruling on one spelling holds for its whole place.
    keys = overrides.addresses["place_hash"]
    of_places = register.marks_of_places(pa.table({"text_hash": keys, "key": keys, "scope": pc.multiply(keys, 0)}))
    return overrides, pa.concat_tables([marks, of_places.drop_columns("query")])


def _marks_now(places: Places) -> pa.Table:
    """Which of the touched marks are present and are leaders, after the change."""
    assert isinstance(places.absent_marks, Table)
    present = places.rows.collect().select(["mark", "is_leader"])
    absent = places.absent_marks.collect().select(["mark", "is_leader"])
    is_present = np.arange(len(present) + len(absent)) < len(present)
    return pa.concat_tables([present, absent]).append_column("was_present", [is_present])


def match_change(job: Job, register: Register, change: Change, overrides: Overrides, also: Column) -> Matched:
    """`also` are marks whose components are to be touched too."""
    texts = register.settled(change.parsed)
    overrides, ruled_marks = _ruled(register, overrides, texts)
    keys = [rows[name].to_numpy() for rows in (change.removed, change.added) for name in ("text_hash", "row_key")]
    own_marks = register.fetch("marks", "mark", np.concatenate([*keys, np.asarray(also, np.int64)]))
    touched = Touched.fetch(register, own_marks["component"])
    for marks in (register.marks_of_places(texts), ruled_marks):
        touched = touched.with_those_of(register, marks)

    searched = texts[:0]
    new_pairs = SCORED.empty_table()
    while True:  # The second round seldom has a new leader.
        rows = touched.rows_after(change)
        texts = register.with_stored(texts, rows["text_hash"])
        ledger = ledger_of_some(touched.ids, touched.marks, register.source.state.next_born)
        places = places_of(job, Table.of(rows), Table.of(texts), overrides, ledger)
        leaders = places.leaders.collect()
        is_new = ~leaders["was_leader"].to_numpy() & ~is_in(leaders["text_hash"], searched["text_hash"])
        if not is_new.any():
            break
        queries = texts.filter(is_in(texts["text_hash"], leaders["text_hash"].filter(is_new)))
        scored, texts = register.search(queries, texts, changed=_marks_now(places))
        searched = pa.concat_tables([searched, queries])
        new_pairs = pa.concat_tables([new_pairs, scored])
        same = same_only(scored, job.settings.threshold)
        matched = np.append(same["text_hash_a"].to_numpy(), same["text_hash_b"].to_numpy())
        touched = touched.with_those_of(register, register.fetch("marks", "mark", matched))

    stored_pairs = register.fetch("pairs", "text_hash_a", leaders["text_hash"])
    scored = between_leaders(pa.concat_tables([new_pairs, stored_pairs]), leaders)
    taken = register.fetch("ids", "id", leaders["place_hash"])
    places = places._replace(ledger=ledger._replace(taken=Table.of(taken)))
    return Matched(
        touched, places, scored, resolve_some(job, register, places, scored, touched.ids), searched, new_pairs
    )
