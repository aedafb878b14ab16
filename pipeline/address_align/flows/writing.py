"""How the partitions of a result's tables are saved, and the last steps of `align run`."""

from collections.abc import Callable, Sequence
from functools import partial

import pyarrow as pa

from address_align.flows.job import Counts, Job
from address_align.flows.reading import Rows
from address_align.flows.steps import Save
from address_align.flows.tables import Shuffled, Table, view
from address_align.inputs.source import Chunk, side_by_side
from address_align.location import Location, files_in
from address_align.stages.clustering.overrides import Overrides
from address_align.stages.evidence import first_sides, notable_pairs, second_sides
from address_align.stages.suggest import names_on_streets, names_side_by_side, suggestions, supported_pairs
from address_align.stages.write import changes_and_aliases, records_and_entities
from address_align.store.checkpoints import Receipt
from address_align.store.folder import SUGGESTED, write_part
from address_align.store.schemas import added_to_records, with_added


def _save(
    folders: Sequence[Location], partition: int, tables: Sequence[pa.Table], counts: dict[str, int], first: int = 0
) -> Receipt:
    for folder, table in zip(folders, tables, strict=True):
        write_part(folder, first + partition, [table], table.schema)
    return Receipt(partition, [], counts)


def save_after(folder: Location) -> Callable[[int], Save]:
    """For more files in a table that has some."""
    save = partial(_save, [folder], first=len(files_in(folder)))
    return lambda _: save


def save_rows(chunk: Chunk, added: pa.Table, schema: pa.Schema, folder: Location) -> None:
    """The user's columns go straight from the input to the result, and pass through no shuffle."""
    write_part(folder, chunk.number, side_by_side(chunk.read(), [added], schema), schema)


def _save_records(
    chunk: Chunk,
    added: list[str],
    schema: pa.Schema,
    result: Location,
    partition: int,
    tables: Sequence[pa.Table],
    counts: dict[str, int],
) -> Receipt:
    records, entities = tables
    save_rows(chunk, records.select(added), schema, result / "records")
    return _save([result / "entities"], partition, [entities], counts)


def write_records(job: Job, rows: Rows, marked: Table, shown: Table, row_ids: Table, result: Location) -> None:
    """And `entities`."""
    prefix = job.settings.column_prefix
    added = added_to_records(rows.source.schema, prefix)
    schema = with_added(rows.source.schema, added, prefix)
    for name in ("records", "entities"):
        (result / name).make_folder()
    job.write(
        records_and_entities,
        rows.by_chunk(row_ids),
        rows.by_chunk(shown),
        marked,
        save=lambda number: partial(_save_records, rows.source.chunks[number], added.names, schema, result),
    )


def write_pairs(
    job: Job, scored: Table, refused: Table, spellings: Table, row_ids: Table, overrides: Overrides, result: Location
) -> Counts:
    """Returns the counts of `second_sides`."""
    pairs, place_ids = job.run(
        partial(first_sides, overrides=overrides),
        view(notable_pairs, scored).by("place_a"),
        refused.by("place_a"),
        row_ids.by("place_hash"),
        spellings,
    )
    save = partial(_save, [(result / "pairs").make_folder()])
    return job.write(second_sides, pairs.by("place_b"), place_ids, save=lambda _: save)


def write_suggestions(job: Job, leaders: Table, texts: Table, result: Location) -> int:
    """Returns how many synonyms are suggested."""
    pairs = job.run(names_side_by_side, view(names_on_streets, leaders, texts).by("street"))
    suggested = suggestions(job.run(supported_pairs, pairs.by("pair")).collect())
    write_part((result / SUGGESTED).make_folder(), 0, [suggested], suggested.schema)
    return len(suggested)


def write_changes(job: Job, changes: Table, ids: Table, result: Location) -> None:
    """And `aliases`."""
    save = partial(_save, [(result / name).make_folder() for name in ("changes", "aliases")])
    beside_ids = changes if len(changes.parts) == len(ids.parts) else Shuffled(changes, "id", count=len(ids.parts))
    job.write(changes_and_aliases, beside_ids, ids, save=lambda _: save)
