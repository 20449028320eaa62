"""Strength as a pure function of a lesson's events, the policy and the day.

Decay is computed and never written, so that five devices do not decay a lesson five times.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import starmap
from typing import Literal, NamedTuple

from reflectd.config.policy import Policy
from reflectd.store.model.events import Action

MAX_STRENGTH = 100.0

Tier = Literal["core", "active", "archived"]

_ACTIONS = len(Action)
_INJECT, _LEARNED = int(Action.INJECT), int(Action.LEARNED)  # an enum's members are slow to look up
_QUIET_DAY = (0,) * _ACTIONS


@dataclass(frozen=True)
class Life:
    born: int
    by_person: bool
    events: Sequence[tuple[int, int]]  # (day, action): one for each conversation and action
    active_days: Sequence[int]  # in order; the days on which an agent worked in the lesson's project

    @property
    def last_day(self) -> int:
        return max(self.born, max(self.events, default=(0, 0))[0])


class Step(NamedTuple):
    day: int
    decayed: float  # since the previous step
    counts: Sequence[int]  # that day's events by Action; LEARNED counts reoccurrences only
    strength: float


def steps(life: Life, policy: Policy, today: int, also: Iterable[int] = ()) -> Iterator[Step]:
    """The birth, each day with events, each of the days `also`, and today."""
    return starmap(Step, _walk(life, policy, today, also))


def _walk(
    life: Life, policy: Policy, today: int, also: Iterable[int]
) -> Iterator[tuple[int, float, Sequence[int], float]]:
    # Plain tuples, and no arithmetic on a day that changes nothing: this runs for every day of every lesson.
    # Born in the future, by a wrong clock: it counts as born today, so it is neither hidden nor aged.
    born = min(life.born, today)
    counts = _counts_by_day(life.events, born, today)
    strength, previous = policy.base_strength, born
    for day in sorted({born, today, *counts, *(day for day in also if born < day < today)}):
        seen = counts.get(day, _QUIET_DAY)
        decayed = 0.0
        if day > born and not life.by_person and 0 < strength < policy.core_threshold:
            days = days_that_count(life.active_days, policy, previous, day, injected=seen[_INJECT] > 0)
            decayed = min(strength, days * policy.decay_per_day)
        if decayed or day == born or sum(seen) != seen[_INJECT]:
            strength = _after_events(strength - decayed, seen, policy)
        previous = day
        yield day, decayed, seen, strength


def strength_on(life: Life, policy: Policy, day: int) -> float:
    *_, last = _walk(life, policy, day, ())
    return Step(*last).strength


def tier(strength: float, policy: Policy, pinned: bool = False) -> Tier:
    if strength >= policy.core_threshold:
        return "core"
    return "archived" if strength < policy.archive_threshold and not pinned else "active"


def _counts_by_day(events: Sequence[tuple[int, int]], born: int, today: int) -> dict[int, list[int]]:
    counts: dict[int, list[int]] = {}
    for day, action in events:
        if day <= today and action < _ACTIONS:
            counts.setdefault(day if day > born else born, [0] * _ACTIONS)[action] += 1
    if learned := [day for day, seen in counts.items() if seen[_LEARNED]]:
        counts[min(learned)][_LEARNED] -= 1
    return counts


def days_that_count(active_days: Sequence[int], policy: Policy, after: int, day: int, injected: bool = False) -> int:
    if policy.decay_clock == "calendar":
        return day - after
    last = day - 1 if injected else day
    return bisect_right(active_days, last) - bisect_right(active_days, after)


def before_bonuses(strength: float, seen: Sequence[int], policy: Policy) -> tuple[float, float, float]:
    """The strength after a day's restoring, then after the lift out of the archive, then after its readings."""
    reoccurred, _, retrieved, useful, _, restored = seen
    accepted = max(strength, policy.base_strength) if restored else strength
    lifted = max(accepted, policy.archive_threshold) if useful or reoccurred else accepted
    ceiling = policy.base_strength + policy.useful_bonus
    return accepted, lifted, max(lifted, min(lifted + retrieved * policy.retrieval_bump, ceiling))


def _after_events(strength: float, seen: Sequence[int], policy: Policy) -> float:
    reoccurred, _, _, useful, not_useful, _ = seen
    strength = before_bonuses(strength, seen, policy)[-1]
    strength += useful * policy.useful_bonus + reoccurred * policy.reoccurrence_bonus
    strength -= not_useful * policy.not_useful_penalty
    # Rounded, so that thirty steps of 0.1 land on a threshold and not beside it.
    return round(min(max(strength, 0.0), MAX_STRENGTH), 6)
