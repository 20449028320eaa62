"""Recording an agent's verdicts. One may arrive both live and in a transcript, but counts only once."""

from collections import Counter
from collections.abc import Iterable, Sequence

from reflectd.store.days import day_of
from reflectd.store.lessons.queries import UnknownLesson
from reflectd.store.model.events import Action
from reflectd.store.store import Store

# Shorter, and an id that a model made up would too often be the start of a real one.
MIN_ID_CHARS = 6


def lesson_named(store: Store, name: str) -> str | None:
    """The id that a model or a plugin meant, which may be shortened, bracketed, or of a purged generation."""
    name = name.strip(" []")
    if len(name) < MIN_ID_CHARS:
        return None
    try:
        return store.lessons.find(store.ledger.current_generation(name)).id
    except UnknownLesson:
        return None


def judged(
    store: Store, useful: Iterable[str], not_useful: Iterable[str]
) -> tuple[list[tuple[str, Action]], list[str]]:
    """The verdicts on lessons that exist, and the names that match none. A lesson rated both ways gets no verdict."""
    named = [(name, Action.USEFUL) for name in useful] + [(name, Action.NOT_USEFUL) for name in not_useful]
    found = [(name, lesson_named(store, name), action) for name, action in named]
    verdicts = list(dict.fromkeys((lesson, action) for _, lesson, action in found if lesson))
    times_judged = Counter(lesson for lesson, _ in verdicts)
    verdicts = [(lesson, action) for lesson, action in verdicts if times_judged[lesson] == 1]
    return verdicts, [name for name, lesson, _ in found if not lesson]


def record_live(
    store: Store, verdicts: Sequence[tuple[str, Action]], conversation: str | None, project: str | None
) -> int:
    with store.database.transaction():
        for lesson, action in verdicts:
            store.deliveries.note_live_verdict(lesson, action, conversation or "")
        return store.usage.record(verdicts, conversation, project)


def record_from_transcript(
    store: Store, verdicts: Sequence[tuple[str, Action]], conversations: Sequence[str], project: str, at: float
) -> None:
    """Record the verdicts that were not counted live.

    `conversations` has the id that they are credited to, and then the subagent's own, if any.
    """
    fresh = []
    for lesson, action in verdicts:
        survivor = store.lessons.find(lesson).survivor
        came_live = store.deliveries.claim_live_verdict(lesson, action, conversations[-1], at)
        came_live = came_live or _claim_unnoted_live_verdict(store, lesson, action, conversations[-1], at)
        if not (came_live or any(action in store.usage.actions_in(survivor, each) for each in conversations)):
            fresh.append((lesson, action))
    store.usage.record(fresh, conversations[0], project, day_of(at))


def _claim_unnoted_live_verdict(store: Store, lesson: str, action: Action, conversation: str, at: float) -> bool:
    """Match a verdict to an anonymous live one. After a recovery only the usage event of that one is left."""
    anonymous = store.usage.actions_in(store.lessons.find(lesson).survivor, store.usage.stand_in(day_of(at)))
    if action not in anonymous or store.deliveries.has_live_verdict(lesson, action, day_of(at)):
        return False
    store.deliveries.note_live_verdict(lesson, action, conversation, at)
    return True
