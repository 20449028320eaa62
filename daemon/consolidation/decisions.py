"""Merging or superseding two lessons, or suggesting that for review where it is not safe to do automatically."""

from collections.abc import Sequence

from reflectd.config.replies.jobs import ConsolidationSummary
from reflectd.daemon.lessons.scoping import are_from_different_packages
from reflectd.daemon.text.comparison import compare, differ_in_values
from reflectd.store.lessons.queries import Lesson
from reflectd.store.lessons.suggestions import Doubt, Suggestion
from reflectd.store.lessons.upsert import last_stated
from reflectd.store.model.drafts import BY_PERSON
from reflectd.store.store import Store


def precedence(lesson: Lesson) -> tuple[bool, bool, bool, float, str]:
    """A sort key that puts a merge's survivor first. It is the same on every device, so concurrent runs agree."""
    content = lesson.content
    return lesson.project is not None, lesson.is_local, content.method != BY_PERSON, content.created, lesson.id


def may_correct(one: Lesson, other: Lesson) -> bool:
    """Whether one may be a correction of the other, so that no merge can be trusted to keep it."""
    texts = (f"{lesson.title}\n{lesson.body}" for lesson in (one, other))
    return compare(one.title, other.title).is_opposed or differ_in_values(*texts)


class Decisions:
    """Applies the merges and supersessions of one run, and counts them."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.counts: ConsolidationSummary = {"merged": 0, "superseded": 0, "suggested": 0}

    def merge(self, group: Sequence[Lesson]) -> None:
        """Merge duplicates into the group's global lesson. Without one, each project keeps a lesson of its own."""
        ranked = sorted(group, key=precedence)
        for duplicate in ranked:
            survivor = next(
                each for each in ranked if each.project in (None, duplicate.project) and each.only == duplicate.only
            )
            if not self._is_open(duplicate, survivor):
                continue
            if may_correct(duplicate, survivor):
                self.suggest(duplicate, survivor, "contradiction")
            else:
                self._store.editor.merge(duplicate.id, survivor.id)
                self.counts["merged"] += 1

    def supersede(self, old: Lesson, new: Lesson) -> None:
        # A project may have its own way, which does not outdate a global lesson, nor the other way round.
        if old.project != new.project or not self._is_open(old, new):
            return
        is_apart = are_from_different_packages(old.content.sources, new.content.sources)
        if old.content.method == BY_PERSON or last_stated(old) > last_stated(new) or is_apart:
            self.suggest(old, new, "contradiction")
        else:
            self._store.editor.supersede(old.id, new.id, at=last_stated(new))
            self.counts["superseded"] += 1

    def suggest(self, one: Lesson, other: Lesson, kind: Doubt) -> None:
        if kind == "duplicate":
            kept, retired = sorted((one, other), key=precedence)
        elif one.project == other.project:
            retired, kept = sorted((one, other), key=lambda lesson: (last_stated(lesson), lesson.id))
        else:
            return
        if self._is_open(retired, kept):
            self.counts["suggested"] += self._store.suggestions.add(Suggestion(retired.id, kept.id, kind))

    def _is_open(self, retired: Lesson, kept: Lesson) -> bool:
        """Whether `kept` may replace `retired`: neither has changed, and nobody has undone this step or kept both."""
        if retired.id == kept.id or kept.project not in (None, retired.project):
            return False
        # Lessons of different scopes neither repeat nor contradict each other, and a local one retires no shared one.
        if retired.only != kept.only or (kept.is_local and not self._store.locality.keeps([retired.id])):
            return False
        for lesson in (retired, kept):
            now = self._store.lessons.get(lesson.id)
            if not (now and now.is_live and (now.title, now.body) == (lesson.title, lesson.body)):
                return False
        _, edits = self._store.lessons.history(retired.id)
        undone = any(kept.id in (edit.values.get("merged_into"), edit.values.get("superseded_by")) for edit in edits)
        return not (undone or self._store.suggestions.are_distinct(retired.id, kept.id))
