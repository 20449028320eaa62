"""Finding the lessons whose titles share the most words with another's."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from reflectd.daemon.text.comparison import index_keys
from reflectd.store.lessons.queries import Lesson

NEIGHBOURS = 8
# A word that is in more titles than this is not followed, which keeps the whole comparison linear.
MAX_HOLDERS = 200


class TitleIndex:
    """Finds the lessons whose titles share the most words with another's."""

    def __init__(self) -> None:
        self._holders: defaultdict[tuple[str | None, str], list[str]] = defaultdict(list)

    def add(self, lessons: Sequence[Lesson]) -> None:
        for lesson in lessons:
            for key in index_keys(lesson.title):
                self._holders[lesson.project, key].append(lesson.id)

    def near(self, lesson: Lesson, projects: Sequence[str | None]) -> list[str]:
        shared: Counter[str] = Counter()
        for key in index_keys(lesson.title):
            for project in projects:
                if len(holders := self._holders.get((project, key), ())) <= MAX_HOLDERS:
                    shared.update(holders)
        del shared[lesson.id]
        return sorted(shared, key=lambda other: (-shared[other], other))[:NEIGHBOURS]
