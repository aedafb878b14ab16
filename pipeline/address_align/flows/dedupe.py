"""The whole of `align run`. docs/architecture.md has a picture of it."""

from functools import partial
from typing import Any

import pyarrow as pa

from address_align.flows.earlier import ledger_of, reusable
from address_align.flows.extras import count_values, overrides_for_rows, settled
from address_align.flows.grouping import entities_of, mark, places_of
from address_align.flows.identifying import Recalled, carried_ids, first_ids, lookalikes_of, recall
from address_align.flows.indexing import index_key, index_of
from address_align.flows.job import Job
from address_align.flows.outcome import check_night, column_warnings, override_warnings, previous_facts, row_facts
from address_align.flows.reading import Given, parse, parse_key, parser_for, read, texts_of
from address_align.flows.searching import count_widespread, find_pairs, score_key, score_pairs
from address_align.flows.tables import Shared, Table, files_of, view
from address_align.flows.writing import write_changes, write_pairs, write_records, write_suggestions
from address_align.location import Location
from address_align.matching.decision import MEMORY
from address_align.parsing.parser import Parser
from address_align.parsing.schema import GRANULARITIES
from address_align.stages.clustering.overrides import Overrides
from address_align.stages.ids.recall import VACANT_TEXTS
from address_align.stages.parse import TEXTS, with_vacant_texts
from address_align.stages.route import searchers_of_places
from address_align.stages.write import shown_in_chunks
from address_align.store.state import Batch, Previous, State


def dedupe(job: Job, table: Given, rulings: pa.Table, previous: Previous | None, result: Location) -> dict[str, Any]:
    """Write the tables into `result`, and return what run.json says of them."""
    source = table.source
    settings = job.settings
    with job.stage("read", steps=5 if previous else 3) as counts:
        rows = read(job, table)
        job.resume_if_same(rows.layout, rulings.to_pydict(), previous and previous.run)
        raw_texts, occurrences = texts_of(job, rows)
        recalled = recall(job, ledger_of(job, previous), raw_texts) if previous else None
        counts["rows"] = source.rows

    parser, warnings = parser_for(job, raw_texts)
    overrides = Overrides.of(rulings, parser, settings.level)
    parsed, addresses = _parse(job, raw_texts, parser, previous, recalled)
    stored = {"texts": parsed, "addresses": addresses}
    texts = parsed
    if table.extras.are_weighed:
        stored["values"], point_warnings = count_values(job, raw_texts, parsed)
        texts = settled(job, parsed, stored["values"])
        warnings += point_warnings
    if table.extras.names:
        overrides = overrides_for_rows(job, overrides, raw_texts, texts)
    with job.stage("collapse", steps=4 if recalled else 3) as counts:
        marked = mark(job, rows, occurrences, texts, overrides, recalled and recalled.ledger)
        places = places_of(job, marked.marks, recalled and recalled.ledger.marks)
        counts |= places.totals

    terms = count_widespread(job, places.leaders, texts)
    widespread = job.share(terms.collect())
    searchers = _searchers(places.leaders, recalled)
    candidates = find_pairs(job, searchers, texts, widespread)
    earlier_scores = reusable(job, previous, "scores", MEMORY, score_key(job.model, settings.level))
    scored, scores = score_pairs(job, candidates, earlier_scores)
    entities, refused = entities_of(job, places, texts, widespread, scored, overrides)

    with job.stage("ids", steps=4 if previous else 2) as counts:
        if recalled and places.absent_marks:
            lookalikes = lookalikes_of(job, recalled, scored, places.leaders)
            identified = carried_ids(job, entities, recalled.ledger, lookalikes, places.absent_marks)
        else:
            identified = first_ids(job, entities)
        counts["entities"] = entities.counts["entities"]
    warnings += check_night(job, previous, identified.change_counts)

    with job.stage("write", steps=8) as counts:
        write_records(job, rows, marked.rows, view(shown_in_chunks, occurrences, texts), identified.row_ids, result)
        ruled = write_pairs(job, scored, refused, places.spellings, identified.row_ids, overrides, result)
        write_changes(job, identified.changes, identified.ids, result)
        suggested = write_suggestions(job, places.leaders, texts, result)
        stored |= {"ids": identified.ids, "marks": identified.marks, "rows": marked.rows}
        stored |= {"scores": scores, "terms": terms, "index": index_of(job, searchers, texts)}
        keys = {
            "texts": parse_key(parser, settings.level),
            "scores": score_key(job.model, settings.level),
            "index": index_key(job.model, settings),
        }
        state = State(
            files_of(stored),
            keys,
            identified.next_born,
            batches=[Batch(source.rows, None, table.as_settings(settings.column_prefix))],
            counted_rows=source.rows,
            synonyms=parser.synonyms,
        ).write(result)
        counts["rows"] = source.rows

    warnings += override_warnings(len(rulings), ruled["overrides_in_input"])
    return {
        **row_facts(source, marked.counts, settings.column_prefix),
        "all_rows": source.rows,
        "entities": entities.counts["entities"],
        "largest_entity": entities.counts.highest("largest_entity"),
        "granularities": {name: entities.counts[name] for name in GRANULARITIES},
        "warnings": rows.warnings + warnings + column_warnings(source, settings.column_prefix),
        "boilerplate": list(parser.boilerplate),
        "overrides": {"read": len(rulings), "in_input": ruled["overrides_in_input"]},
        "suggested_synonyms": suggested,
        "previous": previous_facts(previous),
        "changes": identified.change_counts,
        "state": state,
    }


def _parse(
    job: Job, raw_texts: Table, parser: Parser, previous: Previous | None, recalled: Recalled | None
) -> tuple[Table, Table]:
    """The parsed TEXTS, and their ADDRESSES for the ledger."""
    level = job.settings.level
    with job.stage("parse", steps=1) as counts:
        if recalled and recalled.any_vacant:
            raw_texts = view(with_vacant_texts, raw_texts, recalled.vacant_texts, recalled.ledger.addresses)
        earlier = reusable(job, previous, "texts", TEXTS, parse_key(parser, level))
        texts, addresses, totals = parse(job, raw_texts, parser, earlier)
        counts |= totals
    return texts, addresses


def _searchers(leaders: Table, recalled: Recalled | None) -> Table:
    vacant = recalled.vacant_texts if recalled else Shared.empty(VACANT_TEXTS)
    return view(partial(searchers_of_places, any_vacant=bool(recalled and recalled.any_vacant)), leaders, vacant)
