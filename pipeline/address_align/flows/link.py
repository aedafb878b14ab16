"""The whole of `align link`: read both tables, parse, search one in the other, score, choose, write."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import pyarrow as pa

from address_align.flows.extras import count_values, settled
from address_align.flows.job import Job
from address_align.flows.reading import Given, Rows, parse, parser_for, read, texts_of
from address_align.flows.searching import count_widespread, find_pairs, score_pairs
from address_align.flows.tables import Shared, Table, view
from address_align.flows.writing import save_rows
from address_align.inputs.columns import plain_type
from address_align.inputs.source import Chunk
from address_align.location import Location
from address_align.matching.decision import MEMORY
from address_align.stages.linking.choose import answer, choose, find_entries, link_rows, link_texts
from address_align.stages.linking.register import gather_searchers, given_texts, reference_texts, register, wanted_keys
from address_align.stages.linking.rivals import best_and_rivals, describe, drop_ambiguous, same_pairs
from address_align.stages.linking.widen import texts_of_both, widen
from address_align.store.checkpoints import Receipt
from address_align.store.schemas import links_schema


def link(job: Job, table: Given, reference: Given, result: Location) -> dict[str, Any]:
    """Write `links` into `result`, and return what run.json says of it."""
    settings = job.settings
    accept_related = settings.accept == "related"
    with job.stage("read", steps=6) as counts:
        rows = read(job, table)
        known = read(job, reference)
        job.resume_if_same(rows.layout, known.layout)
        raw_texts, occurrences = texts_of(job, rows)
        known_texts, known_occurrences = texts_of(job, known)
        counts["rows"] = rows.source.rows + known.source.rows

    parser, warnings = parser_for(job, raw_texts, known_texts)
    with job.stage("widen", steps=2) as counts:
        steps, wanted, totals = job.run(widen, raw_texts, tool=job.parser(parser) if accept_related else None)
        wanted, all_texts = job.run(texts_of_both, wanted.by("text_hash"), known_texts)
        counts |= totals.totals()

    with job.stage("parse", steps=1) as counts:
        texts, _, totals = parse(job, all_texts, parser)
        counts |= totals

    counted = view(given_texts, raw_texts, known_texts)
    warnings += rows.warnings + known.warnings
    if table.extras.are_weighed or reference.extras.are_weighed:
        values, point_warnings = count_values(job, counted, texts)
        texts = settled(job, texts, values)
        warnings += point_warnings

    with job.stage("register", steps=2) as counts:
        entries, equal, searchers = job.run(
            register,
            view(reference_texts, known_occurrences, texts).by("key"),
            view(wanted_keys, wanted, texts).by("key"),
        )
        searchers = job.run(gather_searchers, searchers.by("text_hash"))
        counts["rows"] = known.source.rows

    widespread = job.share(count_widespread(job, counted, texts).collect())
    candidates = find_pairs(job, searchers, texts, widespread, by_tails=accept_related)
    scored, _ = score_pairs(job, candidates, Shared.empty(MEMORY))

    with job.stage("choose", steps=7) as counts:
        matches = equal + _unrivalled(job, scored, texts, widespread)
        answers = job.run(answer, matches.by("text_hash"), wanted, texts)
        choice = partial(choose, accept_related=accept_related, merge_vague=settings.merge_equal_vague)
        choices, questions = job.run(choice, answers.by("reply_to"), steps)
        found = job.run(find_entries, questions.by("entry"), entries.by("entry"))
        links, totals = job.run(link_texts, found.by("reply_to"), choices, occurrences)
        counts |= totals.totals()

    with job.stage("write", steps=1) as counts:
        relations = _write(job, rows, known, links, (result / "links").make_folder())
        counts["rows"] = rows.source.rows
    return {"rows": rows.source.rows, "reference_rows": known.source.rows, "links": relations, "warnings": warnings}


def _unrivalled(job: Job, scored: Table, texts: Table, widespread: Shared) -> Table:
    """Each searched text's best match, unless it has a rival."""
    matches, trios, questions = job.run(best_and_rivals, view(same_pairs, scored).by("text_hash_a"))
    described = job.run(describe, questions.by("text_hash"), texts, widespread)
    weigh = partial(drop_ambiguous, screen=job.screen)
    return job.run(weigh, described.by("reply_to"), matches, trios, tool=job.scorer(for_few_pairs=True))


def _save_links(
    chunk: Chunk,
    id_column: str,
    schema: pa.Schema,
    folder: Location,
    partition: int,
    tables: Sequence[pa.Table],
    counts: dict[str, int],
) -> Receipt:
    (links,) = tables
    # An id has travelled as text. The schema gives it its type back.
    save_rows(chunk, links.select([id_column, "link_score", "link_relation"]), schema, folder)
    return Receipt(partition, [], counts)


def _write(job: Job, rows: Rows, known: Rows, links: Table, folder: Location) -> dict[str, int]:
    """A reference without an id column is pointed to by position."""
    if known.columns.id is None:
        id_column, id_type = "first_row", pa.int64()
    else:
        id_column, id_type = "first_id", plain_type(known.source.schema.field(known.columns.id).type)
    schema = links_schema(rows.source.schema, id_type, job.settings.column_prefix)
    return job.write(
        link_rows,
        rows.by_chunk(links),
        rows.hashes,
        save=lambda number: partial(_save_links, rows.source.chunks[number], id_column, schema, folder),
    ).totals()
