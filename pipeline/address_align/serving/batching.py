"""Gathering the pairs of concurrent requests into batches for the workers."""

import asyncio
import math
import os
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from cachetools import LRUCache

from address_align.matching.model import Model
from address_align.parsing.normalise import fold
from address_align.serving.metrics import Metrics
from address_align.serving.workers import TRIAL_PAIR, Pair, Unavailable, Verdict, Worker
from address_align.settings import Settings

Answer = asyncio.Future[Verdict | Unavailable]
Key = tuple[str, ...]  # empty while the cache is off
_MOST_IN_A_BATCH = 64
_SECONDS_FOR_A_TRIAL = 4


class Batcher:
    def __init__(self, model: Model, settings: Settings, metrics: Metrics) -> None:
        self.model, self.settings, self.metrics = model, settings, metrics
        self.cache: LRUCache[Key, Verdict] = LRUCache(settings.cache_pairs)
        self.queue: deque[tuple[Pair, Answer]] = deque()
        self.arrived, self.gathering, self.scoring = asyncio.Event(), asyncio.Lock(), 0
        self.workers = settings.serve_workers or min(os.cpu_count() or 1, 4)
        self.trial: Answer | None = None
        metrics.queued.set_function(lambda: len(self.queue))

    async def score(self, pairs: list[Pair]) -> list[Verdict]:
        if len(self.queue) + len(pairs) > self.settings.queue_pairs:
            raise Unavailable("The queue is full. Send the request again in a moment.")
        keys = list(map(self._key, pairs))
        answers, verdicts = list(map(self._ask, pairs, keys)), []
        self.arrived.set()
        for key, answer in zip(keys, answers, strict=True):
            if isinstance(verdict := await answer, Unavailable):
                raise verdict
            if key:
                self.cache[key] = verdict
            verdicts.append(verdict)
        return verdicts

    async def is_scoring(self) -> bool:
        """Whether a trial pair is scored soon. It goes first in the queue, so a full one is no failure."""
        if self.trial is None or self.trial.done():
            self.trial = asyncio.get_running_loop().create_future()
            self.queue.appendleft((TRIAL_PAIR, self.trial))
            self.arrived.set()
        done, _ = await asyncio.wait([self.trial], timeout=_SECONDS_FOR_A_TRIAL)
        return any(not isinstance(trial.result(), Unavailable) for trial in done)

    def _key(self, pair: Pair) -> Key:
        return tuple(sorted(map(fold, pair))) if self.cache.maxsize else ()

    def _ask(self, pair: Pair, key: Key) -> Answer:
        answer: Answer = asyncio.get_running_loop().create_future()
        if key and key in self.cache:
            self.metrics.cache_hits.inc()
            answer.set_result(self.cache[key])
        else:
            self.queue.append((pair, answer))
        return answer

    def _share(self) -> int:
        """A worker that took all would leave the others idle until its clients came back together."""
        return min(math.ceil((len(self.queue) + self.scoring) / self.workers), _MOST_IN_A_BATCH)

    async def _until_queued(self, count: int) -> None:
        while len(self.queue) < count:
            self.arrived.clear()
            await self.arrived.wait()

    async def _next_batch(self, expected: int) -> list[tuple[Pair, Answer]]:
        """A batch has the fixed cost of several pairs, so it is worth a short wait for the `expected` number."""
        async with self.gathering:
            await self._until_queued(1)
            with suppress(TimeoutError):
                async with asyncio.timeout(self.settings.wait_ms / 1000):
                    await self._until_queued(expected)
            return [self.queue.popleft() for _ in range(min(len(self.queue), max(expected, self._share())))]

    async def _feed(self, worker: Worker) -> None:
        expected = 1
        while True:
            pairs, answers = zip(*await self._next_batch(expected), strict=True)
            self.metrics.batch_pairs.observe(len(pairs))
            self.scoring += len(pairs)
            for answer, verdict in zip(answers, await worker.score(pairs), strict=True):
                if not answer.cancelled():
                    answer.set_result(verdict)
            expected = self._share()  # Clients that have just been answered tend to ask again.
            self.scoring -= len(pairs)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        workers = [Worker(self.model, self.settings) for _ in range(self.workers)]
        tasks = [asyncio.create_task(worker.start()) for worker in workers]
        try:
            await asyncio.gather(*tasks)
            tasks = [asyncio.create_task(self._feed(worker)) for worker in workers]
            yield
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            await asyncio.gather(*(worker.stop() for worker in workers))
