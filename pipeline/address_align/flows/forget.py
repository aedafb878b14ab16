"""The whole of `align forget`: a result written again without some addresses, a file at a time."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.errors import InputError
from address_align.flows.forgotten import find_forgotten
from address_align.flows.lookup import Queries, open_queries
from address_align.flows.register import Register
from address_align.inputs.columns import AddressColumns
from address_align.inputs.extras import ExtraColumns
from address_align.location import Location, copy_folder, files_in
from address_align.matching.extras import hashes_of_texts
from address_align.parsing.schema import GRANULARITIES, STATUSES
from address_align.report.page import REPORT, render
from address_align.settings import Settings
from address_align.stages.forget import Forgotten
from address_align.stages.ids.changes import CHANGE_NAMES
from address_align.stages.ids.ledger import ADDRESSES, IDS, KNOWN_MARKS
from address_align.stages.index import INDEX, index_entries, sort_index
from address_align.stages.marks import STORED_ROWS
from address_align.stages.parse import TEXTS
from address_align.stages.relational import distinct_rows, is_in
from address_align.stages.stage import conformed
from address_align.stages.write import entity_ids
from address_align.store.copies import write_copy
from address_align.store.folder import SUGGESTED, building_result, read_run, write_part, write_run
from address_align.store.parts import StoredPart
from address_align.store.records import content_of, earlier_folder, open_table, records_folder
from address_align.store.state import Batch, Files, Previous, State

Change = Callable[[pa.Table], pa.Table]


@dataclass(frozen=True)
class Removal:
    """What `forget` did."""

    rows: int
    spellings: list[str]  # as they were stored, without contact details
    entity_ids: list[str]  # of the entities that are gone
    not_found: list[str]
    path: str  # of the result without them

    def __repr__(self) -> str:
        counts = f"{self.rows:,} rows, {len(self.spellings):,} spellings and {len(self.entity_ids):,} entities"
        lines = [f"removed    {spelling}" for spelling in self.spellings]
        lines += [f"not found  {' '.join(address.split())}" for address in self.not_found]
        return "\n".join([*lines, f"Removed {counts}; {len(self.not_found):,} not found. The result is {self.path}"])


def _rewrite(source: Location, target: Location, change: Change) -> int:
    """Returns how many rows are left."""
    table = open_table(source)
    rows = 0
    for chunk in table.chunks:
        changed = [change(some) for some in chunk.read()]
        write_part(target.make_folder(), chunk.number, changed, table.schema)
        rows += sum(map(len, changed))
    return rows


def _replaced(table: pa.Table, name: str, values: Any) -> pa.Table:
    return table.set_column(table.column_names.index(name), table.field(name), values)


def _only_used(chunk: pa.DictionaryArray) -> pa.DictionaryArray:
    used = pc.unique(chunk.indices).drop_null().sort()
    indices = pc.index_in(chunk.indices, value_set=used).cast(chunk.type.index_type)
    return pa.DictionaryArray.from_arrays(indices, chunk.dictionary.take(used), ordered=chunk.type.ordered)


def _without_unused_categories(table: pa.Table) -> pa.Table:
    """A categorical column would keep the text of a row that is gone."""
    for field in table.schema:
        if pa.types.is_dictionary(field.type):
            table = _replaced(
                table, field.name, pa.chunked_array(map(_only_used, table[field.name].chunks), field.type)
            )
    return table


def _records_without(records: pa.Table, forgotten: Forgotten, batch: Batch, to_mark: set[int]) -> pa.Table:
    """The first row of each text in `to_mark` becomes canonical, and that text leaves the set."""
    settings = Settings(**batch.columns)
    addresses = AddressColumns(settings.address_column, None).addresses(records)
    hashes = hashes_of_texts(addresses, ExtraColumns.as_named(settings).read(records))
    stays = ~is_in(pa.array(hashes), forgotten.hashes)
    records = _without_unused_categories(records.filter(stays))
    hashes = hashes[stays]

    ids, size, canonical = (settings.column_prefix + name for name in ("entity_id", "entity_size", "is_canonical"))
    is_canonical = records[canonical].to_numpy().copy()
    for row in np.flatnonzero(np.isin(hashes, list(to_mark))):
        is_canonical[row] = hashes[row] in to_mark
        to_mark.discard(hashes[row])
    records = _replaced(records, canonical, pa.array(is_canonical))
    return _replaced(records, size, forgotten.sizes(records[ids], records[size]))


def _write_records(previous: Previous, forgotten: Forgotten, fresh: Location) -> list[Batch]:
    """Returns the batches with their new sizes."""
    to_mark = set(forgotten.replaced["text_hash"].to_pylist())
    batches = []
    for number, batch in enumerate(previous.state.batches):
        target = fresh / "records" if number == previous.state.last_batch else earlier_folder(fresh, number)
        change = partial(_records_without, forgotten=forgotten, batch=batch, to_mark=to_mark)
        rows = _rewrite(records_folder(previous, number), target, change)
        if rows < batch.rows:  # A retried append must still recognise the input as it was.
            former_contents = [*batch.former_contents, content_of(previous, number)]
            batch = batch._replace(rows=rows, content=None, former_contents=former_contents)
        batches.append(batch)
    return batches


def _write_other_tables(result: Location, forgotten: Forgotten, fresh: Location) -> None:
    changes = {
        "entities": forgotten.entities,
        "pairs": forgotten.pairs,
        "changes": forgotten.changes,
        SUGGESTED: forgotten.suggestions,
    }
    for name, change in changes.items():
        _rewrite(result / name, fresh / name, change)
    retirements = forgotten.retirements()
    write_part(fresh / "changes", len(files_in(fresh / "changes")), [retirements], retirements.schema)
    copy_folder(result / "aliases", fresh / "aliases")


def _state_without(register: Register, forgotten: Forgotten, scratch: Location) -> State:
    changes: dict[str, tuple[pa.Schema, Change]] = {
        "ids": (IDS, forgotten.ids),
        "marks": (KNOWN_MARKS, forgotten.by_mark),
        "rows": (STORED_ROWS, forgotten.by_text),
        "addresses": (ADDRESSES, forgotten.by_text),
        "texts": (TEXTS, forgotten.by_text),
        "index": (INDEX, forgotten.by_text),
    }

    def changed(tables: Files) -> Files:
        files = dict(tables)
        for name in changes.keys() & tables.keys():
            schema, change = changes[name]
            files[name] = [
                StoredPart.write(scratch / file.file.name, change(file(schema.names))) for file in tables[name]
            ]
        return files

    state = register.result.state
    additions = changed(state.additions)
    if len(forgotten.staying):  # The index may have known their places only by a text that is gone.
        places = distinct_rows(register.settled(conformed(forgotten.staying, TEXTS)), ["key"])
        entries = sort_index(index_entries(places, places, merge_vague=register.settings.merge_equal_vague))
        additions["index"] = [*additions.get("index", []), StoredPart.write(scratch / "staying.arrow", entries)]
    return replace(state, tables=changed(state.tables), additions=additions)


def _count(table: Location, column: str, names: tuple[str, ...]) -> dict[str, int]:
    values = Counter[str]()
    for chunk in open_table(table).chunks:
        for some in chunk.read([column]):
            values.update({each["values"]: each["counts"] for each in pc.value_counts(some[column]).to_pylist()})
    return {name: values[name] for name in names}


def _facts(run: dict[str, Any], forgotten: Forgotten, fresh: Location) -> dict[str, Any]:
    """The run.json of the result as it is now."""
    statuses = _count(fresh / "records", run["settings"]["column_prefix"] + "address_status", STATUSES)
    sizes = (
        some["size"].to_numpy() for chunk in open_table(fresh / "entities").chunks for some in chunk.read(["size"])
    )
    return run | {
        "rows": sum(statuses.values()),
        "statuses": statuses,
        "all_rows": run["all_rows"] - forgotten.rows,
        "entities": run["entities"] - len(forgotten.retired),
        "largest_entity": int(max(some.max(initial=0) for some in sizes)),
        "granularities": _count(fresh / "entities", "granularity", GRANULARITIES),
        "suggested_synonyms": open_table(fresh / SUGGESTED).rows,
        "changes": _count(fresh / "changes", "change", CHANGE_NAMES),
        "forgotten_at": datetime.now(UTC).isoformat(timespec="milliseconds"),
    }


def forget(result: Location, data: Any, settings: Settings) -> Removal:
    output = result if settings.output is None else Location.of(settings.output)
    if output == result and not result.is_local:
        raise InputError(f"S3 cannot swap a result. Give --output a new prefix, and then delete {result}.")
    if output != result and read_run(output):
        raise InputError(f"{output} holds another result, which would be lost. Give --output a new folder.")
    source = open_queries(data, Previous.open(result), settings)
    if not source.rows:
        raise InputError(f"{source.name} has no addresses to forget. Check --input.")
    with building_result(output, "run", source.files, result) as (work, fresh):
        register = Register(result, settings.model)  # under the lock, so that no run replaces it meanwhile
        forgotten, not_found = find_forgotten(register, Queries.of(source, register, settings, added=[]))
        previous = register.result

        batches = _write_records(previous, forgotten, fresh)
        _write_other_tables(result, forgotten, fresh)
        if register.settings.output_format:
            write_copy(fresh / "records", register.settings.output_format)
        state = replace(_state_without(register, forgotten, work.new_folder("state")), batches=batches)

        run = _facts(previous.run, forgotten, fresh)
        run |= {"settings": run["settings"] | {"output": str(output)}, "state": state.write(fresh)}
        (fresh / REPORT).write_text(render(fresh, run))
        work.confirm_lock()
        write_run(fresh, run)
    spellings = sorted(set(forgotten.texts["address"].to_pylist()) - {""})
    return Removal(forgotten.rows, spellings, sorted(entity_ids(forgotten.retired).to_pylist()), not_found, str(output))
