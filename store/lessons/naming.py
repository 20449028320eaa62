"""Which id a text has.

An id is derived from a lesson's first text, and stays when the lesson is edited or moved. So the id of a text may be
taken by a lesson that now says something else, and the text then has the next id of a sequence of its own.
"""

from collections.abc import Callable, Iterator
from itertools import count

from reflectd.store.lessons.queries import Lesson, Lessons
from reflectd.store.log.ledger import Ledger
from reflectd.store.log.projects import Projects
from reflectd.store.model import ids
from reflectd.store.model.drafts import Draft, Only

_ANYWHERE = Only()


class Naming:
    def __init__(self, ledger: Ledger, projects: Projects, lessons: Lessons) -> None:
        self._ledger = ledger
        self._projects = projects
        self._lessons = lessons

    def ids_of(
        self,
        project: str | None,
        title: str,
        body: str,
        stands_for_it: Callable[[Lesson], bool] = lambda _: False,
        only: Only = _ANYWHERE,
    ) -> list[str]:
        """One for each id of the project. Each is free, forgotten, or held by a lesson that stands for this text."""
        canonical = project and self._projects.canonical(project)

        def is_usable(name: str) -> bool:
            return all(
                (held.project == canonical and held.says(title, body) and held.only == only) or stands_for_it(held)
                for held in self._lessons.many([name])
            )

        spellings: list[str | None] = [*self._projects.spellings(project)] if project else [None]
        return [next(filter(is_usable, self._sequence(each, title, body, only))) for each in spellings]

    def free_id(self, draft: Draft) -> str:
        sequence = self._sequence(draft.project, draft.title, draft.body, draft.only)
        return next(name for name in sequence if not (self._lessons.many([name]) or self._ledger.is_forgotten(name)))

    def _sequence(self, project: str | None, title: str, body: str, only: Only) -> Iterator[str]:
        # Two machines that each keep the same words for themselves must not arrive at one lesson.
        scoped = "\0".join((body, *only)) if any(only) else body
        return (self._ledger.current_generation(ids.lesson_id(project, title, scoped, number)) for number in count())

    def began_as(self, held: Lesson, title: str, body: str) -> bool:
        drafts = (init.draft for init in self._lessons.history(held.id)[0])
        wanted = ids.meaning_of(title), ids.meaning_of(body)
        return any((ids.meaning_of(each.title), ids.meaning_of(each.body)) == wanted for each in drafts)

    def reworded(self, project: str | None, title: str, body: str) -> Lesson | None:
        """The lesson that began with this text there, if it has been edited or moved since."""
        names = self.ids_of(project, title, body, lambda held: self.began_as(held, title, body))
        return next(iter(self._lessons.many(names)), None)

    def strangers(self, lesson: Lesson) -> list[Lesson]:
        """Other lessons in its family. The first release let imported ids that began alike make one."""
        others = [each for each in self._lessons.of_family(lesson.id) if each.id != lesson.id]
        own = self.beginnings(lesson) if others else set()
        return [each for each in others if own.isdisjoint(self.beginnings(each))]

    def beginnings(self, held: Lesson) -> set[tuple[str | None, str]]:
        return {self.beginning_of(init.draft) for init in self._lessons.history(held.id)[0]}

    def beginning_of(self, draft: Draft) -> tuple[str | None, str]:
        """Equal for all generations of a lesson."""
        return draft.project and self._projects.canonical(draft.project), ids.meaning_of(f"{draft.title}\n{draft.body}")
