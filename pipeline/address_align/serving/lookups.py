"""Answering /lookup from a result, and moving on to the next night's result when it appears."""

import asyncio
import sys
from collections.abc import AsyncIterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import Any, NamedTuple

import pyarrow as pa

from address_align.commands.lookup import look_up_addresses
from address_align.errors import AlignError
from address_align.inputs.extras import ExtraColumns
from address_align.location import Location
from address_align.register.register import Register
from address_align.serving.workers import Unavailable
from address_align.store.folder import dated_results, read_run

_SECONDS_BETWEEN_LOOKS = 2
_MOST_IN_A_BATCH = 256
_MOST_WAITING = 4000
_WARM_UP = "杭州市文三路十九号翠柏花园"


class Query(NamedTuple):
    address: str
    name: str | None = None
    longitude: float | None = None
    latitude: float | None = None
    within: tuple[str, ...] = ()


Answer = dict[str, Any]


def _latest(path: str) -> Location:
    """The result at this path, or else the last one among its dated folders. A link is followed anew each time."""
    folder = Location.of(path)
    nights = [] if read_run(folder) else dated_results(folder)
    return folder / nights[-1] if nights else folder


def _answers(register: Register, queries: list[Query]) -> list[Answer]:
    own = register.extra_columns
    scopes = tuple(f"within_{number}" for number in range(len(own.within)))
    columns = ExtraColumns(own.name and "name", own.point and ("longitude", "latitude"), scopes)
    table = {
        "address": pa.array([query.address for query in queries], pa.large_string()),
        "name": pa.array([query.name for query in queries], pa.string()),
        "longitude": pa.array([query.longitude for query in queries], pa.float64()),
        "latitude": pa.array([query.latitude for query in queries], pa.float64()),
        **{name: pa.array([query.within[number] for query in queries]) for number, name in enumerate(scopes)},
    }
    rows = pa.table(table)
    return look_up_addresses(register, rows["address"], columns.read(rows)).to_pylist()


def _opened(folder: Location, model: str | None) -> Register:
    register = Register.open(folder, model)
    register.load()
    _answers(register, [Query(_WARM_UP, within=("",) * len(register.extra_columns.within))])
    return register


class Lookups:
    """One thread answers. The requests that arrive while it works are its next batch."""

    def __init__(self, path: str, model: str | None) -> None:
        self._path = path
        self._model = model
        self.register = _opened(_latest(path), model)
        self._waiting: asyncio.Queue[tuple[Query, asyncio.Future[Answer | Unavailable]]] = asyncio.Queue(_MOST_WAITING)

    async def answer(self, queries: list[Query]) -> list[Answer]:
        if self._waiting.qsize() + len(queries) > _MOST_WAITING:
            raise Unavailable("The queue is full. Send the request again in a moment.")
        futures = [asyncio.get_running_loop().create_future() for _ in queries]
        for waiting in zip(queries, futures, strict=True):
            self._waiting.put_nowait(waiting)
        answers = [await future for future in futures]
        for answer in answers:
            if isinstance(answer, Unavailable):
                raise answer
        return answers

    async def _answer_batches(self, thread: ThreadPoolExecutor) -> None:
        while True:
            batch = [await self._waiting.get()]
            while not self._waiting.empty() and len(batch) < _MOST_IN_A_BATCH:
                batch.append(self._waiting.get_nowait())
            queries = [query for query, _ in batch]
            answers: Sequence[Answer | Unavailable]
            try:
                answers = await asyncio.get_running_loop().run_in_executor(thread, _answers, self.register, queries)
            except Exception as error:  # Its message may quote an address.
                answers = [Unavailable(f"The lookup failed ({type(error).__name__}). Send it again.")] * len(batch)
            for number, (_, future) in enumerate(batch):
                if not future.cancelled():
                    future.set_result(answers[number])

    def _open_if_new(self) -> None:
        folder = _latest(self._path)
        run = read_run(folder)
        if run is not None and run != self.register.result.run:
            self.register = _opened(folder, self._model)
            print(f"Now answering from {folder}, finished at {run['finished_at']}", file=sys.stderr, flush=True)

    async def _follow(self) -> None:
        """The open result keeps answering until the next one is ready, and also if that one does not open."""
        said = None
        while True:
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
            try:
                await asyncio.to_thread(self._open_if_new)
            except (AlignError, OSError) as error:
                if str(error) != said:
                    print(f"The earlier result stays in use. {error}", file=sys.stderr, flush=True)
                said = str(error)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        with ThreadPoolExecutor(1) as thread:
            tasks = [asyncio.create_task(self._answer_batches(thread)), asyncio.create_task(self._follow())]
            try:
                yield
            finally:
                for task in tasks:
                    task.cancel()
                await asyncio.gather(*tasks, return_exceptions=True)
