"""Scoring a few texts against their candidates from the index, with the rules and the model of a full run."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from address_align.arrays import mix
from address_align.matching.decision import Scorer
from address_align.matching.extras import has_point
from address_align.matching.rules import forbids_same
from address_align.matching.screen import Screen
from address_align.matching.weighing import with_final_verdict
from address_align.parsing.schema import OK
from address_align.stages.blocking.candidates import Search
from address_align.stages.blocking.pairs import screened_pairs
from address_align.stages.index import MOST_CANDIDATES
from address_align.stages.parse import ALL_COMPARED
from address_align.stages.relational import best_of_each, distinct_rows, with_columns
from address_align.stages.score import SCORED, distinct_pairs
from address_align.stages.stage import conformed
from address_align.stages.terms import with_spread
from address_align.strings import is_given, whole

_ALL_CANDIDATES = Search("faiss", neighbours=MOST_CANDIDATES)
_COMPARED = ["text_hash", "name_terms", "sites", "can_match", *ALL_COMPARED]
_CANDIDATES_AT_ONCE = 50_000


def _as_shards(candidates: pa.Table, texts: pa.Table, widespread: pa.Table) -> pa.Table:
    """Each query is a shard with its candidates, so that no other query can change its pairs."""
    queries = distinct_rows(candidates, ["query", "one_way"])
    rows = pa.concat_tables(
        [with_columns(queries, text_hash=queries["query"]).select(candidates.column_names), candidates]
    )
    is_query = np.arange(len(rows)) < len(queries)
    one_way = rows["one_way"].to_numpy()
    copies = texts.select(_COMPARED).take(pc.index_in(rows["text_hash"], value_set=whole(texts["text_hash"])))
    copies = with_columns(
        with_spread(copies.combine_chunks(), widespread),
        shard=mix(rows["query"].to_numpy(), one_way),
        place_hash=copies["key"],
        one_way=one_way,
        is_query=is_query,
        is_reference=~(is_query & one_way),
        is_second_copy=False,
        tail_hash=0,
        term=0,
    )
    shards = [with_columns(copies, by_extras=False).filter(copies["status"].to_numpy() == OK)]
    has_extras = is_given(copies["name_own"]) | has_point(copies)
    if has_extras.any():
        shards.append(with_columns(copies, by_extras=True).filter(has_extras & copies["can_match"].to_numpy()))
    return pa.concat_tables(shards)


def decide(candidates: pa.Table, texts: pa.Table, widespread: pa.Table, screen: Screen, scorer: Scorer) -> pa.Table:
    """The SCORED pairs. `candidates` has a `query`, a `text_hash` and `one_way`, and is sorted by query."""
    queries = candidates["query"].to_numpy()
    starts = np.searchsorted(queries, queries[::_CANDIDATES_AT_ONCE])
    screened = [
        screened_pairs(_as_shards(candidates[start:end], texts, widespread), _ALL_CANDIDATES, screen)
        for start, end in zip(starts, [*starts[1:], len(candidates)], strict=False)
    ]
    if not sum(map(len, screened)):
        return SCORED.empty_table()
    return conformed(with_final_verdict(scorer(distinct_pairs(pa.concat_tables(screened))), scorer.threshold), SCORED)


def same_only(scored: pa.Table, threshold: float) -> pa.Table:
    return scored.filter(~forbids_same(scored["rule"].to_numpy()) & (scored["score"].to_numpy() >= threshold))


def between_leaders(scored: pa.Table, leaders: pa.Table) -> pa.Table:
    """The pairs of two of these leaders, and the one-way pairs of one, with their places as they are now."""
    sides = {side: pc.index_in(scored[f"text_hash_{side}"], value_set=whole(leaders["text_hash"])) for side in "ab"}
    place_a = leaders["place_hash"].take(sides["a"])
    place_b = pc.if_else(scored["one_way"], scored["place_b"], leaders["place_hash"].take(sides["b"]))
    pairs = with_columns(scored, place_a=place_a, place_b=place_b).filter(
        pc.and_(place_a.is_valid(), place_b.is_valid())
    )
    return best_of_each(conformed(pairs, SCORED), ["text_hash_a", "text_hash_b", "one_way"], ["-score"])
