"""The pairs worth judging among the rows of some whole shards."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from address_align.arrays import as_column, distinct, pair_codes, starts_of_runs
from address_align.blocking.collapse import parse_texts
from address_align.blocking.nearest import nearest_pairs
from address_align.blocking.shards import SHARD_ROWS, route
from address_align.blocking.simhash import simhash_pairs
from address_align.blocking.sketches import sketch
from address_align.matching.pairs import Pairs, Traits
from address_align.matching.term_counts import SPREAD, count_spread
from address_align.parsing.parser import Parser
from address_align.parsing.schema import OK, MatchLevel

_CHUNK = 500  # pairs whose vectors fit the cache
# Within a shard, alike addresses sort together: windows and ties then depend on content, not on arrival.
_ORDER = ("shard", "road_key", "village_key", "number_key", "name_key", "key", "text_number", "answers")


class Search(NamedTuple):
    blocker: str
    neighbours: int
    by_tails: bool = False  # Addresses that end alike are candidates however unlike the rest is.
    min_similarity: float = 0.3
    shard_rows: int = SHARD_ROWS


class Candidates(NamedTuple):
    """In each pair, `a` is the side that only asks, or else the one with the lesser key."""

    pairs: Pairs
    similarity: np.ndarray
    end_alike: np.ndarray


def _similarities(vectors: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    similarity = np.zeros(len(left), np.float32)
    for start in range(0, len(left), _CHUNK):
        chunk = slice(start, start + _CHUNK)
        similarity[chunk] = np.einsum("ij,ij->i", vectors[left[chunk]], vectors[right[chunk]])
    return similarity


def find_candidates(routed: pa.Table, search: Search, level: MatchLevel, gpu: Any = None) -> Candidates:
    """`gpu` is from `gpu_resources`."""
    places = routed.sort_by([(name, "ascending") for name in _ORDER])
    places = places.filter(starts_of_runs(*(places[name].to_numpy() for name in ("shard", "text_number", "answers"))))
    shards, asks, answers = (places[name].to_numpy() for name in ("shard", "asks", "answers"))
    traits = Traits(places, level)
    starts = starts_of_runs(shards)
    vectors = sketch(traits, shards)

    found = []
    if search.blocker != "simhash":
        found.append(nearest_pairs(vectors, starts, asks, answers, search.neighbours, search.shard_rows, gpu))
    if search.blocker != "faiss":
        found.append(simhash_pairs(vectors, starts))
    a, b = (np.concatenate(side) for side in zip(*found, strict=True))
    wanted = (a != b) & ((asks[a] & answers[b]) | (asks[b] & answers[a]))
    left, right = np.divmod(distinct(pair_codes(a, b)[wanted]), 1 << 32)

    similarity = _similarities(vectors, left, right)
    tail = places["tail_hash"].to_numpy()
    end_alike = (tail[left] == tail[right]) & (tail[left] != 0) & search.by_tails
    alike = (similarity >= search.min_similarity) | end_alike
    left, right = left[alike], right[alike]
    in_order = np.where(answers[left] == answers[right], traits["key"][left] < traits["key"][right], answers[right])
    a, b = np.where(in_order, [left, right], [right, left])
    return Candidates(Pairs(traits, a, b), similarity[alike], end_alike[alike])


def routed_among(addresses: list[str], parser: Parser, level: MatchLevel, shard_rows: int = SHARD_ROWS) -> pa.Table:
    """For `find_candidates` in one process, as jobs use it. `text_number` is an address's place in the list."""
    places = parse_texts(np.arange(len(addresses)), addresses, parser, level)
    places = places.append_column(SPREAD, as_column(count_spread(places)))
    usable = np.flatnonzero(places["status"].to_numpy() == OK)
    copies = route(places, usable, shard_rows=shard_rows)
    routed = places.take(copies.text_number)
    for name, column in copies._asdict().items():
        routed = routed.append_column(name, [column])
    return routed
