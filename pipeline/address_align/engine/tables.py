"""Tables that are cut into partitions, and the three ways in which a stage can be given one.

    texts               in place: partition 3 of the stage gets partition 3 of the table
    texts.by("key")     shuffled: rows with equal keys meet in one partition
    Shared              whole: every partition gets all of a small table

The driver holds only how to read each partition, never its rows.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np
import pyarrow as pa

from address_align.stages.components import COMPONENTS, component_of
from address_align.stages.stage import Stage, declaration_of
from address_align.store.parts import StoredPart, hash_range

# Reads some columns of one partition. It is small, and works on any node.
Part = Callable[[list[str]], pa.Table]
_SHARED_TABLES_KEPT = 4  # by each process


def _columns_of(rows: pa.Table, columns: list[str]) -> pa.Table:
    return rows.select(columns)


def in_memory(rows: pa.Table) -> Part:
    return partial(_columns_of, rows)


@lru_cache(maxsize=_SHARED_TABLES_KEPT)
def _read_once(part: StoredPart, columns: tuple[str, ...]) -> pa.Table:
    return part(list(columns))


def _read_shared(part: StoredPart, columns: list[str]) -> pa.Table:
    return _read_once(part, tuple(columns))


@dataclass(frozen=True)
class Shared:
    whole: Part

    @classmethod
    def of(cls, stored: StoredPart) -> "Shared":
        return cls(partial(_read_shared, stored))

    @classmethod
    def empty(cls, schema: pa.Schema) -> "Shared":
        return cls(in_memory(schema.empty_table()))

    def part(self, _: int) -> Part:
        return self.whole

    def by(self, *_: object) -> "Shared":
        """It is in every partition already."""
        return self


@dataclass(frozen=True)
class Key:
    """Says to which partition a row goes."""

    column: str
    count: int  # of partitions
    components: Shared | None = None  # Keys of one component go to one partition.
    run: int | None = None  # If given, the column holds numbers from 0, and so many go to each partition.

    def partitions_of(self, rows: pa.Table) -> np.ndarray:
        keys = rows[self.column]
        if self.run:
            return keys.to_numpy() // self.run  # A negative number goes nowhere.
        if self.components:
            return hash_range(component_of(keys, self.components.whole(COMPONENTS.names)), self.count)
        return hash_range(keys.to_numpy(), self.count)


@dataclass(frozen=True)
class Table:
    schema: pa.Schema
    parts: Sequence[Part]

    @classmethod
    def of(cls, rows: pa.Table) -> "Table":
        """One partition, in memory."""
        return cls(rows.schema, [in_memory(rows)])

    def part(self, number: int) -> Part:
        return self.parts[number]

    def by(self, column: str, components: Shared | None = None) -> "Shuffled":
        """By a column of hashes, into the run's usual number of partitions."""
        return Shuffled(self, column, components)

    def in_runs(self, column: str, run: int, count: int) -> "Shuffled":
        """By a column of numbers: the first `run` of them go to partition 0, and so on."""
        return Shuffled(self, column, run=run, count=count)

    def __add__(self, other: "Table") -> "Table":
        """The rows of both. They are no longer in place, and must be shuffled."""
        return Table(self.schema, [*self.parts, *other.parts])

    def each(self) -> Iterator[pa.Table]:
        """Its partitions in this process, one after another."""
        return (part(self.schema.names) for part in self.parts)

    def collect(self) -> pa.Table:
        """All of it in this process. Only for a table that is far smaller than a large input."""
        return pa.concat_tables(self.each())


@dataclass(frozen=True)
class Shuffled:
    table: Table
    column: str
    components: Shared | None = None
    run: int | None = None
    count: int | None = None

    def key(self, usual_count: int) -> Key:
        return Key(self.column, self.count or usual_count, self.components, self.run)


Input = Table | Shuffled | Shared


def _computed(stage: Stage, inputs: list[Part], columns: list[str]) -> pa.Table:
    reads = declaration_of(stage).reads
    result = stage(*(part(names) for part, names in zip(inputs, reads, strict=True)))
    assert isinstance(result, pa.Table)
    return result.select(columns)


def view(stage: Stage, first: Table, *others: Table | Shared) -> Table:
    """The one output of a stage on tables in place. It is computed whenever it is read, and never stored."""
    (schema,) = declaration_of(stage).writes
    inputs = [[table.part(number) for table in (first, *others)] for number in range(len(first.parts))]
    return Table(schema, [partial(_computed, stage, own) for own in inputs])


def _selected(read: Callable[[], pa.Table], columns: list[str]) -> pa.Table:
    return read().select(columns)


def read_by(schema: pa.Schema, readers: Sequence[Callable[[], pa.Table]]) -> Table:
    """A table with a partition for each of these functions."""
    return Table(schema, [partial(_selected, read) for read in readers])
