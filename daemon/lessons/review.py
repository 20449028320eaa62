"""The review queue: the questions that wait for the person, and carrying out their answers."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

from reflectd.config.errors import ReflectdError
from reflectd.daemon.lessons.candidates import HoldReason
from reflectd.daemon.lessons.clashes import versions_of
from reflectd.daemon.lessons.file_conflicts import FileConflicts
from reflectd.daemon.lessons.instruction_files import Line
from reflectd.daemon.lessons.scoping import are_from_different_packages, common_directory
from reflectd.daemon.lessons.undo import Reversal
from reflectd.store.lessons.queries import Lesson
from reflectd.store.model import ids
from reflectd.store.store import Store

Reason = Literal["proposal", "clash", "duplicate", "contradiction", "instruction_file", "missing_file", "superseded"]

_HOLDS = {
    HoldReason.WEAK: "It becomes active by itself if it comes up again.",
    HoldReason.UNSAFE: "It waits for you because it forces, skips, deletes or downloads something.",
    HoldReason.UNTRUSTED: "It waits for you because neither your words nor a command that ran bear it out.",
    HoldReason.BREAKS_RULE: "It waits for you because it goes against one of your rules.",
    HoldReason.GLOBAL: "It waits for you because it would hold in all projects.",
    HoldReason.SUPERSEDES: "It waits for you because it would replace another lesson.",
}


def why_held(lesson: Lesson) -> str | None:
    hold = lesson.content.hold
    if lesson.status != "proposed" or (hold == HoldReason.GLOBAL and lesson.project):
        return None
    return next((why for reason, why in _HOLDS.items() if reason == hold), None)


def is_superseded_unasked(lesson: Lesson) -> bool:
    """Whether a lesson that the person stated was superseded without their approval."""
    content = lesson.content
    return lesson.status == "superseded" and content.is_stated and not content.is_superseded_by_person


def are_unscoped_in_different_packages(one: Lesson, other: Lesson) -> bool:
    """Whether two lessons without a path scope were learned in different packages of a repository."""
    return not (one.only.path or other.only.path) and are_from_different_packages(
        one.content.sources, other.content.sources
    )


@dataclass(frozen=True)
class Question:
    """One item in the review queue."""

    reason: Reason
    lesson: Lesson
    other: Lesson | None = None  # the lesson that would take its place
    line: Line | None = None  # the line of an instruction file that contradicts it
    missing: str | None = None  # the file or script that it cites

    @property
    def revision(self) -> str:
        """Changes with whatever a person would base their answer on."""
        lessons = filter(None, (self.lesson, self.other))
        seen = [(each.id, each.title, each.body, each.project, each.only, each.content.clashes) for each in lessons]
        return ids.text_key(self.reason, repr(seen).encode(errors="replace").hex())


class Review:
    def __init__(self, store: Store, conflicts: FileConflicts) -> None:
        self._store = store
        self.conflicts = conflicts

    def questions(self, project: str | None = None) -> list[Question]:
        """All open questions: clashes first, then by the number of conversations in which the lesson came up."""
        lessons = self._store.lessons
        clashes = [Question("clash", lesson) for lesson in lessons.clashing() if project in (None, lesson.project)]
        proposals = [Question("proposal", lesson) for lesson in lessons.many(lessons.awaiting_review(project))]
        pairs = [
            Question(kind, lessons.find(lesson), lessons.find(other))
            for lesson, other, kind in self._store.suggestions.pending()
        ]
        pairs = [pair for pair in pairs if project in (None, pair.lesson.project)]
        paired = {pair.lesson.id for pair in pairs}
        pairs += [
            Question("instruction_file", lesson, line=line)
            for lesson, line in self.conflicts.current()
            if project in (None, lesson.project) and lesson.id not in paired
        ]
        paired = {pair.lesson.id for pair in pairs}
        pairs += [
            Question("missing_file", lesson, missing=cited)
            for lesson, cited in self.conflicts.outdated()
            if project in (None, lesson.project) and lesson.id not in paired
        ]
        pairs += [
            Question("superseded", lesson, lessons.get(lesson.superseded_by or ""))
            for lesson in lessons.superseded_unasked()
            if project in (None, lesson.project)
        ]
        # A decision names only the lesson, and goes to its clash. Its other question waits for that.
        clashing = {each.lesson.id for each in clashes}
        others = [each for each in (*pairs, *proposals) if each.lesson.id not in clashing]
        seen = lessons.conversation_counts(each.lesson.id for each in others)
        return [*clashes, *sorted(others, key=lambda each: -seen.get(each.lesson.id, 0))]

    def question_about(self, lesson: Lesson) -> Question | None:
        """The open question about one lesson, without building the whole queue."""
        lessons = self._store.lessons
        if lesson.content.clashes and lesson.status != "rejected":
            return Question("clash", lesson)
        if lesson.status == "proposed":
            return Question("proposal", lesson)
        if is_superseded_unasked(lesson):
            return Question("superseded", lesson, lessons.get(lesson.superseded_by or ""))
        for _, other, kind in self._store.suggestions.pending(lesson.id):
            return Question(kind, lesson, lessons.find(other))
        line, missing = self.conflicts.about(lesson)
        if line:
            return Question("instruction_file", lesson, line=line)
        return Question("missing_file", lesson, missing=missing) if missing else None

    def why_not_given(self, lesson: Lesson) -> str | None:
        """Why agents do not get a proposal, or a live lesson that a checkout's files disagree with."""
        line, missing = self.conflicts.about(lesson)
        if not (line or missing):
            return why_held(lesson)
        why = f"it contradicts {line.file}:{line.line}" if line else f"the checkout no longer has {missing}"
        return f"It is withheld from agents, since {why}. Accepting, editing, moving or pinning it ends that."

    def count(self) -> int:
        lessons = self._store.lessons
        unproposed = {each.id for each in lessons.clashing() if each.status != "proposed"}
        paired = {each.lesson for each in self._store.suggestions.pending()}
        contradicted = {lesson.id for lesson, _ in (*self.conflicts.current(), *self.conflicts.outdated())}
        superseded = {lesson.id for lesson in lessons.superseded_unasked()}
        return len(unproposed | paired | contradicted | superseded) + len(lessons.awaiting_review())

    def check_open(self, lesson: Lesson, reason: Reason | None, revision: str | None = None) -> Question:
        """The question that the person saw, or an error if it has changed.

        Otherwise a late answer could be applied to another question: "keep both" would reject the lesson.
        """
        question = self.question_about(lesson)
        if question is None or reason not in (None, question.reason):
            raise ReflectdError(f"That question about “{lesson.title}” has been settled meanwhile.")
        if revision not in (None, question.revision):
            raise ReflectdError(f"“{lesson.title}” has changed since you read it. Read it again, and then decide.")
        return question

    def accept(self, lesson: Lesson, keep: int | None = None) -> Reversal | None:
        """Activate a proposal, carry out a suggestion, or settle a clash (for version `keep`, else as shown)."""
        editor, suggestions = self._store.editor, self._store.suggestions
        if lesson.content.clashes:
            self._settle_clash(lesson, keep)
        elif keep is not None:
            raise ReflectdError(f"Lesson {lesson.id[:8]} has no clashing edits to choose from. Leave out --keep.")
        elif lesson.status in ("merged", "superseded"):
            editor.accept_supersession(lesson.id)  # restoring it would have a second "accept" undo the first
        elif not lesson.is_live:
            editor.restore(lesson.id)
        elif pending := suggestions.pending(lesson.id):
            retire = editor.merge if pending[0].kind == "duplicate" else editor.supersede
            retire(lesson.id, pending[0].other, by_person=True)
            suggestions.close(lesson.id)
            return partial(suggestions.add, pending[0])
        else:
            editor.confirm(lesson.id)
        return None

    def reject(self, lesson: Lesson, retire: bool = False) -> Reversal | None:
        """Turn down the suggestion about a lesson, which keeps both.

        With no suggestion, or `retire`, reject the lesson.
        """
        suggestions = self._store.suggestions
        if not retire and lesson.superseded_by and is_superseded_unasked(lesson):
            self._store.editor.restore(lesson.id)
            return self._keep_both(lesson, self._store.lessons.find(lesson.superseded_by), are_opposed=True)
        if retire or not (lesson.is_live and suggestions.was_questioned(lesson.id)):
            self._store.editor.reject(lesson.id)
            return None
        if pending := suggestions.pending(lesson.id):
            return self._keep_both(lesson, self._store.lessons.find(pending[0].other), pending[0].kind != "duplicate")
        raise ReflectdError(
            f"The suggestion about lesson {lesson.id[:8]} is settled already, and the lesson stays. "
            "To reject the lesson itself, add --retire."
        )

    def answer(self, question: Question, accept: bool, keep: int | None = None) -> Reversal | None:
        """As `accept` and `reject`, for a question that is known to be open."""
        if accept:
            return self.accept(question.lesson, keep)
        return self.reject(question.lesson, retire=question.other is None and question.reason != "superseded")

    def dismiss(self, question: Question) -> Reversal | None:
        """Close a question in the way that gives agents no lesson that they do not get already."""
        return self.answer(question, accept=question.reason in ("clash", "superseded"))

    def _keep_both(self, one: Lesson, other: Lesson, are_opposed: bool) -> Reversal:
        """Record that two lessons are distinct.

        Opposite rules from different packages are each limited to their own.
        """
        self._store.suggestions.declare_distinct(one.id, other.id)
        for lesson in (one, other) if are_opposed and are_unscoped_in_different_packages(one, other) else ():
            self._store.editor.edit(lesson.id, only=lesson.only._replace(path=common_directory(lesson.content.sources)))
        return partial(self._store.suggestions.reopen, one.id, other.id)

    def _settle_clash(self, lesson: Lesson, keep: int | None) -> None:
        chosen = {name: getattr(lesson.content, name) or "" for name in lesson.content.clashes}
        if keep is not None:
            versions = versions_of(lesson)
            if not 1 <= keep <= len(versions):
                raise ReflectdError(f"The lesson has {len(versions)} versions, so --keep cannot be {keep}.")
            chosen |= {name: version.text for name, version in versions[keep - 1].fields.items()}
        self._store.editor.edit(
            lesson.id,
            title=chosen.get("title"),
            body=chosen.get("body"),
            category=chosen.get("category"),
            project=chosen.get("project"),
        )
