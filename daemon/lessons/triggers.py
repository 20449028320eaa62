"""The failures that a lesson is about."""

import re

from reflectd.store.lessons.queries import Lesson
from reflectd.store.model.drafts import Trigger

# The first release has no triggers, and finds the error in these words. So they stay as they are.
_QUOTED_ERROR = re.compile(r"Otherwise it fails with: `([^`]+)`")
_NO_ERROR = "The command failed otherwise."


def body_of_cure(error: str) -> str:
    return f"Otherwise it fails with: `{error}`" if error else _NO_ERROR


def triggers_of(lesson: Lesson) -> tuple[Trigger, ...]:
    """For a lesson of the first release, or an imported one, as far as its text tells."""
    quoted = _QUOTED_ERROR.match(lesson.body)
    if lesson.content.triggers or not (quoted or lesson.body == _NO_ERROR):
        return lesson.content.triggers
    return tuple(Trigger(name, quoted[1] if quoted else "") for name in re.findall(r"`([^`]+)`", lesson.title) or [""])
