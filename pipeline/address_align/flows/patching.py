"""The last steps of an append: the previous result's tables, with the pool's part of them replaced."""

from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa

from address_align.flows.earlier import all_files
from address_align.flows.identifying import Identified
from address_align.flows.job import Counts, Job
from address_align.flows.pool import Pool, keys_of
from address_align.flows.tables import Shuffled, Table, files_of, view
from address_align.flows.writing import save_after
from address_align.inputs.source import Chunk
from address_align.location import Location
from address_align.parsing.schema import GRANULARITIES
from address_align.stages.evidence import PAIR_ROWS
from address_align.stages.history import rows_lacking, with_new_families
from address_align.stages.ids.ledger import ADDRESSES
from address_align.stages.index import sort_index
from address_align.stages.parse import TEXTS
from address_align.stages.patch import earlier_pairs, merges, untouched_entities
from address_align.stages.write import ENTITY_ROWS, entities_of_rows
from address_align.store.records import open_table
from address_align.store.state import Previous, State


def _read_chunk(chunk: Chunk, columns: list[str]) -> pa.Table:
    return pa.concat_tables(chunk.read(columns))


def result_table(previous: Previous, name: str, schema: pa.Schema) -> Table:
    """Small files are read together, so their number does not grow from night to night."""
    return Table(schema, [partial(_read_chunk, chunk) for chunk in open_table(previous.folder / name).chunks])


def write_stored_entities(
    job: Job, previous: Previous, pool: Pool, shown_marks: Table, row_ids: Table, of_pool: Counts, result: Location
) -> dict[str, Any]:
    """The entities whose canonical row is not tonight's. Returns what run.json says of all entities."""
    folder = result / "entities"
    job.write(entities_of_rows, row_ids.by("mark"), shown_marks.by("mark"), save=save_after(folder))
    stored = result_table(previous, "entities", ENTITY_ROWS)
    untouched = job.write(untouched_entities, stored, pool.families, save=save_after(folder))
    return {
        "entities": untouched["entities"] + of_pool["entities"],
        "largest_entity": max(counts.highest("largest_entity") for counts in (untouched, of_pool)),
        "granularities": {name: untouched[name] + of_pool[name] for name in GRANULARITIES},
    }


def write_earlier_pairs(
    job: Job, previous: Previous, pool: Pool, changes: Table, has_overrides: bool, result: Location
) -> None:
    job.write(
        partial(earlier_pairs, has_overrides=has_overrides),
        result_table(previous, "pairs", PAIR_ROWS),
        pool.families,
        job.share(view(merges, changes).collect()),
        save=save_after(result / "pairs"),
    )


def _with_pool_replaced(job: Job, state: State, name: str, new: Table, pool: Pool) -> Table:
    stored = all_files(state, name, new.schema)
    in_stored_ranges = Shuffled(new, new.schema.names[0], count=len(stored.parts))
    return job.run(with_new_families(new.schema), in_stored_ranges, stored, pool.families)


def grown_state(
    job: Job, state: State, pool: Pool, identified: Identified, parsed: Table, entries: Table, rows: Table
) -> State:
    """The large tables only grow, so tonight's texts and index `entries` are added as files of their own."""
    rewritten = {
        "ids": _with_pool_replaced(job, state, "ids", identified.ids, pool),
        "marks": _with_pool_replaced(job, state, "marks", identified.marks, pool),
        "rows": rows,
    }
    stored_before = keys_of(job, (pool.texts, "text_hash"))
    added = {
        "texts": job.run(rows_lacking(TEXTS, "text_hash"), parsed, stored_before),
        "addresses": job.run(rows_lacking(ADDRESSES, "text_hash"), parsed, stored_before),
        "index": job.run(sort_index, entries),
    }
    return replace(
        state,
        tables=state.tables | files_of(rewritten),
        additions={name: state.additions.get(name, []) + files for name, files in files_of(added).items()},
        next_born=max(state.next_born or 0, identified.next_born),
    )
