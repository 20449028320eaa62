"""Importing and exporting."""

import os
from dataclasses import dataclass
from pathlib import Path

from reflectd.config import routes
from reflectd.config.replies.data import ExportJson, ImportJson
from reflectd.daemon.api.rpc import Endpoint
from reflectd.daemon.history.exclusions import ExcludedProject
from reflectd.daemon.import_export.export import Export, Format
from reflectd.daemon.import_export.importer import Importer
from reflectd.daemon.lessons.project_scope import ProjectLookup
from reflectd.daemon.runtime.jobs import Progress
from reflectd.store.store import Store


@dataclass(frozen=True)
class ExchangeOperations:
    _store: Store
    _lookup: ProjectLookup
    _export: Export

    def endpoints(self) -> list[Endpoint]:
        return [
            Endpoint(routes.EXCHANGE_BRING, self.import_lessons),
            Endpoint(routes.EXCHANGE_TAKE, self.export_lessons),
        ]

    async def import_lessons(
        self, progress: Progress, path: str, project: str | None = None, cwd: str = ""
    ) -> ImportJson:
        owner = await self._lookup.resolve(project, cwd, register=True) if project else None
        place = await self._lookup.workplace(path if os.path.isdir(path) else os.path.dirname(path))  # noqa: ASYNC240
        if place.is_excluded:
            raise ExcludedProject(path)
        report = await Importer(self._store, self._lookup, owner, place.project).run(Path(path), progress)
        return {
            "imported": report.imported,
            "not_live": report.not_live,
            "were_archived": report.were_archived,
            "known": report.known,
            "differing": report.differing,
            "forgotten": report.forgotten,
            "unknown_keys": report.unknown_keys,
            "encodings": report.encodings,
            "failures": report.failures,
        }

    async def export_lessons(
        self,
        progress: Progress,
        path: str,
        form: Format,
        force: bool = False,
        project: str | None = None,
        cwd: str = "",
    ) -> ExportJson:
        owner = await self._lookup.resolve(project, cwd) if project else None
        return await self._export.run(path, form, owner, force, progress)
