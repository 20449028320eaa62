"""`GET /events`: the event bus as server-sent events."""

import asyncio
from contextlib import suppress

import msgspec
from aiohttp import web

from reflectd.daemon.runtime.event_bus import EventBus

KEEP_ALIVE_S = 25


class EventRoute:
    def __init__(self, bus: EventBus) -> None:
        self._bus = bus

    async def handle(self, request: web.Request) -> web.StreamResponse:
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream", "Cache-Control": "no-store"})
        with self._bus.listening() as queue, suppress(ConnectionError):
            await response.prepare(request)
            await response.write(b"retry: 1000\n\n")
            while True:
                try:
                    async with asyncio.timeout(KEEP_ALIVE_S):
                        event = await queue.get()
                except TimeoutError:
                    await response.write(b": still here\n\n")
                else:
                    await response.write(b"data: " + msgspec.json.encode(event) + b"\n\n")
        return response
