"""Choosing the existing lessons that a model is shown with some conversations. Never those of another project."""

from collections.abc import Sequence
from itertools import chain, zip_longest

from reflectd.daemon.extraction import prompts
from reflectd.daemon.extraction.batches import Excerpt
from reflectd.daemon.history.episode import Speaker
from reflectd.daemon.lessons.candidates import is_rough
from reflectd.daemon.llm.backend import byte_size
from reflectd.daemon.matching.matcher import Matcher
from reflectd.store.lessons.queries import Lesson
from reflectd.store.store import Store
from reflectd.store.usage.strength_cache import Status

MAX_QUERIES = 24
QUERY_CHARS = 600
# The search covers all projects, and the hits are filtered afterwards.
HITS_PER_QUERY = 30
MAX_STRONGEST = 100
# Rejected ones too, so that they are recognised instead of coming back in other words.
STATUSES: tuple[Status, ...] = ("active", "core", "proposed", "archived", "rejected")


class KnownLessons:
    def __init__(self, store: Store, matcher: Matcher) -> None:
        self._store = store
        self._matcher = matcher

    async def relevant_to(self, excerpts: Sequence[Excerpt], project: str | None, room: int) -> list[Lesson]:
        """The lessons that fit in `room` bytes: these conversations' own, then the nearest, then the strongest."""
        lessons = self._store.lessons
        nearest = await self._nearest(excerpts, project)
        own = [each.survivor for each in lessons.taught_by(each.episode.conversation for each in excerpts)]
        strongest = lessons.ids(STATUSES, project, only_global=project is None, limit=MAX_STRONGEST)
        shown = []
        for lesson in lessons.many(dict.fromkeys([*own, *nearest, *strongest])):
            # The model can reword a rough lesson only if it sees the evidence. A lesson that a learner withdrew may be
            # right, so the model is left free to find it again.
            is_of_no_use = is_rough(lesson) and lesson.id not in own
            is_withdrawn = lesson.status == "rejected" and not lesson.content.touched
            # What a model is shown may come back in its answer, which would be shared.
            would_leak = lesson.is_local and not self._store.projects.is_local(project)
            if lesson.status in STATUSES and not (is_of_no_use or is_withdrawn or would_leak):
                if (room := room - byte_size(prompts.known_line(lesson))) < 0:
                    break
                shown.append(lesson)
        return shown

    async def _nearest(self, excerpts: Sequence[Excerpt], project: str | None) -> list[str]:
        """The best match for each entry, then each one's second best, and so on. A conversation has many subjects."""
        entries = [entry for excerpt in excerpts for entry in excerpt.entries]
        entries.sort(key=lambda entry: (list(Speaker).index(entry.speaker), -len(entry.text)))
        rankings = []
        for entry in entries[:MAX_QUERIES]:
            hits = await self._matcher.search(entry.text[:QUERY_CHARS], STATUSES, HITS_PER_QUERY, project)
            rankings.append([each.id for each in self._store.lessons.many(hits) if each.project in (project, None)])
        return list(filter(None, chain(*zip_longest(*rankings))))
