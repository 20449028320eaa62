"""Serving plain methods as `POST /api/<route>`, for reflectd's own clients only.

The body holds the method's arguments, checked against its annotations. The reply is JSON lines: any number of
`{"progress": [done, total]}`, then `{"result": ...}` or `{"error": "..."}`. A method that yields lists has each sent
as `{"part": [...]}`, no faster than the client reads, and an empty list as its result.
"""

import asyncio
import inspect
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import AbstractAsyncContextManager
from typing import Protocol

import msgspec
from aiohttp import web

from reflectd.config.errors import ReflectdError
from reflectd.config.routes import Reply, Route
from reflectd.config.socket_path import MAX_REQUEST_BYTES
from reflectd.daemon.api.arguments import arguments_of
from reflectd.daemon.runtime.error_reporting import ErrorReporter

PROGRESS_INTERVAL_S = 0.05

# A context that is held while a route is served. It may raise to refuse the request.
Admission = Callable[[str], AbstractAsyncContextManager[None]]


class Endpoint:
    """A route and the method that answers it. mypy checks that the method gives the route's type of reply."""

    def __init__(
        self, route: Route[Reply], method: Callable[..., Reply | Awaitable[Reply] | AsyncIterator[Reply]]
    ) -> None:
        self.route: str = route
        self._method: Callable[..., object] = method
        self._takes_progress = "progress" in inspect.signature(method).parameters
        self.arguments = arguments_of(method, without="progress")

    async def __call__(self, body: bytes, progress: Callable[[int, int], None]) -> object:
        try:
            arguments = msgspec.structs.asdict(msgspec.json.decode(body or b"{}", type=self.arguments))
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise ReflectdError(
                f"The daemon cannot use this request: {error}. After an upgrade, run `reflectd up`."
            ) from error
        if self._takes_progress:
            arguments["progress"] = progress
        result = self._method(**arguments)
        return await result if inspect.isawaitable(result) else result


class Operations(Protocol):
    """The endpoints for one subject."""

    def endpoints(self) -> list[Endpoint]: ...


def _line(**message: object) -> bytes:
    return msgspec.json.encode(message) + b"\n"


class Rpc:
    """Hands each request to the endpoint for its route, and streams the reply."""

    def __init__(self, groups: Iterable[Operations], reporter: ErrorReporter, admit: Admission) -> None:
        self._reporter = reporter
        self._admit = admit
        self._endpoints = {endpoint.route: endpoint for group in groups for endpoint in group.endpoints()}

    async def handle(self, request: web.Request) -> web.StreamResponse:
        name = request.match_info["operation"]
        response = web.StreamResponse(headers={"Content-Type": "application/x-ndjson"})
        lines: asyncio.Queue[bytes | None] = asyncio.Queue()
        answering = asyncio.create_task(self._answer(name, request, lines))
        try:
            await response.prepare(request)
            while line := await lines.get():
                await response.write(line)
                lines.task_done()
        except ConnectionError:
            pass  # the client has gone
        finally:
            answering.cancel()
        return response

    async def _answer(self, name: str, request: web.Request, lines: asyncio.Queue[bytes | None]) -> None:
        reported_at = 0.0

        def progress(done: int, total: int) -> None:
            nonlocal reported_at
            if done == total or time.monotonic() - reported_at > PROGRESS_INTERVAL_S:
                reported_at = time.monotonic()
                lines.put_nowait(_line(progress=(done, total)))

        try:
            if name not in self._endpoints:
                raise ReflectdError(f"The running daemon cannot do {name}. After an upgrade, run `reflectd up`.")
            body = await _body(request)
            async with self._admit(name):
                result = await self._endpoints[name](body, progress)
            if inspect.isasyncgen(result):
                async for part in result:
                    lines.put_nowait(_line(part=part))
                    await lines.join()
                result = []
            lines.put_nowait(_line(result=result))
        except Reloading:
            lines.put_nowait(_line(retry=True))
        except ReflectdError as error:
            lines.put_nowait(_line(error=str(error)))
        except Exception as error:
            lines.put_nowait(_line(error=self._reporter.report_exception(name, error)))
        finally:
            lines.put_nowait(None)


class Reloading(Exception):
    """Nothing was done, and the client should ask again: the daemon is reloading."""


async def _body(request: web.Request) -> bytes:
    try:
        return await request.read()
    except web.HTTPRequestEntityTooLarge as error:
        raise ReflectdError(f"The request is over the limit of {MAX_REQUEST_BYTES >> 20} MiB. Send less.") from error
