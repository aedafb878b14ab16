"""Matching a change of rows with a register, without the rest of its rows.

The change touches some components: those of the rows that go, of the places that come, and of all that a new leader
matches. Their rows and scored pairs are fetched, and go through the same steps as in a full run. In a nested register,
a row that one level touches is touched at all levels.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.engine.job import Job
from address_align.engine.tables import Table
from address_align.register.level import Level
from address_align.register.register import Register
from address_align.register.relearning import Relearnt, relearn
from address_align.register.resolve import Places, Resolved, overrides_at, places_of, resolve
from address_align.register.stored import NO_LEDGER, Ledger
from address_align.stages.clustering.overrides import Overrides
from address_align.stages.clustering.ruled_rows import for_rows, ruled_texts
from address_align.stages.decide import between_leaders, same_only
from address_align.stages.ids.ledger import IDS, MARKS
from address_align.stages.ids.recall import texts_of_ids
from address_align.stages.nesting import rows_above
from address_align.stages.read import ROWS, as_read
from address_align.stages.relational import is_in
from address_align.stages.score import SCORED
from address_align.stages.stage import conformed
from address_align.strings import Column

NO_BATCH = -1


class Change(NamedTuple):
    removed: pa.Table  # STORED_ROWS
    added: pa.Table  # ROWS
    parsed: Sequence[pa.Table]  # for each level, the TEXTS that came with them


def ledger_of_some(ids: pa.Table, marks: pa.Table, next_born: int) -> Ledger:
    return Ledger(Table.of(ids), Table.of(marks), NO_LEDGER.addresses, Table.of(ids), next_born)


def resolve_some(level: Level, places: Places, scored: pa.Table, ids: pa.Table, lessons: Table | None) -> Resolved:
    id_texts = Table.of(texts_of_ids(ids, level=level.settings.level))
    return resolve(level.job, places, Table.of(scored), level.job.share(level.widespread), id_texts, lessons)


def _keys(*tables: pa.Table) -> np.ndarray:
    """The hashes that can be the marks of these rows."""
    return np.concatenate([rows[name].to_numpy() for rows in tables for name in ("text_hash", "row_key")])


class Touched:
    """What a change has touched at one level. It only grows."""

    def __init__(self, level: Level, parsed: pa.Table, next_born: int) -> None:
        self.level = level
        self.next_born = next_born
        self.overrides = Overrides.none()
        self.marks = MARKS.empty_table()
        self.ids = IDS.empty_table()
        self.texts = level.settled(parsed)
        self.searched = self.texts[:0]  # the TEXTS of the new leaders
        self.new_pairs = SCORED.empty_table()  # theirs, also with places that are not touched

    def add(self, marks: pa.Table) -> bool:
        """Add the components of these marks. True if any was new."""
        components = marks["component"].filter(~is_in(marks["component"], self.marks["component"]))
        self.marks = pa.concat_tables([self.marks, self.level.fetch("marks", "component", components)])
        self.ids = pa.concat_tables([self.ids, self.level.fetch("ids", "component", components)])
        return len(components) > 0

    def add_marks(self, hashes: np.ndarray) -> bool:
        return self.add(self.level.fetch("marks", "mark", hashes[~is_in(pa.array(hashes), self.marks["mark"])]))

    def add_ruled(self, overrides: Overrides, has_extras: bool) -> None:
        """The stored addresses that the overrides name."""
        self.overrides = overrides
        if not len(overrides.pairs):
            return
        named = pa.chunked_array([*overrides.pairs["a"].chunks, *overrides.pairs["b"].chunks])
        stored = self.level.fetch("addresses", "address", named, ["text_hash"])["text_hash"]
        self.add(self.level.marks_of_texts(stored))
        if has_extras:
            self.texts = self.level.with_stored(self.texts, stored)
            self.overrides = for_rows(overrides, ruled_texts(self.texts, self.texts, overrides=overrides))
        else:  # A ruling on one spelling holds for its whole place.
            keys = overrides.addresses["place_hash"]
            self.add(
                self.level.marks_of_places(pa.table({"text_hash": keys, "key": keys, "scope": pc.multiply(keys, 0)}))
            )

    def places(self, rows: pa.Table) -> Places:
        self.texts = self.level.with_stored(self.texts, rows["text_hash"])
        ledger = ledger_of_some(self.ids, self.marks, self.next_born)
        return places_of(self.level.job, Table.of(rows), Table.of(self.texts), self.overrides, ledger)

    def search(self, places: Places) -> bool:
        """Search for the leaders that are new. True if they match components that were not touched."""
        leaders = places.leaders.collect()
        is_new = ~leaders["was_leader"].to_numpy() & ~is_in(leaders["text_hash"], self.searched["text_hash"])
        if not is_new.any():
            return False
        queries = self.texts.filter(is_in(self.texts["text_hash"], leaders["text_hash"].filter(is_new)))
        scored, self.texts = self.level.search(queries, self.texts, changed=_marks_now(places))
        self.searched = pa.concat_tables([self.searched, queries])
        self.new_pairs = pa.concat_tables([self.new_pairs, scored])
        same = same_only(scored, self.level.settings.threshold)
        return self.add_marks(np.append(same["text_hash_a"].to_numpy(), same["text_hash_b"].to_numpy()))

    def resolved(self, places: Places, lessons: Table | None) -> Resolved:
        leaders = places.leaders.collect()
        stored_pairs = self.level.fetch("pairs", "text_hash_a", leaders["text_hash"])
        scored = between_leaders(pa.concat_tables([self.new_pairs, stored_pairs]), leaders)
        ledger = places.ledger._replace(taken=Table.of(self.level.fetch("ids", "id", leaders["place_hash"])))
        return resolve_some(self.level, places._replace(ledger=ledger), scored, self.ids, lessons)


def _marks_now(places: Places) -> pa.Table:
    """Which of the touched marks are present and are leaders, after the change."""
    assert isinstance(places.absent_marks, Table)
    present = places.rows.collect().select(["mark", "is_leader"])
    absent = places.absent_marks.collect().select(["mark", "is_leader"])
    is_present = np.arange(len(present) + len(absent)) < len(present)
    return pa.concat_tables([present, absent]).append_column("was_present", [is_present])


class Matched(NamedTuple):
    touched: list[Touched]  # for each level
    levels: list[Resolved]
    relearnt: Relearnt | None
    lessons: Table | None  # of the touched texts


def _touched_rows(register: Register, touched: list[Touched]) -> pa.Table:
    """The stored rows of all touched components, once every level has all of them."""
    first, *above = touched
    while True:
        for own in above:
            present = own.marks.filter(own.marks["was_present"])
            first.add_marks(np.append(present["mark"].to_numpy(), present["text_hash"].to_numpy()))
            first.add(
                first.level.marks_of_texts(
                    present["text_hash"].filter(~is_in(present["text_hash"], first.marks["text_hash"]))
                )
            )
        present = first.marks.filter(first.marks["was_present"])
        rows = register.fetch("rows", "text_hash", present["text_hash"])
        rows = rows.filter(is_in(rows["text_hash"], present["mark"]) | is_in(rows["row_key"], present["mark"]))
        have_grown = [own.add_marks(_keys(rows)) for own in above]
        if not any(have_grown):
            return conformed(as_read(rows, without_batch=NO_BATCH), ROWS)


def _resolved_levels(
    register: Register, touched: list[Touched], change: Change, relearnt: Relearnt | None
) -> Matched | None:
    """None if a search has touched more, so that all must be done again."""
    rows = _touched_rows(register, touched)
    rows = rows.filter(~is_in(rows["row_key"], change.removed["row_key"]))
    rows = pa.concat_tables([rows, conformed(change.added, ROWS)])
    lessons = Table.of(relearnt.lessons_of(register, rows["text_hash"])) if relearnt else None
    levels: list[Resolved] = []
    for own in touched:
        if levels:
            rows = rows_above(levels[-1].rows.collect(), is_append=own.level.settings.append)
        places = own.places(rows)
        if own.search(places):
            return None
        levels.append(own.resolved(places, lessons))
    return Matched(touched, levels, relearnt, lessons)


def match_change(job: Job, register: Register, change: Change, rulings: pa.Table, also: Column) -> Matched:
    """`job` says whether this is an append. `also` are texts whose components are to be touched too."""
    levels = [Level(register.tables, own) for own in job.of_each_level()]
    touched = [
        Touched(level, texts, register.source.state.next_born)
        for level, texts in zip(levels, change.parsed, strict=True)
    ]
    relearnt = relearn(register, change.removed, change.added, touched[0].texts) if job.settings.learn else None
    for own in touched:
        own.add_marks(np.append(_keys(change.removed, change.added), np.asarray(also, np.int64)))
        own.add(own.level.marks_of_places(own.texts))
        own.add_ruled(overrides_at(own.level.job, rulings, register.parser), bool(register.extra_columns.names))
    if relearnt:
        touched[0].add(levels[0].marks_of_texts(relearnt.texts_to_touch))
    while True:
        if matched := _resolved_levels(register, touched, change, relearnt):
            return matched
