"""Saying which entity each address would get, if it were the only row of an append.

An address whose place is stored gets that place's entity. Any other is searched for, and resolved with what it
touches, as an append would do. Many are resolved at once, each with its own copy of what it touches.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.arrays import mix
from address_align.engine.tables import Table
from address_align.matching.pairs import Traits
from address_align.parsing.schema import VAGUE
from address_align.register.level import QUERY_MARKS, Level
from address_align.register.match import ledger_of_some, resolve_some
from address_align.register.register import Register
from address_align.register.resolve import places_of
from address_align.stages.clustering.conflicts import forms_of
from address_align.stages.clustering.merging import MOST_FORMS, Outcome
from address_align.stages.clustering.overrides import Overrides
from address_align.stages.decide import between_leaders, same_only
from address_align.stages.ids.ledger import IDS, MARKS
from address_align.stages.learning import SIGHTINGS, as_scored, halves, learn, sightings
from address_align.stages.parse import TEXTS
from address_align.stages.read import EARLIER, ROWS
from address_align.stages.relational import (
    Groups,
    best_of_each,
    distinct_rows,
    inner_join,
    is_in,
    join,
    look_up,
    with_columns,
)
from address_align.stages.score import SCORED
from address_align.stages.stage import HASH, conformed
from address_align.stages.write import NESTED_COLUMNS, entity_ids, shown_address

LOOKUP_COLUMNS = pa.schema(
    {
        "entity_id": pa.string(),
        "lookup_score": pa.float64(),
        "canonical_address": pa.string(),
        "lookup_status": pa.string(),
    }
)
_HELD = pa.schema({"query": HASH, "mark": HASH})  # A query stays with a text whose entity it has joined a level below.
_ANSWERS = pa.schema({"query": HASH, "id": HASH, "score": pa.float64(), "is_ambiguous": pa.bool_()})
_JOINED = pa.schema({"query": HASH, "id": HASH})
_COPIES_AT_ONCE = 20_000  # stored marks
_HASH_BITS = 48  # The bits above them number the queries.


class Found(NamedTuple):
    """A `query` is the hash of a text."""

    answers: pa.Table  # The `id` is null if the query would get a new one.
    joined: pa.Table  # each id whose rows a query would join


def kept_apart(table: pa.Table, *columns: str) -> pa.Table:
    """Each row's `number` goes into these hashes, so the copies for two queries never meet. Their order is kept."""
    numbers = table["number"].to_numpy() << _HASH_BITS
    shortened = {name: (table[name].to_numpy() >> 64 - _HASH_BITS) + 2 ** (_HASH_BITS - 1) for name in columns}
    return with_columns(table, **{name: numbers + hashes for name, hashes in shortened.items()})


def _as_rows(marks: pa.Table) -> pa.Table:
    """One row stands for all the rows of a mark. Its position is its query's number."""
    marks = with_columns(marks, row_key=marks["mark"], row=marks["number"], batch=0, is_latest=False)
    return pa.table(
        [marks[field.name] if field.name in marks.column_names else pa.nulls(len(marks), field.type) for field in ROWS],
        schema=ROWS,
    )


def _with_given_places(queries: pa.Table, present: pa.Table, texts: pa.Table, held: pa.Table) -> list[pa.Table]:
    """As `rows_above` would give them. Any leader's place serves for the others, since a stored entity stays whole."""
    own_places = look_up(kept_apart(present, "text_hash")["text_hash"], texts, "text_hash", "key")
    present = with_columns(present, own_place=own_places, entity=kept_apart(present, "current_id")["current_id"])
    led = look_up(present["entity"], present.filter(present["is_leader"]), "entity", "own_place")
    present = with_columns(present, given_place=pc.if_else(present["is_leader"], own_places, led))

    present_keys, held_keys = (mix(table["query"].to_numpy(), table["mark"].to_numpy()) for table in (present, held))
    is_held = np.isin(present_keys, held_keys)
    joined = present.filter(is_held)
    together = look_up(present["query"], joined, "query", "given_place")
    return [
        with_columns(queries, given_place=look_up(queries["query"], joined, "query", "given_place")),
        with_columns(present, given_place=pc.if_else(is_held, together, present["given_place"])),
    ]


def _resolved(level: Level, marks: pa.Table, texts: pa.Table, scored: pa.Table, held: pa.Table) -> Found:
    """`marks` has each `query` with the stored MARKS that it touches."""
    queries = distinct_rows(marks, ["query"]).select(["query"])
    queries = with_columns(queries, number=np.arange(len(queries)), text_hash=queries["query"], mark=queries["query"])
    marks = join(marks, queries.select(["query", "number"]), "query")
    present = marks.filter(marks["was_present"])
    entities = distinct_rows(marks, ["number", "current_id"]).select(["number", "current_id"])
    ids = inner_join(entities, level.fetch("ids", "component", marks["component"]), "current_id")
    stored_ids = ids["id"]
    own_texts = pa.concat_tables(table.select(["number", "text_hash"]) for table in (queries, present))
    texts = join(own_texts, level.with_stored(texts, own_texts["text_hash"]), "text_hash")
    leaders = pa.table({"number": present["number"], "text_hash_a": present["text_hash"]})
    stored_pairs = inner_join(leaders, level.fetch("pairs", "text_hash_a", present["text_hash"]), "text_hash_a")
    scored = join(scored, queries, "query")
    scored = pa.concat_tables(pairs.select(["number", *SCORED.names]) for pairs in (scored, stored_pairs))

    marks = conformed(kept_apart(marks, "mark", "text_hash", "own_id", "current_id"), MARKS)
    ids = conformed(kept_apart(ids, "id", "current_id", "text_hash"), IDS)
    texts = conformed(kept_apart(texts, "text_hash", "key"), TEXTS)
    rows = [with_columns(queries, chunk=0, rows=1), with_columns(present, chunk=EARLIER)]
    if level.job.is_above:
        rows = _with_given_places(rows[0], rows[1], texts, held)
    rows = pa.concat_tables(_as_rows(kept_apart(table, "mark", "text_hash")) for table in rows)

    ledger = ledger_of_some(ids, marks, next_born=0)
    places = places_of(level.job, Table.of(rows), Table.of(texts), Overrides.none(), ledger)
    scored = between_leaders(kept_apart(scored, "text_hash_a", "text_hash_b"), places.leaders.collect())
    resolved = resolve_some(level, places, scored, ids, lessons=None)
    as_stored = pa.table({"copy": ids["id"], "id": stored_ids})
    return _answers(level, queries["query"], resolved.rows.collect(), resolved.refused.collect(), scored, as_stored)


def _answers(
    level: Level,
    queries: pa.ChunkedArray,
    rows: pa.Table,
    refused: pa.Table,
    scored: pa.Table,
    as_stored: pa.Table,
) -> Found:
    asked = rows.filter(pc.field("chunk") != EARLIER).sort_by("row")
    same = same_only(scored, level.settings.threshold)
    id_a, id_b = (look_up(same[side], rows, "place_hash", "id") for side in ("place_a", "place_b"))
    followed = same.filter(pc.or_kleene(same["one_way"], pc.equal(id_a, id_b)))
    ends = pa.concat_tables(
        followed.select([side, "score"]).rename_columns(["place", "score"]) for side in ("place_a", "place_b")
    )
    scores = look_up(asked["place_hash"], best_of_each(ends, ["place"], ["-score"]), "place", "score").fill_null(1)
    is_ambiguous = is_in(asked["place_hash"], refused.filter(pc.field("outcome") == Outcome.AMBIGUOUS.value)["place_a"])
    answers = pa.table([queries, look_up(asked["id"], as_stored, "copy", "id"), scores, is_ambiguous], schema=_ANSWERS)

    beside = rows.filter(is_in(rows["id"], asked["id"]))
    joined = pa.table(
        [queries.take(beside["row"]), look_up(beside["current_id"], as_stored, "copy", "id")], schema=_JOINED
    )
    joined = pa.concat_tables([joined, answers.select(_JOINED.names)]).drop_null()
    return Found(answers, distinct_rows(joined, _JOINED.names))


def _one_of_each_form(level: Level, marks: pa.Table) -> pa.Table:
    """Places of one form conflict with the same others, so a few of them stand for a large entity."""
    leaders = marks.filter(pc.field("is_leader") & pc.field("was_present"))
    texts = join(
        leaders.select(["text_hash"]), level.with_stored(TEXTS.empty_table(), leaders["text_hash"]), "text_hash"
    )
    forms = forms_of(Traits(texts, level.settings.level))
    return distinct_rows(with_columns(leaders, form=forms), ["current_id", "form"]).select(MARKS.names)


def _touched_marks(level: Level, matched: pa.Table) -> pa.Table:
    """For each `query`, the marks of the components of its `matched` marks.

    At a crowded site, that would be the whole site for each query. There it gets only the entities that it matches.
    """
    marks = level.fetch("marks", "component", matched["component"])
    is_crowded = Groups(marks, "component").size() > MOST_FORMS
    components = distinct_rows(matched, ["query", "component"]).select(["query", "component"])
    touched = [matched, inner_join(components, marks.filter(~is_crowded), "component")]
    if is_crowded.any():
        marks = marks.filter(is_crowded & is_in(marks["current_id"], matched["current_id"]))
        is_large = Groups(marks, "current_id").size() > MOST_FORMS
        marks = pa.concat_tables([marks.filter(~is_large), _one_of_each_form(level, marks.filter(is_large))])
        entities = distinct_rows(matched, ["query", "current_id"]).select(["query", "current_id"])
        touched.append(inner_join(entities, marks, "current_id"))
    return distinct_rows(pa.concat_tables(table.select(QUERY_MARKS) for table in touched), ["query", "mark"])


def _in_slices(marks: pa.Table) -> Iterator[pa.Table]:
    """Whole queries, and few enough that their copies fit in memory. `marks` are sorted by query."""
    slices = Groups(marks, "query").min(np.arange(len(marks)) // _COPIES_AT_ONCE)
    return (marks.filter(slices == number) for number in np.unique(slices))


def _at_stored_places(marks: pa.Table) -> Found:
    marks = distinct_rows(with_columns(marks, id=marks["current_id"], score=1.0, is_ambiguous=False), ["query"])
    return Found(conformed(marks, _ANSWERS), conformed(marks, _JOINED))


def _learnt_pairs(register: Register, level: Level, queries: pa.Table, seen: pa.Table) -> pa.Table:
    """`seen` are the queries' SIGHTINGS. Each query that gets a tie is paired with the stored halves that fit it."""
    ties = register.ties
    is_half = (seen["house"].to_numpy() == 0) | (seen["name"].to_numpy() == 0)  # It teaches no tie to another query.
    seen = seen.filter(is_half & np.where(seen["is_of_name"].to_numpy(), True, is_in(seen["house"], ties["tie_house"])))
    if not len(seen):
        return SCORED.empty_table()
    lessons, _ = learn(pa.concat_tables([register.fetch("sightings", "topic", seen["topic"]), seen]))
    own = halves(with_columns(queries, place_hash=queries["key"]), queries, lessons)

    ties = ties.filter(is_in(ties["tie_house"], lessons["tie_house"]))
    marks = level.fetch("marks", "mark", ties["text_hash"]).filter(pc.field("is_leader") & pc.field("was_present"))
    texts = level.with_stored(TEXTS.empty_table(), marks["text_hash"])
    stored = halves(with_columns(texts, place_hash=texts["key"]), texts, ties)
    sides = [with_columns(table, row=np.arange(len(table))) for table in (own, stored)]
    others = pa.table(
        {"tied_door": stored["tied_door"], "other": sides[1]["row"], "other_has_name": stored["has_name"]}
    )
    pairs = inner_join(sides[0], others, "tied_door").filter(pc.field("has_name") != pc.field("other_has_name"))
    return as_scored(pairs, stored.take(pairs["other"]))


def _may_merge(level: Level, texts: pa.Table) -> np.ndarray:
    return texts["can_match"].to_numpy() | ((texts["status"].to_numpy() == VAGUE) & level.settings.merge_equal_vague)


def _known_marks(level: Level, texts: pa.Table, held: pa.Table) -> tuple[pa.Table, pa.Table]:
    """The marks of the queries that need no search, and those that the other queries bring with them."""
    own = level.fetch("marks", "mark", texts["text_hash"])
    own = with_columns(own, query=own["mark"]).select(QUERY_MARKS)
    stored = own.filter(own["was_present"])
    others = texts.filter(~is_in(texts["text_hash"], stored["query"]))
    if not len(others):
        return stored, own[:0]
    of_held = join(held, level.fetch("marks", "mark", held["mark"]), "mark").filter(pc.field("was_present"))
    is_free = ~is_in(others["text_hash"], of_held["query"])  # The others go where their entity below is.
    of_places = level.marks_of_places(others.filter(_may_merge(level, others) & is_free))
    marks = pa.concat_tables([own, of_places, of_held.select(QUERY_MARKS)])
    marks = marks.filter(is_in(marks["query"], others["text_hash"]))
    # A query whose place is stored needs no search, unless it also brings another id.
    of_query = Groups(marks, "query")
    has_one_id = of_query.min(marks["current_id"]) == of_query.max(marks["current_id"])
    is_placed = is_in(marks["query"], of_places.filter(of_places["was_present"])["query"])
    is_settled = has_one_id & (is_placed | is_in(marks["query"], of_held["query"]))
    return pa.concat_tables([stored, marks.filter(is_settled)]), marks.filter(~is_settled)


def _find(register: Register, level: Level, texts: pa.Table, seen: pa.Table, held: pa.Table) -> Found:
    texts = distinct_rows(
        texts.filter(_may_merge(level, texts) | is_in(texts["text_hash"], held["query"])), ["text_hash"]
    )
    stored, brought = _known_marks(level, texts, held)
    found = [_at_stored_places(stored)]
    queries = texts.filter(~is_in(texts["text_hash"], stored["query"]))
    if len(queries):
        scored, texts = level.search(queries, queries)
        learnt = _learnt_pairs(register, level, queries, seen.filter(is_in(seen["text_hash"], queries["text_hash"])))
        scored = pa.concat_tables([learnt, scored])
        side_a, side_b = scored["text_hash_a"], scored["text_hash_b"]
        is_first = is_in(side_a, queries["text_hash"])
        scored = with_columns(
            scored, query=pc.if_else(is_first, side_a, side_b), mark=pc.if_else(is_first, side_b, side_a)
        )
        same = same_only(scored, level.settings.threshold)
        matched = join(same.select(["query", "mark"]), level.fetch("marks", "mark", same["mark"]), "mark")
        touched = _touched_marks(level, pa.concat_tables([matched.select(QUERY_MARKS), brought]))
        found += [_resolved(level, some, texts, scored, held) for some in _in_slices(touched)]
    return Found(*map(pa.concat_tables, zip(*found, strict=True)))


def find_entities(register: Register, texts: Sequence[pa.Table]) -> list[Found]:
    """For each level that has TEXTS here, of at most 30,000 addresses. Those that touch nothing are left out."""
    seen = (
        sightings(texts[0], distinct_rows(texts[0], ["text_hash"])) if len(register.ties) else SIGHTINGS.empty_table()
    )
    found = []
    held = _HELD.empty_table()
    for level, own in zip(register.levels, texts, strict=False):
        found.append(_find(register, level, own, seen, held))
        if len(found) < len(texts):
            joined = join(found[-1].joined, level.fetch("ids", "id", found[-1].joined["id"]), "id")
            held = pa.table([joined["query"], joined["text_hash"]], schema=_HELD)
    return found


def look_up_texts(register: Register, texts: Sequence[pa.Table]) -> pa.Table:
    """The LOOKUP_COLUMNS of each address, and for a nested register its NESTED_COLUMNS. `texts` has each level's."""
    hashes = texts[0]["text_hash"]
    answers, *above = (
        found.answers.take(pc.index_in(hashes, value_set=found.answers["query"].combine_chunks()))
        for found in find_entities(register, texts)
    )
    ids = register.fetch("ids", "id", answers["id"], ["id", "text_hash"])
    shown = register.fetch(
        "texts", "text_hash", ids["text_hash"], ["text_hash", "address", "is_cut", "standard_address"]
    )
    canonical = join(ids, with_columns(shown, address=shown_address(shown)), "text_hash")
    is_found = answers["id"].is_valid().to_numpy()
    is_ambiguous = answers["is_ambiguous"].fill_null(False).to_numpy()
    can_match = texts[0]["can_match"].to_numpy()
    columns = [
        entity_ids(answers["id"]),
        pc.if_else(is_found, answers["score"], None),
        look_up(answers["id"], canonical, "id", "address"),
        np.select([is_found, is_ambiguous, can_match], ["found", "ambiguous", "new"], "vague"),
    ]
    ids_above = {name: entity_ids(own["id"], name) for name, own in zip(NESTED_COLUMNS.names, above, strict=False)}
    return with_columns(pa.table(columns, schema=LOOKUP_COLUMNS), **ids_above)
