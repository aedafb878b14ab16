"""How many of the pairs that the scorer would merge each blocker finds, and what it costs."""

import time
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from routing import routed_among

from address_align import AlignError
from address_align.arrays import pair_codes
from address_align.matching.decision import Scorer
from address_align.matching.levels import SAME
from address_align.matching.model import Model
from address_align.matching.rules import Rule, forbids_same
from address_align.settings import Settings
from address_align.stages.blocking.candidates import Candidates, Search, find_candidates
from address_align.stages.blocking.nearest import start_gpu_search
from address_align.stages.blocking.pairs import share_evidence

_MOST_ROWS = 30_000


class Judged(NamedTuple):
    routed: pa.Table
    rows: int
    same: np.ndarray  # as `pair_codes`
    hard_pairs: pa.Table  # those that no rule settles


def _codes(found: Candidates) -> np.ndarray:
    numbers = found.pairs.traits.places["text_hash"].to_numpy()
    return pair_codes(numbers[found.pairs.a], numbers[found.pairs.b])


def judge_widely(addresses: pa.ChunkedArray, settings: Settings) -> Judged:
    """There are no labels, so the truth is what the scorer makes of a far wider search."""
    # Sorted, they are whole places rather than a thin sample.
    texts = sorted(addresses.unique().to_pylist())[:_MOST_ROWS]
    model = Model.load()
    routed = routed_among(texts, model.parser, settings.level)
    screen = model.screen(settings.level)
    usual = Search(settings.blocker, settings.neighbours)
    found = find_candidates(routed, Search("both", neighbours=50, min_similarity=0), settings.level)
    rules = screen.rules(found.pairs)
    open_to = ~forbids_same(rules) & share_evidence(found.pairs)
    pairs = screen.table(found.pairs.only(open_to), rules[open_to])
    same = Scorer(model, settings.level, settings.threshold)(pairs)["relation"].to_numpy() == SAME
    hard = np.flatnonzero((rules == Rule.MODEL)[open_to] & (found.similarity[open_to] >= usual.min_similarity))
    if not same.any() or not len(hard):
        raise AlignError("These rows hold no duplicates for the model to find. Give more of them.")
    return Judged(
        routed,
        len(texts),
        np.unique(_codes(found)[open_to][same]),
        pairs.take(np.random.default_rng(0).permutation(hard)),
    )


def measure(judged: Judged, settings: Settings) -> None:
    print(f"\nblocker, {judged.rows:,} addresses  recall  pairs an address  seconds")
    gpu = partial(map, start_gpu_search()) if settings.device == "cuda" else None
    for blocker in ("faiss", "simhash", "both"):
        started = time.perf_counter()
        found = find_candidates(judged.routed, Search(blocker, settings.neighbours), settings.level, gpu)
        seconds, codes = time.perf_counter() - started, np.unique(_codes(found))
        print(f"{blocker:<26}{np.isin(judged.same, codes).mean():7.3f} {len(codes) / judged.rows:17.2f} {seconds:8.2f}")
