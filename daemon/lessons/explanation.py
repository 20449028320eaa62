"""Why a lesson has the strength and the status that it has, in plain words."""

from reflectd.config.policy import Policy
from reflectd.store.days import day_of, iso_day
from reflectd.store.lessons.queries import Lesson
from reflectd.store.model.events import Action
from reflectd.store.model.strength import MAX_STRENGTH, Life, steps
from reflectd.store.store import Store


def explain(store: Store, lesson: Lesson) -> list[str]:
    policy, life = store.policy.get(), store.standings.life(lesson.survivor)
    walk = list(steps(life, policy, day_of(store.clock())))
    counts = [sum(step.counts[action] for step in walk) for action in Action]
    lines = [f"Started at {policy.base_strength:g} on {iso_day(walk[0].day)}."]
    lines += _event_lines(counts, policy)
    if decayed := sum(step.decayed for step in walk):
        days = "day" if policy.decay_clock == "calendar" else "day on which an agent worked without being shown it"
        lines.append(f"Lost {decayed:g} to decay: {policy.decay_per_day:g} for each {days}.")
    if any(step.strength in (0, MAX_STRENGTH) for step in walk):
        lines.append(f"Strength stays between 0 and {MAX_STRENGTH:g}.")
    if merged := store.lessons.merged_into(lesson.id):
        lines.append(f"This includes the events of {', '.join(other.id[:8] for other in merged)}, merged into it.")
    return [*lines, _outlook(lesson, life, policy)]


def _times(count: int) -> str:
    return {1: "once", 2: "twice"}.get(count, f"{count} times")


def _event_lines(counts: list[int], policy: Policy) -> list[str]:
    ceiling = policy.base_strength + policy.useful_bonus
    wording = {
        Action.USEFUL: f"Judged useful {{}} (+{policy.useful_bonus:g} each).",
        Action.NOT_USEFUL: f"Judged not useful {{}} (-{policy.not_useful_penalty:g} each).",
        Action.LEARNED: f"Came up again in another conversation {{}} (+{policy.reoccurrence_bonus:g} each).",
        Action.RETRIEVE: f"Read by an agent {{}} (+{policy.retrieval_bump:g} each, but not beyond {ceiling:g}).",
        Action.RESTORE: f"Restored or accepted {{}}, which lifts it to at least {policy.base_strength:g}.",
        Action.INJECT: "Shown to an agent {}.",
    }
    return [text.format(_times(counts[action])) for action, text in wording.items() if counts[action]]


def _outlook(lesson: Lesson, life: Life, policy: Policy) -> str:
    short = lesson.id[:8]
    undo = f"`reflectd restore {short}` brings it back."
    retired = {
        "proposed": f"It is a proposal, so agents do not get it until `reflectd review accept {short}`.",
        "rejected": f"It was rejected, so agents do not get it. {undo}",
        "merged": f"It was merged into {lesson.survivor[:8]}, whose strength this is. {undo}",
        "superseded": f"It was superseded by {(lesson.superseded_by or '')[:8]}. {undo}",
        "archived": f"Below {policy.archive_threshold:g} it is archived: findable, but not injected. {undo}",
        "core": f"At {policy.core_threshold:g} or more it is a core memory, and does not decay.",
    }
    if lesson.status in retired:
        return retired[lesson.status]
    core = f"It becomes a core memory at {policy.core_threshold:g}"
    if life.by_person:
        return f"A person wrote it, so it does not decay. {core}."
    if lesson.content.mark == "pin":
        return f"It is pinned, so it is never archived. {core}."
    return f"{core}, and is archived below {policy.archive_threshold:g}."
