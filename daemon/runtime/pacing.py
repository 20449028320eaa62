"""Helpers for long work on the event loop: yielding to requests, background tasks, and releasing memory."""

import asyncio
import ctypes
import time
from collections.abc import AsyncIterator, Coroutine, Sequence
from contextlib import asynccontextmanager
from typing import Any, TypeVar

from reflectd.store.db.file_guard import FileGuard

T = TypeVar("T")

SLICE_S = 0.004
# A request takes several turns of the loop, and a bare yield would give it only one for each slice.
PAUSE_S = 0.001


class Pace:
    """Keeps a long loop from starving requests."""

    def __init__(self) -> None:
        self._since = time.monotonic()

    async def yield_to_requests(self) -> None:
        """Let waiting requests run. Call this after each small step of the loop."""
        if time.monotonic() - self._since < SLICE_S:
            await asyncio.sleep(0)
        else:
            await asyncio.sleep(PAUSE_S)
            self._since = time.monotonic()


async def in_steps(items: Sequence[T], size: int) -> AsyncIterator[Sequence[T]]:
    """Yield `items` in slices of `size`, and let requests run after each."""
    pace = Pace()
    for start in range(0, len(items), size):
        yield items[start : start + size]
        await pace.yield_to_requests()


async def wait_for_checkpoint(file_guard: FileGuard) -> None:
    """Wait for a running WAL checkpoint.

    Bulk writers call this, since whatever they wrote during a checkpoint would have to be copied on the event loop.
    """
    if file_guard.copying:
        await asyncio.to_thread(file_guard.copying.exception)
        file_guard.finish_copying()


@asynccontextmanager
async def background_task(work: Coroutine[Any, Any, None]) -> AsyncIterator[None]:
    """Run `work` as a task for the length of the block, then cancel and await it."""
    task = asyncio.create_task(work)
    try:
        yield
    finally:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)


_LIBC = ctypes.CDLL(None)
_IS_GLIBC = hasattr(_LIBC, "malloc_trim") and hasattr(_LIBC, "mallopt")
_M_ARENA_MAX = -8


def use_one_heap() -> None:
    """glibc would give each thread a heap of its own, which keeps megabytes. Call it before any thread starts."""
    if _IS_GLIBC:
        _LIBC.mallopt(_M_ARENA_MAX, 1)


def release_free_memory() -> None:
    """Return freed memory to the operating system. glibc would keep the megabytes that a large job has freed."""
    if _IS_GLIBC:
        _LIBC.malloc_trim(0)
