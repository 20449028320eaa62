"""Comparing the lessons that were learned, and what hooks said, with a project's labels."""

import math
import re
from collections import Counter

_ACTIVE = ("active", "core")
_BEFORE_A_LESSON_ID = re.compile(r"(?=\b[0-9a-f]{8}(?:[0-9a-f]{24})?\b)")
# A pipe, or a later command of a chain, can hide these behind exit status 0.
_HIDDEN_ERROR = re.compile(
    r"command not found|no matches found|unknown (?:flag|option|command)|unrecognized (?:option|argument|subcommand)",
    re.IGNORECASE,
)


def score(lessons, labels, conversations, note):
    """Counts for `summary`. `note` is given a line for each lesson, and for each label that was missed."""
    tally = Counter(conversations=len(conversations))
    tally.update(_count_replies(conversations))
    tally.update(_count_lessons(lessons, labels, note))
    by_name = {each.path.name: each for each in conversations}
    for label in (each for each in labels if each["tier"] == "keep"):
        fitting = [lesson for lesson in lessons if _lesson_says(lesson, label)]
        is_found = any(lesson["status"] in _ACTIVE for lesson in fitting)
        tally["keep"] += 1
        tally["keep, active"] += is_found
        tally["keep, active or proposed"] += is_found or any(lesson["status"] == "proposed" for lesson in fitting)
        tally.update(_count_appearances(label, {lesson["id"][:8] for lesson in fitting}, by_name))
        if not is_found:
            note(f"  missed   {label['kind']:11} x{len(label['seen'])} {label['title']}")
    return tally


def summary(tally):
    def share(part, whole):
        return f"{tally[part]}/{tally[whole]} ({tally[part] / max(tally[whole], 1):.0%})"

    count = max(tally["conversations"], 1)
    return (
        f"{tally['conversations']} conversations: found {share('keep, active', 'keep')}"
        f", with proposals {share('keep, active or proposed', 'keep')}"
        f"; right {share('active, labelled', 'active')}, proposals {share('proposed, labelled', 'proposed')}"
        f"; foreseen {share('repeats, foreseen', 'repeats')}"
        f"; asked {share('keep, asked for', 'keep')} at {tally['asks'] / count:.1f} asks"
        f" and {tally['characters'] / 4 / count:.0f} tokens a conversation"
        f"; stopped {tally['stopped, would have failed']} failing"
        f" and {tally['stopped, would have worked']} working commands"
    )


def _says(text, label):
    text = text.casefold()
    return all(any(term.casefold() in text for term in group) for group in label["terms"])


def _lesson_says(lesson, label):
    return _says(f"{lesson['title']}\n{lesson['body']}", label)


def _count_replies(conversations):
    tally = Counter()
    for reply in (reply for each in conversations for reply in each.replies):
        tally["characters"] += len(reply.text)
        tally["asks"] += "add_lesson" in reply.text
        if command := reply.stopped:
            has_failed = command.kind == "failure" or _HIDDEN_ERROR.search(command.output)
            tally["stopped, would have failed" if has_failed else "stopped, would have worked"] += 1
    return tally


def _count_lessons(lessons, labels, note):
    tally = Counter()
    taken = set()  # a label makes one lesson of each status right, so duplicates do not count
    for lesson in lessons:
        status = "active" if lesson["status"] in _ACTIVE else lesson["status"]
        fitting = [(status, label["title"]) for label in labels if _lesson_says(lesson, label)]
        free = [each for each in fitting if each not in taken]
        taken.update(free[:1])
        tally[status] += 1
        tally[f"{status}, labelled"] += bool(free)
        if status in ("active", "proposed"):
            note(f"  {status:8} {'labelled' if free else '?':8} {lesson['title']}")
    return tally


def _count_appearances(label, lesson_ids, conversations):
    """Whether the agent was asked for a lesson when it first came up, and was given it before it came up again."""
    tally, earliest = Counter(), {}
    for seen in sorted(label["seen"], key=lambda each: each["at"]):
        earliest.setdefault(seen["conversation"], seen["at"])
    appearances = [(conversations[name], at) for name, at in earliest.items()]

    first, at = appearances[0]
    until = min((event.at for event in first.events if event.kind == "person" and event.at > at), default=math.inf)
    tally["keep, asked for"] += any(at <= reply.at <= until and "add_lesson" in reply.text for reply in first.replies)

    known_since = min(conversation.events[-1].at for conversation, _ in appearances)
    for conversation, at in appearances:
        if conversation.events[0].at >= known_since:
            before = (reply.text for reply in conversation.replies if reply.at <= at)
            told = [part for text in before for part in _BEFORE_A_LESSON_ID.split(text)]
            tally["repeats"] += 1
            tally["repeats, foreseen"] += any(part[:8] in lesson_ids and _says(part, label) for part in told)
    return tally
