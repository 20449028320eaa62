"""The shared tier: the few lessons that every conversation gets, because they are pinned or useful in several projects.

Membership follows from the records and the day alone, so it is the same on every device.
"""

from bisect import insort
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Literal

from reflectd.config.errors import ReflectdError
from reflectd.config.policy import Policy
from reflectd.store.days import day_of
from reflectd.store.lessons.queries import Lesson
from reflectd.store.model.strength import strength_on
from reflectd.store.store import Store
from reflectd.store.usage.shared_candidates import SharedCandidate

NEXT_SHOWN = 5
ROUNDING = 1e-5  # of strengths, generously

_Rank = tuple[float, str]  # the strength, negated, and the id: the least is the best

MarkChange = Literal["pin", "unpin", "drop", "undrop"]


@dataclass(frozen=True)
class SharedEntry:
    lesson: str
    reason: str


@dataclass(frozen=True)
class Tier:
    """The shared tier on one day."""

    members: tuple[SharedEntry, ...] = ()
    next: tuple[SharedEntry, ...] = ()  # qualified, but without a place
    dropped: tuple[str, ...] = ()

    @property
    def ids(self) -> frozenset[str]:
        return frozenset(entry.lesson for entry in self.members)


class SharedTier:
    """Computes the tier, and caches it until the day or a strength changes."""

    def __init__(self, store: Store, enabled: bool = True) -> None:
        self._store = store
        self.enabled = enabled
        self._chosen_at: tuple[int, int] | None = None
        self._tier = Tier()

    @property
    def ids(self) -> frozenset[str]:
        """The members as last computed, for callers that must not wait. May lag a write by a moment."""
        return self._tier.ids

    def current(self) -> Tier:
        today = day_of(self._store.clock())
        if self.enabled and self._chosen_at != (state := (self._store.strengths.revision, today)):
            self._tier, self._chosen_at = self._choose(today), state
        return self._tier

    def _choose(self, today: int) -> Tier:
        """Pinned lessons first, then the strongest that qualify.

        Near the cut-off, yesterday's members keep their place.
        """
        policy = self._store.policy.get()
        marked = self._store.sharing.marked()
        pins = [each.id for each in marked if each.mark == "pin"]
        pinned = pins[: min(policy.shared_max_pinned, policy.shared_max_entries)]
        places = policy.shared_max_entries - len(pinned)
        strongest = self._store.sharing.strongest(policy.shared_strength_floor)
        eligible = (each for each in strongest if each.mark != "drop" and each.id not in pinned)
        wanted = places + policy.shared_evict_slack + NEXT_SHOWN
        ranked = dict(islice(self._qualified(eligible, policy, today), wanted))

        near = list(ranked)[: places + policy.shared_evict_slack]
        yesterday = self._strict_top(pinned, places, policy, today - 1) if len(near) > places else set()
        selected = set(sorted(near, key=lambda lesson: lesson not in yesterday)[:places])
        staying = dict.fromkeys(near[places:], "; stays from yesterday")
        return Tier(
            (
                *(SharedEntry(lesson, "pinned") for lesson in pinned),
                *(
                    SharedEntry(lesson, why + staying.get(lesson, ""))
                    for lesson, why in ranked.items()
                    if lesson in selected
                ),
            ),
            (
                *(SharedEntry(lesson, why) for lesson, why in ranked.items() if lesson not in selected),
                *(
                    SharedEntry(pin, "pinned, but over shared_max_pinned")
                    for pin in pins
                    if pin not in {*pinned, *ranked}
                ),
            ),
            tuple(each.id for each in marked if each.mark == "drop"),
        )

    def _qualified(
        self, strongest_first: Iterable[SharedCandidate], policy: Policy, day: int
    ) -> Iterator[tuple[str, str]]:
        for each in strongest_first:
            projects = len(self._store.sharing.useful_in(each.id, day))
            if projects >= policy.shared_min_projects:
                yield each.id, f"useful in {projects} project{'s' * (projects != 1)}, strength {each.strength:g}"

    def _strict_top(self, pinned: list[str], places: int, policy: Policy, day: int) -> set[str]:
        """The lessons that would have had a place on an earlier day by rank alone."""
        sharing = self._store.sharing
        ranks: list[_Rank] = []

        def consider(each: SharedCandidate) -> None:
            if each.mark != "drop" and each.id not in pinned and (rank := self._rank_on(each, policy, day)):
                insort(ranks, rank)

        # Overnight a lesson loses one day's decay, and more only by a verdict.
        marked_down = set(sharing.marked_down_since(day + 1))
        for each in marked_down:
            consider(each)
        for each in sharing.strongest(policy.shared_strength_floor - policy.decay_per_day):
            if len(ranks) >= places and (not places or ranks[places - 1] < _best_rank_yesterday(each, policy)):
                break
            if each not in marked_down:
                consider(each)
        return {lesson for _, lesson in ranks[:places]}

    def _rank_on(self, lesson: SharedCandidate, policy: Policy, day: int) -> _Rank | None:
        """The lesson's rank on an earlier day, or None if it did not qualify."""
        if len(self._store.sharing.useful_in(lesson.id, day)) < policy.shared_min_projects:
            return None
        if lesson.strength >= max(policy.core_threshold, policy.shared_strength_floor) and lesson.last_day <= day:
            return -lesson.strength, lesson.id  # neither decay nor an event has touched it since
        life = self._store.strengths.life(lesson.id)
        strength = strength_on(life, policy, day)
        return (-strength, lesson.id) if life.born <= day and strength >= policy.shared_strength_floor else None


def _best_rank_yesterday(lesson: SharedCandidate, policy: Policy) -> _Rank:
    """The best rank that this lesson or any weaker one can have had yesterday, verdicts aside.

    Core lessons do not decay.
    """
    if lesson.strength > policy.core_threshold:
        return -lesson.strength, lesson.id
    return -min(lesson.strength + policy.decay_per_day + ROUNDING, policy.core_threshold), ""


def set_mark(store: Store, lesson: str, change: MarkChange) -> str:
    """Pin a lesson or keep it out. Returns the id that was marked: the survivor's, if the lesson has been merged."""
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
