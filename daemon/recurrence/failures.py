"""Lessons from commands that keep failing. Error text is only ever quoted as evidence; titles come from commands."""

import re
from collections import Counter
from collections.abc import Sequence

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from reflectd.daemon.lessons.candidates import Candidate
from reflectd.daemon.lessons.evidence import EvidenceKind
from reflectd.daemon.lessons.triggers import body_of_cure
from reflectd.daemon.rules.command_fixes import FailedAttempt
from reflectd.daemon.text.command_patterns import RESERVED_NAME, shell_mistakes
from reflectd.daemon.text.failures import Cause
from reflectd.daemon.text.patterns import pattern
from reflectd.daemon.text.safety import is_unsafe
from reflectd.daemon.text.shell import Invocation, invocations, spellings_of_options
from reflectd.daemon.text.vocabulary import category_of, shortened, tools_in
from reflectd.store.lessons.upsert import CONVERSATION
from reflectd.store.local.sightings import Sighting
from reflectd.store.model.drafts import BY_RECURRENCE, BY_RULES, Draft, Source, Trigger
from reflectd.store.model.lesson_document import trigger_key
from reflectd.store.redaction import REDACTED

CONVERSATIONS = 2
MAX_COMMAND_CHARS = 140
TITLE_COMMAND_CHARS = 70
MAX_ERROR_CHARS = 160

# Other shell errors are typos, which no lesson prevents.
_SHELL_TITLES = {
    "no matches found": "Quote globs or use find: in this shell, a glob that matches nothing fails the command",
    "read-only variable": "Never name a shell variable `status` or `path`: this shell reserves them",
    "=": "Quote a separator such as `===`: this shell takes a word that starts with = for a program's path",
    "bad substitution": "Write portable shell: this shell lacks bash's parameter expansions",
    "event not found": "Put `!` in single quotes: this shell expands it",
}
_SHELL_MISTAKES = {
    "no matches found": ("option-glob", "query-glob", "bracket-glob"),
    "read-only variable": (RESERVED_NAME,),
    "=": ("equals",),
}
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
_HOME = re.compile(r"/(?:home|Users)/[^/\s]+(?=/)")


class FailureDetail(Struct, frozen=True):
    """What a failure's sighting stores."""

    signature: str
    cause: Cause
    name: str
    subject: str
    command: str
    error: str
    retry: str  # what worked afterwards
    cure: str  # a title, if that plainly cured it
    slip: str = ""  # the name of the shell mistake, if it was one
    unless: str = ""  # the variables and options that the retry added

    @property
    def rank(self) -> int:
        """How useful its retry is: 0 for none, 1 for an unsafe one, 2 for a safe one, and 3 for a cure."""
        return 0 if not self.retry else 1 if is_unsafe(self.retry) else 2 + bool(self.cure)


def failure_detail(attempt: FailedAttempt) -> FailureDetail | None:
    """The detail to store for a failed command, or None if no lesson could come of it."""
    failure, retry = attempt.failure, attempt.retry
    is_typo = failure.cause is Cause.SHELL and failure.subject not in _SHELL_TITLES
    if REDACTED in failure.call.name or not ((failure.is_notable and not is_typo) or (retry and retry.cure)):
        return None
    return FailureDetail(
        signature=failure.signature,
        cause=failure.cause,
        name=failure.call.name,
        subject=failure.subject,
        command=_shown(failure.call.text, MAX_COMMAND_CHARS),
        error=_shown(retry.error if retry and retry.cure else failure.error, MAX_ERROR_CHARS),
        # What is cut off a command may be what makes it unsafe.
        retry=_shown(retry.command, 10 * MAX_COMMAND_CHARS if is_unsafe(retry.command) else MAX_COMMAND_CHARS)
        if retry
        else "",
        cure=retry.cure if retry else "",
        slip=_shell_mistake(attempt),
        unless=_added(failure.call, retry.command) if retry else "",
    )


def _shell_mistake(attempt: FailedAttempt) -> str:
    possible = _SHELL_MISTAKES.get(attempt.failure.subject, ()) if attempt.failure.cause is Cause.SHELL else ()
    return next((name for name in possible if name in shell_mistakes(attempt.turn.text)), "")


def _added(failed: Invocation, retry: str) -> str:
    worked = next((call for call in invocations(retry) if call.name == failed.name), failed)
    variables = [f"{name}=" for name in worked.variables if name not in failed.variables]
    flags = [word.partition("=")[0] for word in worked.argv if re.fullmatch(r"--?[A-Za-z]\S*", word)]
    return " ".join([*variables, *(flag for flag in flags if flag not in spellings_of_options(failed.argv))])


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


def _shown(text: str, limit: int) -> str:
    plain = _HOME.sub("~", text).replace("\\\n", " ").replace("git -C . ", "git ").replace("`", "'")
    return shortened(" ".join(plain.split()), limit)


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
            return _SHELL_TITLES[seen.subject]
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
