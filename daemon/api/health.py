"""What `doctor` asks of a running daemon."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from reflectd.store.store import Store
from reflectd.sync.reports import Finding


@dataclass(frozen=True)
class HealthOperations:
    _store: Store
    _checks: Sequence[Callable[[], Awaitable[list[Finding]]]]

    async def check(self) -> list[Finding]:
        return [finding for check in self._checks for finding in await check()]

    def rebuild(self) -> int:
        self._store.projection.rebuild()
        return sum(self._store.lessons.counts().values())
