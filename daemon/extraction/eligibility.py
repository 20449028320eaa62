"""Which conversations and projects a model may be shown."""

import asyncio
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

from reflectd.config.settings import Settings
from reflectd.daemon.history.conversation import Conversation
from reflectd.daemon.history.decoding import decoded
from reflectd.daemon.history.discovery import given_places, list_files
from reflectd.daemon.history.exclusions import Exclusions
from reflectd.store.local.episodes import Episode
from reflectd.store.local.extraction_queue import Origin, Provenance, Queued
from reflectd.store.store import Store

T = TypeVar("T", Episode, Origin, Queued)


class Eligibility:
    """Applies `sources.exclude_projects` to what is already stored, before it is sent to a model."""

    def __init__(self, store: Store, settings: Settings, home: Path) -> None:
        self._store = store
        self.exclusions = Exclusions(store, settings.sources.exclude_projects, home)

    async def allowed(self, found: list[T]) -> list[T]:
        """The items without those of projects that were excluded after they had been read."""
        return [each for each in found if not await self._is_excluded(each)] if self.exclusions.entries else found

    async def _is_excluded(self, each: T) -> bool:
        header, covers = decoded(self._store.reading.header(each.conversation), Conversation), self.exclusions.covers
        return await covers(each.project) or bool(header and await covers(None, header.directory))

    async def excluded_projects(self) -> set[str]:
        """The excluded projects that still have live lessons."""
        projects = self._store.lessons.live_counts_by_project() if self.exclusions.entries else ()
        return {project for project in projects if project and await self.exclusions.covers(project)}

    async def read_from(self, paths: Sequence[str]) -> set[str]:
        """The conversations to which the history in these files and folders was credited."""
        files: list[str] = []
        for place in given_places(paths):
            files += (await asyncio.to_thread(list_files, place)).stamps
        headers = (decoded(data, Conversation) for data in Provenance(self._store.database).headers_in(files))
        return set(map(self._credit, filter(None, headers)))

    def _credit(self, conversation: Conversation) -> str:
        """The id of the conversation's oldest ancestor, which its evidence counts for."""
        visited = {conversation.id}
        while (parent := conversation.parent or conversation.copied_from) and parent not in visited:
            visited.add(parent)
            if (header := decoded(self._store.reading.header(parent), Conversation)) is None:
                return parent
            conversation = header
        return parent or conversation.id
