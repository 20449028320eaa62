"""Erasing lessons for good, a few at a time so that other requests get their turn."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass

from reflectd.daemon.runtime.pacing import Pace, in_steps, wait_for_checkpoint
from reflectd.store.model.ids import adopted_id
from reflectd.store.store import Store

FORGOTTEN_PER_STEP = 2
EPISODES_PER_STEP = 10


@dataclass(frozen=True)
class Forgetting:
    _store: Store

    async def with_merged(self, lessons: Sequence[str]) -> list[str]:
        """These lessons, and the merged ones that would be erased with them."""
        found: dict[str, None] = {}
        async for step in self._in_steps(lessons):
            found |= dict.fromkeys(self._store.erasure.with_merged(step))
        return list(found)

    async def forget(self, lessons: Sequence[str], project: str | None) -> tuple[list[str], dict[str, str]]:
        """Erase the lessons and the project's history. Returns the erased ids, and the new ids of renamed lessons."""
        erasure, pace = self._store.erasure, Pace()
        # The episodes go first, or their project could teach something new meanwhile.
        while project and erasure.erase_episodes(project, EPISODES_PER_STEP):
            await pace.yield_to_requests()
        if project:
            self._store.command_uses.erase(self._store.projects.spellings(project))
        forgotten: list[str] = []
        renamed: set[str] = set()
        async for step in self._in_steps(lessons):
            # Unrelated lessons whose ids begin alike go in one step, or erasing the first would rename the others.
            step += set(erasure.bystanders(step)).intersection(lessons)
            renamed.update(erasure.bystanders(erasure.with_merged(step)))
            forgotten += erasure.forget(step)
        return forgotten, {old: adopted_id(old) for old in sorted(renamed)}

    async def _in_steps(self, lessons: Sequence[str]) -> AsyncIterator[list[str]]:
        """A few at a time, without those that have gone meanwhile."""
        async for step in in_steps(lessons, FORGOTTEN_PER_STEP):
            yield [lesson.id for lesson in self._store.lessons.many(step)]
            await wait_for_checkpoint(self._store.database.file_guard())
