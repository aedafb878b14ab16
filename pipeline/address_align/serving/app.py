"""The routes."""

import asyncio
import time
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

import pyarrow as pa
from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel, BeforeValidator, Field, ValidationError
from starlette.requests import ClientDisconnect

from address_align.errors import AlignError
from address_align.parsing.schema import MAX_LENGTH
from address_align.serving.batching import Batcher
from address_align.serving.lookups import Answer, Lookups, Query
from address_align.serving.review import is_own_host, search, served_page
from address_align.serving.workers import Unavailable, Verdict
from address_align.stages.write import PARSE_COLUMNS, shown_parts

MOST_PAIRS = 1000
MOST_BYTES = 4 * 2**20
_NO_TELEMETRY: Any = dict.fromkeys(("tracing", "metrics", "logs", "auto_configure"), False)
_PRIVATE_PAGE = {"Cache-Control": "no-store", "X-Frame-Options": "DENY"}
_MOST_SCOPES = 32
_MOST_PROBLEMS = 5
Body = TypeVar("Body", bound=BaseModel)
_Text = Annotated[str, Field(max_length=MAX_LENGTH)]


def _as_lookup(item: object) -> object:
    return {"address": item} if isinstance(item, str) else item


class _Pair(BaseModel):
    addr1: _Text
    addr2: _Text


class _Pairs(BaseModel):
    pairs: Annotated[list[_Pair], Field(max_length=MOST_PAIRS, fail_fast=True)]


class _Lookup(BaseModel):
    address: _Text
    name: Annotated[str | None, Field(max_length=MAX_LENGTH)] = None
    longitude: Annotated[float | None, Field(ge=-180, le=180)] = None
    latitude: Annotated[float | None, Field(ge=-90, le=90)] = None
    within: Annotated[list[_Text | int], Field(max_length=_MOST_SCOPES, fail_fast=True)] = []


class _Lookups(BaseModel):
    addresses: Annotated[
        list[Annotated[_Lookup, BeforeValidator(_as_lookup)]], Field(max_length=MOST_PAIRS, fail_fast=True)
    ]


class _Address(BaseModel):
    address: _Text


class _Search(BaseModel):
    text: _Text


def _check_size(size: int) -> None:
    if size > MOST_BYTES:
        raise HTTPException(413, f"A request holds at most {MOST_BYTES >> 20} MiB. Send fewer addresses.")


async def _read(request: Request, kind: type[Body]) -> Body:
    """FastAPI's own errors quote the input, and its limit on the size does not say what it is."""
    body = bytearray()
    _check_size(int(request.headers.get("content-length", 0)))
    try:
        async for chunk in request.stream():
            body += chunk
            _check_size(len(body))
        return kind.model_validate_json(body)
    except ClientDisconnect:
        raise HTTPException(400, "The request was cut short.") from None
    except ValidationError as error:
        first = error.errors(include_input=False, include_url=False)[:_MOST_PROBLEMS]
        problems = (f"{'.'.join(map(str, each['loc'])) or 'body'}: {each['msg']}" for each in first)
        raise HTTPException(422, "; ".join(problems)) from None


def create_app(batcher: Batcher, lookups: Lookups | None = None) -> FastAPI:
    model, settings, metrics = batcher.model, batcher.settings, batcher.metrics
    answered = metrics.requests.labels("200")
    one_reader = asyncio.Lock()
    one_parser = asyncio.Lock()
    # The pages of docs would load scripts from elsewhere, and telemetry could carry requests there.
    app = FastAPI(openapi_url=None, telemetry=_NO_TELEMETRY)

    def milliseconds_since(started: float) -> float:
        """It also counts the request as answered."""
        seconds = time.perf_counter() - started
        answered.inc()
        metrics.seconds.observe(seconds)
        return round(seconds * 1000, 2)

    async def score(pairs: list[_Pair]) -> tuple[list[Verdict], float]:
        started = time.perf_counter()
        try:
            verdicts = await batcher.score([(pair.addr1, pair.addr2) for pair in pairs])
        except Unavailable as error:
            raise HTTPException(503, str(error), {"Retry-After": "1"}) from None
        return verdicts, milliseconds_since(started)

    async def one(request: Request) -> Response:
        (result,), time_ms = await score([await _read(request, _Pair)])
        return JSONResponse(result | {"time_ms": time_ms})

    async def many(request: Request) -> Response:
        results, time_ms = await score((await _read(request, _Pairs)).pairs)
        return JSONResponse({"results": results, "time_ms": time_ms})

    def result_for(request: Request) -> Lookups:
        """For the routes that show stored addresses."""
        if lookups is None:
            raise HTTPException(404, "This server has no result to look in. Start it with --result.")
        if not is_own_host(request.headers.get("host", ""), settings):
            raise HTTPException(403, "The Host header is not a name of this server. Add it with --allowed-host.")
        return lookups

    async def from_folder(read: Callable[..., Any], request: Request, *arguments: str) -> Any:
        """These read the result's own tables, which a run may be replacing."""
        register = result_for(request).register
        try:
            async with one_reader:
                return await asyncio.to_thread(read, register, *arguments)
        except (OSError, pa.ArrowException, AlignError):
            raise HTTPException(503, "The result cannot be read now. Ask again.", {"Retry-After": "2"}) from None

    async def report(request: Request) -> Response:
        return HTMLResponse(await from_folder(served_page, request), headers=_PRIVATE_PAGE)

    async def find(request: Request) -> Response:
        return JSONResponse(await from_folder(search, request, (await _read(request, _Search)).text))

    async def look_up(lookups: Lookups, asked: list[_Lookup]) -> tuple[list[Answer], float]:
        scopes = lookups.register.extra_columns.within
        if any(len(own.within) != len(scopes) for own in asked):
            raise HTTPException(422, f"within: this result needs a value for each of these columns: {list(scopes)}")
        started = time.perf_counter()
        queries = [
            Query(own.address, own.name, own.longitude, own.latitude, tuple(map(str, own.within))) for own in asked
        ]
        try:
            answers = await lookups.answer(queries)
        except Unavailable as error:
            raise HTTPException(503, str(error), {"Retry-After": "1"}) from None
        return answers, milliseconds_since(started)

    async def look_up_one(request: Request) -> Response:
        (answer,), time_ms = await look_up(result_for(request), [await _read(request, _Lookup)])
        return JSONResponse(answer | {"time_ms": time_ms})

    async def look_up_many(request: Request) -> Response:
        answers, time_ms = await look_up(result_for(request), (await _read(request, _Lookups)).addresses)
        return JSONResponse({"results": answers, "time_ms": time_ms})

    def parts_of(address: str) -> dict[str, str | None]:
        parts = shown_parts(model.parser([address], settings.level).table)
        return parts.select(PARSE_COLUMNS.names).to_pylist()[0]

    async def parse(request: Request) -> Response:
        asked = await _read(request, _Address)
        started = time.perf_counter()
        async with one_parser:
            parts = await asyncio.to_thread(parts_of, asked.address)
        return JSONResponse({**parts, "time_ms": milliseconds_since(started)})

    # As plain routes, these skip FastAPI's solving of dependencies.
    app.add_route("/similarity", one, ["POST"])
    app.add_route("/similarity/batch", many, ["POST"])
    app.add_route("/lookup", look_up_one, ["POST"])
    app.add_route("/lookup/batch", look_up_many, ["POST"])
    app.add_route("/parse", parse, ["POST"])
    app.add_route("/search", find, ["POST"])
    app.add_route("/", report, ["GET"])

    @app.api_route("/health", methods=["GET", "HEAD"])
    async def health() -> dict[str, str | float]:
        if not await batcher.is_scoring():
            raise HTTPException(503, "The workers do not answer. One that hangs is replaced.", {"Retry-After": "1"})
        result = {"result_finished_at": lookups.register.result.run["finished_at"]} if lookups else {}
        decision = {"model": model.fingerprint, "level": settings.level, "threshold": settings.threshold}
        return {"status": "ok", **decision, **result}

    @app.get("/metrics")
    async def report_metrics() -> Response:
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    @app.exception_handler(HTTPException)
    async def refuse(_: Request, error: HTTPException) -> Response:
        metrics.requests.labels(str(error.status_code)).inc()
        return JSONResponse({"detail": error.detail}, error.status_code, error.headers)

    return app
