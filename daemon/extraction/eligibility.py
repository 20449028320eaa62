"""Which conversations and projects a model may be shown."""

import asyncio
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

from reflectd.config.settings import Settings
from reflectd.daemon.history.conversation import Conversation
from reflectd.daemon.history.discovery import expand, given_places, list_files
from reflectd.daemon.history.project_resolver import Project, ProjectResolver
from reflectd.daemon.ingest.backlog import decoded, remembered_projects
from reflectd.store.local.episodes import Episode
from reflectd.store.local.extraction_queue import Origin, Provenance, Queued
from reflectd.store.store import Store

T = TypeVar("T", Episode, Origin, Queued)


class Selection:
    def __init__(self, store: Store, settings: Settings, home: Path) -> None:
        self._store = store
        self._home = home
        self._excluded = settings.sources.exclude_projects

    async def allowed(self, found: list[T]) -> list[T]:
        """Without those of projects that were excluded after they had been read."""
        if not self._excluded or not found:
            return found
        reading, remembered = self._store.reading, remembered_projects(self._store)
        headers = {each.conversation: decoded(reading.header(each.conversation), Conversation) for each in found}
        resolver = await asyncio.to_thread(
            ProjectResolver, list(filter(None, headers.values())), remembered, self._home, self._excluded
        )

        def is_excluded(each: T) -> bool:
            if header := headers[each.conversation]:
                return resolver.excludes(header, self._names(each.project))
            # A header goes with its file, and only the directories that showed a project are left of it.
            return self._excludes(each.project, remembered)

        return [each for each in found if not is_excluded(each)]

    def excluded_projects(self) -> set[str]:
        """Those that have live lessons all the same."""
        if not self._excluded:
            return set()
        remembered, projects = remembered_projects(self._store), self._store.lessons.live_counts_by_project()
        return {project for project in projects if project and self._excludes(project, remembered)}

    def _names(self, project: str | None) -> list[str]:
        projects = self._store.projects
        return [*projects.spellings(project), projects.name(project)] if project else []

    def _excludes(self, project: str | None, remembered: dict[str, Project]) -> bool:
        names = self._names(project)
        folders = [expand(entry, self._home) for entry in self._excluded if entry.startswith(("/", "~"))]
        directories = [Path(directory) for directory, shown in remembered.items() if shown.id in names]
        is_named = not {name.casefold() for name in names}.isdisjoint(map(str.casefold, self._excluded))
        return is_named or any(directory.is_relative_to(folder) for directory in directories for folder in folders)

    async def read_from(self, paths: Sequence[str]) -> set[str]:
        """The conversations to which the history in these files and folders was credited."""
        files: list[str] = []
        for place in given_places(paths):
            files += (await asyncio.to_thread(list_files, place)).stamps
        headers = (decoded(data, Conversation) for data in Provenance(self._store.database).headers_in(files))
        return set(map(self._credit, filter(None, headers)))

    def _credit(self, conversation: Conversation) -> str:
        visited = {conversation.id}
        while (parent := conversation.parent or conversation.copied_from) and parent not in visited:
            visited.add(parent)
            if (header := decoded(self._store.reading.header(parent), Conversation)) is None:
                return parent
            conversation = header
        return parent or conversation.id
