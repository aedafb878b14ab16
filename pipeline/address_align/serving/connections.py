"""uvicorn waits for ever for the rest of a request. This protocol does not."""

import asyncio
import json
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

KEEP_ALIVE_SECONDS = 75  # A load balancer keeps a connection for 60, and must be the one that closes it.
_SECONDS_TO_SEND = 10
_SECONDS_TO_SEND_AT_EXIT = 1
_BODY = json.dumps({"detail": "The request did not arrive whole in time. Send it again."}).encode()
_TIMED_OUT = (
    b"HTTP/1.1 408 Request Timeout\r\ncontent-type: application/json\r\nconnection: close\r\n"
    b"content-length: %d\r\n\r\n%s" % (len(_BODY), _BODY)
)


class TimedProtocol(HttpToolsProtocol):
    _deadline: asyncio.TimerHandle | None = None

    def _set_deadline(self, seconds: float | None) -> None:
        if self._deadline:
            self._deadline.cancel()
        self._deadline = None if seconds is None else self.loop.call_later(seconds, self._give_up)

    def _give_up(self) -> None:
        if not self.transport.is_closing():
            self.transport.write(_TIMED_OUT)
            self.transport.close()

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._set_deadline(KEEP_ALIVE_SECONDS)

    def connection_lost(self, error: Exception | None) -> None:
        self._set_deadline(None)
        super().connection_lost(error)

    def on_message_begin(self) -> None:
        self._set_deadline(_SECONDS_TO_SEND)
        super().on_message_begin()

    def on_message_complete(self) -> None:
        self._set_deadline(None)
        super().on_message_complete()

    def shutdown(self) -> None:
        if self._deadline:
            self._set_deadline(_SECONDS_TO_SEND_AT_EXIT)
        super().shutdown()
