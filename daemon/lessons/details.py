"""Gathering everything that `reflectd show` says about one lesson."""

import os
import shlex
from dataclasses import dataclass

from reflectd.config.replies.lessons import HistoryJson, LessonDetailJson, TitleJson, TranscriptJson, TriggerJson
from reflectd.daemon.history.conversation import Conversation
from reflectd.daemon.history.decoding import decoded
from reflectd.daemon.hosts.registry import ADAPTERS
from reflectd.daemon.lessons.arming import ArmingStatus, arming_status, uses_of
from reflectd.daemon.lessons.explanation import explain
from reflectd.daemon.lessons.presentation import Presenter, stop_counts_json
from reflectd.daemon.lessons.review import Review
from reflectd.daemon.lessons.triggers import CommandTrigger, command_triggers
from reflectd.store.days import iso_day
from reflectd.store.lessons.queries import Lesson
from reflectd.store.local.command_uses import LATEST_USES
from reflectd.store.local.read_progress import ReadProgress
from reflectd.store.store import Store

RELATED_SHOWN = 5


@dataclass(frozen=True)
class LessonDetails:
    _store: Store
    _presenter: Presenter
    _review: Review
    _guard_mode: str

    def of(self, lesson: Lesson, project: str | None, *, with_history: bool) -> LessonDetailJson:
        """`project` is the caller's. The triggers of a global lesson are judged by how they fared there."""
        store, presenter = self._store, self._presenter
        history: HistoryJson = self._history(lesson) if with_history else {}
        return {
            **presenter.lesson(lesson),
            "explanation": explain(store, lesson),
            "conversations": store.lessons.conversation_count(lesson.survivor),
            "triggers": [self._trigger(each, lesson, lesson.project or project) for each in command_triggers(lesson)],
            "transcripts": transcripts_of(store.reading, lesson),
            "held": self._review.why_not_given(lesson),
            "clashes": presenter.clashes(lesson),
            "successor": self._successor(lesson),
            "related": [
                {**presenter.lesson(other), "through": through}
                for other, through in store.graph.related(lesson.id, lesson.content, RELATED_SHOWN).items()
            ],
            "devices": {source.device: presenter.device(source.device) for source in lesson.content.sources},
            **history,
        }

    def _history(self, lesson: Lesson) -> HistoryJson:
        device = self._presenter.device
        return {
            "history": self._presenter.history(lesson.id),
            "events": [
                {"day": iso_day(use.day), "action": use.action.name.lower(), "device": device(use.device)}
                for use in self._store.lessons.uses(lesson.survivor)
            ],
        }

    def _successor(self, lesson: Lesson) -> TitleJson | None:
        """The lesson that it was merged into or superseded by."""
        other = self._store.lessons.get(lesson.survivor if lesson.survivor != lesson.id else lesson.superseded_by or "")
        return {"id": other.id, "title": other.title} if other else None

    def _trigger(self, trigger: CommandTrigger, lesson: Lesson, project: str | None) -> TriggerJson:
        found = arming_status(self._store, trigger, lesson, project)
        uses = uses_of(self._store.command_uses, self._store.projects, trigger, project)
        if not lesson.is_live:
            found = ArmingStatus(False, f"the lesson is {lesson.status}")
        elif self._guard_mode != "stop" and found.is_armed:
            found = ArmingStatus(False, f'guard.mode is "{self._guard_mode}"')
        return {
            "command": trigger.text,
            "origin": trigger.origin,
            "armed": found.is_armed,
            "reason": found.reason,
            "latest_uses": ["failed" if use.failure else "worked" for use in uses[:LATEST_USES]],
            **stop_counts_json(self._store.stops.counts(lesson.id, trigger.text)),
        }


def transcripts_of(reading: ReadProgress, lesson: Lesson) -> dict[str, TranscriptJson]:
    """The host, path and resume command of each source whose file still exists, by the source's id."""
    found: dict[str, TranscriptJson] = {}
    for source in lesson.content.sources:
        conversation = decoded(reading.header(source.id), Conversation)
        if conversation and os.path.exists(conversation.path):
            host = conversation.layout.host
            resume = shlex.join(ADAPTERS[host].resume_command(conversation.id))
            # Some agents look for a conversation only among those of the present directory.
            enter = f"cd {shlex.quote(conversation.directory)} && " if os.path.isdir(conversation.directory) else ""
            found[source.id] = {"host": host, "path": conversation.path, "resume": enter + resume}
    return found
