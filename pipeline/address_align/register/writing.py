"""The steps that make a result's tables, and how their partitions are saved."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa

from address_align.engine.job import Job
from address_align.engine.steps import Save, Step
from address_align.engine.tables import Input, Shared, Table, view
from address_align.inputs.source import Chunk, Source, side_by_side
from address_align.location import Location
from address_align.register.resolve import Resolved
from address_align.settings import Settings
from address_align.stages import golden, write
from address_align.stages.evidence import first_sides, notable_pairs, second_sides
from address_align.stages.learning import LESSONS, roomless
from address_align.stages.nesting import with_ids_above
from address_align.stages.stage import unchanged
from address_align.stages.write import NESTED_COLUMNS
from address_align.store.checkpoints import Receipt
from address_align.store.folder import STATE, write_part
from address_align.store.schemas import added_to_records, with_added
from address_align.store.sorted_files import SortedFile
from address_align.store.tables import TABLES, StoredTable, file_name

ENTITY_TABLES = ("entities", "buildings", "sites")  # for each level of a nested run


class Output(NamedTuple):
    """Where the tables about entities go. Without a folder, the steps give them back."""

    folder: Location | None
    assignments: pa.Schema | None  # None for a run without ids
    settings: Settings

    def shaped(self, name: str, table: pa.Table) -> pa.Table:
        """As the result has it."""
        absent = [] if self.settings.nested or name != "entities" else NESTED_COLUMNS.names
        if name == "assignments" and self.assignments:
            wanted = ["row_id", "entity_id", *(NESTED_COLUMNS.names if self.settings.nested else []), "source"]
            return (
                table.select(wanted[: len(self.assignments)])
                .rename_columns(self.assignments.names)
                .cast(self.assignments)
            )
        if name in ENTITY_TABLES and not self.settings.source_column:
            absent = [*absent, "sources"]
        return table.drop_columns(absent)

    def _save(
        self, names: Sequence[str], first: int, partition: int, tables: Sequence[pa.Table], counts: dict
    ) -> Receipt:
        assert self.folder
        for name, table in zip(names, tables, strict=True):
            shaped = self.shaped(name, table)
            write_part(self.folder / name, first + partition, [shaped], shaped.schema)
        return Receipt(partition, [], counts)

    def saved_as(self, *names: str, first: int = 0) -> Callable[[int], Save] | None:
        """For a step with a table for each name. `first` is the number of its first file."""
        if self.folder is None:
            return None
        for name in names:
            (self.folder / name).make_folder()
        return partial(_always, partial(self._save, names, first))


def _save_rows(
    chunk: Chunk,
    added: list[str],
    schema: pa.Schema,
    folder: Location,
    _: int,
    tables: Sequence[pa.Table],
    counts: dict,
) -> Receipt:
    write_part(folder, chunk.number, side_by_side(chunk.read(), [tables[0].select(added)], schema), schema)
    return Receipt(chunk.number, [], counts)


def saved_beside(source: Source, added: list[str], schema: pa.Schema, folder: Location) -> Callable[[int], Save]:
    """For a step by chunk. The user's columns go straight from the input to the result, and pass through no shuffle."""
    folder.make_folder()
    return lambda number: partial(_save_rows, source.chunks[number], added, schema, folder)


def rows_with_all_ids(job: Job, levels: Sequence[Resolved]) -> list[Table]:
    """The ROW_IDS of each level, with the ids of the levels above it."""
    if len(levels) == 1:
        return [levels[0].rows]
    return [*job.run(with_ids_above, *(level.rows.by("text_hash") for level in levels)), levels[-1].rows]


def records_step(
    job: Job, source: Source, read_rows: Table, rows: Table, lessons: Table | None, result: Location
) -> Step:
    prefix = job.settings.column_prefix
    added = added_to_records(source.schema, prefix, job.settings.nested)
    save = saved_beside(source, added.names, with_added(source.schema, added, prefix), result / "records")
    without_room = job.share(view(roomless, lessons or Table.of(LESSONS.empty_table())).collect())
    return Step(write.records, [rows.in_runs("chunk", 1, len(source.chunks)), read_rows, without_room], save)


def _points(job: Job, rows: Table, texts: Table) -> list[Input]:
    """For each level, the POINTS of its entities."""
    if not job.settings.longitude_column:
        return [Shared.empty(golden.POINTS)] * len(ENTITY_TABLES)
    located = job.run(golden.located_rows, rows.by("text_hash"), texts)
    return [points.by("text_hash") for points in job.run(golden.entity_points, located.by("outermost_id"))]


def first_steps(
    job: Job, levels: Sequence[Resolved], rows: Sequence[Table], place_ids: Table, lessons: Table | None, output: Output
) -> dict[str, Step]:
    """For the tables about entities. `rows` are from `rows_with_all_ids`, and `last_steps` finishes the work."""
    places, scored = levels[0].places, levels[0].scored
    points = _points(job, rows[0], places.texts)
    sides = [view(notable_pairs, scored).by("place_a"), levels[0].refused.by("place_a"), place_ids.by("place_hash")]
    steps = {"first_sides": Step(partial(first_sides, overrides=places.overrides), [*sides, places.spellings])}
    if output.assignments:
        steps["assignments"] = Step(write.assignments, [rows[0]], output.saved_as("assignments"))
    for number, (level, name, id_column) in enumerate(zip(levels, ENTITY_TABLES, golden.ID_COLUMNS, strict=False)):
        known = [level.places.texts, lessons or Shared.empty(LESSONS), points[number]]
        lone, several = (
            view(partial(golden.one_row_of_each_text, of_several=of_several), rows[number]).by("text_hash")
            for of_several in (False, True)
        )
        as_records = partial(golden.records_of_one_text, id_column=id_column, level=job.settings.levels[number])
        steps[name] = Step(as_records, [lone, *known], output.saved_as(name))
        steps[f"members of {name}"] = Step(golden.members, [several, *known])
        save = output.saved_as("changes", "aliases", first=number * job.partitions)
        changes = partial(write.changes_and_aliases, id_column=id_column)
        steps[f"changes of {name}"] = Step(changes, [level.changes, level.ids], save)
    return steps


def last_steps(job: Job, done: Mapping[str, Any], output: Output) -> dict[str, Step]:
    """`done` is what the `first_steps` gave."""
    half_done, place_ids = done["first_sides"]
    steps = {"pairs": Step(second_sides, [half_done.by("place_b"), place_ids], output.saved_as("pairs"))}
    for level, name, id_column in zip(job.settings.levels, ENTITY_TABLES, golden.ID_COLUMNS, strict=False):
        merge = partial(golden.golden_records, id_column=id_column, level=level)
        save = output.saved_as(name, first=job.partitions)
        steps[f"merged {name}"] = Step(merge, [done[f"members of {name}"].by("id")], save)
    return steps


def _save_sorted(
    folder: Location, name: str, column: str, partition: int, tables: Sequence[pa.Table], _: dict
) -> Receipt:
    return Receipt(partition, [SortedFile.write(folder / file_name(name, column, partition), tables[0], column)], {})


class RegisterSteps:
    """The steps that write a register's tables whole."""

    def __init__(self, result: Location) -> None:
        self.folder = (result / STATE).make_folder()
        self.steps: dict[str, Step] = {}

    def add(self, name: str, table: Table, is_by: str | None = None, leave_out: str | None = None) -> None:
        """`is_by` names a column by which the table is in partitions already."""
        for column in TABLES[name].sorted_by:
            if column != leave_out:
                save = partial(_save_sorted, self.folder, name, column)
                rows = table if column == is_by else table.by(column)
                self.steps[f"{name}/{column}"] = Step(unchanged(TABLES[name].schema), [rows], partial(_always, save))

    def tables(self, done: Mapping[str, Sequence[Receipt]]) -> dict[str, StoredTable]:
        files: dict[str, dict[str, list[SortedFile]]] = {}
        for step in self.steps:
            name, column = step.split("/")
            files.setdefault(name, {})[column] = [receipt.parts[0] for receipt in done[step]]
        return {name: StoredTable(name, own) for name, own in files.items()}


def _always(save: Save, _: int) -> Save:
    return save
