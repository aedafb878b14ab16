"""The whole of `align run --append`: a run on the new rows and on the stored entities near them.

It has the steps of a full run, with two differences. Only new places search, and the places of a stored entity stay
together. Everything outside that pool is copied into the new result.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa

from address_align.errors import InputError
from address_align.flows.earlier import Ledger, all_files
from address_align.flows.extras import settled
from address_align.flows.grouping import Marked, Places, entities_of, mark, places_of
from address_align.flows.identifying import carried_ids
from address_align.flows.indexing import entries_of, reindexed, require_index
from address_align.flows.job import Job
from address_align.flows.outcome import check_night, column_warnings, previous_facts, row_facts
from address_align.flows.patching import grown_state, result_table, write_earlier_pairs, write_stored_entities
from address_align.flows.pool import find_pool, keys_of
from address_align.flows.reading import Given, Rows, parse, parser_for, read, texts_of
from address_align.flows.searching import find_pairs, score_pairs
from address_align.flows.tables import Shared, Table, no_rows, view
from address_align.flows.writing import write_changes, write_pairs, write_records, write_suggestions
from address_align.inputs.columns import plain_name
from address_align.inputs.extras import ExtraColumns
from address_align.location import Location, copy_folder
from address_align.matching.decision import MEMORY
from address_align.matching.model import Model
from address_align.parsing.parser import Parser
from address_align.settings import Settings, load_settings
from address_align.stages import history
from address_align.stages.clustering.overrides import Overrides
from address_align.stages.clustering.ruled_rows import RULED_TEXTS, for_rows, ruled_texts
from address_align.stages.extras import WIDESPREAD_VALUES, settle_extras
from address_align.stages.ids.ledger import ADDRESSES, IDS
from address_align.stages.ids.recall import LOOKALIKES
from address_align.stages.marks import STORED_ROWS
from address_align.stages.parse import TEXTS
from address_align.stages.patch import weakest_scores
from address_align.stages.terms import WIDESPREAD_TERMS
from address_align.stages.write import ENTITY_ROWS, shown_in_chunks
from address_align.store.folder import SUGGESTED
from address_align.store.records import find_batch, keep_earlier_records
from address_align.store.state import Previous, State

_GROWTH_BEFORE_A_RECOUNT = 0.1  # Term counts move in coarse steps, so less growth changes few of them.


def _what_must_stay(settings: Settings) -> dict[str, object]:
    extras = ExtraColumns.as_named(settings)
    return {
        "--level": settings.level,
        "--id-column": bool(settings.id_column),
        "--name-column": bool(extras.name),
        "--longitude-column": bool(extras.point),
        "--within-column": list(map(plain_name, extras.within)),
    }


def check_append(previous: Previous, settings: Settings, model: Model) -> None:
    """Stored entities are never formed again, so the new rows must be counted and compared as theirs were."""
    require_index(previous)
    mend = "and an append must do the same. To change that, run on the whole table without --append."
    if previous.state.synonyms and not model.synonyms:
        raise InputError(f"{previous.folder} was made with --synonyms, {mend}")
    stored = previous.run["settings"]
    before = _what_must_stay(load_settings(**stored))
    for flag, value in _what_must_stay(settings).items():
        if value != before[flag]:
            given = stored[flag.removeprefix("--").replace("-", "_")]
            named = ", ".join(given) if isinstance(given, list) else given
            then = f"with {flag} {named}" if given else f"without {flag}"
            raise InputError(f"{previous.folder} was made {then}, {mend}")


def needs_recount(previous: Previous, new_rows: int) -> bool:
    return previous.run["all_rows"] + new_rows > (1 + _GROWTH_BEFORE_A_RECOUNT) * previous.state.counted_rows


def append(
    job: Job, table: Given, rulings: pa.Table, previous: Previous, result: Location, is_stale: bool
) -> dict[str, Any]:
    """Write the tables into `result`, and return what run.json says of them."""
    source = table.source
    with job.stage("read", steps=3) as counts:
        rows = read(job, table)
        batch, batches = find_batch(source, previous, table.as_settings(job.settings.column_prefix))
        job.resume_if_same(rows.layout, rulings.to_pydict(), previous.run, batch, is_stale)
        raw_texts, occurrences = texts_of(job, rows)
        counts["rows"] = source.rows

    parser, warnings = parser_for(job, raw_texts)
    boilerplate = tuple(dict.fromkeys([*previous.run["boilerplate"], *parser.boilerplate]))
    parser = replace(parser, boilerplate=boilerplate)
    new_parsed = _parse(job, raw_texts, parser)

    recounts = is_stale or needs_recount(previous, source.rows)
    stored_leaders = None
    if recounts:
        previous, stored_leaders, point_warnings = reindexed(job, previous, parser, is_stale, new_parsed)
        warnings += point_warnings
    state = previous.state

    with job.stage("pool", steps=12) as counts:
        new_texts = _settled(job, state, new_parsed)
        overrides, ruled = _overrides(job, state, Overrides.of(rulings, parser, job.settings.level), new_texts)
        marked, stored_rows, row_counts = _count_rows(job, state, rows, occurrences, new_texts, overrides, batch)
        pool = find_pool(job, state, stored_rows, new_texts, marked.marks, ruled)
        parsed = job.run(history.once_each(TEXTS), (new_parsed + pool.texts).by("text_hash"))
        texts = _settled(job, state, parsed)
        counts |= row_counts
    with job.stage("collapse", steps=4) as counts:
        stage = partial(history.stored_marks, overrides=overrides, merge_vague=job.settings.merge_equal_vague)
        stored_marks = job.run(stage, pool.rows.by("text_hash"), texts)
        places = places_of(job, marked.marks + stored_marks, pool.marks.by("mark"))
        counts |= places.totals

    widespread = job.share(all_files(state, "terms", WIDESPREAD_TERMS).collect())
    searchers = view(history.searchers_with_history, places.leaders)
    candidates = find_pairs(job, searchers, texts, widespread, all_search=False)
    scored, _ = score_pairs(job, candidates, Shared.empty(MEMORY))
    edges = _settled_edges(job, previous, places)
    entities, refused = entities_of(job, places, texts, widespread, scored, overrides, edges)

    with job.stage("ids", steps=4) as counts:
        assert places.absent_marks and state.next_born is not None
        ledger = Ledger(pool.ids, pool.marks, no_rows(ADDRESSES), state.next_born)
        all_ids = all_files(state, "ids", IDS)
        identified = carried_ids(job, entities, ledger, no_rows(LOOKALIKES), places.absent_marks, all_ids)
        counts["entities"] = entities.counts["entities"]
    warnings += check_night(job, previous, identified.change_counts)

    with job.stage("write", steps=14) as counts:
        row_ids = identified.row_ids
        shown = view(shown_in_chunks, occurrences, texts)
        write_records(job, rows, marked.rows, shown, view(history.of_tonight, row_ids), result)
        keep_earlier_records(previous, batch, result)
        shown_marks = view(history.shown_marks, stored_marks, texts)
        totals = write_stored_entities(job, previous, pool, shown_marks, row_ids, entities.counts, result)
        ruled_counts = write_pairs(job, scored, refused, places.spellings, row_ids, overrides, result)
        write_earlier_pairs(job, previous, pool, identified.changes, bool(len(rulings)), result)

        new_entries = entries_of(job, view(history.new_places, places.leaders), texts)
        grown = grown_state(job, state, pool, identified, new_parsed, new_entries, stored_rows + marked.rows)
        write_changes(job, identified.changes, all_files(grown, "ids", IDS), result)
        suggested = previous.run["suggested_synonyms"]
        if stored_leaders:
            suggested = write_suggestions(job, stored_leaders, all_files(state, "texts", TEXTS), result)
        else:
            copy_folder(previous.folder / SUGGESTED, result / SUGGESTED)

        all_rows = row_counts["stored_rows"] + source.rows
        counted_rows = all_rows if recounts else state.counted_rows
        grown = replace(grown, batches=batches, last_batch=batch, counted_rows=counted_rows)
        if list(boilerplate) != previous.run["boilerplate"]:  # No one parser has made all the stored parses.
            grown = replace(grown, keys={name: key for name, key in grown.keys.items() if name != "texts"})
        written = grown.write(result)
        counts["rows"] = source.rows

    warnings += _append_warnings(row_counts["repeated_rows"], ruled_counts["overrides_not_met"])
    return {
        **row_facts(source, marked.counts, job.settings.column_prefix),
        "all_rows": all_rows,
        **totals,
        "warnings": rows.warnings + warnings + column_warnings(source, job.settings.column_prefix),
        "boilerplate": list(boilerplate),
        "overrides": {"read": len(rulings), "in_input": ruled_counts["overrides_in_input"]},
        "suggested_synonyms": suggested,
        "previous": previous_facts(previous),
        "changes": identified.change_counts,
        "state": written,
    }


def _parse(job: Job, raw_texts: Table, parser: Parser) -> Table:
    with job.stage("parse", steps=1) as counts:
        texts, _, totals = parse(job, raw_texts, parser)
        counts |= totals
    return texts


def _settled(job: Job, state: State, parsed: Table) -> Table:
    """With the chains and default points that the result knows."""
    if "values" not in state.tables:
        return parsed
    return settled(job, parsed, all_files(state, "values", WIDESPREAD_VALUES))


def _overrides(job: Job, state: State, overrides: Overrides, new_texts: Table) -> tuple[Overrides, Table]:
    """The overrides for the rows, and the texts that they name, new or stored."""
    if not len(overrides.pairs):
        return overrides, no_rows(RULED_TEXTS)
    stored = all_files(state, "texts", TEXTS)
    if "values" in state.tables:
        stored = view(settle_extras, stored, job.share(all_files(state, "values", WIDESPREAD_VALUES).collect()))
    texts = new_texts + stored
    ruled = job.run(partial(ruled_texts, overrides=overrides), texts, texts)
    if ExtraColumns.as_named(job.settings).names:
        overrides = for_rows(overrides, ruled.collect())
    return overrides, ruled


def _count_rows(
    job: Job, state: State, rows: Rows, occurrences: Table, texts: Table, overrides: Overrides, batch: int
) -> tuple[Marked, Table, dict[str, int]]:
    """Tonight's rows with their marks, the stored rows that are not among them, and counts of both kinds."""
    stored = all_files(state, "rows", STORED_ROWS)
    if rows.columns.id is None:
        copies = job.run(partial(history.earlier_copies, batch=batch), stored, keys_of(job, (texts, "text_hash")))
        occurrences = job.run(history.counted_on, copies.by("text_hash"), occurrences)
    marked = mark(job, rows, occurrences, texts, overrides, batch=batch)
    tonight = keys_of(job, (view(history.row_identities, marked.rows), "key"))
    stored, counts = job.run(history.without_repeats, stored, tonight)
    return marked, stored, counts.totals()


def _settled_edges(job: Job, previous: Previous, places: Places) -> Table:
    with job.stage("stored", steps=1) as counts:
        counts["entities_before"] = previous.run["entities"]
        weakest = view(weakest_scores, result_table(previous, "entities", ENTITY_ROWS))
        stage = partial(history.settled_edges, threshold=job.settings.threshold)
        return job.run(stage, view(history.stored_places, places.marks).by("family"), weakest.by("family"))


def _append_warnings(repeated_rows: int, overrides_not_met: int) -> list[str]:
    warnings = []
    if repeated_rows:
        warnings.append(f"{repeated_rows:,} of the rows were in the result before, and are counted once.")
    if overrides_not_met:
        warnings.append(
            f"{overrides_not_met:,} overrides part addresses of one stored entity. An append splits nothing, "
            "so they take effect in the next run on the whole table."
        )
    return warnings
