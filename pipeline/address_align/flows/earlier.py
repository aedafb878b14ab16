"""The previous result's state as tables, in tonight's partitions."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import pyarrow as pa

from address_align.flows.job import Job
from address_align.flows.tables import Shared, Table, read_by, view
from address_align.stages.history import once_each
from address_align.stages.ids.ledger import ADDRESSES, BARE_ADDRESSES, IDS, KNOWN_MARKS, sort_ledger, without_extras
from address_align.store import format_1
from address_align.store.folder import STATE
from address_align.store.parts import DamagedPart, StoredPart, hash_range, overlapping_ranges
from address_align.store.state import Previous, State, damaged_ledger


@dataclass(frozen=True)
class Ledger:
    ids: Table  # by id
    marks: Table  # by mark
    addresses: Table  # by text
    next_born: int


@dataclass(frozen=True)
class _Range:
    """The rows of one of tonight's partitions, from the stored files that overlap it."""

    files: Sequence[StoredPart]
    schema: pa.Schema  # Its first column is the key.
    number: int
    count: int
    is_ledger: bool

    def __call__(self, columns: list[str]) -> pa.Table:
        key = self.schema.names[0]
        rows = pa.concat_tables(self._read(file, list({key, *columns})) for file in self.files)
        is_own = hash_range(rows[key].to_numpy(), self.count) == self.number
        return rows.select(columns) if is_own.all() else rows.select(columns).filter(is_own)

    def _read(self, file: StoredPart, columns: list[str]) -> pa.Table:
        try:
            return file(columns)
        except DamagedPart:
            if self.is_ledger:
                raise damaged_ledger(file.file) from None
            return self.schema.empty_table().select(columns)  # That work is done again.


def all_files(state: State, name: str, schema: pa.Schema) -> Table:
    """A stored table with a partition for each of its files, so it is in no order that a stage could rely on."""
    return Table(schema, state.files(name))


def in_partitions(job: Job, state: State, name: str, schema: pa.Schema) -> Table:
    """A stored table by its first column."""
    is_ledger = name in state.ledger_tables
    if state.additions.get(name):
        files = Table(schema, [_Range([file], schema, 0, 1, is_ledger) for file in state.files(name)])
        return job.run(once_each(schema), files.by(schema.names[0]))
    stored = state.tables[name]
    parts = []
    for number in range(job.partitions):
        own = [stored[other] for other in overlapping_ranges(number, job.partitions, len(stored))]
        parts.append(_Range(own, schema, number, job.partitions, is_ledger))
    return Table(schema, parts)


def reusable(job: Job, previous: Previous | None, name: str, schema: pa.Schema, key: str) -> Table | Shared:
    """Earlier work, if the same code, settings and model made it. Otherwise no rows."""
    if previous and previous.state.keys.get(name) == key:
        return in_partitions(job, previous.state, name, schema)
    return Shared.empty(schema)


def ledger_of(job: Job, previous: Previous) -> Ledger:
    state = previous.state
    if state.next_born is None:
        return _migrated_ledger(job, previous)
    ids = in_partitions(job, state, "ids", IDS)
    marks = in_partitions(job, state, "marks", KNOWN_MARKS)
    addresses = in_partitions(job, state, "addresses", ADDRESSES)
    return Ledger(ids, marks, addresses, state.next_born)


def _migrated_ledger(job: Job, previous: Previous) -> Ledger:
    """Format 1 has its ledger in two files, which one worker must read whole."""
    state = previous.folder / STATE
    ids = read_by(IDS, [partial(format_1.read_ids, state)])
    marks = read_by(KNOWN_MARKS, [partial(format_1.read_marks, state)])
    ids, marks, counts = job.run(sort_ledger, ids.by("id"), marks.by("mark"))
    addresses = view(without_extras, in_partitions(job, previous.state, "addresses", BARE_ADDRESSES))
    return Ledger(ids, marks, addresses, counts.highest("next_born"))
