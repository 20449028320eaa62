"""Long work beside the requests: running it in short slices, ending it with its owner, and releasing its memory."""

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
    def __init__(self) -> None:
        self._since = time.monotonic()

    async def yield_to_requests(self) -> None:
        """Call it after each small step."""
        if time.monotonic() - self._since < SLICE_S:
            await asyncio.sleep(0)
        else:
            await asyncio.sleep(PAUSE_S)
            self._since = time.monotonic()


async def in_steps(items: Sequence[T], size: int) -> AsyncIterator[Sequence[T]]:
    """A few at a time, with a turn for requests after each step."""
    pace = Pace()
    for start in range(0, len(items), size):
        yield items[start : start + size]
        await pace.yield_to_requests()


async def checkpointed(file_guard: FileGuard) -> None:
    """For a bulk writer. If it went on during a checkpoint, the loop would have to copy what it wrote."""
    if file_guard.copying:
        await asyncio.to_thread(file_guard.copying.exception)
        file_guard.finish_copying()


@asynccontextmanager
async def running(work: Coroutine[Any, Any, None]) -> AsyncIterator[None]:
    task = asyncio.create_task(work)
    try:
        yield
    finally:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)


_TRIM = getattr(ctypes.CDLL(None), "malloc_trim", None)


def release_free_memory() -> None:
    """glibc would keep the megabytes that a thread or a large job has freed."""
    if _TRIM:
        _TRIM(0)
