"""Drives one session over one WebSocket."""

import asyncio
import contextlib
import time
from bisect import bisect
from collections.abc import Awaitable, Callable
from itertools import accumulate

from aiohttp import ClientError, ClientWebSocketResponse, WSMsgType, web

from reflectd.store.log.record_log import NONE_VERIFIED, Verified
from reflectd.sync.network.addresses import unmapped
from reflectd.sync.network.verifier import Verifier
from reflectd.sync.protocol.group import Group
from reflectd.sync.protocol.session import COMPARE_EVERY_S, Session
from reflectd.sync.tasks import pause

# A silent connection is pinged after this long and dropped after half as long again: sooner than TCP's
# retransmissions would grow too far apart for a healed partition to be noticed within ten seconds.
HEARTBEAT_S = 6.0
KEEP_ALIVE_S = 5.0
CLOSE_S = 0.5
SLICE_S = 0.025  # Automerge holds the GIL, so this is how long an agent may be kept waiting
TURNS_BETWEEN_SLICES = 10  # of the event loop: a new request needs seven to reach its handler
FIRST_SLICE_BYTES, MAX_SLICE_BYTES = 4_000, 64_000

GiveWay = Callable[[], Awaitable[None]]  # returns when nothing more urgent is under way
Socket = ClientWebSocketResponse | web.WebSocketResponse


async def close_quickly(socket: Socket) -> None:
    with contextlib.suppress(TimeoutError, OSError, ClientError):
        async with asyncio.timeout(CLOSE_S):
            await socket.close()


async def at_once() -> None:
    """Gives way to nothing."""


class Connection:
    def __init__(
        self, socket: Socket, group: Group, peer: bytes, port: int, host: str, dialled: bool, give_way: GiveWay
    ) -> None:
        self._give_way = give_way
        self.host = host  # the peer's, as seen from here
        self.own_host = unmapped(socket.get_extra_info("sockname", ("",))[0])
        self.dialled = dialled
        self.is_greeted = False
        self._socket = socket
        self._verifier = Verifier(lambda: [device.public_key for device in group.membership.authors.values()])
        self._slice_bytes: float = FIRST_SLICE_BYTES
        self._clock = group.log.clock
        self._sendable = asyncio.Event()
        self._stop = asyncio.Event()
        self.session = Session(group, peer, port, self._sendable.set)

    @property
    def is_open(self) -> bool:
        return not self._stop.is_set() and self.session.ended is None

    def stop(self) -> None:
        self._stop.set()

    async def run(self, on_progress: Callable[[], None]) -> None:
        """Until either side ends it or the network fails. Raises only what went wrong on this machine."""
        work = (self._read(on_progress), self._write(on_progress), self._keep_alive(), self._stop.wait())
        tasks = [asyncio.create_task(each) for each in work]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            for task in done:
                with contextlib.suppress(OSError, ClientError):
                    task.result()
        finally:
            self.stop()
            self.session.close()
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
            await self._verifier.close()
            await close_quickly(self._socket)

    async def _read(self, on_progress: Callable[[], None]) -> None:
        while (message := await self._socket.receive()).type is WSMsgType.BINARY:
            self.session.receive(message.data, self._clock())
            await self._admit_backlog()
            on_progress()
            self._sendable.set()

    async def _admit_backlog(self) -> None:
        """Admit each part as soon as the verifier has checked it, and then whatever it has not."""
        async for left, verified in self._verifier.check(list(self.session.backlog)):
            await self._admit_until(left, verified)
        await self._admit_until(0, NONE_VERIFIED)

    async def _admit_until(self, left: int, verified: Verified) -> None:
        """In slices, between which agents are answered, until the backlog is down to `left` records."""
        while len(self.session.backlog) > left:
            await self._give_way()
            self._admit_slice(left, verified)
            for _ in range(TURNS_BETWEEN_SLICES):
                await asyncio.sleep(0)

    def _admit_slice(self, left: int, verified: Verified) -> None:
        """Sized in bytes, since one sealed day takes as long as dozens of lessons."""
        sizes = [len(data) for data in self.session.backlog]
        totals = list(accumulate(sizes[: len(sizes) - left]))
        if not totals:  # the session ended while this one gave way
            return
        count = bisect(totals, self._slice_bytes) or 1
        started = time.perf_counter()
        self.session.admit(count, verified)
        took = max(time.perf_counter() - started, 1e-6)
        # A slice that was short for want of records says little, since much of its time was the commit.
        if count < len(totals) or took > SLICE_S:
            self._slice_bytes = min(totals[count - 1] * SLICE_S / took, 2 * self._slice_bytes, MAX_SLICE_BYTES)

    async def _keep_alive(self) -> None:
        # On a slow link the peer's ping is stuck behind the batch that it is sending, so answer unasked.
        while True:
            await asyncio.sleep(KEEP_ALIVE_S)
            await self._socket.pong()
            if self.session.awaits_turn:
                self._sendable.set()

    async def _write(self, on_progress: Callable[[], None]) -> None:
        while True:
            while (data := self.session.next_message(self._clock())) is not None:
                await self._socket.send_bytes(data)
            on_progress()
            if self.session.ended is not None:
                # The peer closes once it has read the reason; closing first could reset it away.
                if not self.session.was_refused:
                    await asyncio.sleep(CLOSE_S)
                return
            await pause(self._sendable, COMPARE_EVERY_S)
