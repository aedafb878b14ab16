"""The pairs worth judging among the rows of some whole shards."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from address_align.address.traits import Traits
from address_align.arrays import starts_of_runs
from address_align.blocking.nearest import nearest_pairs
from address_align.blocking.simhash import simhash_pairs
from address_align.blocking.sketches import sketch
from address_align.settings import Settings

_CHUNK = 20_000


class Candidates(NamedTuple):
    """Pairs as row numbers of `places`."""

    places: pa.Table
    traits: Traits
    left: np.ndarray
    right: np.ndarray
    similarity: np.ndarray


def find_candidates(routed: pa.Table, settings: Settings, on_gpu: bool = False) -> Candidates:
    # Within a shard, alike addresses sort together: windows and ties then depend on content, not on arrival.
    order = ("shard", "locator", "number_key", "place_name", "tenant_name", "key")
    places = routed.sort_by([(name, "ascending") for name in order])
    places = places.filter(starts_of_runs(places["shard"].to_numpy(), places["key"].to_numpy()))
    shards, asks = places["shard"].to_numpy(), places["asks"].to_numpy()
    traits, starts = Traits(places), starts_of_runs(shards)
    vectors = sketch(places, traits, shards)
    found = []
    if settings.blocker != "simhash":
        found.append(nearest_pairs(vectors, starts, asks, settings.neighbours, settings.shard_rows, on_gpu))
    if settings.blocker != "faiss":
        found.append(simhash_pairs(vectors, starts))
    a, b = (np.concatenate(side) for side in zip(*found, strict=True))
    wanted = (a != b) & (asks[a] | asks[b])
    left, right = np.divmod(np.unique((np.minimum(a, b) * len(places) + np.maximum(a, b))[wanted]), max(len(places), 1))
    similarity = np.zeros(len(left), np.float32)
    for start in range(0, len(left), _CHUNK):
        chunk = slice(start, start + _CHUNK)
        similarity[chunk] = np.einsum("ij,ij->i", vectors[left[chunk]], vectors[right[chunk]])
    alike = similarity >= settings.min_similarity
    return Candidates(places, traits, left[alike], right[alike], similarity[alike])
