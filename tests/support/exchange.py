"""Importing into and exporting from a real store, without a daemon."""

import json
from pathlib import Path

import msgspec

from reflectd.daemon.api.operations.import_export import ExchangeOperations
from reflectd.daemon.history.project_resolver import ProjectLocator
from reflectd.daemon.import_export.export import Export
from reflectd.daemon.import_export.importer import ImportReport
from reflectd.daemon.lessons.presentation import Presenter
from reflectd.daemon.lessons.project_scope import ProjectLookup
from reflectd.daemon.lessons.shared_tier import SharedTier
from tests.support.stores import new_store


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def lines(*lessons):
    return "".join(json.dumps(lesson, ensure_ascii=False) + "\n" for lesson in lessons)


class Desk:
    def __init__(self, clock=None):
        self.store = store = new_store(clock)
        self._presenter = Presenter(store.lessons, store.projects, dict, SharedTier(store, True))
        self._operations = ExchangeOperations(
            store, ProjectLookup(store, ProjectLocator(Path.home()), ()), Export(store, self._presenter)
        )

    async def bring(self, path, progress=lambda done, total: None, **options):
        return ImportReport(**await self._operations.import_lessons(progress, str(path), **options))

    async def take(self, path, form, **options):
        return await self._operations.export_lessons(lambda done, total: None, str(path), form, **options)

    def lessons(self):
        """As JSON, by title."""
        self.store.strengths.settle()
        found = self._presenter.lessons(self.store.lessons.many(self.store.lessons.ids()))
        return {lesson["title"]: lesson for lesson in msgspec.json.decode(msgspec.json.encode(found))}

    def column(self, key):
        return {title: lesson[key] for title, lesson in self.lessons().items()}

    def records(self):
        return set(self.store.log.ids())
