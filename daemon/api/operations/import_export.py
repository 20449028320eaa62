"""Importing and exporting."""

import asyncio
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import msgspec

from reflectd.config.errors import ReflectdError
from reflectd.daemon.formats.text_file import located
from reflectd.daemon.history.exclusions import ExcludedProject
from reflectd.daemon.import_export.exporter import NoteFolder, exported_ids, write_lines
from reflectd.daemon.import_export.importer import Importer, ImportReport
from reflectd.daemon.lessons.presentation import PRESENTED_PER_STEP, Json, Presenter
from reflectd.daemon.lessons.project_scope import ProjectLookup
from reflectd.daemon.runtime.jobs import Progress
from reflectd.store.model.ids import adopted_id
from reflectd.store.store import Store


@dataclass(frozen=True)
class ExchangeOperations:
    _store: Store
    _lookup: ProjectLookup
    _presenter: Presenter
    _exporting: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def bring(self, progress: Progress, path: str, project: str | None = None, cwd: str = "") -> ImportReport:
        owner = await self._lookup.resolve(project, cwd, register=True) if project else None
        place = await self._lookup.workplace(path if os.path.isdir(path) else os.path.dirname(path))  # noqa: ASYNC240
        if place.is_excluded:
            raise ExcludedProject(path)
        return await Importer(self._store, self._lookup, owner, place.project).run(Path(path), progress)

    async def take(
        self,
        progress: Progress,
        path: str,
        form: Literal["jsonl", "markdown"],
        force: bool = False,
        project: str | None = None,
        cwd: str = "",
    ) -> Json:
        owner = await self._lookup.resolve(project, cwd) if project else None
        async with self._exporting:
            # In an order that strength does not change, so that two exports can be compared.
            lessons = sorted(self._store.lessons.ids(project=owner))
            result = {"path": path, "format": form, "exported": len(lessons), "removed": 0, "failures": []}
            result["local"] = len(self._store.lessons.local_ids().intersection(lessons))
            try:
                if not force:
                    self._refuse_loss(await asyncio.to_thread(exported_ids, Path(path)), lessons, path, bool(owner))
                if form == "markdown":
                    return result | await self._write_notes(NoteFolder(Path(path)), lessons, progress)
                parts = self._presenter.in_parts(lessons)
                lines = [msgspec.json.encode(lesson) async for part in parts for lesson in part]
                await asyncio.to_thread(write_lines, Path(path), lines, force)
            except OSError as error:
                raise ReflectdError(f"Cannot export to {located(Path(path), error)}") from error
            return result

    def _refuse_loss(self, exported: set[str], held: list[str], path: str, is_partial: bool) -> None:
        lacking = "are not in this project" if is_partial else "this machine lacks"
        ledger = self._store.ledger
        absent = exported.difference(held)
        kept_only_there = [each for each in absent if not (ledger.is_forgotten(each) or ledger.is_purged(each))]
        if lost := sum(not self._store.lessons.many([adopted_id(each)]) for each in kept_only_there):
            raise ReflectdError(
                f"The export in {path} holds lessons that {lacking} ({lost:,}), so it was left alone. "
                "`reflectd import` reads it; --force replaces it."
            )

    async def _write_notes(self, folder: NoteFolder, lessons: list[str], progress: Progress) -> Json:
        await asyncio.to_thread(folder.create)
        for start in range(0, len(lessons), PRESENTED_PER_STEP):
            progress(start, len(lessons))
            step = self._store.lessons.many(lessons[start : start + PRESENTED_PER_STEP])
            await asyncio.to_thread(folder.write, self._presenter.lessons(step))
        return {"removed": await asyncio.to_thread(folder.remove_outdated), "failures": folder.failures}
