"""Matching all rows with each other, and writing the whole register.

That is a first run, and a night with the whole table. It is also an update that is large, or whose register is out of
date: the stored rows then come along with the input's.
"""

from functools import partial
from typing import Any, NamedTuple

from address_align.engine.job import Counts, LargeJob
from address_align.engine.steps import Step
from address_align.engine.tables import Shared, Table, view
from address_align.inputs.extras import ExtraColumns
from address_align.location import Location
from address_align.parsing.parser import Parser
from address_align.parsing.schema import LEVELS
from address_align.register.checks import check_night
from address_align.register.outcome import assignments_schema, lineage, run_facts
from address_align.register.reading import Night, Read, counted, parser_for, read, read_records, rulings_to_store
from address_align.register.resolve import Places, Resolved, overrides_at, places_of, resolve
from address_align.register.searching import search_all, settle
from address_align.register.stored import Ledger, in_partitions, keys_of_work, ledger_of, reusable
from address_align.register.writing import (
    Output,
    RegisterSteps,
    first_steps,
    last_steps,
    records_step,
    rows_with_all_ids,
)
from address_align.settings import Settings
from address_align.stages.clustering.overrides import Overrides
from address_align.stages.clustering.ruled_rows import for_rows, ruled_texts
from address_align.stages.collapse import MATCHED_ROWS
from address_align.stages.ids.recall import of_one_level, texts_of_ids, with_former_marks
from address_align.stages.index import index_entries
from address_align.stages.learning import LESSONS, learn_and_keep, sightings
from address_align.stages.nesting import rows_above
from address_align.stages.parse import TEXTS, gather_and_parse
from address_align.stages.read import ID_TEXTS, as_read
from address_align.stages.route import searchers_of_places
from address_align.stages.score import between_places
from address_align.stages.stage import unchanged
from address_align.stages.suggest import names_on_streets, names_side_by_side, suggestions, supported_pairs
from address_align.store.folder import SUGGESTED, write_part
from address_align.store.records import keep_earlier_records
from address_align.store.state import Previous, State
from address_align.store.tables import StoredTable


class _Parsed(NamedTuple):
    """The tables are by text."""

    rows: Table
    texts: list[Table]  # for each level
    id_texts: Table
    any_absent: bool
    lessons: Table | None
    parser: Parser
    keys: dict[str, str]


def match_all(job: LargeJob, night: Night, previous: Previous | None, result: Location) -> dict[str, Any]:
    """Write the tables into `result`, and return what run.json says of them."""
    is_update = bool(job.settings.update_flag)
    jobs = job.of_each_level()
    with job.stage("read", plans=2) as counts:
        former_extras = ExtraColumns.as_named(Settings(**previous.state.batches[-1].columns)) if previous else None
        new = read(job, night.given, night.batch, former_extras)
        known = _with_stored_rows(job, new, night, previous) if previous and is_update else new
        rows, warnings = counted(job, night.given, known.rows)
        job.resume_if_same(new.layout, night.rulings.to_pydict(), night.batch, previous and previous.run)
        ledgers = [ledger_of(own, previous) for own in jobs]
        if previous:
            rows = job.run(with_former_marks, rows.by("former_text_hash"), ledgers[0].addresses, ledgers[0].marks)
        counts["rows"] = night.given.source.rows

    parser, boilerplate_warnings = parser_for(job, known.sample)
    warnings += new.warnings + boilerplate_warnings
    register = RegisterSteps(result)
    parsed = _parse(jobs, rows, known.typed, parser, ledgers, previous, register)
    if night.given.extras.are_weighed:
        parsed.texts[0], values, point_warnings = settle(job, parsed.rows, parsed.texts[0])
        register.add("values", values, is_by="value")
        warnings += point_warnings

    levels: list[Resolved] = []
    for own, texts, ledger in zip(jobs, parsed.texts, ledgers, strict=True):
        rows = parsed.rows
        if levels:
            above = view(partial(rows_above, is_append=job.settings.append), levels[-1].rows)
            rows = job.run(unchanged(MATCHED_ROWS), above.by("text_hash"))
        places = places_of(own, rows, texts, _overrides(own, night, parser, rows, texts), ledger)
        levels.append(_match_level(own, places, parsed, previous, register))
    warnings += check_night(job, previous, levels[0].change_counts)

    with job.stage("write", plans=2) as counts:
        register.add("rows", parsed.rows, is_by="text_hash", leave_out=None if night.given.columns.id else "id_hash")
        register.add("rulings", Table.of(rulings_to_store(night.rulings, parser)), is_by="number")
        done = _write(job, night, previous, new, levels, parsed.lessons, register, result)
        if previous and is_update:
            keep_earlier_records(previous, night.batch, result)
        tables = _ledgers_above(previous) | register.tables(done)
        next_born = max(level.next_born for level in levels)
        state = State(night.batches, tables, parsed.keys, next_born, night.batch, synonyms=parser.synonyms)
        counts["rows"] = night.given.source.rows

    facts = run_facts(job, night, previous, result, Counts(done["records"]), Counts(done["pairs"]), warnings)
    facts |= {"boilerplate": list(parser.boilerplate), "changes": levels[0].change_counts}
    return facts | {"lineage": lineage(previous, facts), "state": state.write(result)}


def _parse(
    jobs: list[LargeJob],
    rows: Table,
    typed: Table,
    parser: Parser,
    ledgers: list[Ledger],
    previous: Previous | None,
    register: RegisterSteps,
) -> _Parsed:
    job = jobs[0]
    keys = keys_of_work(job.model, parser, job.settings)
    with job.stage("parse", plans=1) as counts:
        id_texts = Table.of(ID_TEXTS.empty_table())
        for own, ledger in zip(jobs, ledgers, strict=True):
            if isinstance(ledger.ids, Table):
                id_texts += view(partial(texts_of_ids, level=own.settings.level), ledger.ids)
        earlier = [reusable(own, previous, "texts", keys) for own in jobs]
        rows, id_texts, *texts, totals = job.run(
            partial(gather_and_parse, levels=job.settings.levels),
            *(table.by("text_hash") for table in (rows, typed, id_texts)),
            ledgers[0].addresses,
            *earlier,
            *[Shared.empty(TEXTS)] * (len(LEVELS) - len(jobs)),
            tool=job.parser(parser),
        )
        counts["texts_parsed"] = totals["texts_parsed"]
    register.add("addresses", texts[0], is_by="text_hash")
    for own, table in zip(jobs, texts, strict=False):
        register.add(own.named("texts"), table, is_by="text_hash")
    lessons = _learn(job, rows, texts[0], register) if job.settings.learn else None
    return _Parsed(rows, texts[: len(jobs)], id_texts, totals["absent_texts"] > 0, lessons, parser, keys)


def _learn(job: LargeJob, rows: Table, texts: Table, register: RegisterSteps) -> Table:
    with job.stage("learn", plans=2) as counts:
        seen, lessons, totals = job.run(learn_and_keep, view(sightings, rows, texts).by("topic"))
        lessons = job.run(unchanged(LESSONS), lessons.by("text_hash"))
        counts |= totals.totals()
    register.add("sightings", seen, is_by="topic")
    register.add("lessons", lessons, is_by="text_hash")
    return lessons


def _overrides(job: LargeJob, night: Night, parser: Parser, rows: Table, texts: Table) -> Overrides:
    overrides = overrides_at(job, night.rulings, parser)
    if not night.given.extras.names or not len(overrides.pairs):
        return overrides
    return for_rows(overrides, job.run(partial(ruled_texts, overrides=overrides), rows, texts).collect())


def _match_level(
    job: LargeJob, places: Places, parsed: _Parsed, previous: Previous | None, register: RegisterSteps
) -> Resolved:
    id_texts = view(partial(of_one_level, level=job.settings.level), parsed.id_texts)
    searchers = view(partial(searchers_of_places, any_absent=parsed.any_absent), places.leaders, id_texts)
    found = search_all(job, searchers, places.leaders, places.texts, reusable(job, previous, "scores", parsed.keys))
    resolved = resolve(job, places, found.scored, found.widespread, id_texts, parsed.lessons)

    entries = view(partial(index_entries, merge_vague=job.settings.merge_equal_vague), searchers, places.texts)
    register.add(job.named("index"), entries)
    register.add(job.named("ids"), resolved.ids)
    register.add(job.named("marks"), resolved.marks)
    register.add(job.named("pairs"), view(between_places, found.scored))
    register.add(job.named("scores"), found.scores, is_by="input_hash")
    register.add(job.named("terms"), found.terms, is_by="term")
    return resolved


def _ledgers_above(previous: Previous | None) -> dict[str, StoredTable]:
    """A night without --nested hands them on as they are, so the ids of buildings and sites outlast it."""
    tables = previous.state.tables if previous else {}
    return {name: table for name, table in tables.items() if name.endswith(("_ids", "_marks"))}


def _with_stored_rows(job: LargeJob, new: Read, night: Night, previous: Previous) -> Read:
    """An earlier format has only had appends, so all of its records count."""
    records = read_records(job, previous)
    stored = in_partitions(job, previous, "rows") if previous.state.tables else records.rows
    rows = new.rows + view(partial(as_read, without_batch=night.batch), stored)
    return new._replace(rows=rows, typed=new.typed + records.typed, sample=new.sample + records.sample)


def _write(
    job: LargeJob,
    night: Night,
    previous: Previous | None,
    new: Read,
    levels: list[Resolved],
    lessons: Table | None,
    register: RegisterSteps,
    result: Location,
) -> dict[str, Any]:
    """Returns what each step gave."""
    output = Output(result, assignments_schema(night.given, job.settings, previous), job.settings)
    places = levels[0].places
    rows = rows_with_all_ids(job, levels)
    steps = register.steps | first_steps(job, levels, rows, levels[0].rows, lessons, output)
    steps["records"] = records_step(job, night.given.source, new.rows, rows[0], lessons, result)
    steps["names"] = Step(names_side_by_side, [view(names_on_streets, places.leaders, places.texts).by("street")])
    done = job.run_together(steps)

    synonyms = Step(supported_pairs, [done["names"].by("pair")])
    done |= job.run_together(last_steps(job, done, output) | {"synonyms": synonyms})
    suggested = suggestions(done["synonyms"].collect())
    write_part((result / SUGGESTED).make_folder(), 0, [suggested], suggested.schema)
    return done
