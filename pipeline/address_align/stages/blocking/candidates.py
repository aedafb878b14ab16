"""The pairs worth judging among the rows of some whole shards."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from address_align.arrays import distinct, mix, pair_codes, starts_of_runs
from address_align.matching.pairs import Pairs, Traits
from address_align.onnx_runtime import RunBatches
from address_align.parsing.schema import MatchLevel
from address_align.stages.blocking import extra_shards
from address_align.stages.blocking.nearest import nearest_pairs
from address_align.stages.blocking.shards import SHARD_ROWS
from address_align.stages.blocking.simhash import simhash_pairs
from address_align.stages.blocking.sketches import sketch
from address_align.stages.relational import Groups, distinct_rows
from address_align.strings import short_hashes

_CHUNK = 500  # pairs whose vectors fit the cache
# Within a shard, alike addresses sort together. Windows and ties then depend on content, not on the order of arrival.
_ORDER = ("shard", "road_key", "village_key", "number_key", "name_key", "key", "text_hash", "is_reference")


class Search(NamedTuple):
    blocker: str
    neighbours: int
    min_similarity: float = 0.3
    shard_rows: int = SHARD_ROWS


class Candidates(NamedTuple):
    """In each pair, `a` is the query of a one-way search, or else the one with the lesser key."""

    pairs: Pairs
    similarity: np.ndarray
    end_alike: np.ndarray  # Only addresses that were routed by their tails can.

    def only(self, kept: np.ndarray | slice) -> "Candidates":
        return Candidates(self.pairs.only(kept), self.similarity[kept], self.end_alike[kept])

    @property
    def keys(self) -> np.ndarray:
        """Equal for two copies of one pair, from two shards."""
        texts, one_way = (self.pairs.traits.places[name].to_numpy() for name in ("text_hash", "one_way"))
        return mix(texts[self.pairs.a], texts[self.pairs.b], one_way[self.pairs.a])


def _similarities(vectors: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    similarity = np.zeros(len(left), np.float32)
    for start in range(0, len(left), _CHUNK):
        chunk = slice(start, start + _CHUNK)
        similarity[chunk] = np.einsum("ij,ij->i", vectors[left[chunk]], vectors[right[chunk]])
    return similarity


def _houses(routed: pa.Table) -> np.ndarray:
    """In the term shard of a name, a hash of each row's road and number. It is 0 for any other row.

    The addresses of one house meet in their road's shard. The tenants of a market need not meet again for each word.
    """
    terms = routed["term"].to_numpy()
    roads, numbers = (short_hashes(routed[name]) for name in ("road_key", "number_key"))
    return mix(roads, numbers) * ((terms != 0) & (terms != roads) & (roads != 0) & (numbers != 0))


def _rows_to_search(routed: pa.Table, by_extras: bool, order: Sequence[str]) -> pa.Table:
    """The rows of the shards of one kind that can give a pair, each once, and sorted."""
    shard = Groups(routed, "shard")
    has_both_roles = shard.any(routed["is_query"]) & shard.any(routed["is_reference"])
    has_first_copies = shard.any(~routed["is_second_copy"].to_numpy())
    useful = (shard.size() > 1) & has_both_roles & has_first_copies
    houses = _houses(routed)
    useful &= (houses == 0) | (shard.min(houses) != shard.max(houses))
    useful &= routed["by_extras"].to_numpy() == by_extras
    # Only the columns of the order are sorted, so that the many others are copied once.
    keys = routed.select(order).append_column("row", [np.arange(len(routed))]).filter(useful)
    keys = distinct_rows(keys, ["shard", "text_hash", "is_reference"])
    return routed.take(keys.sort_by([(name, "ascending") for name in order])["row"])


def _near_rows(
    places: pa.Table, vectors: np.ndarray, search: Search, gpu: RunBatches | None
) -> tuple[np.ndarray, np.ndarray]:
    """The distinct pairs of a query and a reference that the blockers find, as row numbers."""
    starts = starts_of_runs(places["shard"].to_numpy())
    is_query = places["is_query"].to_numpy()
    is_reference = places["is_reference"].to_numpy()
    found = []
    if search.blocker != "simhash":
        found.append(nearest_pairs(vectors, starts, is_query, is_reference, search.neighbours, search.shard_rows, gpu))
    if search.blocker != "faiss":
        found.append(simhash_pairs(vectors, starts))
    a = np.concatenate([left for left, _ in found])
    b = np.concatenate([right for _, right in found])
    has_both_roles = (is_query[a] & is_reference[b]) | (is_query[b] & is_reference[a])
    codes = distinct(pair_codes(a, b)[has_both_roles & (a != b)])
    return np.divmod(codes, 1 << 32)  # the two row numbers that `pair_codes` packed


def _in_order(places: pa.Table, left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The two sides as `Candidates` has them, so that a pair looks the same in every shard that finds it."""
    is_reference = places["is_reference"].to_numpy()
    key = places["key"].to_numpy()
    same_role = is_reference[left] == is_reference[right]
    left_is_first = np.where(same_role, key[left] < key[right], is_reference[right])
    return np.where(left_is_first, left, right), np.where(left_is_first, right, left)


def find_candidates(routed: pa.Table, search: Search, level: MatchLevel, gpu: RunBatches | None = None) -> Candidates:
    """`routed` has the columns of `route.ROUTED`. `gpu` runs the large searches."""
    places = _rows_to_search(routed, by_extras=False, order=_ORDER)
    traits = Traits(places, level)
    vectors = sketch(traits, places["shard"].to_numpy())
    left, right = _near_rows(places, vectors, search, gpu)
    houses = _houses(places)
    meet_only_here = (houses[left] == 0) | (houses[left] != houses[right])
    left = left[meet_only_here]
    right = right[meet_only_here]

    similarity = _similarities(vectors, left, right)
    tail = places["tail_hash"].to_numpy()
    end_alike = (tail[left] == tail[right]) & (tail[left] != 0)
    alike = (similarity >= search.min_similarity) | end_alike
    a, b = _in_order(places, left[alike], right[alike])
    return Candidates(Pairs(traits, a, b), similarity[alike], end_alike[alike])


def find_by_extras(routed: pa.Table, search: Search, level: MatchLevel, tolerance: float) -> Candidates:
    """Their addresses were not compared, so their similarity is 0."""
    places = _rows_to_search(routed, by_extras=True, order=extra_shards.ORDER)
    a, b = _in_order(places, *extra_shards.near_by_extras(places, search.neighbours, tolerance))
    return Candidates(Pairs(Traits(places, level), a, b), np.zeros(len(a), np.float32), np.zeros(len(a), bool))
