"""Which conversations a model may be shown."""

import asyncio
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

from reflectd.config.settings import Settings
from reflectd.daemon.learning.backlog import decoded
from reflectd.daemon.sources.atlas import Atlas, Project
from reflectd.daemon.sources.conversation import Conversation
from reflectd.daemon.sources.discovery import expand, given_places, list_files
from reflectd.store.extraction import Origin, Provenance, Queued
from reflectd.store.store import Store

T = TypeVar("T", Origin, Queued)


class Selection:
    def __init__(self, store: Store, settings: Settings, home: Path) -> None:
        self._store = store
        self._home = home
        self._excluded = settings.sources.exclude_projects

    async def allowed(self, found: list[T]) -> list[T]:
        """Without those of projects that were excluded after they had been read."""
        if not self._excluded or not found:
            return found
        reading = self._store.reading
        headers = {each.conversation: decoded(reading.header(each.conversation), Conversation) for each in found}
        remembered = {
            directory: project
            for directory, data in reading.directories().items()
            if (project := decoded(data, Project))
        }
        atlas = await asyncio.to_thread(
            Atlas, list(filter(None, headers.values())), remembered, self._home, self._excluded
        )
        # A header goes with its file, and only the directories that showed a project are left of it.
        places = [(directory, project.id) for directory, project in remembered.items()]
        return [
            each for each in found if not self._is_excluded(each.project, headers[each.conversation], atlas, places)
        ]

    def _is_excluded(
        self, project: str | None, header: Conversation | None, atlas: Atlas, places: list[tuple[str, str]]
    ) -> bool:
        projects = self._store.projects
        names = [*projects.spellings(project), projects.name(projects.canonical(project))] if project else []
        if header:
            return atlas.excludes(header, names)
        folders = [expand(entry, self._home) for entry in self._excluded if entry.startswith(("/", "~"))]
        directories = [Path(directory) for directory, shown in places if shown in names]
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
