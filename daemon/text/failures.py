"""Whether a command failed, which part of it did, and why, as far as its output tells."""

import re
from enum import StrEnum

from msgspec import Struct

from reflectd.config.hosts import STOP_SENTENCE
from reflectd.daemon.history.conversation import Turn
from reflectd.daemon.text.patterns import PrefilteredPattern, pattern
from reflectd.daemon.text.shell import TRIVIAL_PROGRAMS, Invocation, invocations, spellings_of_options
from reflectd.store.plain_text import without_terminal_codes

# Only this much of the start and of the end of an output is read.
END_CHARS = 2_000
MAX_ERROR_CHARS = 200
SIGNATURE_WORDS = 10


class Cause(StrEnum):
    """Why a command failed."""

    MISSING_PROGRAM = "missing_program"
    BAD_OPTION = "bad_option"
    SHELL = "shell"  # the shell refused the line: a glob, a quote, a reserved name
    BLOCKED = "blocked"  # by a hook or a sandbox
    MISSING_MODULE = "missing_module"
    ENVIRONMENT = "environment"  # a test or a build lacked a service, a setting or a permission
    OTHER = "other"
    # These two say nothing about later work.
    WORK_IN_PROGRESS = "work_in_progress"  # a test, a linter or a compiler found fault with the code
    ANSWER = "answer"  # "there is no such file", "there is nothing to commit"


class Failure(Struct, frozen=True):
    """The diagnosis of a failed command."""

    call: Invocation  # the part of the command line that is to blame
    cause: Cause
    error: str  # one line of the output
    subject: str = ""  # the program, option or module that the error names

    @property
    def is_notable(self) -> bool:
        """Whether the failure could recur in later work, and so may deserve a lesson."""
        return self.cause not in (Cause.WORK_IN_PROGRESS, Cause.ANSWER)

    @property
    def signature(self) -> str:
        """A key that is equal for the same mistake in any conversation. Stripped, since the store would trim it."""
        return self._signature().strip()

    def _signature(self) -> str:
        match self.cause:
            case Cause.MISSING_PROGRAM:
                return f"{self.cause} {self.subject}"
            case Cause.BAD_OPTION if self.subject:
                return f"{self.cause} {self.call.program} {self.subject}"
            case Cause.MISSING_MODULE:
                # A program run by its bare name misses every module for the same reason (it is the system's copy, or
                # nothing is installed), so the module's name is left out.
                is_bare = self.call.argv[0] == self.call.program and self.call.argv[1:2] != ("run",)
                return f"{self.cause} {self.call.program} {'' if is_bare else self.subject}"
            case Cause.ENVIRONMENT:
                return f"{self.cause} {self.call.program} {_masked(self.error)}"
            case Cause.SHELL:
                return f"{self.cause} {self.subject}"
            case Cause.BLOCKED:
                return f"{self.cause} {' '.join(_masked(_reason_for_block(self.error)).split()[:2])}"
        return f"{self.call.name}: {_masked(self.error)}"


ERROR_LINE = PrefilteredPattern(
    r"""error|exception|fatal|fail|panic|not found|no such|no module|not set|unset|undefined|unknown|invalid
    |unrecogni[sz]ed|missing|required?|cannot|can't|could not|couldn't|denied|refused|must |unbound|illegal
    |timed out|not permitted|not allowed|rejected|abort|deprecated"""
)
# Lines that appear only when something went wrong. They reveal a failure whose exit code a pipe has hidden.
_SURE_FAILURE = re.compile(
    r"""command\ not\ found|^\S{1,80}:\ (?:\d+:\ )?\S{1,80}:\ not\ found$
    |^(?:\w{1,40}Error|Error|error|fatal)(?:\[\w+\])?:\s|^(?:---\ )?FAIL(?:ED)?\b|^npm\ (?:ERR!|error)
    |^\S{0,40}:?\ ?(?:unknown|unrecognized|illegal|invalid)\ (?:flag|option)
    |^(?:zsh|\(eval\)):(?:\w+:)?\d*:?\ |^\S*python[\d.]*:\ No\ module\ named""",
    re.VERBOSE,
)
# A prefilter: every match of `_SURE_FAILURE` contains one of these strings.
_SIGNS = ("not found", "rror", "fatal", "FAIL", "ERR!", " flag", " option", "zsh:", "(eval):", "No module")
_PASSED = pattern(r"^\W*(?:ok\b|PASS(?:ED)?$|\d+ pass|all \w+ passed|tests?:? +\d+ passed|test result: ok|0 fail)")
_SOME_FAILED = pattern(r"\b[1-9]\d* (?:tests? )?(?:fail|error)|^\W*FAIL")
_SHOWS_TEXT = pattern(r"git (?:log|show|diff|grep|blame)|gh (?:\w+ (?:view|diff)|api)|\w+ logs|curl|journalctl")

_NAME = r"""['"`‘]?(?P<subject>[\w./+@-]{1,60}?)['"`’]?"""
_CAUSES = tuple(
    (cause, pattern(source))
    for cause, source in (
        (Cause.BLOCKED, r"hook (?:blocking )?error\b|\bblocked by\b|^blocked:"),
        (Cause.MISSING_PROGRAM, rf"command not found: {_NAME}$"),
        (Cause.MISSING_PROGRAM, rf"(?:^|: ){_NAME}: (?:command )?not found$"),
        (Cause.MISSING_PROGRAM, rf"\bcommand {_NAME} not found"),
        (Cause.MISSING_PROGRAM, rf"^{_NAME} is not recognized as"),
        (Cause.BAD_OPTION, r"(?:illegal|invalid|unknown|unrecognized) option -- '?(?P<subject>\w)'?$"),
        (
            Cause.BAD_OPTION,
            r"""(?:(?:unknown|unrecogni[sz]ed|invalid|unexpected|no such|bad) (?:\w+ )?(?:flag|option|argument|switch)s?
            |flag provided but not defined)(?::? ['"`‘]?(?P<subject>-{0,2}[A-Za-z][\w-]*))?""",
        ),
        (Cause.BAD_OPTION, rf"(?:unknown (?:json field|(?:sub)?command|task)|missing script|no task):? {_NAME}(?: |$)"),
        (
            Cause.SHELL,
            r"""^(?:\S*sh|\(eval\)):.{0,60}?(?P<subject>no matches found|parse error|bad substitution|syntax error
            |unexpected EOF|unmatched|read-only variable|event not found|bad pattern|=(?=\S* not found))""",
        ),
        (Cause.MISSING_MODULE, rf"cannot find (?:module|package) (?!.\.){_NAME}(?: |$)"),
        # The missing program is not in the command line, so one of the project's scripts called it.
        (Cause.MISSING_MODULE, rf"\b(?:ba|z)?sh: (?:line \d+: |\d+: )?{_NAME}: (?:command )?not found$"),
        (Cause.MISSING_MODULE, rf"(?:no module named|cannot load such file --) {_NAME}$"),
    )
)
_ANY_CAUSE = PrefilteredPattern(
    "hook |blocked|not found|not recognized|option|flag|argument|switch|unknown|missing script|no task"
    r"|sh:|\(eval\)|no module|such file --|cannot find"
)
_CHECKS_CODE = pattern(
    r"""test|spec\b|lint|check|build|compile|\bvet\b|\btsc\b|mypy|pyright|ruff|clippy|jest|mocha|biome|prettier|fmt
    |format|pre-commit|\bprek\b|coverage|bench|\bci\b|verify|\btox\b|\bnox\b|rubocop|javac|gcc|clang|rustc"""
)
_FAULT_IN_CODE = pattern(
    r"""assert|^\W*FAIL|\b[1-9]\d* (?:tests? )?fail|\.\w{1,5}[:(]\d+[:,]|error\[E\d|error [A-Z]{2}\d{4}|^panic:
    |cannot find symbol|\b(?:Type|Name|Attribute|Reference|Key|Index|Value|Syntax|Import|JSONDecode)Error|\.{5}Failed"""
)
# A test or a build may also fail for a reason that no edit of the code would cure.
_ENVIRONMENT_ERROR = pattern(
    r"""permission denied|operation not permitted|read-only file system|connection refused|ECONNREFUSED|EACCES|EPERM
    |could not resolve host|SIG(?:ABRT|KILL)|out of memory|command is deprecated|is not set|not trusted|docker daemon
    |(?:missing|required?)\b.{0,30}(?:env\w* var|credentials|(?-i:\b[A-Z]{2,}_[A-Z_]+\b))"""
)
_SHOWS_CODE = pattern(rf"{_FAULT_IN_CODE.pattern}|\d+ \| |\b(?:throw|raise) ")
_IS_AN_ANSWER = pattern(
    r"""no such file|does not exist|did not match any|nothing (?:added )?to commit|no changes added|already exists
    |\bconflicts?\b|could not apply|non-fast-forward|fetch first|stale info|index\.lock|not fully merged
    |unknown revision|bad (?:revision|object)|(?:not a valid|invalid) object|no stash
    |no \w+(?: \w+)? (?:found|reported)|is a directory|sibling tool call|interrupted|cancell?ed|requires? approval
    |permission to use|timed out after|branch .* not found|exists on disk"""
)
# Lines that say nothing about the cause. The last alternative is an error from the shell's start-up files, which is
# printed before every command.
_NOISE = pattern(
    r"""^(?:>|\$|hint:|warning:|traceback|at |file "|usage:|exit code)|complete log|full report
    |^(?:npm )?\W*(?:error)?\W*$|^\S*(?:snapshot|/\.\w*(?:rc|profile))\S*:(?: line )?\d+:"""
)
# The guard's message for a stopped command. A host may put a few words of its own first.
_STOP = re.compile(rf".{{0,300}}?{STOP_SENTENCE}([0-9a-f]{{8}}(?:, [0-9a-f]{{8}})*)\.", re.DOTALL)
_MARKUP = re.compile(r"</?tool_use_error>")
_VARYING = re.compile(r"""(?<!\w)(?:'[^']*'|"[^"]*"|`[^`]*`)|\S*[/\\\d]\S*|\w+\.\w\S*""")


def stopping_lessons(turn: Turn) -> list[str]:
    """The short ids of the lessons for which the guard stopped this command. Empty if the command ran."""
    stop = _STOP.match(turn.output) if turn.is_error or turn.exit_code != 0 else None
    return stop[1].split(", ") if stop else []


def failed(turn: Turn) -> bool:
    """Whether a command failed, by its exit code or, where that is unknown or hidden, by its output."""
    if turn.exit_code or turn.is_error:
        return bool(turn.output.strip()) or any(call.program not in TRIVIAL_PROGRAMS for call in invocations(turn.text))
    # `make | tail` exits with the status of `tail`.
    if not (turn.exit_code is None or "|" in turn.text or ";" in turn.text or "\n" in turn.text):
        return False
    ends = _ends(turn.output)
    if not any(sign in ends for sign in _SIGNS):
        return False
    lines = _lines(ends)
    errors = list(filter(_SURE_FAILURE.search, lines))
    return bool(errors) and _are_from_command(errors, lines, invocations(turn.text))


def _are_from_command(errors: list[str], lines: list[str], calls: tuple[Invocation, ...]) -> bool:
    """Whether the command caused these errors. A log, a diff or a passing test may only be displaying them."""
    if (known := _known_cause(errors, calls)) and any(_names_program(known.error, call) for call in calls):
        return True
    if known and known.cause is Cause.SHELL:
        return True
    if any(map(_PASSED.search, lines)) and not any(map(_SOME_FAILED.search, lines)):
        return False
    working = [call for call in calls if call.program not in TRIVIAL_PROGRAMS]
    # When a program that displays text fails, its error is the first line that it prints.
    return bool(working) and (lines[0] in errors or not all(_SHOWS_TEXT.match(call.name) for call in working))


def diagnose(command: str, output: str) -> Failure | None:
    """Find the cause of a failed command and the part to blame. None if the command line runs no program."""
    calls, lines = invocations(command), output_lines(output)
    if not calls:
        return None
    if known := _known_cause(lines, calls):
        return known
    errors = [line for line in lines if ERROR_LINE.search(line) and not _NOISE.search(line)]
    is_traceback = any(line.startswith("Traceback") for line in lines)
    plain = [line for line in lines if not _NOISE.search(line)]
    own = [line for line in errors if any(line.startswith(f"{call.program}: ") for call in calls)]
    error = (own or errors)[-1 if is_traceback else 0] if errors else plain[0] if 0 < len(plain) <= 4 else ""
    call = _blamed(calls, " ".join([error, *(line for line in lines if line.startswith("hint:"))]))
    if _CHECKS_CODE.search(call.name) or any(map(_FAULT_IN_CODE.search, lines)):
        outside = (line for line in filter(_ENVIRONMENT_ERROR.search, lines) if not _SHOWS_CODE.search(line))
        if line := next(outside, ""):
            return Failure(_blamed(calls, line), Cause.ENVIRONMENT, line)
        return Failure(call, Cause.WORK_IN_PROGRESS, error)
    if not error or call.program in TRIVIAL_PROGRAMS or any(map(_IS_AN_ANSWER.search, (error, *plain[-2:]))):
        return Failure(call, Cause.ANSWER, error)
    return Failure(call, Cause.OTHER, error)


def _known_cause(lines: list[str], calls: tuple[Invocation, ...]) -> Failure | None:
    for line in filter(_ANY_CAUSE.search, lines):
        for cause, sign in _CAUSES:
            if (match := sign.search(line)) and (failure := _confirmed(cause, match, calls)):
                return failure
    return None


def _confirmed(cause: Cause, match: re.Match[str], calls: tuple[Invocation, ...]) -> Failure | None:
    """The failure, unless the program or option that the error names is not in the command line.

    Tests and a shell's start-up files print such errors too.
    """
    line, subject = match.string, match.groupdict().get("subject") or ""
    if cause in (Cause.MISSING_PROGRAM, Cause.BAD_OPTION) and subject:
        spellings = (subject,) if cause is Cause.MISSING_PROGRAM else (subject, f"-{subject}", f"--{subject}")
        for call in sorted(calls, key=lambda call: not _names_program(line, call)):
            if given := next((word for word in spellings_of_options(call.argv) if word in spellings), ""):
                return Failure(call, cause, line, given)
        return None
    if cause is Cause.SHELL:
        refused = line[match.end() :].strip(": `'")
        call = next((call for call in calls if refused and refused in call.text), calls[0])
        return Failure(call, cause, line, subject.lower())
    if cause is Cause.BLOCKED:
        named = _reason_for_block(line).split()[:1]
        return Failure(next((call for call in calls if [call.program] == named), calls[0]), cause, line)
    return Failure(_blamed(calls, line), cause, line, subject)


def _reason_for_block(error: str) -> str:
    return re.split(r"(?i)\bblocked:?|hook error: \[.*?\]:", error)[-1]


def _names_program(error: str, call: Invocation) -> bool:
    return bool(re.search(rf"(?<![\w-]){re.escape(call.program)}(?::|$)", error))


def _blamed(calls: tuple[Invocation, ...], error: str) -> Invocation:
    """The part of the command line that the error mentions, or else the last that does real work."""
    said = set(re.findall(r"[\w./:-]*\w", error.lower()))

    def blame(numbered: tuple[int, Invocation]) -> tuple[bool, bool, int, int]:
        number, call = numbered
        mentions = len(said.intersection(word.lower() for word in call.argv))
        place = -1 - number if call.only_reports else number
        return error.startswith(f"{call.program}:"), call.program not in TRIVIAL_PROGRAMS, mentions, place

    return max(enumerate(calls), key=blame)[1]


def output_lines(output: str) -> list[str]:
    """The non-empty lines at the start and end of an output, without colour codes."""
    return _lines(_ends(output))


def _ends(output: str) -> str:
    if len(output) <= 2 * END_CHARS:
        return output
    return output[:END_CHARS].rpartition("\n")[0] + "\n" + output[-END_CHARS:].partition("\n")[2]


def _lines(text: str) -> list[str]:
    lines = _MARKUP.sub("", without_terminal_codes(text)).splitlines()
    return [line[:MAX_ERROR_CHARS] for line in map(str.strip, lines) if line]


def _masked(error: str) -> str:
    """The first words of an error, without the names, paths, numbers and hashes that vary between runs."""
    return " ".join(re.findall(r"[^\W\d]+", _VARYING.sub(" ", error).casefold())[:SIGNATURE_WORDS])
