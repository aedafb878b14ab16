"""`align forget`: find the rows, update the register without them, and erase what the update would have kept."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from address_align.commands.lookup import Queries, open_queries
from address_align.commands.sources import check_source, open_source
from address_align.engine.job import Job
from address_align.engine.progress import Progress
from address_align.engine.tables import Table
from address_align.errors import InputError
from address_align.inputs.columns import ColumnCheck, as_text
from address_align.inputs.labels import NO_RULINGS
from address_align.inputs.rows import hashes_of_ids
from address_align.inputs.source import Source
from address_align.location import Location
from address_align.parsing.schema import STATUSES
from address_align.register.commit import changed_state, patch_table, write_tables
from address_align.register.forgetting import find_texts
from address_align.register.match import NO_BATCH, Change, Matched, match_change
from address_align.register.outcome import count_issues, count_values, entity_facts
from address_align.register.register import Register
from address_align.register.resolve import Resolved
from address_align.register.writing import rows_with_all_ids
from address_align.report.page import REPORT, render
from address_align.report.rulings import stored_rulings
from address_align.report.tables import OF_FIRST_LEVEL, dataset
from address_align.settings import Settings
from address_align.stages.ids.changes import CHANGE_NAMES
from address_align.stages.ids.ledger import NO_TEXT
from address_align.stages.parse import TEXTS
from address_align.stages.read import ROWS, as_read
from address_align.stages.relational import best_of_each, is_in, with_columns
from address_align.stages.suggest import SUGGESTIONS
from address_align.stages.write import DELETED, entity_ids
from address_align.store.copies import write_copy
from address_align.store.folder import FORMAT_VERSION, SUGGESTED, building_result, read_run, write_run
from address_align.store.rewriting import records_having, write_records_without
from address_align.store.state import Previous
from address_align.strings import Column, is_given


@dataclass(frozen=True)
class Removal:
    """What `forget` did, or would do."""

    rows: int
    spellings: list[str]  # as they were stored, without contact details
    entity_ids: list[str]  # of the entities that are gone
    not_found: list[str]
    path: str  # of the result without them
    dry_run: bool = False

    def __repr__(self) -> str:
        counts = f"{self.rows:,} rows, {len(self.spellings):,} spellings and {len(self.entity_ids):,} entities"
        lines = [f"{'would go' if self.dry_run else 'removed':<10} {spelling}" for spelling in self.spellings]
        lines += [f"not found  {' '.join(address.split())}" for address in self.not_found]
        verb, end = (
            ("Would remove", "Nothing was changed.") if self.dry_run else ("Removed", f"The result is {self.path}")
        )
        return "\n".join([*lines, f"{verb} {counts}; {len(self.not_found):,} not found. {end}"])


class _Forgotten(NamedTuple):
    texts: Column  # hashes
    ids: Column  # hashes of row ids
    records: pa.Table  # RECORDED
    rows: pa.Table  # STORED_ROWS
    not_found: list[str]


def _by_address(register: Register, source: Source, settings: Settings) -> _Forgotten:
    given = []
    for _, addresses, extras in Queries.of(source, register, settings, added=[]).batches():
        texts = with_columns(register.parsed(addresses, extras)[0], given=addresses)
        given.append(texts.filter(is_given(pc.utf8_trim_whitespace(addresses)) | texts["can_match"].to_numpy()))
    asked = pa.concat_tables(given)
    texts, is_found = find_texts(register, asked.select(TEXTS.names))
    texts = pa.concat_arrays([texts, asked["text_hash"].combine_chunks()])  # A record may outlast its stored text.
    records = records_having(register.result, "text_hash", texts)
    not_found = asked["given"].filter(~is_found & ~is_in(asked["text_hash"], records["text_hash"])).to_pylist()
    return _Forgotten(texts, texts[:0], records, register.fetch("rows", "text_hash", texts), not_found)


def _by_id(register: Register, source: Source) -> _Forgotten:
    """An address goes with them, unless another row has it too."""
    name = register.settings.id_column
    if name is None:
        raise InputError(f"{register.result.folder} was made without --id-column. Give the addresses with --input.")
    check = ColumnCheck(source.schema, source.rows)
    if register.settings.source_column and len(source.schema) == 1:
        raise InputError(
            f"An id names a row only within its source. Give a table with {name} and {register.settings.source_column}."
        )
    column = check.text(source.schema.names[0] if len(source.schema) == 1 else name, "--ids", integers_too=True)
    of_source = register.settings.source_column and check.text(register.settings.source_column, "--ids")
    check.finish()
    check_source(source, column)
    table = source.read([column, of_source or column]).drop_null()
    given = as_text(table[column])
    ids = pa.array(hashes_of_ids(given, table[of_source] if of_source else None))
    records = records_having(register.result, "id_hash", ids)
    at_their_texts = register.fetch("rows", "text_hash", records["text_hash"])
    staying = at_their_texts.filter(~is_in(at_their_texts["id_hash"], ids))
    texts = records["text_hash"].filter(~is_in(records["text_hash"], staying["text_hash"]))
    not_found = given.filter(~is_in(ids, records["id_hash"])).to_pylist()
    return _Forgotten(texts, ids, records, register.fetch("rows", "id_hash", ids), not_found)


def _change(register: Register, gone: pa.Table) -> Change:
    """An id that has another address too is from now on at that one."""
    others = register.fetch("rows", "id_hash", gone.filter(gone["is_latest"])["id_hash"])
    others = best_of_each(others.filter(~is_in(others["row_key"], gone["row_key"])), ["id_hash"], ["-batch"])
    added = as_read(with_columns(others, is_latest=True), without_batch=NO_BATCH).select(ROWS.names)
    return Change(pa.concat_tables([gone, others]), added, [TEXTS.empty_table()] * len(register.levels))


def _without_their_texts(resolved: Resolved, texts: Column) -> Resolved:
    """The id of an entity that is gone stays listed, so that it is never given again."""
    ids = resolved.ids.collect()
    kept_texts = pc.if_else(is_in(ids["text_hash"], texts), NO_TEXT, ids["text_hash"])
    return resolved._replace(ids=Table.of(with_columns(ids, text_hash=kept_texts).select(ids.column_names)))


class _Plan(NamedTuple):
    job: Job
    forgotten: _Forgotten
    words: pa.Table  # the `address` and `place` of the texts that go
    change: Change
    matched: Matched


def _plan(register: Register, source: Source, are_ids: bool, settings: Settings) -> _Plan:
    forgotten = _by_id(register, source) if are_ids else _by_address(register, source, settings)
    words = register.fetch("texts", "text_hash", forgotten.texts, ["address", "place"])
    rulings = stored_rulings(register.source.folder, register.source.run, register.source.state)
    rulings = rulings.filter(~is_in(rulings["a"], words["address"]) & ~is_in(rulings["b"], words["address"]))
    job = Job(register.model, register.settings.model_copy(update={"append": False}), Progress(is_silent=True))
    change = _change(register, forgotten.rows)
    matched = match_change(job, register, change, rulings, also=forgotten.texts)
    levels = [_without_their_texts(level, forgotten.texts) for level in matched.levels]
    return _Plan(job, forgotten, words, change, matched._replace(levels=levels))


def _write(register: Register, plan: _Plan, scratch: Location, result: Location) -> dict[str, Any]:
    """Returns the run.json of the result as it is now."""
    job, forgotten, words, change, matched = plan
    previous = register.result
    rows = rows_with_all_ids(job, matched.levels)
    batches = write_records_without(previous, forgotten.records, rows[0].collect(), result)
    if register.settings.output_format:
        write_copy(result / "records", register.settings.output_format)
    assignments = dataset(register.source.folder, "assignments").schema if register.settings.id_column else None
    changes, _ = write_tables(job, register.source.folder, matched, rows, assignments, result)

    def other_changes(rows: pa.Table) -> pa.Table:
        return rows.filter(~is_in(rows["entity_id"], changes["entity_id"]))

    def other_suggestions(rows: pa.Table) -> pa.Table:
        return rows.filter(~is_in(rows["name"], words["place"]) & ~is_in(rows["same_as"], words["place"]))

    patch_table(
        previous.folder / "changes", result / "changes", {"entity_id": changes["entity_id"]}, other_changes, changes
    )
    suggested = register.source.folder / SUGGESTED
    patch_table(suggested, result / SUGGESTED, {"name": words["place"]}, other_suggestions, SUGGESTIONS.empty_table())

    state = changed_state(register, change, matched, NO_RULINGS, (scratch / "changed").make_folder())
    keys = dict.fromkeys(("text_hash", "text_hash_a", "text_hash_b"), forgotten.texts)
    keys |= {"id_hash": forgotten.ids, "mark": forgotten.rows["row_key"], "a": words["address"], "b": words["address"]}
    erased = (scratch / "erased").make_folder()
    tables = {
        name: table if name.endswith("ids") else table.erased(keys, erased) for name, table in state.tables.items()
    }
    state = replace(state, tables=tables, batches=batches, last_batch=previous.state.last_batch)

    statuses = count_values(result, "records", register.settings.column_prefix + "address_status", (*STATUSES, DELETED))
    has_issues = "address_issues" in previous.run.get("added_columns", [])
    return previous.run | {
        **({"issues": count_issues(result, register.settings.column_prefix + "address_issues")} if has_issues else {}),
        "format_version": FORMAT_VERSION,
        "rows": sum(statuses.values()),
        "deleted_rows": statuses.pop(DELETED),
        "statuses": statuses,
        **entity_facts(result),
        "boilerplate": list(register.parser.boilerplate),
        "changes": count_values(result, "changes", "change", CHANGE_NAMES, OF_FIRST_LEVEL),
        "forgotten_at": datetime.now(UTC).isoformat(timespec="milliseconds"),
        "state": state.write(result),
    }


def _removal(plan: _Plan, output: Location, dry_run: bool) -> Removal:
    changes = plan.matched.levels[0].changes.collect()
    retired = entity_ids(changes.filter(pc.field("change") == "retired")["id"]).to_pylist()
    spellings = sorted(set(plan.words["address"].to_pylist()) - {""})
    return Removal(len(plan.forgotten.rows), spellings, sorted(retired), plan.forgotten.not_found, str(output), dry_run)


def forget(result: Location, addresses: Any, ids: Any, settings: Settings) -> Removal:
    """One of `addresses` and `ids` is a table, and the other is None."""
    output = result if settings.output is None else Location.of(settings.output)
    previous = Previous.open(result)
    if ids is None:
        source = open_queries(addresses, previous, settings)
    else:
        header = [previous.run["settings"]["id_column"] or "id"]
        source = open_source(ids, settings.model_copy(update={"address_column": header, "output": None}))
    if not source.rows:
        raise InputError(f"{source.name} has nothing to forget. Check {'--input' if ids is None else '--ids'}.")

    def open_and_plan() -> tuple[Register, _Plan]:
        register = Register.open(result, settings.model)
        return register, register.unless_damaged(lambda: _plan(register, source, ids is not None, settings))

    if settings.dry_run:
        return _removal(open_and_plan()[1], output, dry_run=True)
    if output == result and not result.is_local:
        raise InputError(f"S3 cannot swap a result. Give --output a new prefix, and then delete {result}.")
    if output != result and read_run(output):
        raise InputError(f"{output} holds another result, which would be lost. Give --output a new folder.")
    with building_result(output, "run", source.files, result) as (work, fresh):
        register, plan = open_and_plan()  # under the lock, so that no run replaces the result meanwhile
        run = _write(register, plan, work.new_folder("state"), fresh)
        run["settings"] = run["settings"] | {"output": str(output)}
        (fresh / REPORT).write_text(render(fresh, run))
        work.confirm_lock()
        write_run(fresh, run)
    return _removal(plan, output, dry_run=False)
