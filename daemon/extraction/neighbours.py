"""The lessons that a model is shown beside an episode. Another project's are never among them."""

from itertools import chain, zip_longest

from reflectd.daemon.extraction.chunking import entries
from reflectd.daemon.ingest.episodes import Speaker
from reflectd.daemon.matching.matcher import Matcher
from reflectd.store.lessons.queries import Lesson
from reflectd.store.store import Store
from reflectd.store.usage.strength_cache import Status

MAX_QUERIES = 8
QUERY_CHARS = 600
# Of all projects, from which those of the episode's own are taken.
HITS_PER_QUERY = 30
# Rejected ones too, so that they are recognised instead of coming back in other words.
STATUSES: tuple[Status, ...] = ("active", "core", "proposed", "archived", "rejected")


class Neighbours:
    def __init__(self, store: Store, matcher: Matcher) -> None:
        self._store = store
        self._matcher = matcher

    async def nearest(self, text: str, project: str | None, limit: int) -> list[Lesson]:
        """The best for each thing that was said, then the second best: an episode has many subjects."""
        project = project and self._store.projects.canonical(project)
        said = sorted(entries(text), key=lambda entry: (list(Speaker).index(entry.speaker), -len(entry.lines)))
        rankings = []
        for entry in said[:MAX_QUERIES]:
            hits = await self._matcher.search(entry.words[:QUERY_CHARS], STATUSES, HITS_PER_QUERY, project)
            rankings.append([each.id for each in self._store.lessons.many(hits) if each.project in (project, None)])
        return self._store.lessons.many(list(dict.fromkeys(filter(None, chain(*zip_longest(*rankings)))))[:limit])
