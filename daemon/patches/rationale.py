"""CANDIDATE.md: why a patch is proposed."""

from collections.abc import Iterator

from reflectd.daemon.lessons.explanation import explain
from reflectd.daemon.lessons.rendering import inert
from reflectd.store.lessons.queries import Lesson
from reflectd.store.local.patches import Patch
from reflectd.store.model.events import Action
from reflectd.store.store import Store


def rationale(store: Store, patch: Patch) -> str:
    """The text of CANDIDATE.md, which says why a patch is proposed."""
    what = "A model drafted this check" if patch.drafted_by_model else "It writes these lessons down"
    lines = [f"# Patch {patch.id}", "", f"{what}, in {', '.join(patch.files)}.", ""]
    for lesson in store.lessons.many(patch.lessons):
        lines += _case_for(store, lesson)
    return inert("\n".join(lines))


def _case_for(store: Store, lesson: Lesson) -> Iterator[str]:
    yield from (f"## {' '.join(lesson.title.split())}", "", f"Lesson {lesson.id}, strength {lesson.strength:g}.", "")
    yield from (*(f"> {line}" for line in lesson.body.splitlines()), "", "### Evidence", "")
    for source in lesson.content.sources:
        yield f"- {source.type} {source.id}" + (f": “{' '.join(source.quote.split())}”" if source.quote else "")
    if not lesson.content.sources:
        yield f"- None is recorded. Its method is “{lesson.content.method}”."
    actions = [use.action for use in store.lessons.uses(lesson.survivor)]
    yield from ("", "### Verdicts", "")
    yield f"{actions.count(Action.USEFUL)} useful, {actions.count(Action.NOT_USEFUL)} not useful."
    yield from ("", " ".join(explain(store, lesson)), "")
