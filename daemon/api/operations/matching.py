"""Trying the matcher from the command line."""

from dataclasses import dataclass

from reflectd.config import routes
from reflectd.config.errors import ReflectdError
from reflectd.config.replies.lessons import ScoredLessonJson, SimilarJson
from reflectd.daemon.api.rpc import Endpoint
from reflectd.daemon.lessons.presentation import Presenter
from reflectd.daemon.lessons.project_scope import ProjectLookup
from reflectd.daemon.matching.matcher import Matcher
from reflectd.daemon.matching.semantic import SemanticIndex


@dataclass(frozen=True)
class MatchingOperations:
    _matcher: Matcher
    _index: SemanticIndex
    _lookup: ProjectLookup
    _presenter: Presenter

    def endpoints(self) -> list[Endpoint]:
        return [Endpoint(routes.MATCHING_SIMILAR, self.similar), Endpoint(routes.MATCHING_RELOAD, self.reload)]

    async def similar(
        self, text: str, limit: int | None = None, project: str | None = None, cwd: str = ""
    ) -> SimilarJson:
        if not text.strip():
            raise ReflectdError("The text is blank. Give a prompt to match.")
        own = await self._lookup.resolve(project, cwd) if project else await self._lookup.working_in(cwd)
        match = await self._matcher.match(text, own, limit=limit, is_patient=True)
        lessons: list[ScoredLessonJson] = [
            {**self._presenter.lesson(hit.id), "score": hit.score} for hit in match.pointers
        ]
        return {"lessons": lessons, "degraded": match.degraded}

    def reload(self) -> None:
        self._index.reload()
