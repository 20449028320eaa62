"""One operation at a time on each checkout, carried through even if the client that asked goes away."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

T = TypeVar("T")


class CheckoutLocks:
    def __init__(self) -> None:
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._tasks: set[asyncio.Task[Any]] = set()

    async def take(self, checkout: str, work: Callable[[], Awaitable[T]]) -> T:
        """Run `work` under the checkout's lock. Cancelling the caller does not cancel the work."""

        async def locked() -> T:
            async with self._locks[checkout]:
                return await work()

        task = asyncio.create_task(locked())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return await asyncio.shield(task)

    def is_busy(self, checkout: str) -> bool:
        return self._locks[checkout].locked()

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
