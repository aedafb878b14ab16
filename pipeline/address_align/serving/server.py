"""Starting and stopping the server."""

import gc
import signal
import socket
import sys
from contextlib import nullcontext

import uvicorn

from address_align.commands.sources import load_model
from address_align.errors import InputError
from address_align.matching.session import ONE_CORE, open_session
from address_align.serving.app import create_app
from address_align.serving.batching import Batcher
from address_align.serving.connections import KEEP_ALIVE_SECONDS, TimedProtocol
from address_align.serving.lookups import Lookups
from address_align.serving.metrics import Metrics
from address_align.settings import Settings

_GRACE_SECONDS = 20


class _Server(uvicorn.Server):
    def __init__(self, batcher: Batcher, lookups: Lookups | None, url: str) -> None:
        config = uvicorn.Config(
            create_app(batcher, lookups),
            http=TimedProtocol,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            lifespan="off",
            log_level="warning",
            access_log=False,  # It would hold whatever a client puts in a URL.
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
        super().__init__(config)
        self.batcher = batcher
        self.lookups = lookups
        self.url = url

    async def serve(self, sockets: list[socket.socket] | None = None) -> None:
        # As the app's lifespan, a failure would be logged as a traceback.
        async with self.batcher.running(), self.lookups.running() if self.lookups else nullcontext():
            gc.freeze()
            gc.set_threshold(50_000)  # By default, the requests in flight would set off a collection again and again.
            if not self.should_exit:
                print(f"Serving on {self.url}", file=sys.stderr, flush=True)
                await super().serve(sockets)

    def handle_exit(self, *_: object) -> None:
        """uvicorn's own drops the requests in flight at a second Ctrl-C, and ends by raising the signal again."""
        self.should_exit = True


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise InputError(f"Cannot listen on {host}:{port} ({error.strerror}). Give another --host or --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve(settings: Settings) -> None:
    model = load_model(settings)
    open_session(model.graph, ONE_CORE)  # A graph that does not load is refused here, not in each worker.
    lookups = Lookups(settings.result, settings.model) if settings.result else None
    listener = _listen(settings.host, settings.port)
    url = f"http://{settings.host}:{listener.getsockname()[1]}"
    server = _Server(Batcher(model, settings, Metrics()), lookups, url)
    for number in (signal.SIGINT, signal.SIGTERM):  # uvicorn listens for them only once the workers have started.
        signal.signal(number, server.handle_exit)
    server.run([listener])
