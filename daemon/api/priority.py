"""Tracking the requests that an agent is waiting for, so that a large sync can pause for them."""

import asyncio
from contextlib import suppress

from aiohttp import web
from aiohttp.typedefs import Handler

# However many agents ask, sync goes on after this long.
MAX_WAIT_S = 0.1

_URGENT = ("/match", "/hook/")


class UrgentRequests:
    def __init__(self) -> None:
        self._open = 0
        self._none_open = asyncio.Event()

    @web.middleware
    async def track(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if not request.path.startswith(_URGENT):
            return await handler(request)
        self._open += 1
        self._none_open.clear()
        try:
            return await handler(request)
        finally:
            self._open -= 1
            if not self._open:
                self._none_open.set()

    async def answered(self) -> None:
        if self._open:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._none_open.wait(), MAX_WAIT_S)
