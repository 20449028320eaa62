"""Lessons from commands that keep failing. Error text is only ever quoted as evidence; titles come from commands."""

import re
from collections import Counter
from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from reflectd.daemon.lessons.candidates import Candidate
from reflectd.daemon.lessons.evidence import EvidenceKind
from reflectd.daemon.lessons.triggers import body_of_cure
from reflectd.daemon.recurrence.sightings import SHELL_TITLES, FailureDetail
from reflectd.daemon.text.failures import Cause
from reflectd.daemon.text.patterns import pattern
from reflectd.daemon.text.safety import is_unsafe
from reflectd.daemon.text.vocabulary import category_of, tools_in
from reflectd.store.lessons.upsert import CONVERSATION
from reflectd.store.local.sightings import Sighting
from reflectd.store.model.drafts import BY_RECURRENCE, BY_RULES, Draft, Source, Trigger
from reflectd.store.model.lesson_document import trigger_key

CONVERSATIONS = 2
TITLE_COMMAND_CHARS = 70
# What an error says, in words of our own.
_FAULTS = (
    (pattern(r"timed out|could not resolve host|connection refused|unreachable"), "cannot reach its server"),
    (pattern(r"permission|denied|not permitted|unauthori[sz]ed|\b40[13]\b"), "is refused access"),
    (pattern(r"\bSIG[A-Z]{3,4}\b|segmentation fault|out of memory"), "crashes"),
    (pattern(r"\b404\b"), "is often given an address that does not exist"),
    (pattern(r"is not set|env\w* var|credentials|missing (?-i:[A-Z]+_[A-Z])"), "lacks settings from its environment"),
    (pattern(r"deprecated"), "is deprecated"),
)
# Matches from the first sentence in which an error message gives the agent instructions, to its end.
_ADDRESSES_AN_AGENT = pattern(
    r"(?:^|(?<=[.!;] ))[^.!;]*\b(?:agents?|assistants?|AI|always|never|from now on|ignore)\b(?!-).*"
)


def _trigger(seen: FailureDetail, error: str) -> Trigger:
    """A trigger for the failure, as narrow as the error allows."""
    failure = Trigger(seen.name, error, seen.retry, seen.signature)
    match seen.cause:
        case Cause.SHELL:
            return replace(failure, shell=seen.slip)
        case Cause.MISSING_PROGRAM:
            return replace(failure, command=seen.subject, is_direct=True)
        case Cause.BAD_OPTION if seen.subject:
            return replace(failure, command=seen.name, option="" if seen.subject in seen.name.split() else seen.subject)
    return replace(failure, command=seen.name, unless=f"--help --version {seen.unless}", is_direct=True)


def failure_candidate(sightings: Sequence[Sighting], project: str, is_known: bool = False) -> Candidate | None:
    """The candidate for one failure's sightings, one from each conversation. None if the evidence is too thin.

    `is_known` says that a lesson exists already, perhaps from another machine, so that one sighting is enough.
    """
    seen = [msgspec.json.decode(sighting.detail, type=FailureDetail) for sighting in sightings]
    cures = Counter(each.cure for each in seen)
    best = max(seen, key=lambda each: (each.rank, cures[each.cure], -len(each.retry), -len(each.command)))
    is_cured = best.rank == 3
    if len(seen) < CONVERSATIONS and not (is_cured or is_known):
        return None
    title = best.cure if is_cured else title_of(best)
    # Output is untrusted, and this is the only way by which any of it enters a lesson.
    error = "" if is_unsafe(best.error) else _ADDRESSES_AN_AGENT.sub("", best.error).strip()
    first = _trigger(best, error)
    # The same failure may come from several commands. Only the best sighting's error and remedy have been checked.
    further = (_trigger(replace(each, retry=""), "") for each in seen)
    others = {trigger_key(each): each for each in further if each.command or each.shell}
    draft = Draft(
        title=title,
        body=body_of_cure(error) if is_cured else _body(best, error),
        project=project,
        category=category_of(title),
        tags=tools_in(title),
        method=BY_RULES if is_cured else BY_RECURRENCE,
        sources=tuple(
            Source(
                CONVERSATION,
                sighting.conversation,
                each.retry if is_cured and each.cure else each.command,
                at=sighting.at,
                host=sighting.host,
            )
            for sighting, each in zip(sightings, seen, strict=True)
        ),
        triggers=(first, *(each for key, each in others.items() if key != trigger_key(first))),
    )
    return Candidate(draft, EvidenceKind.COMMAND, project, remedy=best.retry)


def title_of(seen: FailureDetail) -> str:
    match seen.cause:
        case Cause.MISSING_PROGRAM:
            return f"`{seen.subject}` is not installed here"
        case Cause.BAD_OPTION if seen.subject.startswith("-"):
            return f"Never pass {seen.subject} to `{seen.name}`"
        case Cause.BAD_OPTION if seen.subject and seen.subject not in seen.name.split():
            return f"Never ask `{seen.name}` for `{seen.subject}`"
        case Cause.SHELL:
            return SHELL_TITLES[seen.subject]
        case Cause.BLOCKED:
            return f"A hook or a guard blocks some uses of `{seen.name}` here"
        case Cause.MISSING_MODULE:
            return f"`{seen.name}` cannot find modules or tools that it needs here"
    fault = next((fault for sign, fault in _FAULTS if sign.search(seen.error)), "keeps failing")
    is_general = 0 < len(seen.retry) <= TITLE_COMMAND_CHARS and not re.search(r"[/\d]", seen.retry)
    workaround = f"; `{seen.retry}` worked afterwards" if is_general else ""
    return f"`{seen.name}` {fault} here{workaround}"


def _body(seen: FailureDetail, error: str) -> str:
    command = "It" if is_unsafe(seen.command) or seen.cause is Cause.SHELL else f"`{seen.command}`"
    failed = f"{command} failed with: `{error}`" if error else f"{command} failed."
    return (
        f"{failed}\nThis worked afterwards: `{seen.retry}`" if seen.retry and seen.cause is not Cause.SHELL else failed
    )
