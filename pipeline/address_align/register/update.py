"""An append or an upsert of a few rows: match them with the register, and commit the change."""

from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from address_align.engine.job import Counts, Job, LargeJob
from address_align.engine.progress import Progress
from address_align.engine.tables import Table
from address_align.errors import Notice
from address_align.location import Location, link_folder
from address_align.register.checks import check_night
from address_align.register.commit import changed_state, write_tables
from address_align.register.match import Change, match_change
from address_align.register.outcome import assignments_schema, lineage, run_facts
from address_align.register.reading import Night, counted, parse_new, parser_for, read, rulings_to_store
from address_align.register.register import Register
from address_align.register.writing import records_step, rows_with_all_ids
from address_align.stages.read import EARLIER, as_read, row_keys
from address_align.stages.relational import with_columns
from address_align.store.folder import STATE, SUGGESTED, write_part
from address_align.store.records import keep_earlier_records
from address_align.store.state import Previous


def _changed_rows(
    job: Job, register: Register, night: Night, given: pa.Table
) -> tuple[pa.Table, pa.Table, list[Notice]]:
    """The stored rows that go, the rows that come, and warnings. The other rows of a given id do both."""
    column = "text_hash" if night.given.columns.id is None else "id_hash"
    stored = register.fetch("rows", column, given[column])
    rows = pa.concat_tables([given, as_read(stored, without_batch=night.batch)])
    if night.given.columns.id is None:
        rows = with_columns(rows, row_key=row_keys(rows))
        return stored.filter(pc.field("batch") == night.batch), rows.filter(pc.field("chunk") != EARLIER), []
    counting, warnings = counted(job, night.given, Table.of(rows))
    return stored, counting.collect(), warnings


def update(job: LargeJob, night: Night, previous: Previous, result: Location) -> dict[str, Any]:
    """Write the tables into `result`, and return what run.json says of them. Only reading and parsing use `job`."""
    settings = job.settings
    source = night.given.source
    register = Register(previous, job.model, settings)
    in_memory = Job(job.model, settings, Progress(is_silent=True))
    with job.stage("read", plans=1) as counts:
        new = read(job, night.given, night.batch)
        removed, added, warnings = _changed_rows(in_memory, register, night, new.rows.collect())
        job.resume_if_same(new.layout, previous.run)
        counts["rows"] = source.rows

    parser, boilerplate_warnings = parser_for(job, new.sample)
    parser = replace(parser, boilerplate=tuple(dict.fromkeys([*register.parser.boilerplate, *parser.boilerplate])))
    with job.stage("parse", plans=1) as counts:
        parsed, totals = parse_new(job, new.typed.by("text_hash"), parser)
        counts |= totals.totals()

    with job.stage("match", plans=1) as counts:
        change = Change(removed, added, [texts.collect() for texts in parsed])
        matched = match_change(in_memory, register, change, night.rulings, also=added["text_hash"][:0])
        counts |= {"new_places": len(matched.touched[0].searched), "pairs": len(matched.touched[0].new_pairs)}
        counts["rows_touched"] = len(matched.levels[0].rows.collect())
    change_counts = matched.levels[0].change_counts
    warnings += new.warnings + boilerplate_warnings + check_night(job, previous, change_counts)

    with job.stage("write", plans=1) as counts:
        rows = rows_with_all_ids(in_memory, matched.levels)
        step = records_step(job, source, new.rows, rows[0], matched.lessons, result)
        records = in_memory.run_together({"records": step})["records"]
        keep_earlier_records(previous, night.batch, result)
        assignments = assignments_schema(night.given, settings, previous)
        changes, pair_counts = write_tables(in_memory, previous.folder, matched, rows, assignments, result)
        write_part((result / "changes").make_folder(), 0, [changes], changes.schema)
        link_folder(previous.folder / SUGGESTED, result / SUGGESTED)
        rulings = rulings_to_store(night.rulings, parser)
        state = changed_state(register, change, matched, rulings, (result / STATE).make_folder())
        state = replace(state, batches=night.batches, last_batch=night.batch)
        if parser.boilerplate != register.parser.boilerplate:  # No one parser has made all the stored parses.
            state = replace(state, keys={name: key for name, key in state.keys.items() if name != "texts"})
        counts["rows"] = source.rows

    facts = run_facts(job, night, previous, result, Counts(records), pair_counts, warnings)
    facts |= {"boilerplate": list(parser.boilerplate), "changes": change_counts}
    return facts | {"lineage": lineage(previous, facts), "state": state.write(result)}
