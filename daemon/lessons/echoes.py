"""An agent that repeats a lesson it was given has not found it again."""

from collections.abc import Iterable

from reflectd.daemon.text.contradiction import contradicts
from reflectd.store.lessons.queries import Lesson
from reflectd.store.model.events import Action
from reflectd.store.search.terms import query_terms, rough_stem
from reflectd.store.store import Store

SHARED_WORDS = 0.75


def echoed_lesson(store: Store, conversations: Iterable[str], title: str, held: Iterable[Lesson] = ()) -> Lesson | None:
    """The lesson, given to one of these conversations, that `title` only repeats. `held` are known to say the same."""
    conversations = set(conversations)
    for lesson in held:
        for conversation in conversations:
            if store.usage.actions_in(lesson.survivor, conversation) & {Action.INJECT, Action.RETRIEVE}:
                return lesson
    given = store.lessons.many({lesson for each in conversations for lesson in store.deliveries.given(each)})
    return next((lesson for lesson in given if _repeats(title, lesson)), None)


def _repeats(title: str, lesson: Lesson) -> bool:
    said = _stems(title)
    known = _stems(f"{lesson.title} {lesson.body}")
    return bool(said) and len(said & known) >= SHARED_WORDS * len(said) and not contradicts(title, lesson.title)


def _stems(text: str) -> set[str]:
    return set(map(rough_stem, query_terms(text)))
