"""Background work that follows a write: recomputing stale strengths, and erasing forgotten text from files."""

import asyncio
import contextlib
import math
import time
from collections.abc import Awaitable, Callable, Sequence

from reflectd.daemon.runtime.error_reporting import ErrorReporter
from reflectd.daemon.runtime.pacing import Pace, release_free_memory
from reflectd.store.store import Store
from reflectd.store.usage.strength_cache import StrengthCache

SETTLED_PER_STEP = 8
# A first sync outdates the same lessons again and again, so wait for a pause in it.
QUIET_S = 0.25
MAX_DELAY_S = 20.0
RELEASE_EVERY_S = 3.0  # the next request has to get those pages back, which slows it

_Step = Callable[[], Awaitable[None]]


async def settle(strengths: StrengthCache, at_most: float = math.inf) -> int:
    """Bring strengths up to today without holding up other requests. Returns how many were updated.

    It gives way to a first sync, whose events outdate lessons faster than they can be settled.
    """
    total, floods, pace = 0, strengths.floods, Pace()
    while total < at_most and strengths.floods == floods and (settled := strengths.settle(SETTLED_PER_STEP)):
        total += settled
        await pace.yield_to_requests()
    return total


class DeferredWork:
    """`erasers` each remove forgotten text from one kind of copy; `refreshers` each bring one up to date."""

    def __init__(
        self, store: Store, reporter: ErrorReporter, erasers: Sequence[_Step], refreshers: Sequence[_Step]
    ) -> None:
        self._refreshers = refreshers
        self._store = store
        self._reporter = reporter
        self._erasers = erasers
        self._wanted = asyncio.Event()
        self._scrubbing = asyncio.Lock()

    def schedule(self, *_: object) -> None:
        """Schedule a pass. Called after each write, and at each scheduler tick to retry what failed."""
        self._wanted.set()

    async def run(self) -> None:
        released_at = -math.inf
        while True:
            await self._wanted.wait()
            await self._pause()
            try:
                # One pass only: a long `forget` always has more, and its next write schedules another.
                await self._scrub_once()
                await self.refresh()
            except Exception as error:
                self._reporter.report_exception("upkeep", error)
            if time.monotonic() - released_at > RELEASE_EVERY_S:
                release_free_memory()
                released_at = time.monotonic()

    async def refresh(self) -> None:
        await settle(self._store.strengths)
        await self._attempt(self._refreshers)

    async def _attempt(self, steps: Sequence[_Step]) -> bool:
        """Run every step, even after one has failed. Returns whether all succeeded."""
        succeeded = True
        for step in steps:
            try:
                await step()
            except Exception as error:
                self._reporter.report_exception("upkeep", error)
                succeeded = False
        return succeeded

    async def _pause(self) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(MAX_DELAY_S):
                while self._wanted.is_set():
                    self._wanted.clear()
                    await asyncio.sleep(QUIET_S)

    async def scrub(self) -> bool:
        """Erase forgotten text from this device's files. Returns whether none is left."""
        while self._store.erasure.pending_scrub() is not None:
            if not await self._scrub_once():
                return False
        return True

    async def _scrub_once(self) -> bool:
        """Erase what was forgotten before this call. Returns whether that succeeded."""
        async with self._scrubbing:
            if (pending := self._store.erasure.pending_scrub()) is None:
                return True
            pace = Pace()
            for _ in self._store.erasure.mentions.erase():
                await pace.yield_to_requests()
            if not await self._attempt(self._erasers):
                self._store.database.empty_log()
                return False
            return self._store.erasure.finish_scrub(pending)
