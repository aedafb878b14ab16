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
from address_align.parsing.schema import VAGUE
from address_align.register.match import ledger_of_some, resolve_some
from address_align.register.register import Register
from address_align.register.resolve import places_of
from address_align.stages.clustering.merging import Outcome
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
_COPIES_AT_ONCE = 50_000  # stored marks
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


def _resolved(register: Register, touched: pa.Table, marks: pa.Table, texts: pa.Table, scored: pa.Table) -> Found:
    """`touched` has each `query` with the components that it touches, and `marks` are those components' marks."""
    queries = distinct_rows(touched, ["query"]).select(["query"])
    queries = with_columns(queries, number=np.arange(len(queries)), text_hash=queries["query"], mark=queries["query"])
    touched = join(touched, queries, "query").select(["number", "component"])

    marks = inner_join(touched, marks, "component")
    present = marks.filter(marks["was_present"])
    ids = inner_join(touched, register.fetch("ids", "component", touched["component"]), "component")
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


def _in_slices(touched: pa.Table, marks: pa.Table) -> Iterator[pa.Table]:
    """Whole queries, and few enough that their copies fit in memory."""
    sizes = with_columns(marks, size=Groups(marks, "component").size())
    touched = touched.sort_by("query")
    copies = look_up(touched["component"], sizes, "component", "size").to_numpy()
    slices = Groups(touched, "query").min((copies.cumsum() - copies) // _COPIES_AT_ONCE)
    return (touched.filter(slices == number) for number in np.unique(slices))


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
    own = with_columns(own, query=own["mark"]).select(["query", *MARKS.names])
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
        touched = pa.concat_tables(table.select(["query", "component"]) for table in (matched, marks))
        touched = distinct_rows(touched.filter(is_in(touched["query"], queries["text_hash"])), ["query", "component"])
        marks = register.fetch("marks", "component", touched["component"])
        found += [_resolved(register, some, marks, texts, scored) for some in _in_slices(touched, marks)]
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
