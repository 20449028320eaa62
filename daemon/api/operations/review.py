"""Operations that `review/undo` can take back: answers to the review queue, and changes to many lessons at once."""

from dataclasses import dataclass

from reflectd.config import routes
from reflectd.config.errors import ReflectdError
from reflectd.config.replies.lessons import DecisionJson, LessonJson, LineJson, QuestionJson, TitleJson
from reflectd.daemon.api.rpc import Endpoint
from reflectd.daemon.lessons.presentation import Presenter
from reflectd.daemon.lessons.project_scope import ProjectLookup
from reflectd.daemon.lessons.review import Question, Reason, Review, are_unscoped_in_different_packages, why_held
from reflectd.daemon.lessons.scoping import common_directory
from reflectd.daemon.lessons.undo import PER_STEP, Decision, Reversal, UndoHistory
from reflectd.daemon.runtime.pacing import in_steps
from reflectd.store.lessons.editor import Editor
from reflectd.store.lessons.queries import Lessons


@dataclass(frozen=True)
class ReviewOperations:
    _lessons: Lessons
    _review: Review
    _history: UndoHistory
    _lookup: ProjectLookup
    _presenter: Presenter

    def endpoints(self) -> list[Endpoint]:
        return [
            Endpoint(routes.REVIEW_QUEUE, self.queue),
            Endpoint(routes.REVIEW_DECIDE, self.decide),
            Endpoint(routes.REVIEW_ANSWER, self.answer),
            Endpoint(routes.REVIEW_UNDO, self.undo),
        ]

    async def queue(self, project: str | None = None, cwd: str = "", limit: int | None = None) -> list[QuestionJson]:
        conflicts = self._review.conflicts
        conflicts.note_directory(await self._lookup.resolve(None, cwd), cwd)
        await conflicts.refresh()
        questions = self._review.questions(await self._lookup.resolve(project, cwd) if project else None)[:limit]
        shown = self._presenter.lessons(question.lesson for question in questions)
        seen = self._lessons.conversation_counts(question.lesson.id for question in questions)
        return [
            {
                **lesson,
                "review": question.reason,
                "revision": question.revision,
                "conversations": seen.get(question.lesson.id, 0),
                "clashes": self._presenter.clashes(question.lesson),
                "line": _line(question),
                "missing": question.missing,
                "held": why_held(question.lesson),
                "other": self._presenter.lesson(question.other) if question.other else None,
                "replaces": self._replaced_by(question),
                "packages": _packages(question),
            }
            for question, lesson in zip(questions, shown, strict=True)
        ]

    def _replaced_by(self, question: Question) -> list[TitleJson]:
        """What accepting a proposal would retire."""
        old = self._lessons.many(question.lesson.content.supersedes if question.reason == "proposal" else ())
        return [{"id": each.id, "title": each.title} for each in old if each.is_live]

    async def decide(
        self,
        lessons: list[str],
        accept: bool,
        keep: int | None = None,
        asked: Reason | None = None,
        retire: bool = False,
    ) -> list[LessonJson]:
        """`asked` is the kind of question that the person saw. If that has changed, nothing is decided."""
        find = self._lessons.find
        found = [find(lesson).id async for step in in_steps(lessons, PER_STEP) for lesson in step]

        def decide(lesson: str) -> Reversal | None:
            if asked:
                self._review.check_open(find(lesson), asked)
            return self._review.accept(find(lesson), keep) if accept else self._review.reject(find(lesson), retire)

        decision = await self._history.carry_out(found, decide, stops_at_refusal=True)
        if decision.refusals:
            done = f" The first {len(decision.changes):,} were decided." if decision.changes else ""
            raise ReflectdError(decision.refusals[0] + done)
        return [lesson async for part in self._presenter.in_parts(found) for lesson in part]

    async def answer(self, seen: dict[str, str], accept: bool | None, keep: int | None = None) -> DecisionJson:
        """`seen` has the revision of each question as the person read it. An `accept` of null dismisses them."""

        def decide(lesson: str) -> Reversal | None:
            question = self._review.check_open(self._lessons.find(lesson), None, seen[lesson])
            return self._review.dismiss(question) if accept is None else self._review.answer(question, accept, keep)

        return await decision_json(await self._history.carry_out(list(seen), decide), self._presenter)

    async def undo(self, decision: str | None = None) -> DecisionJson:
        return await decision_json(await self._history.undo(decision), self._presenter)


async def decision_json(decision: Decision, presenter: Presenter) -> DecisionJson:
    lessons = [lesson async for part in presenter.in_parts(decision.lessons) for lesson in part]
    return {"decision": decision.id, "lessons": lessons, "refusals": decision.refusals}


def _line(question: Question) -> LineJson | None:
    line = question.line
    return {"file": line.file, "line": line.line, "text": line.text} if line else None


def _packages(question: Question) -> list[str] | None:
    """Where two opposite rules were said, if keeping both would confine them there."""
    if question.reason == "duplicate" or not (
        question.other and are_unscoped_in_different_packages(question.lesson, question.other)
    ):
        return None
    return [common_directory(each.content.sources) for each in (question.lesson, question.other)]


@dataclass(frozen=True)
class BulkOperations:
    _editor: Editor
    _history: UndoHistory
    _lookup: ProjectLookup
    _presenter: Presenter

    def endpoints(self) -> list[Endpoint]:
        return [
            Endpoint(routes.BULK_RETIRE, self.retire),
            Endpoint(routes.BULK_RESTORE, self.restore),
            Endpoint(routes.BULK_MOVE, self.move),
        ]

    async def retire(self, lessons: list[str]) -> DecisionJson:
        return await decision_json(await self._history.carry_out(lessons, self._editor.reject), self._presenter)

    async def restore(self, lessons: list[str]) -> DecisionJson:
        return await decision_json(await self._history.carry_out(lessons, self._editor.restore), self._presenter)

    async def move(self, lessons: list[str], project: str | None) -> DecisionJson:
        """With no project, they become global."""
        owner = await self._lookup.resolve(project, register=True) if project else None

        def move(lesson: str) -> None:
            self._editor.edit(lesson, project=owner or "")

        return await decision_json(await self._history.carry_out(lessons, move), self._presenter)
