"""Pinning a lesson into the shared tier, or keeping it out."""

from typing import Literal

from reflectd.config.errors import ReflectdError
from reflectd.store.lessons.queries import Lesson
from reflectd.store.store import Store

MarkChange = Literal["pin", "unpin", "drop", "undrop"]


def set_mark(store: Store, lesson: str, change: MarkChange) -> str:
    """Returns the id that was marked: that of the survivor, if the lesson has been merged."""
    found = store.lessons.find(store.lessons.find(lesson).survivor)
    if change == "pin":
        _check_pinnable(store, found)
    if change in ("pin", "drop"):
        store.editor.mark(found.id, "pin" if change == "pin" else "drop")
    elif found.content.mark == change.removeprefix("un"):
        store.editor.mark(found.id, "")
    return found.id


def _check_pinnable(store: Store, lesson: Lesson) -> None:
    short, limit = lesson.id[:8], store.policy.get().shared_max_pinned
    if not (lesson.is_live or lesson.status == "archived"):
        raise ReflectdError(f"Lesson {short} is {lesson.status}. Run `reflectd restore {short}` first.")
    if any(lesson.only) or store.locality.keeps([lesson.id]):
        why = "has a scope" if any(lesson.only) else "is kept on this machine"
        raise ReflectdError(
            f"Lesson {short} {why}, and the shared tier goes to every conversation on every machine. "
            "If you wrote or accepted it, it is among the opening notes already."
        )
    pins = {each.id for each in store.sharing.marked() if each.mark == "pin"}
    if lesson.id not in pins and len(pins) >= limit:
        raise ReflectdError(f"{limit} lessons may be pinned (shared_max_pinned). `reflectd shared unpin` one first.")
