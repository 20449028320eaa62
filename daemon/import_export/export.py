"""Running an export: choosing the lessons, and refusing to overwrite an export that holds others."""

import asyncio
from pathlib import Path
from typing import Literal

import msgspec

from reflectd.config.errors import ReflectdError
from reflectd.config.replies.data import ExportJson
from reflectd.daemon.formats.text_file import located
from reflectd.daemon.import_export.exporter import NoteFolder, exported_ids, write_lines
from reflectd.daemon.lessons.presentation import PRESENTED_PER_STEP, Presenter
from reflectd.daemon.runtime.jobs import Progress
from reflectd.store.model.ids import adopted_id
from reflectd.store.store import Store

Format = Literal["jsonl", "markdown"]


class Export:
    def __init__(self, store: Store, presenter: Presenter) -> None:
        self._store = store
        self._presenter = presenter
        self._lock = asyncio.Lock()

    async def run(self, path: str, form: Format, project: str | None, force: bool, progress: Progress) -> ExportJson:
        async with self._lock:
            # In an order that strength does not change, so that two exports can be compared.
            lessons = sorted(self._store.lessons.ids(project=project))
            local = len(self._store.lessons.local_ids().intersection(lessons))
            result: ExportJson = {
                "path": path,
                "format": form,
                "exported": len(lessons),
                "removed": 0,
                "failures": [],
                "local": local,
            }
            try:
                if not force:
                    self._refuse_loss(await asyncio.to_thread(exported_ids, Path(path)), lessons, path, bool(project))
                if form == "markdown":
                    folder = NoteFolder(Path(path))
                    await self._write_notes(folder, lessons, progress)
                    result["removed"] = await asyncio.to_thread(folder.remove_outdated)
                    result["failures"] = folder.failures
                else:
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

    async def _write_notes(self, folder: NoteFolder, lessons: list[str], progress: Progress) -> None:
        await asyncio.to_thread(folder.create)
        for start in range(0, len(lessons), PRESENTED_PER_STEP):
            progress(start, len(lessons))
            step = self._store.lessons.many(lessons[start : start + PRESENTED_PER_STEP])
            await asyncio.to_thread(folder.write, self._presenter.lessons(step))
