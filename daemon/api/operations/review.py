"""Operations on the review queue."""

from collections.abc import Sequence

from reflectd.config.errors import ReflectdError
from reflectd.daemon.lessons.presentation import Json, Presenter
from reflectd.daemon.lessons.project_scope import Scopes
from reflectd.daemon.lessons.review import Question, Reason, Review, are_each_of_a_package, why_held
from reflectd.daemon.lessons.scoping import said_in
from reflectd.daemon.runtime.pacing import in_steps
from reflectd.store.store import Store

DECIDED_PER_STEP = 5


class ReviewOperations:
    def __init__(self, store: Store, review: Review, scopes: Scopes, presenter: Presenter) -> None:
        self._store = store
        self._review = review
        self._scopes = scopes
        self._presenter = presenter

    async def queue(self, project: str | None = None, cwd: str = "", limit: int | None = None) -> list[Json]:
        conflicts = self._review.conflicts
        conflicts.note_directory(await self._scopes.resolve(None, cwd), cwd)
        await conflicts.refresh()
        questions = self._review.questions(await self._scopes.resolve(project, cwd) if project else None)[:limit]
        shown = self._presenter.lessons(question.lesson for question in questions)
        return [
            lesson
            | {
                "review": question.reason,
                "clashes": self._presenter.clashes(question.lesson),
                "line": question.line,
                "missing": question.missing,
                "held": why_held(question.lesson),
                "other": question.other and self._presenter.lesson(question.other),
                "packages": _packages(question),
            }
            for question, lesson in zip(questions, shown, strict=True)
        ]

    async def decide(
        self,
        lessons: list[str],
        accept: bool,
        keep: int | None = None,
        asked: Reason | None = None,
        retire: bool = False,
    ) -> list[Json]:
        """`asked` is the question that the person saw."""
        found = [
            self._store.lessons.find(lesson).id async for step in in_steps(lessons, DECIDED_PER_STEP) for lesson in step
        ]
        done = 0
        async for step in in_steps(found, DECIDED_PER_STEP):
            try:
                self._decide(step, accept, keep, asked, retire)
            except ReflectdError as error:
                raise ReflectdError(f"{error} The first {done:,} were decided.") if done else error from None
            done += len(step)
        return [lesson async for part in self._presenter.in_parts(found) for lesson in part]

    def _decide(self, step: Sequence[str], accept: bool, keep: int | None, asked: Reason | None, retire: bool) -> None:
        with self._store.database.transaction():
            for lesson in list(map(self._store.lessons.find, step)):
                if asked:
                    self._review.check_open(lesson, asked)
                if accept:
                    self._review.accept(lesson, keep)
                else:
                    self._review.reject(lesson, retire)


def _packages(question: Question) -> list[str] | None:
    """Where two opposite rules were said, if keeping both would confine them there."""
    if question.reason == "duplicate" or not (
        question.other and are_each_of_a_package(question.lesson, question.other)
    ):
        return None
    return [said_in(each.content.sources) for each in (question.lesson, question.other)]
