"""Why a lesson has the strength and the status that it has, in plain words."""

from collections import defaultdict
from collections.abc import Sequence

from reflectd.config.policy import Policy
from reflectd.store.days import day_of, iso_day
from reflectd.store.lessons.queries import Lesson
from reflectd.store.model.events import Action
from reflectd.store.model.strength import MAX_STRENGTH, Life, Step, before_bonuses, steps
from reflectd.store.store import Store


def explain(store: Store, lesson: Lesson) -> list[str]:
    policy, life = store.policy.get(), store.strengths.life(lesson.survivor)
    walk = list(steps(life, policy, day_of(store.clock())))
    lines = [f"Started at {policy.base_strength:g} on {iso_day(walk[0].day)}.", *terms(walk, policy)]
    if merged := store.lessons.merged_into(lesson.id):
        lines.append(f"This includes the events of {', '.join(other.id[:8] for other in merged)}, merged into it.")
    return [*lines, _outlook(lesson, life, policy)]


def _times(count: int) -> str:
    return {1: "once", 2: "twice"}.get(count, f"{count} times")


def terms(walk: Sequence[Step], policy: Policy) -> list[str]:
    """One line for each contribution to the strength. The amounts add up from the base strength to the current one."""
    counts = [sum(step.counts[action] for step in walk) for action in Action]
    learned, shown, read, useful, not_useful, restored = counts
    amounts = _amounts(walk, policy)
    base, threshold, ceiling = (
        policy.base_strength,
        policy.archive_threshold,
        policy.base_strength + policy.useful_bonus,
    )
    days = "day" if policy.decay_clock == "calendar" else "day on which an agent worked without being shown it"
    lines = {
        "useful": useful and f"Judged useful {_times(useful)} (+{policy.useful_bonus:g} each)",
        "not useful": not_useful and f"Judged not useful {_times(not_useful)} (-{policy.not_useful_penalty:g} each)",
        "learned": learned
        and f"Came up again in another conversation {_times(learned)} (+{policy.reoccurrence_bonus:g} each)",
        "lifted": amounts["lifted"] and f"Lifted out of the archive, to {threshold:g}, before a bonus",
        "read": read
        and f"Read by an agent {_times(read)} (+{policy.retrieval_bump:g} each, but not beyond {ceiling:g})",
        "restored": restored and f"Restored or accepted {_times(restored)}, which lifts it to at least {base:g}",
        "decay": amounts["decay"] and f"Decayed by {policy.decay_per_day:g} for each {days}",
        "bounds": amounts["bounds"] and f"Strength stays between 0 and {MAX_STRENGTH:g}",
    }
    counted = [f"{line}: {amounts[term]:+g}." for term, line in lines.items() if line]
    return [*counted, f"Shown to an agent {_times(shown)}."] if shown else counted


def _amounts(walk: Sequence[Step], policy: Policy) -> dict[str, float]:
    totals: defaultdict[str, float] = defaultdict(float)
    before = policy.base_strength
    for step in walk:
        accepted, lifted, read = before_bonuses(before - step.decayed, step.counts, policy)
        day = {
            "decay": -step.decayed,
            "restored": accepted - (before - step.decayed),
            "lifted": lifted - accepted,
            "read": read - lifted,
            "useful": step.counts[Action.USEFUL] * policy.useful_bonus,
            "learned": step.counts[Action.LEARNED] * policy.reoccurrence_bonus,
            "not useful": -step.counts[Action.NOT_USEFUL] * policy.not_useful_penalty,
        }
        for term, amount in (day | {"bounds": step.strength - before - sum(day.values())}).items():
            totals[term] += amount
        before = step.strength
    return {term: round(amount, 4) for term, amount in totals.items()}


def _outlook(lesson: Lesson, life: Life, policy: Policy) -> str:
    short = lesson.id[:8]
    undo = f"`reflectd restore {short}` brings it back."
    retired = {
        "proposed": f"It is a proposal, so agents do not get it until `reflectd review accept {short}`.",
        "rejected": f"It was rejected, so agents do not get it. {undo}",
        "merged": f"It was merged into {lesson.survivor[:8]}, whose strength this is. {undo}",
        "superseded": f"It was superseded by {(lesson.superseded_by or '')[:8]}. {undo}",
        "archived": f"Below {policy.archive_threshold:g} it is archived: findable, but not injected. {undo}",
        "core": f"At {policy.core_threshold:g} or more it is a core lesson, and does not decay.",
    }
    if lesson.status in retired:
        return retired[lesson.status]
    core = f"It becomes a core lesson at {policy.core_threshold:g}"
    if life.by_person:
        return f"A person wrote it, so it does not decay. {core}."
    if lesson.content.mark == "pin":
        return f"It is pinned, so it is never archived. {core}."
    return f"{core}, and is archived below {policy.archive_threshold:g}."
