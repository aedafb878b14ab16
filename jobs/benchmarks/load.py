"""A load test on loopback. Each connection sends its next request as soon as it has an answer."""

import asyncio
import json
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import cycle
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import uvloop

from address_align import AlignError
from address_align.settings import Settings
from benchmarks.runs import ALIGN, environment_with

_CONNECTIONS = (1, 16, 40, 64)
_LENGTH = re.compile(rb"content-length: (\d+)")
_EMPTY_ROUTE = """
import sys, fastapi, uvicorn
app = fastapi.FastAPI()
@app.post("/similarity")
async def empty():
    return {}
uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[-1]), log_level="warning")
"""


class _Connection(asyncio.Protocol):
    """An HTTP client library would use more of the shared cores than the server does."""

    def __init__(self, requests: Iterator[bytes], until: float, latencies: list[float]) -> None:
        self.requests, self.until, self.latencies = requests, until, latencies
        self.done: asyncio.Future[bool] = asyncio.get_running_loop().create_future()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert hasattr(transport, "write")
        self.write, self.close = transport.write, transport.close
        self.send()

    def send(self) -> None:
        self.received, self.sent = b"", time.perf_counter()
        self.write(next(self.requests))

    def data_received(self, data: bytes) -> None:
        self.received += data
        head, ended, body = self.received.partition(b"\r\n\r\n")
        if ended and (length := _LENGTH.search(head)) and len(body) >= int(length[1]):
            self.latencies.append(time.perf_counter() - self.sent)
            (self.send if head.startswith(b"HTTP/1.1 200") and time.perf_counter() < self.until else self.close)()

    def connection_lost(self, _: Exception | None) -> None:
        self.done.set_result(self.received.startswith(b"HTTP/1.1 200"))


async def load(port: int, requests: Iterator[bytes], connections: int, seconds: float) -> tuple[float, float, float]:
    """Requests a second, and the median and 99th percentile of their milliseconds."""
    latencies: list[float] = []
    started = time.perf_counter()
    clients = [_Connection(requests, started + seconds, latencies) for _ in range(connections)]
    for client in clients:
        await asyncio.get_running_loop().create_connection(lambda client=client: client, "127.0.0.1", port)  # type: ignore[misc]
    if not all(await asyncio.wait_for(asyncio.gather(*(client.done for client in clients)), seconds + 30)):
        raise AlignError("The server refused or dropped a request.")
    median, slow = np.percentile(latencies, [50, 99]) * 1000
    return len(latencies) / (time.perf_counter() - started), median, slow


@contextmanager
def running_server(
    command: list[str], request: bytes, package: Path | None = None
) -> Iterator[tuple[int, psutil.Process]]:
    """Its port and its process, once it has answered the request."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [*command, "--port", str(port)]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, env=environment_with(package)) as server:
        try:
            while server.poll() is None:
                try:
                    uvloop.run(load(port, cycle([request]), 1, 0))
                    break
                except ConnectionError:
                    time.sleep(0.2)
            else:
                raise AlignError(f"{command[0]} did not start. Is the serve extra installed?")
            yield port, psutil.Process(server.pid)
        finally:
            server.terminate()


def post(route: str, content: dict[str, str]) -> bytes:
    body = json.dumps(content, ensure_ascii=False).encode()
    headers = f"host: localhost\r\ncontent-type: application/json\r\ncontent-length: {len(body)}"
    return f"POST {route} HTTP/1.1\r\n{headers}\r\n\r\n".encode() + body


def measure(pairs: pa.Table, settings: Settings, packages: dict[str, Path], rounds: int, seconds: float) -> None:
    """`pairs` has two columns. They are sent in a random order, and again if the test outlasts them."""
    shuffled = pairs.take(np.random.default_rng(0).permutation(len(pairs)))
    sides = zip(*(column.fill_null("").to_pylist() for column in shuffled.columns), strict=True)
    requests = [post("/similarity", {"addr1": a, "addr2": b}) for a, b in sides]
    with running_server([sys.executable, "-c", _EMPTY_ROUTE], requests[0]) as (port, _):
        empty, _, _ = uvloop.run(load(port, cycle(requests[:1]), 48, seconds))
    print(f"\nalign serve on {len(pairs):,} pairs, cache off; an empty FastAPI route answers {empty:,.0f} a second")
    print(f"The median of {rounds}:\nconnections               requests a second  median ms  P99 ms")

    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        config = Path(scratch, "c.toml")
        config.write_text(f'cache_pairs = 0\nlevel = "{settings.level}"')
        command = [ALIGN, "serve", "--config", str(config)]
        ports = {}
        for name, package in packages.items():
            ports[name], _ = stack.enter_context(running_server(command, requests[0], package))
        unsent = {name: cycle(requests) for name in packages}
        for connections in _CONNECTIONS:
            # The servers take turns, since a machine's speed drifts. One that waits uses no CPU.
            turns = [
                [uvloop.run(load(ports[name], unsent[name], connections, seconds)) for name in packages]
                for _ in range(rounds)
            ]
            for name, (rate, median, slow) in zip(packages, np.median(turns, axis=0), strict=True):
                print(f"{connections:11}  {name:<12}{rate:18,.0f} {median:10.1f} {slow:7.1f}", flush=True)
