"""Gathering the pairs of concurrent requests into batches, which worker processes score."""

import asyncio
import gc
import math
import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import AsyncIterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import asynccontextmanager

from cachetools import LRUCache

from address_align.address.normalise import clean
from address_align.scoring.decision import RELATIONS, Scorer
from address_align.scoring.model import Model
from address_align.scoring.screen import screen_texts
from address_align.scoring.session import Runtime
from address_align.serving.metrics import Metrics
from address_align.settings import Settings

Pair = tuple[str, str]
Verdict = tuple[float, str]
_MOST_IN_A_BATCH = 64
_WARM_UP = [("杭州市文三路9号翠柏花园", "杭州市文三路九号翠柏")]


class Unavailable(Exception):
    """The request is sound, and may be sent again."""


class _Worker:
    """The state of one worker process."""

    scorer: Scorer
    settings: Settings

    @classmethod
    def start(cls, model: Model, settings: Settings) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):  # The server ends its workers once it has answered.
            signal.signal(number, signal.SIG_IGN)
        threading.Thread(target=cls._follow_parent, daemon=True).start()
        cls.scorer, cls.settings = Scorer(model, settings.threshold, Runtime(length_spread=22)), settings
        cls.score(_WARM_UP)
        gc.freeze()  # A full collection over the gazetteer would stall a batch.

    @staticmethod
    def _follow_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    @classmethod
    def score(cls, pairs: list[Pair]) -> list[Verdict]:
        a, b = zip(*pairs, strict=True)
        decided = cls.scorer(screen_texts(a, b, cls.settings.level))
        return list(
            zip(decided["score"].to_pylist(), map(RELATIONS.__getitem__, decided["relation"].to_pylist()), strict=True)
        )


class Batcher:
    def __init__(self, model: Model, settings: Settings, metrics: Metrics) -> None:
        self.model, self.settings, self.metrics = model, settings, metrics
        self.cache: LRUCache[Pair, Verdict] = LRUCache(settings.cache_pairs)
        self.queue: deque[tuple[Pair, asyncio.Future[Verdict]]] = deque()
        self.arrived, self.scoring = asyncio.Event(), 0
        self.workers = settings.workers or min(os.cpu_count() or 1, 4)
        metrics.queued.set_function(lambda: len(self.queue))

    async def score(self, pairs: list[Pair]) -> list[Verdict]:
        if len(self.queue) + len(pairs) > self.settings.queue_pairs:
            raise Unavailable("The queue is full. Send the request again in a moment.")
        answers = [self._ask(pair) for pair in pairs]
        self.arrived.set()
        return [await answer for answer in answers]

    def _ask(self, pair: Pair) -> asyncio.Future[Verdict]:
        answer: asyncio.Future[Verdict] = asyncio.get_running_loop().create_future()
        if self.cache.maxsize:
            first, second = sorted(map(clean, pair))
            if (key := (first, second)) in self.cache:
                self.metrics.cache_hits.inc()
                answer.set_result(self.cache[key])
                return answer
            answer.add_done_callback(
                lambda _: answer.cancelled() or answer.exception() or self.cache.update({key: answer.result()})
            )
        self.queue.append((pair, answer))
        return answer

    def _worker(self) -> ProcessPoolExecutor:
        return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _Worker.start, (self.model, self.settings))

    async def _next_batch(self) -> list[tuple[Pair, asyncio.Future[Verdict]]]:
        while not self.queue:
            self.arrived.clear()
            await self.arrived.wait()
            if len(self.queue) < _MOST_IN_A_BATCH:
                await asyncio.sleep(self.settings.wait_ms / 1000)
        # A worker that took all would leave the others idle until its clients came back together.
        share = math.ceil((len(self.queue) + self.scoring) / self.workers)
        return [self.queue.popleft() for _ in range(min(len(self.queue), share, _MOST_IN_A_BATCH))]

    async def _feed(self, worker: ProcessPoolExecutor) -> None:
        try:
            while True:
                pairs, answers = zip(*await self._next_batch(), strict=True)
                self.metrics.batch_pairs.observe(len(pairs))
                self.scoring += len(pairs)
                try:
                    verdicts = await asyncio.wrap_future(worker.submit(_Worker.score, list(pairs)))
                except Exception as error:
                    for answer in (answer for answer in answers if not answer.done()):
                        # Only its type: the message may quote an address.
                        answer.set_exception(Unavailable(f"Scoring failed ({type(error).__name__}). Send it again."))
                    worker = self._worker() if isinstance(error, BrokenProcessPool) else worker
                    continue
                finally:
                    self.scoring -= len(pairs)
                for answer, verdict in zip(answers, verdicts, strict=True):
                    if not answer.done():
                        answer.set_result(verdict)
        finally:
            worker.shutdown()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        workers = [self._worker() for _ in range(self.workers)]
        await asyncio.gather(
            *(asyncio.wrap_future(worker.submit(int)) for worker in workers)
        )  # until they have started
        feeders = [asyncio.create_task(self._feed(worker)) for worker in workers]
        try:
            yield
        finally:
            for feeder in feeders:
                feeder.cancel()
            await asyncio.gather(*feeders, return_exceptions=True)
