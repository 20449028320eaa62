"""Operations on the shared tier."""

from collections.abc import Sequence
from dataclasses import dataclass

from reflectd.config import routes
from reflectd.config.replies.lessons import LessonJson, SharedLessonJson, SharedTierJson
from reflectd.daemon.api.rpc import Endpoint
from reflectd.daemon.lessons.presentation import Presenter
from reflectd.daemon.lessons.shared_tier import MarkChange, SharedEntry, SharedTier, set_mark
from reflectd.daemon.recall.shared_file import SharedFile
from reflectd.store.store import Store


@dataclass(frozen=True)
class SharedOperations:
    _store: Store
    _tier: SharedTier
    _file: SharedFile
    _presenter: Presenter

    def endpoints(self) -> list[Endpoint]:
        return [
            Endpoint(routes.SHARED_SHOW, self.show),
            Endpoint(routes.SHARED_STANDING, self.standing),
            Endpoint(routes.SHARED_RENDER, self.render),
            Endpoint(routes.SHARED_MARK, self.mark),
        ]

    async def show(self) -> SharedTierJson:
        await self._file.refresh()
        tier, policy = self._tier.current(), self._store.policy.get()
        return {
            "enabled": self._tier.enabled,
            "path": str(self._file.path),
            "block": self._file.block(),
            "members": self._entries(tier.members),
            "next": self._entries(tier.next),
            "dropped": self._presenter.lessons(self._store.lessons.many(tier.dropped)),
            "min_projects": policy.shared_min_projects,
            "strength_floor": policy.shared_strength_floor,
        }

    def standing(self, lesson: str) -> SharedLessonJson:
        found, tier = self._store.lessons.find(lesson).survivor, self._tier.current()
        reasons = {entry.lesson: entry.reason for entry in (*tier.next, *tier.members)}
        reason = "dropped" if found in tier.dropped else reasons.get(found)
        return {**self._presenter.lesson(found), "reason": reason}

    def _entries(self, entries: Sequence[SharedEntry]) -> list[SharedLessonJson]:
        return [{**self._presenter.lesson(entry.lesson), "reason": entry.reason} for entry in entries]

    def render(self) -> str:
        self._file.write(self._file.block())
        return str(self._file.path)

    async def mark(self, lesson: str, change: MarkChange) -> LessonJson:
        marked = set_mark(self._store, lesson, change)
        await self._file.refresh()
        return self._presenter.lesson(marked)
