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
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import uvloop

from address_align import AlignError
from address_align.settings import Settings
from benchmarks.runs import ALIGN

_CONNECTIONS = (1, 16, 32, 40, 48, 64)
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
def running_server(command: list[str], request: bytes) -> Iterator[tuple[int, psutil.Process]]:
    """Its port and its process, once it has answered the request."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with subprocess.Popen([*command, "--port", str(port)], stderr=subprocess.DEVNULL) as server:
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


def measure(pairs: pa.Table, settings: Settings, seconds: float) -> None:
    """`pairs` has two columns. They are sent in a random order, and again if the test outlasts them."""
    shuffled = pairs.take(np.random.default_rng(0).permutation(len(pairs)))
    sides = zip(*(column.fill_null("").to_pylist() for column in shuffled.columns), strict=True)
    requests = cycle([post("/similarity", {"addr1": a, "addr2": b}) for a, b in sides])
    first = next(requests)
    with running_server([sys.executable, "-c", _EMPTY_ROUTE], first) as (port, _):
        empty, _, _ = uvloop.run(load(port, cycle([first]), 48, seconds))
    print(f"\nalign serve on {len(pairs):,} pairs, cache off; an empty FastAPI route answers {empty:,.0f} a second")
    print("connections  requests a second  of the empty route  median ms  P99 ms  CPU stolen")
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "c.toml").write_text(f'cache_pairs = 0\nlevel = "{settings.level}"')
        with running_server([ALIGN, "serve", "--config", f"{scratch}/c.toml"], first) as (port, _):
            for connections in _CONNECTIONS:
                psutil.cpu_times_percent()
                rate, median, slow = uvloop.run(load(port, requests, connections, seconds))
                stolen = getattr(psutil.cpu_times_percent(), "steal", 0)  # by a virtual machine's host, meanwhile
                figures = f"{rate:18,.0f} {rate / empty:19.2f} {median:10.1f} {slow:7.1f} {stolen:10.0f}%"
                print(f"{connections:11} {figures}", flush=True)
