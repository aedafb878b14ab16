"""Matching all rows with each other, and writing the whole register.

That is a first run, and a night with the whole table. It is also an update that is large, or whose register is out of
date: the stored rows then come along with the input's.
"""

from functools import partial
from typing import Any

from address_align.engine.job import Counts, LargeJob
from address_align.engine.steps import Step
from address_align.engine.tables import Table, view
from address_align.inputs.extras import ExtraColumns
from address_align.location import Location
from address_align.register.outcome import assignments_schema, check_night, run_facts
from address_align.register.reading import Night, Read, counted, parser_for, read, read_records
from address_align.register.resolve import Places, Resolved, places_of, resolve
from address_align.register.searching import Found, search_all, settle
from address_align.register.stored import in_partitions, keys_of_work, ledger_of, reusable
from address_align.register.writing import RegisterSteps, pairs_step, records_step, saved_in, table_steps
from address_align.settings import Settings
from address_align.stages.clustering.overrides import Overrides
from address_align.stages.clustering.ruled_rows import for_rows, ruled_texts
from address_align.stages.ids.recall import texts_of_ids, with_former_marks
from address_align.stages.index import index_entries
from address_align.stages.parse import gather_and_parse
from address_align.stages.read import as_read
from address_align.stages.route import searchers_of_places
from address_align.stages.score import between_places
from address_align.stages.suggest import names_on_streets, names_side_by_side, suggestions, supported_pairs
from address_align.store.folder import SUGGESTED, write_part
from address_align.store.records import keep_earlier_records
from address_align.store.state import Previous, State


def match_all(job: LargeJob, night: Night, previous: Previous | None, result: Location) -> dict[str, Any]:
    """Write the tables into `result`, and return what run.json says of them."""
    settings = job.settings
    given = night.given
    with job.stage("read", plans=2) as counts:
        former_extras = ExtraColumns.as_named(Settings(**previous.state.batches[-1].columns)) if previous else None
        new = read(job, given, night.batch, former_extras)
        known = _with_stored_rows(job, new, night, previous) if previous and settings.update_flag else new
        rows, warnings = counted(job, given, known.rows)
        job.resume_if_same(new.layout, night.rulings.to_pydict(), night.batch, previous and previous.run)
        ledger = ledger_of(job, previous)
        if previous:
            rows = job.run(with_former_marks, rows.by("former_text_hash"), ledger.addresses, ledger.marks)
        counts["rows"] = given.source.rows

    parser, boilerplate_warnings = parser_for(job, known.sample)
    warnings += new.warnings + boilerplate_warnings
    keys = keys_of_work(job.model, parser, settings)
    with job.stage("parse", plans=1) as counts:
        earlier_texts = reusable(job, previous, "texts", keys)
        rows, id_texts, parsed, totals = job.run(
            partial(gather_and_parse, level=settings.level),
            rows.by("text_hash"),
            known.typed.by("text_hash"),
            view(texts_of_ids, ledger.ids).by("text_hash") if isinstance(ledger.ids, Table) else ledger.ids,
            ledger.addresses,
            earlier_texts,
            tool=job.parser(parser, for_few_texts=isinstance(earlier_texts, Table)),
        )
        counts["texts_parsed"] = totals["texts_parsed"]

    register = RegisterSteps(result)
    texts = parsed
    if given.extras.are_weighed:
        texts, values, point_warnings = settle(job, rows, parsed)
        register.add("values", values, is_by="value")
        warnings += point_warnings
    overrides = Overrides.of(night.rulings, parser, settings.level)
    if given.extras.names and len(overrides.pairs):
        overrides = for_rows(overrides, job.run(partial(ruled_texts, overrides=overrides), rows, texts).collect())

    places = places_of(job, rows, texts, overrides, ledger)
    searchers = view(partial(searchers_of_places, any_absent=totals["absent_texts"] > 0), places.leaders, id_texts)
    found = search_all(job, searchers, places.leaders, texts, reusable(job, previous, "scores", keys))
    resolved = resolve(job, places, found.scored, found.widespread, id_texts)
    warnings += check_night(job, previous, resolved.change_counts)

    with job.stage("write", plans=2) as counts:
        register.add("rows", rows, is_by="text_hash", leave_out=None if given.columns.id else "id_hash")
        register.add("texts", parsed, is_by="text_hash")
        register.add("addresses", parsed, is_by="text_hash")
        register.add("index", view(partial(index_entries, merge_vague=settings.merge_equal_vague), searchers, texts))
        done = _write(job, night, previous, new, places, found, resolved, register, result)
        if previous and settings.update_flag:
            keep_earlier_records(previous, night.batch, result)
        state = State(night.batches, register.tables(done), keys, resolved.next_born, night.batch, 0, parser.synonyms)
        counts["rows"] = given.source.rows

    facts = run_facts(job, night, previous, result, Counts(done["records"]), Counts(done["pairs"]), warnings)
    return facts | {
        "boilerplate": list(parser.boilerplate),
        "changes": resolved.change_counts,
        "state": state.write(result),
    }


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
    places: Places,
    found: Found,
    resolved: Resolved,
    register: RegisterSteps,
    result: Location,
) -> dict[str, Any]:
    """Returns what each step gave."""
    register.add("ids", resolved.ids)
    register.add("marks", resolved.marks)
    register.add("pairs", view(between_places, found.scored))
    register.add("scores", found.scores, is_by="input_hash")
    register.add("terms", found.terms, is_by="term")
    save = partial(saved_in, result)
    assignments = assignments_schema(night.given, job.settings, previous)
    steps = register.steps | table_steps(places, resolved, found.scored, resolved.rows, save, assignments)
    steps["records"] = records_step(job, night.given.source, new.rows, resolved, result)
    steps["names"] = Step(names_side_by_side, [view(names_on_streets, places.leaders, places.texts).by("street")])
    done = job.run_together(steps)

    synonyms = Step(supported_pairs, [done["names"].by("pair")])
    done |= job.run_together({"pairs": pairs_step(done, save), "synonyms": synonyms})
    suggested = suggestions(done["synonyms"].collect())
    write_part((result / SUGGESTED).make_folder(), 0, [suggested], suggested.schema)
    return done
