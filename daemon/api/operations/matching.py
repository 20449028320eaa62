"""Trying the matcher from the command line."""

from reflectd.config.errors import ReflectdError
from reflectd.daemon.lessons.presentation import Json, Presenter
from reflectd.daemon.lessons.project_scope import ProjectLookup
from reflectd.daemon.matching.matcher import Matcher
from reflectd.daemon.matching.semantic import SemanticIndex


class MatchingOperations:
    def __init__(self, matcher: Matcher, meaning: SemanticIndex, lookup: ProjectLookup, presenter: Presenter) -> None:
        self._matcher = matcher
        self._meaning = meaning
        self._lookup = lookup
        self._presenter = presenter

    async def similar(self, text: str, limit: int | None = None, project: str | None = None, cwd: str = "") -> Json:
        if not text.strip():
            raise ReflectdError("The text is blank. Give a prompt to match.")
        own = await self._lookup.resolve(project, cwd) if project else await self._lookup.working_in(cwd)
        match = await self._matcher.match(text, own, limit=limit, is_patient=True)
        lessons = [self._presenter.lesson(pointer.id) | {"score": pointer.score} for pointer in match.pointers]
        return {"lessons": lessons, "degraded": match.degraded}

    def reload(self) -> None:
        self._meaning.reload()
