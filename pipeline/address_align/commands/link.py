"""The whole of `align link`: read both tables, parse, search one in the other, score, choose, write."""

from functools import partial
from typing import Any

import pyarrow as pa

from address_align.commands.folders import Work, build_result, output_of
from address_align.commands.sources import NO_TABLES, Tables, load_model, open_source
from address_align.engine.job import Counts, LargeJob
from address_align.engine.steps import Step
from address_align.engine.tables import Shared, Table, view
from address_align.errors import InputError
from address_align.inputs.columns import AddressColumns, plain_type
from address_align.inputs.extras import ExtraColumns
from address_align.inputs.rows import Given
from address_align.location import Location
from address_align.matching.decision import MEMORY
from address_align.register.reading import Read, counted, parse_new, parser_for, read
from address_align.register.searching import search_all, settle
from address_align.register.stored import NO_LEDGER
from address_align.register.writing import saved_beside
from address_align.settings import Settings
from address_align.stages.linking.choose import answer, choose, find_entries, link_rows, link_texts
from address_align.stages.linking.register import given_texts, reference_texts, register, wanted_keys
from address_align.stages.linking.rivals import best_and_rivals, describe, drop_ambiguous, same_pairs
from address_align.stages.linking.widen import texts_of_both, widen
from address_align.stages.read import ID_TEXTS, gather_texts
from address_align.stages.route import SEARCHERS
from address_align.stages.stage import unchanged
from address_align.store.schemas import LINK_COLUMNS, links_schema


def run_link(data: Any, reference: Any, settings: Settings, tables: Tables = NO_TABLES) -> Location:
    """Returns the result folder."""
    if reference is None:
        raise InputError("No reference was given. Pass --reference, or set reference in the config.")
    source = open_source(data, settings)
    known = open_source(reference, settings)
    output = output_of(data, settings)
    columns = AddressColumns.find(source.schema, source.rows, settings, LINK_COLUMNS)
    known_columns = AddressColumns.of_reference(known.schema, known.rows, settings)
    given = [
        Given(source, columns, ExtraColumns.find(source.schema, source.rows, settings)),
        Given(known, known_columns, ExtraColumns.find(known.schema, known.rows, settings, of_reference=True)),
    ]
    work = Work(lambda job, fresh: _link(job, given[0], given[1], fresh))
    build_result("link", output, settings, load_model(settings, tables), given, lambda: work)
    return output


def _by_text(job: LargeJob, given: Given, table: Read) -> tuple[Table, Table]:
    """Its rows, and its distinct texts."""
    rows, _ = counted(job, given, table.rows)
    no_ids, no_addresses = Shared.empty(ID_TEXTS), NO_LEDGER.addresses
    rows, _, texts = job.run(gather_texts, rows.by("text_hash"), table.typed.by("text_hash"), no_ids, no_addresses)
    return rows, texts


def _link(job: LargeJob, given: Given, reference: Given, result: Location) -> dict[str, Any]:
    """Write `links` into `result`, and return what run.json says of it."""
    settings = job.settings
    accept_related = settings.accept == "related"
    with job.stage("read", plans=4) as counts:
        table = read(job, given)
        known = read(job, reference)
        job.resume_if_same(table.layout, known.layout)
        rows, raw_texts = _by_text(job, given, table)
        known_rows, known_texts = _by_text(job, reference, known)
        counts["rows"] = given.source.rows + reference.source.rows

    parser, warnings = parser_for(job, table.sample, known.sample)
    with job.stage("widen", plans=2) as counts:
        steps, wanted, totals = job.run(widen, raw_texts, tool=job.parser(parser) if accept_related else None)
        wanted, all_texts = job.run(texts_of_both, wanted.by("text_hash"), known_texts)
        counts |= totals.totals()

    with job.stage("parse", plans=1) as counts:
        (texts,), totals = parse_new(job, all_texts, parser)
        counts |= totals.totals()

    as_given = view(given_texts, raw_texts, known_texts)
    warnings += table.warnings + known.warnings
    if given.extras.are_weighed or reference.extras.are_weighed:
        texts, _, point_warnings = settle(job, as_given, texts)
        warnings += point_warnings

    with job.stage("register", plans=2) as counts:
        entries, equal, searchers = job.run(
            register, view(reference_texts, known_rows, texts).by("key"), view(wanted_keys, wanted, texts).by("key")
        )
        searchers = job.run(unchanged(SEARCHERS), searchers.by("text_hash"))
        counts["rows"] = reference.source.rows

    found = search_all(job, searchers, as_given, texts, Shared.empty(MEMORY), by_tails=accept_related)
    with job.stage("choose", plans=7) as counts:
        matches = equal + _unrivalled(job, found.scored, texts, found.widespread)
        answers = job.run(answer, matches.by("text_hash"), wanted, texts)
        choice = partial(choose, accept_related=accept_related, merge_vague=settings.merge_equal_vague)
        choices, questions = job.run(choice, answers.by("reply_to"), steps)
        chosen = job.run(find_entries, questions.by("entry"), entries.by("entry"))
        links, totals = job.run(link_texts, chosen.by("reply_to"), choices, rows)
        counts |= totals.totals()

    with job.stage("write", plans=1) as counts:
        relations = _write(job, given, reference, table.rows, links, result / "links")
        counts["rows"] = given.source.rows
    return {
        "rows": given.source.rows,
        "reference_rows": reference.source.rows,
        "links": relations,
        "warnings": warnings,
    }


def _unrivalled(job: LargeJob, scored: Table, texts: Table, widespread: Shared) -> Table:
    """Each searched text's best match, unless it has a rival."""
    matches, trios, questions = job.run(best_and_rivals, view(same_pairs, scored).by("text_hash_a"))
    described = job.run(describe, questions.by("text_hash"), texts, widespread)
    weigh = partial(drop_ambiguous, screen=job.screen)
    return job.run(weigh, described.by("reply_to"), matches, trios, tool=job.scorer(for_few_pairs=True))


def _write(
    job: LargeJob, given: Given, reference: Given, rows: Table, links: Table, folder: Location
) -> dict[str, int]:
    """A reference without an id column is pointed to by position."""
    if reference.columns.id is None:
        id_column, id_type = "first_row", pa.int64()
    else:  # An id has travelled as text. The schema gives it its type back.
        id_column, id_type = "first_id", plain_type(reference.source.schema.field(reference.columns.id).type)
    source = given.source
    schema = links_schema(source.schema, id_type, job.settings.column_prefix)
    save = saved_beside(source, [id_column, "link_score", "link_relation"], schema, folder)
    step = Step(link_rows, [links.in_runs("chunk", 1, len(source.chunks)), rows], save)
    return Counts(job.run_together({"links": step})["links"]).totals()
