"""A process that scores batches, sent as lines of JSON. A process pool's threads would slow the event loop."""

import asyncio
import gc
import json
import os
import pickle
import signal
import sys
from asyncio.subprocess import PIPE
from collections.abc import Sequence
from contextlib import suppress
from typing import BinaryIO

from address_align.errors import AlignError
from address_align.matching.decision import Scorer
from address_align.matching.levels import RELATIONS
from address_align.matching.model import Model
from address_align.matching.session import Runtime
from address_align.settings import Settings

Pair = tuple[str, str]
Verdict = dict[str, float | str]
_RUNTIME = Runtime(length_spread=33)  # These batches are too small to split by exact length.
_SECONDS_TO_START = 60
TRIAL_PAIR = ("杭州市文三路十九号翠柏花园", "杭州市文三路19号翠柏")


class Unavailable(Exception):
    """The request is sound, and may be sent again."""


def _line(content: object) -> bytes:
    return json.dumps(content).encode() + b"\n"


def _answer(scorer: Scorer, pairs: list[Pair], settings: Settings) -> list[Verdict] | str:
    """The verdicts, or the type of a failure, whose message may quote an address."""
    a, b = zip(*pairs, strict=True)
    try:
        decided = scorer(scorer.model.screened(a, b, settings.level))
    except Exception as error:
        return type(error).__name__
    columns = zip(decided["score"].to_pylist(), decided["relation"].to_pylist(), strict=True)
    return [{"score": score, "relation": RELATIONS[relation]} for score, relation in columns]


def _work(server: BinaryIO) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # The server ends its workers once it has answered.
    if sys.platform == "linux":
        with suppress(OSError):  # Otherwise a worker that is sent a batch pushes the server off its core.
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    model, settings = pickle.load(sys.stdin.buffer)
    scorer = Scorer(model, settings.level, settings.threshold, _RUNTIME)
    gc.disable()
    for line in sys.stdin.buffer:
        server.write(_line(_answer(scorer, json.loads(line), settings)))
        # Between batches, and only over what the last one left: the gazetteer would stall a full collection.
        gc.collect()
        gc.freeze()


class Worker:
    def __init__(self, model: Model, settings: Settings) -> None:
        self.model, self.settings = model, settings
        self.process: asyncio.subprocess.Process | None = None

    async def start(self) -> None:
        if isinstance(answer := await self._ask([TRIAL_PAIR]), str):
            raise AlignError(
                f"A trial pair did not score ({answer}). Check --model; if memory is short, lower serve_workers."
            )

    async def stop(self) -> None:
        if self.process:
            with suppress(ProcessLookupError):
                self.process.kill()
            await self.process.wait()

    async def score(self, pairs: Sequence[Pair]) -> Sequence[Verdict | Unavailable]:
        if isinstance(answer := await self._ask(pairs), str):
            return [Unavailable(f"Scoring failed ({answer}). Send the request again.")] * len(pairs)
        return answer

    async def _ask(self, pairs: Sequence[Pair]) -> list[Verdict] | str:
        """Starts a process if there is none alive."""
        try:
            message = _line(pairs)
            seconds = self.settings.worker_seconds
            if not self.process or self.process.returncode is not None:
                self.process = await asyncio.create_subprocess_exec(
                    sys.executable, "-P", "-m", __name__, stdin=PIPE, stdout=PIPE, start_new_session=True
                )  # In a session of its own, it does not get the terminal's Ctrl-C.
                message = pickle.dumps((self.model, self.settings)) + message
                seconds += _SECONDS_TO_START
            assert self.process.stdin and self.process.stdout
            self.process.stdin.write(message)
            async with asyncio.timeout(seconds):
                return json.loads(await self.process.stdout.readuntil())
        except TimeoutError:
            await self.stop()
            return "a worker hung"
        except (EOFError, OSError, RuntimeError):  # The last is uvloop's, for a pipe that it has closed.
            await self.stop()
            return "a worker died"


if __name__ == "__main__":
    answers = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)  # What a library prints must not pass for an answer.
    with suppress(ConnectionError, EOFError, pickle.UnpicklingError):  # The server is gone.
        _work(answers)
