"""Operations on the shared tier."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from reflectd.config.errors import ReflectdError
from reflectd.daemon.lessons.presentation import Json, Presenter
from reflectd.daemon.lessons.shared_tier import SharedEntry, SharedTier
from reflectd.daemon.recall.shared_file import SharedFile
from reflectd.store.lessons.queries import Lesson
from reflectd.store.store import Store


@dataclass(frozen=True)
class SharedOperations:
    _store: Store
    _tier: SharedTier
    _file: SharedFile
    _presenter: Presenter

    async def show(self) -> Json:
        await self._file.refresh()
        tier, policy = self._tier.current(), self._store.policy.get()
        return {
            "enabled": self._tier.enabled,
            "path": str(self._file.path),
            "block": self._file.block(),
            "members": self._seats(tier.members),
            "next": self._seats(tier.next),
            "dropped": self._presenter.lessons(self._store.lessons.many(tier.dropped)),
            "min_projects": policy.shared_min_projects,
            "strength_floor": policy.shared_strength_floor,
        }

    def standing(self, lesson: str) -> Json:
        found, tier = self._store.lessons.find(lesson).survivor, self._tier.current()
        reasons = {entry.lesson: entry.reason for entry in (*tier.next, *tier.members)}
        reason = "dropped" if found in tier.dropped else reasons.get(found)
        return self._presenter.lesson(found) | {"reason": reason}

    def _seats(self, seats: Sequence[SharedEntry]) -> list[Json]:
        return [self._presenter.lesson(entry.lesson) | {"reason": entry.reason} for entry in seats]

    def render(self) -> str:
        self._file.write(self._file.block())
        return str(self._file.path)

    async def mark(self, lesson: str, change: Literal["pin", "unpin", "drop", "undrop"]) -> Json:
        found = self._store.lessons.find(self._store.lessons.find(lesson).survivor)
        if change == "pin":
            self._check_pinnable(found)
        if change in ("pin", "drop"):
            self._store.editor.mark(found.id, "pin" if change == "pin" else "drop")
        elif found.content.mark == change.removeprefix("un"):
            self._store.editor.mark(found.id, "")
        await self._file.refresh()
        return self._presenter.lesson(found.id)

    def _check_pinnable(self, lesson: Lesson) -> None:
        short, limit = lesson.id[:8], self._store.policy.get().shared_max_pinned
        if not (lesson.is_live or lesson.status == "archived"):
            raise ReflectdError(f"Lesson {short} is {lesson.status}. Run `reflectd restore {short}` first.")
        if any(lesson.only) or self._store.locality.keeps([lesson.id]):
            why = "has a scope" if any(lesson.only) else "is kept on this machine"
            raise ReflectdError(
                f"Lesson {short} {why}, and the shared tier goes to every conversation on every machine. "
                "If you wrote or accepted it, it is among the opening notes already."
            )
        pins = {each.id for each in self._store.sharing.marked() if each.mark == "pin"}
        if lesson.id not in pins and len(pins) >= limit:
            raise ReflectdError(
                f"{limit} lessons may be pinned (shared_max_pinned). `reflectd shared unpin` one first."
            )
