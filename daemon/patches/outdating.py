"""Whether a patch still says what its lessons say.

The answer is worked out afresh each time and never stored, so it holds whichever device changed a lesson, and a
lesson that is put back as it was makes its patch good again.
"""

import hashlib
from collections.abc import Iterable

from reflectd.config.errors import ReflectdError
from reflectd.config.scope_words import described
from reflectd.daemon.patches.instruction_block import entry_for, key_of
from reflectd.store.lessons.queries import Lesson
from reflectd.store.local.patches import DraftedLesson, Patch
from reflectd.store.store import Store

OUTDATED = "outdated"  # shown in place of the recorded state

_REWORDED = "was reworded"
_MOVED = "was moved to another project"


class OutdatedPatch(ReflectdError):
    pass


def wording_of(lessons: Iterable[Lesson]) -> str:
    return hashlib.sha256("".join(sorted(map(entry_for, lessons))).encode()).hexdigest()


def as_drafted(lessons: Iterable[Lesson]) -> dict[str, DraftedLesson]:
    return {lesson.id: DraftedLesson(wording_of([lesson]), lesson.project) for lesson in lessons}


def why_outdated(store: Store, patch: Patch) -> str | None:
    """How the patch's lessons have changed, and what to do. None if the patch is current, or no longer open."""
    if not patch.is_open:
        return None
    changes, usable = [], []
    for lesson_id in patch.lessons:
        lesson = store.lessons.get(lesson_id)
        if change := _change(store, patch, lesson):
            changes.append(f"lesson {key_of(lesson_id)} {change}")
        if (
            lesson
            and (successor := store.lessons.get(lesson.superseded_by or lesson.survivor))
            and _is_proposable(successor)
        ):
            usable.append(store.lessons.short_id(successor.id))
    if not changes:
        return None
    remedy = f"Drop it with `reflectd patch reject {patch.id}`"
    if usable:
        words = " ".join([*dict.fromkeys(usable), *(["--enforce"] if patch.drafted_by_model else [])])
        remedy += f", and draft it again with `reflectd patch propose {words}`."
    else:
        remedy += ", or put the lesson back as it was. `reflectd patch propose` drafts a new patch."
    return f"Since this patch was drafted, {', and '.join(changes)}. {remedy}"


def check_current(store: Store, patch: Patch) -> None:
    if reason := why_outdated(store, patch):
        raise OutdatedPatch(f"Patch {patch.id} for {patch.checkout} is outdated. {reason}")


def _is_proposable(lesson: Lesson) -> bool:
    return lesson.is_live and not any(lesson.only)


def _change(store: Store, patch: Patch, lesson: Lesson | None) -> str | None:
    if lesson is None:
        return "was erased"
    if not lesson.is_live:
        phrases = {"proposed": "went back to review", "merged": "was merged into another"}
        return phrases.get(lesson.status, f"was {lesson.status}")
    if any(lesson.only):
        return f"was limited, and now holds {described(*lesson.only)}"
    if (drafted := patch.drafted_from.get(lesson.id)) is None:
        return _change_in_history(store, patch, lesson)
    if drafted.wording != wording_of([lesson]):
        return _REWORDED
    return _MOVED if lesson.project != (drafted.project and store.projects.canonical(drafted.project)) else None


def _change_in_history(store: Store, patch: Patch, lesson: Lesson) -> str | None:
    """For a patch of the first release, which has one hash for all its lessons and does not say where they were."""
    _, edits = store.lessons.history(lesson.id)
    # The hash alone would not do: that release escaped some text differently.
    was_edited = any("title" in edit.values or "body" in edit.values for edit in edits)
    if was_edited and wording_of(store.lessons.many(patch.lessons)) != patch.wording:
        return _REWORDED
    was_moved = any("project" in edit.values and edit.at >= patch.created_at for edit in edits)
    return _MOVED if was_moved and lesson.project != store.projects.canonical(patch.project) else None
