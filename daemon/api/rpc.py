"""Serving plain methods as `POST /api/<group>/<method>`, for reflectd's own clients only.

The body holds the method's arguments, checked against its annotations. The reply is JSON lines: any number of
`{"progress": [done, total]}`, then `{"result": ...}` or `{"error": "..."}`. A method that yields lists has each sent
as `{"part": [...]}`, no faster than the client reads, and an empty list as its result.
"""

import asyncio
import inspect
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager
from typing import Any

import msgspec
from aiohttp import web

from reflectd.config.errors import ReflectdError
from reflectd.config.socket_path import MAX_REQUEST_BYTES
from reflectd.daemon.api.arguments import arguments_of
from reflectd.daemon.runtime.error_reporting import ErrorReporter

PROGRESS_INTERVAL_S = 0.05

# Entered with an operation's name while it runs; may raise to refuse it.
Guard = Callable[[str], AbstractAsyncContextManager[None]]


class _Operation:
    def __init__(self, method: Callable[..., Any]) -> None:
        self._method = method
        self._takes_progress = "progress" in inspect.signature(method).parameters
        self._arguments = arguments_of(method, without="progress")

    async def __call__(self, body: bytes, progress: Callable[[int, int], None]) -> object:
        try:
            arguments = msgspec.structs.asdict(msgspec.json.decode(body or b"{}", type=self._arguments))
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise ReflectdError(
                f"The daemon cannot use this request: {error}. After an upgrade, run `reflectd up`."
            ) from error
        if self._takes_progress:
            arguments["progress"] = progress
        result = self._method(**arguments)
        return await result if inspect.isawaitable(result) else result


def _line(**message: object) -> bytes:
    return msgspec.json.encode(message) + b"\n"


class Rpc:
    """Every public method of each group becomes an operation."""

    def __init__(self, groups: Mapping[str, object], reporter: ErrorReporter, guard: Guard) -> None:
        self._reporter = reporter
        self._guard = guard
        self._operations = {
            f"{group}/{name}": _Operation(method)
            for group, provider in groups.items()
            for name, method in inspect.getmembers(provider, inspect.ismethod)
            if not name.startswith("_")
        }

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
            if name not in self._operations:
                raise ReflectdError(f"The running daemon cannot do {name}. After an upgrade, run `reflectd up`.")
            body = await _body(request)
            async with self._guard(name):
                result = await self._operations[name](body, progress)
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
    """Nothing was done, and the client should ask again: the daemon is putting itself together again."""


async def _body(request: web.Request) -> bytes:
    try:
        return await request.read()
    except web.HTTPRequestEntityTooLarge as error:
        raise ReflectdError(f"The request is over the limit of {MAX_REQUEST_BYTES >> 20} MiB. Send less.") from error
