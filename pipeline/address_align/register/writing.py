"""The steps that make a result's tables, and how their partitions are saved."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import pyarrow as pa

from address_align.engine.job import Job
from address_align.engine.steps import Save, Step
from address_align.engine.tables import Table, view
from address_align.inputs.source import Chunk, Source, side_by_side
from address_align.location import Location
from address_align.register.resolve import Places, Resolved
from address_align.stages import write
from address_align.stages.evidence import first_sides, notable_pairs, second_sides
from address_align.stages.stage import unchanged
from address_align.store.checkpoints import Receipt
from address_align.store.folder import STATE, write_part
from address_align.store.schemas import added_to_records, with_added
from address_align.store.sorted_files import SortedFile
from address_align.store.tables import TABLES, StoredTable, file_name

SaveTables = Callable[..., Callable[[int], Save] | None]  # It is given the names of a step's tables.


def _save_parts(
    folders: Sequence[Location], schema: pa.Schema | None, partition: int, tables: Sequence[pa.Table], counts: dict
) -> Receipt:
    for folder, table in zip(folders, tables, strict=True):
        table = table.rename_columns(schema.names).cast(schema) if schema else table
        write_part(folder, partition, [table], table.schema)
    return Receipt(partition, [], counts)


def saved_in(result: Location, *names: str, schema: pa.Schema | None = None) -> Callable[[int], Save]:
    save = partial(_save_parts, [(result / name).make_folder() for name in names], schema)
    return lambda _: save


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


def records_step(job: Job, source: Source, read_rows: Table, resolved: Resolved, result: Location) -> Step:
    prefix = job.settings.column_prefix
    added = added_to_records(source.schema, prefix)
    save = saved_beside(source, added.names, with_added(source.schema, added, prefix), result / "records")
    return Step(write.records, [resolved.rows.in_runs("chunk", 1, len(source.chunks)), read_rows], save)


def table_steps(
    places: Places, resolved: Resolved, scored: Table, place_ids: Table, save: SaveTables, assignments: pa.Schema | None
) -> dict[str, Step]:
    """For the tables about entities. `pairs_step` finishes the table of pairs."""
    canonical = view(write.canonical_rows, resolved.rows)
    sides = [view(notable_pairs, scored).by("place_a"), resolved.refused.by("place_a"), place_ids.by("place_hash")]
    steps = {
        "entities": Step(write.entities, [canonical.by("text_hash"), places.texts], save("entities")),
        "changes": Step(write.changes_and_aliases, [resolved.changes, resolved.ids], save("changes", "aliases")),
        "first_sides": Step(partial(first_sides, overrides=places.overrides), [*sides, places.spellings]),
    }
    if assignments:
        steps["assignments"] = Step(write.assignments, [resolved.rows], save("assignments", schema=assignments))
    return steps


def pairs_step(done: Mapping[str, Sequence[Table]], save: SaveTables) -> Step:
    """`done` is what the `table_steps` gave."""
    half_done, place_ids = done["first_sides"]
    return Step(second_sides, [half_done.by("place_b"), place_ids], save("pairs"))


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
