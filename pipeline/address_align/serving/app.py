"""The routes, and the server that runs them."""

import gc
import signal
import socket
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated, TypeVar

import uvicorn
from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel, Field, ValidationError
from starlette.requests import ClientDisconnect

from address_align.address.parser import MAX_LENGTH
from address_align.errors import InputError
from address_align.scoring.model import Model
from address_align.serving.batching import Batcher, Unavailable
from address_align.serving.metrics import Metrics
from address_align.settings import Settings

MOST_PAIRS = 1000
MOST_BYTES = 4 * 2**20
_GRACE_SECONDS = 20
Body = TypeVar("Body", bound=BaseModel)


class _Pair(BaseModel):
    addr1: Annotated[str, Field(max_length=MAX_LENGTH)]
    addr2: Annotated[str, Field(max_length=MAX_LENGTH)]


class _Pairs(BaseModel):
    pairs: Annotated[list[_Pair], Field(max_length=MOST_PAIRS, fail_fast=True)]


async def _read(request: Request, kind: type[Body]) -> Body:
    """FastAPI's own reading has no size limit, and its errors quote the input."""
    body, too_large = b"", HTTPException(413, f"A request holds at most {MOST_BYTES >> 20} MiB. Send fewer pairs.")
    if int(request.headers.get("content-length", 0)) > MOST_BYTES:
        raise too_large
    try:
        async for chunk in request.stream():
            if len(body := body + chunk) > MOST_BYTES:
                raise too_large
        return kind.model_validate_json(body)
    except ClientDisconnect:
        raise HTTPException(400, "The request was cut short.") from None
    except ValidationError as error:
        problems = (f"{'.'.join(map(str, each['loc'])) or 'body'}: {each['msg']}" for each in error.errors())
        raise HTTPException(422, "; ".join(problems)) from None


def create_app(model: Model, settings: Settings, address: str) -> FastAPI:
    metrics = Metrics()
    batcher, answered = Batcher(model, settings, metrics), metrics.requests.labels("200")

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        async with batcher.running():
            gc.freeze()
            print(f"Serving on {address}", file=sys.stderr, flush=True)
            yield

    app = FastAPI(lifespan=lifespan, openapi_url=None)  # The pages of docs would load scripts from elsewhere.

    async def score(pairs: list[_Pair]) -> tuple[list[dict[str, float | str]], float]:
        started = time.perf_counter()
        try:
            verdicts = await batcher.score([(pair.addr1, pair.addr2) for pair in pairs])
        except Unavailable as error:
            raise HTTPException(503, str(error), {"Retry-After": "1"}) from None
        answered.inc()
        metrics.seconds.observe(seconds := time.perf_counter() - started)
        return [{"score": score, "relation": relation} for score, relation in verdicts], round(seconds * 1000, 2)

    async def one(request: Request) -> Response:
        (result,), time_ms = await score([await _read(request, _Pair)])
        return JSONResponse(result | {"time_ms": time_ms})

    async def many(request: Request) -> Response:
        results, time_ms = await score((await _read(request, _Pairs)).pairs)
        return JSONResponse({"results": results, "time_ms": time_ms})

    # As plain routes, these skip FastAPI's solving of dependencies.
    app.add_route("/similarity", one, ["POST"])
    app.add_route("/similarity/batch", many, ["POST"])

    @app.get("/health")
    async def health() -> dict[str, str | float]:
        return {"status": "ok", "model": model.fingerprint, "level": settings.level, "threshold": settings.threshold}

    @app.get("/metrics")
    async def report_metrics() -> Response:
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    @app.exception_handler(HTTPException)
    async def refuse(_: Request, error: HTTPException) -> Response:
        metrics.requests.labels(str(error.status_code)).inc()
        return JSONResponse({"detail": error.detail}, error.status_code, error.headers)

    return app


def serve(settings: Settings) -> None:
    model = Model.load(settings.model, settings.weights)
    try:
        family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
        listener = socket.create_server((settings.host, settings.port), family=family, backlog=2048)
    except OSError as error:
        raise InputError(
            f"Cannot listen on {settings.host}:{settings.port} ({error.strerror}). Give another --host or --port."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    app = create_app(model, settings, f"http://{settings.host}:{listener.getsockname()[1]}")
    # An access log would hold whatever a client puts in a URL.
    config = uvicorn.Config(
        app, log_level="warning", access_log=False, proxy_headers=False, timeout_graceful_shutdown=_GRACE_SECONDS
    )
    for number in (signal.SIGINT, signal.SIGTERM):  # uvicorn raises it again once the last request is answered.
        signal.signal(number, lambda *_: sys.exit(0))
    uvicorn.Server(config).run([listener])
