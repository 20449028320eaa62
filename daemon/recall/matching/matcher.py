"""Which lessons an agent should see now. Nothing here records usage."""

from collections.abc import Collection
from dataclasses import dataclass

from reflectd.config.settings import Core
from reflectd.daemon.scopes import Scopes
from reflectd.store import terms
from reflectd.store.standings import LIVE, Status
from reflectd.store.store import Store


@dataclass(frozen=True)
class Pointer:
    id: str
    title: str
    score: float | None


@dataclass(frozen=True)
class Match:
    pointers: list[Pointer]
    degraded: bool
    over_floor: int


class Matcher:
    def __init__(self, store: Store, settings: Core, scopes: Scopes) -> None:
        self._store = store
        self._settings = settings
        self._scopes = scopes

    async def match(
        self, query: str, project: str | None, *, exclude: Collection[str] = (), limit: int | None = None
    ) -> Match:
        words = [
            word for word in terms.words(query[: self._settings.match_query_max_chars]) if word not in terms.STOPWORDS
        ]
        hits = self._store.text.search(" ".join(words), LIVE, 200, project, await self._scopes.hidden())
        found = self._store.lessons.many(hit.lesson for hit in hits if hit.project in (None, project))
        pointers = [Pointer(lesson.id, lesson.title, None) for lesson in found if lesson.id not in exclude]
        return Match(pointers[: limit or self._settings.match_max_pointers], True, len(found))

    async def match_failure(
        self, command: str, output: str, project: str | None, exclude: Collection[str] = ()
    ) -> Match:
        return await self.match(f"{command}\n{output}", project, exclude=exclude)

    async def search(self, text: str, statuses: Collection[Status], limit: int, own_project: str | None) -> list[str]:
        hits = self._store.text.search(text, statuses, limit, own_project, await self._scopes.hidden())
        return [hit.lesson for hit in hits]
