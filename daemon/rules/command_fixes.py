"""Finding the retry that worked after a command failed, and whether its change was clearly the fix (a "cure").

A similar command that works proves little: the agent may have edited a file in between. It is a cure only if the two
differ in one respect that the error points at. Titles are made from commands alone, never from their output.
"""

import re
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from msgspec import Struct

from reflectd.daemon.history.conversation import Role, Turn
from reflectd.daemon.text.failures import Cause, Failure, diagnose, failed, output_lines, stopping_lessons
from reflectd.daemon.text.patterns import pattern, unwrapped
from reflectd.daemon.text.shell import Invocation, invocations, is_machine_specific
from reflectd.daemon.text.vocabulary import ALTERNATIVE_TOOLS
from reflectd.store.redaction import REDACTED

# A retry comes within this many commands of its failure.
MAX_DISTANCE = 6
SHARED_WORDS = 0.5

_NOT_LOADED = unwrapped(
    r"""no module named|ImportError|cannot find (?:module|package)|cannot load such file|could not find gem|LoadError
    |ClassNotFound|NoClassDefFound|shared (?:object|librar)|library not loaded|pkg-config|not found"""
)
# A package manager that finds itself in another one's project.
_WRONG_MANAGER = unwrapped(
    r"""EUNSUPPORTEDPROTOCOL|externally-managed|packageManager|only-allow|configured to use
    |(?:please|must) use \W?(?:pnpm|yarn|bun|npm)"""
)
# Variables that cure an error which does not name them.
_CURES = (
    (pattern(r"\w*(?:PATH|LIB|_HOME|ROOT)$"), _NOT_LOADED),
    (pattern(r"NODE_OPTIONS$|\w+_OPTS$"), "out of memory|OutOfMemory|ERR_OSSL"),
    (pattern(r"LANG$|LC_\w+$|PYTHON(?:UTF8|IOENCODING)$"), r"Unicode\w+Error|locale|byte sequence"),
    (pattern(r"\w*CACHE\w*$"), "cache.*(?:denied|not permitted|read-only)"),
)
# Of the other programs that ran in between, only these are taken for the remedy.
_SETS_UP = pattern(r"\b(?:install|sync|ci|build|generate|migrate|fetch|tidy|init|setup|trust|login|start|up)\b")
_TRANSIENT = pattern(r"ECONN|EADDRINUSE|already in use|connection (?:refused|reset)|try again|rate limit|timed out")
_ONLY_CHANGES_OUTPUT = pattern(r"\w*(?:DEBUG|VERBOSE|TRACE|LOG|COLOR|PAGER)\w*$|-(?:v+|q|-verbose|-quiet|-help)$")
_LAUNCHER = re.compile(
    r"""(?:(?:uv|poetry|pipenv|pdm|hatch|pixi|rye|conda|mise|bundle|pnpm|npm|yarn|direnv|nix|devbox|asdf)
    (?:\ (?:run|exec|x|develop)(?:\ \S+){0,3})?|npx|bunx|uvx|xvfb-run|fvm|\S*python[\d.]*\ -m|bash|sh
    |docker[\ -]compose\ (?:exec|run)(?:\ \S+){1,3})""",
    re.VERBOSE,
)


class Retry(Struct, frozen=True):
    """A command that worked after a failure."""

    command: str  # the part of the command line that worked
    cure: str = ""  # a title, if the change plainly cured the failure
    error: str = ""  # the line of the failure's output that shows so


class _Change(NamedTuple):
    """A difference between a failed command and its retry."""

    title: str
    sign: str  # a pattern for what the output must say, if this change is the cure


@dataclass(eq=False, slots=True)
class FailedAttempt:
    """A failed command, and what is known so far about its retry."""

    turn: Turn
    failure: Failure
    number: int
    retry: Retry | None = None
    is_latest: bool = True  # no other command has run since
    between: str = ""  # the latest other command that worked since


class Step(NamedTuple):
    """A turn and, for a command, the failure that it was or the earlier ones that it resolved."""

    turn: Turn
    failed: FailedAttempt | None = None
    resolved: Sequence[FailedAttempt] = ()  # the earlier failures that this command retried successfully


class RetryFinder:
    """Pairs one conversation's failures with their retries. Paths in `directory` become relative, to be portable."""

    def __init__(self, directory: str = "") -> None:
        self._directory = (
            re.compile(rf"{re.escape(directory)}(?:/(?=\S)|(?P<bare>/?)(?![\w.-]))") if len(directory) > 1 else None
        )
        self._open: deque[FailedAttempt] = deque(maxlen=MAX_DISTANCE)
        self._commands = 0

    def observe(self, turn: Turn) -> Step:
        if turn.role is not Role.COMMAND or stopping_lessons(turn):
            return Step(turn)
        self._commands += 1
        while self._open and self._commands - self._open[0].number > MAX_DISTANCE:
            self._open.popleft()
        if failed(turn):
            for attempt in self._open:
                attempt.is_latest = False
            if failure := diagnose(self._relative(turn), turn.redacted_output):
                self._open.append(FailedAttempt(turn, failure, self._commands))
            return Step(turn, self._open[-1] if failure else None)
        resolved = [attempt for attempt in self._open if _is_resolved(attempt, invocations(self._relative(turn)))]
        for attempt in resolved:
            self._open.remove(attempt)
        return Step(turn, resolved=resolved)

    def _relative(self, turn: Turn) -> str:
        text = turn.redacted_text
        return self._directory.sub(lambda path: "" if path["bare"] is None else ".", text) if self._directory else text


def _is_resolved(attempt: FailedAttempt, calls: Sequence[Invocation]) -> bool:
    """Whether one of these successful calls retries the attempt. Records the retry on the attempt."""
    old = attempt.failure.call
    attempt.retry = next(filter(None, (_cure(attempt, call) for call in calls)), None)
    for call in () if attempt.retry else calls:
        if _is_alike(attempt.failure, call):
            is_changed = (call.argv, call.variables) != (old.argv, old.variables)
            # If the same command works, the remedy is what ran in between, or something that no command shows.
            attempt.retry = Retry(call.text if is_changed else attempt.between and f"{attempt.between} && {call.text}")
            break
        may_help = call.program == old.program or _SETS_UP.search(" ".join(call.argv[:4]))
        if may_help and not call.only_reports and call.text not in attempt.turn.text:
            attempt.between = call.text
    attempt.is_latest = False
    return attempt.retry is not None


def _is_alike(failure: Failure, new: Invocation) -> bool:
    old = failure.call
    if failure.cause is Cause.MISSING_PROGRAM:
        is_same_job = new.program != old.program and not new.only_reports
    else:
        is_same_job = new.name == old.name and not (failure.cause is Cause.BAD_OPTION and len(new.argv) == 1)
    if not is_same_job or "--help" in new.argv:
        return False
    before, after = (set(re.findall(r"[\w.-]+", " ".join(call.argv[1:]))) for call in (old, new))
    if failure.cause in (Cause.ENVIRONMENT, Cause.MISSING_MODULE):  # that other tests pass says nothing of these
        return before <= after and all(word.startswith("-") for word in after - before)
    return len(before & after) >= SHARED_WORDS * len(before) and (bool(before) or new.name == old.name)


def _cure(attempt: FailedAttempt, new: Invocation) -> Retry | None:
    old = attempt.failure.call
    is_same = _operands(old) == _operands(new)
    change = (
        _setup_change(attempt, new)
        if is_same
        else _tool_change(attempt.failure, new) or _flag_change(attempt.failure, new)
    )
    lines = [attempt.failure.error, *reversed(output_lines(attempt.turn.redacted_output))] if change else []
    error = next(filter(pattern(change.sign).search, lines), "") if change else ""
    return Retry(new.text, change.title, error) if change and error else None


def _setup_change(attempt: FailedAttempt, new: Invocation) -> _Change | None:
    """The change, if the retry adds a variable or sources a file."""
    old, failure = attempt.failure.call, attempt.failure
    added = {
        name: value
        for name, value in sorted(new.variables.items())
        if old.variables.get(name) != value and not _ONLY_CHANGES_OUTPUT.match(name)
    }
    if added:
        signs = [*map(_word, added), *(sign for known, sign in _CURES if any(map(known.match, added)))]
        # With no command between the two and no fault in the code to repair, only the variable can be the cure.
        if (
            attempt.is_latest
            and failure.cause in (Cause.OTHER, Cause.ENVIRONMENT)
            and not _TRANSIENT.search(failure.error)
        ):
            signs.append(re.escape(failure.error))
        settings = " and ".join(_setting(name, value) for name, value in added.items())
        return _Change(f"Run `{new.name}` with {settings}", "|".join(signs))
    is_sourced = new.sourced and not old.sourced and not is_machine_specific(new.sourced)
    return _Change(f"Run `source {new.sourced}` before `{new.name}`", _NOT_LOADED) if is_sourced else None


def _setting(name: str, value: str) -> str:
    if REDACTED in value or is_machine_specific(value):
        return f"{name} set"
    return f'{name}="{value}"' if " " in value else f"{name}={value}"


def _tool_change(failure: Failure, new: Invocation) -> _Change | None:
    """The change, if the retry uses a launcher or an alternative program."""
    program, *arguments = _operands(failure.call)
    words = _operands(new)
    # A script that is given inline is seldom the same twice, so its first argument has to do.
    cut = next((at for at in range(1, len(words) + 1) if words[at : at + 1] == arguments[:1]), 0)
    replacement = " ".join(words[:cut])
    if replacement in ("", program) or replacement.startswith("/") or is_machine_specific(replacement):
        return None
    if words[cut - 1].rpartition("/")[2] == program and (cut == 1 or _LAUNCHER.fullmatch(" ".join(words[: cut - 1]))):
        sign = rf"{_NOT_LOADED}|{_WRONG_MANAGER}|{_word(program)}.*permission denied"
        return _Change(f"Run `{program}` as `{replacement}`", sign)
    base = replacement.rpartition("/")[2]
    is_variant = re.fullmatch(rf"g?{re.escape(program)}[\d.]*w?", base.replace(" ", "-"))
    if not (is_variant or any({program, base} <= row for row in ALTERNATIVE_TOOLS)):
        return None
    # BSD and GNU tools share a name but not their options.
    fault = r".*(?:not found|illegal|invalid)" if replacement == f"g{program}" else r".*not found"
    sign = rf"{_word(program)}{fault}|not found: {_word(program)}|{_WRONG_MANAGER}"
    return _Change(f"Use {replacement}, never {program}", sign)


def _flag_change(failure: Failure, new: Invocation) -> _Change | None:
    """The change, if the retry adds or replaces one flag."""
    if new.name != failure.call.name or new.program == "git":  # git's hints are about the moment
        return None
    old_flags, new_flags = _flags(failure.call), _flags(new)
    added = [flag for flag in new_flags if flag not in old_flags]
    removed = [flag for flag in old_flags if flag not in new_flags]
    if len(added) == 1 and failure.cause is Cause.BAD_OPTION and removed == [failure.subject]:
        return _Change(f"Run `{new.name}` with {added[0]}, never {removed[0]}", re.escape(failure.error))
    if len(added) != 1 or removed or not set(_operands(failure.call)) <= set(new.argv):
        return None
    asks = rf"\b(?:use|pass\w*|try|add|specify|requires?|missing|re-?run)\b.*{_word(added[0])}"
    return _Change(f"Run `{new.name}` with {new_flags[added[0]]}", asks)


def _flags(call: Invocation) -> dict[str, str]:
    """Each flag's name, and the flag as written with a short value that follows it."""
    argv = _operands(call)
    flags = {}
    for word, following in zip(argv, (*argv[1:], ""), strict=True):
        if re.match(r"--?[A-Za-z]", word):
            has_value = "=" not in word and re.fullmatch(r"\w[\w,.=:-]{0,30}", following)
            flags[word.partition("=")[0]] = f"{word} {following}" if has_value else word
    return flags


def _operands(call: Invocation) -> list[str]:
    """The command without the flags that only change how much it prints."""
    return [
        call.argv[0],
        *(word for word in call.argv[1:] if not (word[:1] == "-" and _ONLY_CHANGES_OUTPUT.match(word))),
    ]


def _word(text: str) -> str:
    return rf"(?<!\w){re.escape(text)}(?![\w-])"
