"""What `doctor` asks of a running daemon."""

from dataclasses import dataclass

from reflectd.store.store import Store
from reflectd.sync.mesh import Mesh
from reflectd.sync.reports import Finding


@dataclass(frozen=True)
class HealthOperations:
    _store: Store
    _mesh: Mesh

    async def check(self) -> list[Finding]:
        return await self._mesh.diagnose()

    def rebuild(self) -> int:
        self._store.projection.rebuild()
        return sum(self._store.lessons.counts().values())
