"""uvicorn's protocol, with two changes.

It does not wait for ever for the rest of a request. And it keeps the body of a request that offers to go on in HTTP/2,
as Java's client and `curl --http2` do.
"""

import asyncio
import json
from typing import Any

import httptools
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

    def on_headers_complete(self) -> None:
        if not self.parser.should_upgrade():
            super().on_headers_complete()

    def on_message_complete(self) -> None:
        if not self.parser.should_upgrade():
            self._set_deadline(None)
            super().on_message_complete()

    def _head_without_offer(self) -> bytes:
        headers = b"".join(b"%s: %s\r\n" % header for header in self.headers if header[0] != b"upgrade")
        version = self.parser.get_http_version().encode()
        return b"%s %s HTTP/%s\r\n%s\r\n" % (self.parser.get_method(), self.url, version, headers)

    def data_received(self, data: bytes) -> None:
        """The parser stops at the end of an offer's headers. So a new parser gets that request again, without it."""
        self._unset_keepalive_if_required()
        while data:
            try:
                self.parser.feed_data(data)
                return
            except httptools.HttpParserUpgrade as offer:
                if self.parser.get_method() == b"CONNECT":
                    self.send_400_response("This server is no proxy.")
                    return
                data = self._head_without_offer() + data[offer.args[0] :]
                self.parser = httptools.HttpRequestParser(self)
            except httptools.HttpParserError:
                self.send_400_response("That is no valid HTTP request.")
                return

    def shutdown(self) -> None:
        if self._deadline:
            self._set_deadline(_SECONDS_TO_SEND_AT_EXIT)
        super().shutdown()
