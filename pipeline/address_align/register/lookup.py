"""Saying which entity each address would get, if it were the only row of an append.

An address whose place is stored gets that place's entity. Any other is searched for, and resolved with what it
touches, as an append would do. Many are resolved at once, each with its own copy of what it touches.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.engine.tables import Table
from address_align.matching.pairs import Traits
from address_align.parsing.schema import VAGUE
from address_align.register.match import ledger_of_some, resolve_some
from address_align.register.register import Register
from address_align.register.resolve import places_of
from address_align.stages.clustering.conflicts import forms_of
from address_align.stages.clustering.merging import MOST_FORMS, Outcome
from address_align.stages.clustering.overrides import Overrides
from address_align.stages.decide import between_leaders, same_only
from address_align.stages.ids.ledger import IDS, MARKS
from address_align.stages.parse import TEXTS
from address_align.stages.read import EARLIER, ROWS
from address_align.stages.relational import Groups, best_of_each, distinct_rows, is_in, join, look_up, with_columns
from address_align.stages.score import SCORED
from address_align.stages.stage import HASH, conformed
from address_align.stages.write import entity_ids

LOOKUP_COLUMNS = pa.schema(
    {
        "entity_id": pa.string(),
        "lookup_score": pa.float64(),
        "canonical_address": pa.string(),
        "lookup_status": pa.string(),
    }
)
_ANSWERS = pa.schema({"query": HASH, "id": HASH, "score": pa.float64(), "is_ambiguous": pa.bool_()})
_JOINED = pa.schema({"query": HASH, "id": HASH})
_QUERY_MARKS = ["query", *MARKS.names]
_COPIES_AT_ONCE = 20_000  # stored marks
_HASH_BITS = 48  # The bits above them number the queries.


class Found(NamedTuple):
    """A `query` is the hash of a text."""

    answers: pa.Table  # The `id` is null if the query would get a new one.
    joined: pa.Table  # each id whose rows a query would join


def inner_join(left: pa.Table, right: pa.Table, key: str) -> pa.Table:
    """For keys that may repeat on both sides."""
    found = pa.table({key: left[key], "left": np.arange(len(left))})
    found = found.join(
        pa.table({key: right[key], "right": np.arange(len(right))}), key, join_type="inner", use_threads=False
    )
    rows = left.take(found["left"])
    return with_columns(rows, **{name: right[name].take(found["right"]) for name in right.column_names if name != key})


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


def _resolved(register: Register, marks: pa.Table, texts: pa.Table, scored: pa.Table) -> Found:
    """`marks` has each `query` with the stored MARKS that it touches."""
    queries = distinct_rows(marks, ["query"]).select(["query"])
    queries = with_columns(queries, number=np.arange(len(queries)), text_hash=queries["query"], mark=queries["query"])
    marks = join(marks, queries.select(["query", "number"]), "query")
    present = marks.filter(marks["was_present"])
    entities = distinct_rows(marks, ["number", "current_id"]).select(["number", "current_id"])
    ids = inner_join(entities, register.fetch("ids", "component", marks["component"]), "current_id")
    stored_ids = ids["id"]
    own_texts = pa.concat_tables(table.select(["number", "text_hash"]) for table in (queries, present))
    texts = join(own_texts, register.with_stored(texts, own_texts["text_hash"]), "text_hash")
    leaders = pa.table({"number": present["number"], "text_hash_a": present["text_hash"]})
    stored_pairs = inner_join(leaders, register.fetch("pairs", "text_hash_a", present["text_hash"]), "text_hash_a")
    scored = join(scored, queries, "query")
    scored = pa.concat_tables(pairs.select(["number", *SCORED.names]) for pairs in (scored, stored_pairs))

    marks = conformed(kept_apart(marks, "mark", "text_hash", "own_id", "current_id"), MARKS)
    ids = conformed(kept_apart(ids, "id", "current_id", "text_hash"), IDS)
    texts = conformed(kept_apart(texts, "text_hash", "key"), TEXTS)
    rows = [with_columns(queries, chunk=0, rows=1), with_columns(present, chunk=EARLIER)]
    rows = pa.concat_tables(_as_rows(kept_apart(table, "mark", "text_hash")) for table in rows)

    ledger = ledger_of_some(ids, marks, register.source.state.next_born)
    places = places_of(register.job, Table.of(rows), Table.of(texts), Overrides.none(), ledger)
    scored = between_leaders(kept_apart(scored, "text_hash_a", "text_hash_b"), places.leaders.collect())
    resolved = resolve_some(register.job, register, places, scored, ids)
    as_stored = pa.table({"copy": ids["id"], "id": stored_ids})
    return _answers(register, queries["query"], resolved.rows.collect(), resolved.refused.collect(), scored, as_stored)


def _answers(
    register: Register,
    queries: pa.ChunkedArray,
    rows: pa.Table,
    refused: pa.Table,
    scored: pa.Table,
    as_stored: pa.Table,
) -> Found:
    asked = rows.filter(pc.field("chunk") != EARLIER).sort_by("row")
    same = same_only(scored, register.settings.threshold)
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


def _one_of_each_form(register: Register, marks: pa.Table) -> pa.Table:
    """Places of one form conflict with the same others, so a few of them stand for a large entity."""
    leaders = marks.filter(pc.field("is_leader") & pc.field("was_present"))
    texts = join(
        leaders.select(["text_hash"]), register.with_stored(TEXTS.empty_table(), leaders["text_hash"]), "text_hash"
    )
    forms = forms_of(Traits(texts, register.settings.level))
    return distinct_rows(with_columns(leaders, form=forms), ["current_id", "form"]).select(MARKS.names)


def _touched_marks(register: Register, matched: pa.Table) -> pa.Table:
    """For each `query`, the marks of the components of its `matched` marks.

    At a crowded site, that would be the whole site for each query. There it gets only the entities that it matches.
    """
    marks = register.fetch("marks", "component", matched["component"])
    is_crowded = Groups(marks, "component").size() > MOST_FORMS
    components = distinct_rows(matched, ["query", "component"]).select(["query", "component"])
    touched = [matched, inner_join(components, marks.filter(~is_crowded), "component")]
    if is_crowded.any():
        marks = marks.filter(is_crowded & is_in(marks["current_id"], matched["current_id"]))
        is_large = Groups(marks, "current_id").size() > MOST_FORMS
        marks = pa.concat_tables([marks.filter(~is_large), _one_of_each_form(register, marks.filter(is_large))])
        entities = distinct_rows(matched, ["query", "current_id"]).select(["query", "current_id"])
        touched.append(inner_join(entities, marks, "current_id"))
    return distinct_rows(pa.concat_tables(table.select(_QUERY_MARKS) for table in touched), ["query", "mark"])


def _in_slices(marks: pa.Table) -> Iterator[pa.Table]:
    """Whole queries, and few enough that their copies fit in memory. `marks` are sorted by query."""
    slices = Groups(marks, "query").min(np.arange(len(marks)) // _COPIES_AT_ONCE)
    return (marks.filter(slices == number) for number in np.unique(slices))


def _at_stored_places(register: Register, marks: pa.Table) -> Found:
    """`marks` are of the queries' own places. Overrides can have put one place into two entities."""
    marks = with_columns(marks, id=marks["current_id"], is_other=pc.not_equal(marks["query"], marks["mark"]))
    best = best_of_each(marks, ["query"], ["is_other", "id"])
    return Found(conformed(with_columns(best, score=1.0, is_ambiguous=False), _ANSWERS), conformed(best, _JOINED))


def may_merge(register: Register, texts: pa.Table) -> np.ndarray:
    is_vague = texts["status"].to_numpy() == VAGUE
    return texts["can_match"].to_numpy() | (is_vague & register.settings.merge_equal_vague)


def find_entities(register: Register, texts: pa.Table) -> Found:
    """For at most 30,000 TEXTS. Those that touch nothing are left out."""
    texts = distinct_rows(texts.filter(may_merge(register, texts)), ["text_hash"])
    own = register.fetch("marks", "mark", texts["text_hash"])
    own = with_columns(own, query=own["mark"]).select(_QUERY_MARKS)
    others = texts.filter(~is_in(texts["text_hash"], own.filter(own["was_present"])["query"]))
    marks = pa.concat_tables([own, register.marks_of_places(others)]) if len(others) else own
    returning = own.filter(~own["was_present"].to_numpy())["query"]  # These bring an earlier id with them.
    stored = marks.filter(marks["was_present"].to_numpy() & ~is_in(marks["query"], returning))
    found = [_at_stored_places(register, stored)]

    queries = texts.filter(~is_in(texts["text_hash"], stored["query"]))
    if len(queries):
        scored, texts = register.search(queries, queries)
        is_first = is_in(scored["text_hash_a"], queries["text_hash"])
        side_a, side_b = scored["text_hash_a"], scored["text_hash_b"]
        scored = with_columns(
            scored, query=pc.if_else(is_first, side_a, side_b), mark=pc.if_else(is_first, side_b, side_a)
        )
        same = same_only(scored, register.settings.threshold)
        matched = join(same.select(["query", "mark"]), register.fetch("marks", "mark", same["mark"]), "mark")
        own = marks.filter(is_in(marks["query"], queries["text_hash"]))
        touched = _touched_marks(register, pa.concat_tables([matched.select(_QUERY_MARKS), own]))
        found += [_resolved(register, some, texts, scored) for some in _in_slices(touched)]
    return Found(*map(pa.concat_tables, zip(*found, strict=True)))


def look_up_texts(register: Register, texts: pa.Table) -> pa.Table:
    """The LOOKUP_COLUMNS of each of these TEXTS."""
    answers = find_entities(register, texts).answers
    answers = answers.take(pc.index_in(texts["text_hash"], value_set=answers["query"].combine_chunks()))
    ids = register.fetch("ids", "id", answers["id"], ["id", "text_hash"])
    canonical = join(ids, register.fetch("texts", "text_hash", ids["text_hash"], ["text_hash", "address"]), "text_hash")
    is_found = answers["id"].is_valid().to_numpy()
    is_ambiguous = answers["is_ambiguous"].fill_null(False).to_numpy()
    statuses = np.select(
        [is_found, is_ambiguous, texts["can_match"].to_numpy()], ["found", "ambiguous", "new"], "vague"
    )
    columns = [
        entity_ids(answers["id"]),
        pc.if_else(is_found, answers["score"], None),
        look_up(answers["id"], canonical, "id", "address"),
        statuses,
    ]
    return pa.table(columns, schema=LOOKUP_COLUMNS)
