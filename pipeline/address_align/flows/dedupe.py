"""The whole of `align run`. docs/architecture.md has a picture of it."""

from functools import partial
from typing import Any, NamedTuple, cast

import pyarrow as pa

from address_align.flows.earlier import Ledger, ledger_of, reusable
from address_align.flows.extras import overrides_for_rows, settled
from address_align.flows.identifying import Entities, Recalled, carried_ids, first_ids, lookalikes_of, recall
from address_align.flows.job import Counts, Job
from address_align.flows.reading import Given, Rows, parse_key, parser_for, read, tagger_actors, texts_of
from address_align.flows.searching import Blocked, count_widespread, find_pairs, score_key, score_pairs
from address_align.flows.tables import Shared, Table, view
from address_align.flows.writing import write_changes, write_pairs, write_records, write_suggestions
from address_align.inputs.source import Source
from address_align.location import Location
from address_align.matching.decision import MEMORY
from address_align.parsing.parser import Parser
from address_align.parsing.schema import GRANULARITIES, STATUSES
from address_align.stages.cluster import cluster, edges_in_components, form_entities, members_of_components, same_pairs
from address_align.stages.clustering.overrides import Overrides
from address_align.stages.collapse import collapse, one_place_for_each_leader
from address_align.stages.components import connected
from address_align.stages.ids.recall import VACANT_TEXTS, recall_marks
from address_align.stages.marks import mark_rows, texts_in_chunks
from address_align.stages.parse import TEXTS, parse_texts, with_vacant_texts
from address_align.stages.route import searchers_of_places
from address_align.stages.write import RECORD_COLUMNS, shown_in_chunks
from address_align.store.parts import StoredPart
from address_align.store.schemas import added_to_records
from address_align.store.state import Previous, write_state


class _Places(NamedTuple):
    table: Table  # by place
    marks: Table  # by place
    spellings: Table  # by place
    leaders: Table  # by text
    marked_rows: Table  # by chunk
    absent_marks: Table | None  # those that only the previous ledger has
    row_counts: Counts


def dedupe(job: Job, table: Given, rulings: pa.Table, previous: Previous | None, result: Location) -> dict[str, Any]:
    """Write the tables into `result`, and return what run.json says of them."""
    source = table.source
    with job.stage("read", steps=5 if previous else 3) as counts:
        rows = read(job, table)
        job.resume_if_same(rows.layout, rulings.to_pydict(), previous and previous.run)
        raw_texts, occurrences = texts_of(job, rows)
        recalled = recall(job, ledger_of(job, previous), raw_texts) if previous else None
        counts["rows"] = source.rows

    parser, warnings = parser_for(job, raw_texts)
    overrides = Overrides.of(rulings, parser, job.settings.level)
    keys = {"texts": parse_key(parser, job.settings.level), "scores": score_key(job.model)}
    parsed, addresses = _parse(job, raw_texts, parser, previous, recalled)
    texts, point_warnings = settled(job, raw_texts, parsed) if table.extras.are_weighed else (parsed, [])
    if table.extras.names:
        overrides = overrides_for_rows(job, overrides, raw_texts, texts)
    places = _collapse(job, rows, view(texts_in_chunks, occurrences, texts), overrides, recalled)

    terms = count_widespread(job, places.leaders, texts)
    widespread = job.share(terms.collect())
    blocked = find_pairs(job, _searchers(places.leaders, recalled), texts, widespread)
    scored, scores = score_pairs(job, blocked.candidates, reusable(job, previous, "scores", MEMORY, keys["scores"]))
    entities, refused = _cluster(job, places, texts, addresses, widespread, scored, overrides)

    with job.stage("ids", steps=4 if previous else 2) as counts:
        if recalled and places.absent_marks:
            lookalikes = lookalikes_of(job, recalled, scored, places.leaders)
            identified = carried_ids(job, entities, recalled.ledger, lookalikes, places.absent_marks)
        else:
            identified = first_ids(job, entities)
        counts["entities"] = entities.counts["entities"]

    with job.stage("write", steps=6) as counts:
        shown = view(shown_in_chunks, occurrences, texts)
        write_records(job, rows, places.marked_rows, shown, identified.row_ids, result)
        ruled_in_input = write_pairs(job, scored, refused, places.spellings, identified.row_ids, overrides, result)
        write_changes(job, identified, result)
        suggested = write_suggestions(job, places.leaders, texts, result)
        work = {"texts": parsed, "scores": scores, "terms": terms}
        state = _write_state(result, identified.ledger, blocked, work, keys)
        counts["rows"] = source.rows

    return {
        **_totals(source, places.row_counts, entities.counts),
        **_columns_and_warnings(source, job.settings.column_prefix, rows.warnings + warnings + point_warnings),
        "boilerplate": list(parser.boilerplate),
        "overrides": {"read": len(rulings), "in_input": ruled_in_input},
        "suggested_synonyms": suggested,
        "previous": previous and {"folder": str(previous.folder), "finished_at": previous.run["finished_at"]},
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
        parse = partial(parse_texts, level=level)
        texts, addresses, totals = job.run(parse, raw_texts, earlier, tool=tagger_actors(parser))
        counts |= totals.totals()
    return texts, addresses


def _collapse(job: Job, rows: Rows, texts: Table, overrides: Overrides, recalled: Recalled | None) -> _Places:
    with job.stage("collapse", steps=4 if recalled else 3) as counts:
        mark = partial(mark_rows, overrides=overrides, merge_vague=job.settings.merge_equal_vague)
        marked_rows, marks, row_counts = job.run(mark, rows.by_chunk(texts), rows.hashes)
        absent_marks = None
        if recalled:
            marks, absent_marks = job.run(recall_marks, marks.by("mark"), recalled.ledger.marks)
        places, place_marks, spellings, totals = job.run(collapse, marks.by("place_hash"))
        # Once before the shuffle, so that the many places of one text do not all meet in one partition.
        leaders = job.run(one_place_for_each_leader, view(one_place_for_each_leader, places).by("text_hash"))
        counts |= totals.totals()
    return _Places(places, place_marks, spellings, leaders, marked_rows, absent_marks, row_counts)


def _searchers(leaders: Table, recalled: Recalled | None) -> Table:
    vacant = recalled.vacant_texts if recalled else Shared.empty(VACANT_TEXTS)
    return view(partial(searchers_of_places, any_vacant=bool(recalled and recalled.any_vacant)), leaders, vacant)


def _cluster(
    job: Job, places: _Places, texts: Table, addresses: Table, widespread: Shared, scored: Table, overrides: Overrides
) -> tuple[Entities, Table]:
    """The entities, and the `same` pairs that were refused."""
    with job.stage("cluster", steps=2) as counts:
        # These links between duplicates are the largest thing that the driver holds.
        links = view(partial(same_pairs, threshold=job.settings.threshold), scored).collect()
        components = job.share(connected(pa.concat_tables([links, overrides.links()])))
        linked, refused, totals = job.run(
            partial(cluster, overrides=overrides, screen=job.screen),
            view(members_of_components, places.leaders, texts, components, widespread).by("place_hash", components),
            view(edges_in_components, scored, components).by("place_a", components),
            tool=job.scorer(for_few_pairs=True),
        )
        entities, marks, entity_counts = job.run(
            form_entities, places.table.by("place_hash", components), places.marks.by("place_hash", components), linked
        )
        counts |= totals.totals()
    return Entities(entities, marks, addresses, components, entity_counts), refused


def _write_state(
    result: Location, ledger: Ledger, blocked: Blocked, work: dict[str, Table], keys: dict[str, str]
) -> dict[str, Any]:
    tables = {"ids": ledger.ids, "marks": ledger.marks, "addresses": ledger.addresses}
    tables |= work | {"shards": blocked.shard_index, "crowded": blocked.crowded_homes}
    files = {name: cast(list[StoredPart], table.parts) for name, table in tables.items()}
    return write_state(result, files, keys, ledger.next_born)


def _totals(source: Source, row_counts: Counts, entity_counts: Counts) -> dict[str, Any]:
    return {
        "rows": source.rows,
        "entities": entity_counts["entities"],
        "largest_entity": entity_counts.highest("largest_entity"),
        "statuses": {name: row_counts[f"status_{name}"] for name in STATUSES},
        "granularities": {name: entity_counts[name] for name in GRANULARITIES},
        "input_fingerprint": f"{row_counts['input_sum'] % 2**64:016x}",
    }


def _columns_and_warnings(source: Source, prefix: str, warnings: list[str]) -> dict[str, Any]:
    added = added_to_records(source.schema, prefix).names
    kept = [
        f"The input has its own {name}, which was kept. Pass --column-prefix align_ to get ours too."
        for name in RECORD_COLUMNS.names
        if name not in added
    ]
    return {"added_columns": added, "warnings": warnings + kept}
