"""How much work one core can make ready for a GPU. The model's own time, which a GPU would take over, is left out."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from routing import routed_among

from address_align.engine.devices import runtime_on, start_tagger
from address_align.matching.decision import MEMORY, Scorer
from address_align.matching.model import Model
from address_align.matching.predictor import Network
from address_align.matching.session import ONE_CORE
from address_align.settings import Settings
from address_align.stages.block import block
from address_align.stages.blocking.candidates import Search
from address_align.stages.blocking.nearest import search_on_cpu
from address_align.stages.score import score

_MOST_ROWS = 200_000  # a partition of conf/gpu.toml


class _StandIn:
    """Runs on the CPU what a GPU actor would be sent, and notes its time and the size of each batch."""

    def __init__(self, run: Callable[[Any], Any], size_of: Callable[[Any], int]) -> None:
        self.run = run
        self.size_of = size_of
        self.seconds = 0.0
        self.sizes: list[int] = []

    def __call__(self, batches: Iterable[Any]) -> Iterator[Any]:
        for batch in batches:
            started = time.process_time()
            result = self.run(batch)
            self.seconds += time.process_time() - started
            self.sizes.append(self.size_of(batch))
            yield result


def _timed(name: str, items: int, stand_in: _StandIn, work: Callable[[], Any]) -> Any:
    started = time.process_time()
    result = work()
    seconds = time.process_time() - started
    rate = items / (seconds - stand_in.seconds)
    batch = np.median(stand_in.sizes or [0])
    print(f"{name:<36}{rate:12,.0f} {stand_in.seconds / seconds:16.0%} {batch:14,.0f}", flush=True)
    return result


def measure(addresses: pa.ChunkedArray, settings: Settings) -> None:
    texts = sorted(addresses.unique().to_pylist())[:_MOST_ROWS]
    model = Model.load()
    print(f"\nOne core, {len(texts):,} addresses          fed a second  left to the GPU   median batch")

    tagger = _StandIn(start_tagger(model.tagger, ONE_CORE), lambda feed: len(feed["features"]))
    parser = replace(model.parser, on_gpu=tagger)
    routed = _timed(
        "tagging: addresses, characters", len(texts), tagger, lambda: routed_among(texts, parser, settings.level)
    )

    faiss = _StandIn(search_on_cpu, lambda knn: len(knn.queries))
    search = Search(settings.blocker, settings.neighbours)
    screen = model.screen(settings.level)
    candidates, _ = _timed(
        "search: addresses, queries", len(texts), faiss, lambda: block(routed, search=search, screen=screen, gpu=faiss)
    )

    network = _StandIn(Network(model.graph, ONE_CORE), lambda feed: len(feed["tokens"]))
    scorer = Scorer(model, settings.level, settings.threshold, runtime_on("cuda", settings, model), network)
    _timed(
        "scoring: pairs, pairs",
        len(candidates),
        network,
        lambda: score(candidates, MEMORY.empty_table(), scorer=scorer),
    )
