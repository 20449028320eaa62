"""Keeping the workers busy with the next conversations while the daemon stores the present one.

The outcome is that of reading them one after another:

- Replies are handed over in the order of the conversations, whichever worker is quicker.
- A turn that several conversations hold, as forks do, is new only to the first of them. So a worker is told
  which of its turns are old only once every earlier conversation has offered all of its own, and those
  that share any with it have been stored or have failed.

Only a few conversations are open at a time, and each holds only a few pieces, so memory is bounded.
"""

import asyncio
import os
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import takewhile

from reflectd.daemon.ingest.backlog import UnreadConversation
from reflectd.daemon.ingest.worker_client import WorkerProcess
from reflectd.daemon.ingest.worker_protocol import Finished, Offered, Piece
from reflectd.daemon.runtime.pacing import background_task

# Fewer conversations are read in about the time that a second worker takes to start.
SECOND_WORKER_FROM = 50
MAX_OPEN = 8
MAX_WAITING_REPLIES = 2  # for most conversations, their only piece and their end


@dataclass(eq=False, slots=True)
class _Open:
    """A conversation that is being read."""

    unread: UnreadConversation
    replies: asyncio.Queue[Piece | Finished | Exception] = field(
        default_factory=partial(asyncio.Queue, MAX_WAITING_REPLIES)
    )
    claimed: set[int] = field(default_factory=set)  # its new turns that are not stored yet
    has_offered_all: asyncio.Event = field(default_factory=asyncio.Event)
    is_closed: asyncio.Event = field(default_factory=asyncio.Event)


class WorkerPool:
    """Reads the `due` conversations ahead of the writer.

    `stored` returns those of some turn keys that the store has.
    """

    def __init__(
        self, due: Sequence[UnreadConversation], max_chars: int, stored: Callable[[Iterable[int]], set[int]]
    ) -> None:
        self._is_large = len(due) >= SECOND_WORKER_FROM
        self._unopened = deque(due)
        self._max_chars = max_chars
        self._stored = stored
        self._open: deque[_Open] = deque()
        self._unassigned: asyncio.Queue[_Open] = asyncio.Queue()

    @asynccontextmanager
    async def working(self, worker: WorkerProcess) -> AsyncIterator[None]:
        """Keep `worker` reading for the length of the block, with a second one for a large backlog."""
        async with AsyncExitStack() as stack:
            await stack.enter_async_context(background_task(self._work(worker)))
            if self._is_large and _cores() > 1:
                second = await stack.enter_async_context(WorkerProcess())
                await stack.enter_async_context(background_task(self._work(second)))
            yield

    async def next_conversation(self) -> AsyncIterator[Piece | Finished]:
        """The next conversation's replies. Store each before asking for the next. Raises what its worker raised."""
        while self._unopened and len(self._open) < MAX_OPEN:
            self._open.append(_Open(self._unopened.popleft()))
            self._unassigned.put_nowait(self._open[-1])
        first = self._open[0]
        while isinstance(reply := await first.replies.get(), Piece):
            yield reply
            first.claimed.difference_update(reply.keys)
        self._open.popleft().is_closed.set()
        if isinstance(reply, Exception):
            raise reply
        yield reply

    async def _work(self, worker: WorkerProcess) -> None:
        while True:
            reading = await self._unassigned.get()
            seen, wait = partial(self._claim, reading), partial(self._await_earlier, reading)
            try:
                async for reply in worker.read(reading.unread.request(self._max_chars), seen, wait):
                    await reading.replies.put(reply)
            except Exception as error:
                await reading.replies.put(error)
            reading.has_offered_all.set()

    async def _await_earlier(self, reading: _Open, offer: Offered) -> None:
        for earlier in list(takewhile(lambda other: other is not reading, self._open)):
            await earlier.has_offered_all.wait()
            if not earlier.claimed.isdisjoint(offer.keys):
                await earlier.is_closed.wait()
        if offer.is_last:
            reading.has_offered_all.set()

    def _claim(self, reading: _Open, keys: list[int]) -> set[int]:
        """Return the keys that are stored or that this conversation offered before, and claim the rest for it."""
        old = self._stored(keys) | reading.claimed.intersection(keys)
        reading.claimed.update(key for key in keys if key not in old)
        return old


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
