"""Commands that failed and then worked with another variable, tool or flag.

A similar command that works proves little: the agent may have edited a file in between. A fix is
active only if the two commands differ in one respect and nothing else explains the change. Titles
are made from the command alone, never from its output.
"""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from reflectd.daemon.history.conversation import Turn
from reflectd.daemon.rules.candidate import LIKELY, PLAIN, RuleCandidate, finding, shortened
from reflectd.daemon.rules.safety import is_bypass
from reflectd.daemon.text.patterns import PrefilteredPattern
from reflectd.daemon.text.shell import ERROR_LINE, Invocation, failed, working
from reflectd.daemon.text.vocabulary import RIVALS, pattern, words
from reflectd.store.redaction import REDACTED

# A fix comes within this many commands of its failure.
MAX_DISTANCE = 12
MAX_OUTPUT_LINES = 200
MAX_ERROR_CHARS = 200
MAX_NAME_WORDS = 3

_NOT_FOUND = pattern(r"not found|not recognized|no such file|unknown command")
_NOT_LOADED = pattern(
    r"""no module named|ModuleNotFound|ImportError|cannot find (?:module|package)|cannot load such file
    |could not find gem|LoadError|ClassNotFound|NoClassDefFound|shared (?:object|librar)|library not loaded
    |pkg-config|not found"""
)
_UNKNOWN_FLAG = pattern(r"unknown|unrecogni[sz]ed|invalid|illegal|unexpected|no such option|not defined|bad ")
_DENIED = pattern(r"permission denied")
# A usage text names every flag, so the line must also say that something is wrong or needed.
_ASKS = pattern(rf"{ERROR_LINE.pattern}|\b(?:use|pass|try|add|specify|passing|enabl\w+|re-?run)\b")
_WRONG_DIRECTORY = pattern(
    r"package\.json|Cargo\.toml|go\.mod|pyproject|pom\.xml|Gemfile|no makefile|no configuration file"
)
_FAULT_IN_CODE = pattern(
    r"""assert|expected|syntax|\d+ fail|^\W*FAIL|\.\w+:\d+:\d+|timed? ?out|error\[E\d|error [A-Z]{2}\d{4}
    |cannot find symbol|\b(?:Type|Name|Attribute|Reference)Error"""
)
_PASSING = pattern(r"ECONN|EADDRINUSE|already in use|connection (?:refused|reset)|try again|rate limit")
# A package manager that finds itself in another one's project.
_WRONG_MANAGER = pattern(
    r"""EUNSUPPORTEDPROTOCOL|externally-managed|packageManager|only-allow|configured to use
    |(?:please|must) use \W?(?:pnpm|yarn|bun|npm)"""
)
# Variables that cure an error which does not name them.
_CURES = (
    (pattern(r"\w*(?:PATH|LIB|_HOME|ROOT)$"), _NOT_LOADED),
    (pattern(r"NODE_OPTIONS$|\w+_OPTS$"), pattern(r"out of memory|OutOfMemory|ERR_OSSL")),
    (pattern(r"LANG$|LC_\w+$|PYTHON(?:UTF8|IOENCODING)$"), pattern(r"Unicode\w+Error|locale|byte sequence")),
    (pattern(r"AWS_(?:PROFILE|\w*REGION)$"), pattern(r"locate credentials|specify a region")),
    (pattern(r"\w*CACHE\w*$"), pattern(r"cache.*(?:denied|not permitted|read-only)")),
)
_ONLY_FOR_LOOKING = pattern(r"\w*(?:DEBUG|VERBOSE|TRACE|LOG|COLOR|PAGER)\w*$|-(?:v+|q|-verbose|-quiet|-help)$")
_OF_ONE_MACHINE = re.compile(r"/(?:tmp|var/folders|private|home|Users|root)\b|.{60}")
_LAUNCHER = re.compile(
    r"""(?:(?:uv|poetry|pipenv|pdm|hatch|pixi|rye|conda|mise|bundle|pnpm|npm|yarn|direnv|nix|devbox|asdf)
    (?:\ (?:run|exec|x|develop)(?:\ \S+){0,3})?|npx|bunx|uvx|xvfb-run|fvm|\S*python[\d.]*\ -m|bash|sh
    |docker[\ -]compose\ (?:exec|run)(?:\ \S+){1,3})""",
    re.VERBOSE,
)
_INTERPRETERS = words("python node ruby bash sh php perl")


class _Call(Invocation, frozen=True):
    """With what it is compared by, since it is compared with every open failure."""

    name: str
    operands: tuple[str, ...]


@dataclass(frozen=True)
class _Failure:
    call: _Call
    turn: Turn
    step: int

    # Few failures meet a command that is like them, so the output is only read then.
    @cached_property
    def lines(self) -> tuple[str, ...]:
        lines = self.turn.redacted_output.splitlines()
        ends = lines[:MAX_OUTPUT_LINES] + lines[MAX_OUTPUT_LINES:][-MAX_OUTPUT_LINES:]
        return tuple(shortened(line.strip(), MAX_ERROR_CHARS) for line in ends)

    def line_with(self, *signs: re.Pattern[str] | PrefilteredPattern) -> str:
        return next((line for line in self.lines if all(sign.search(line) for sign in signs)), "")

    @property
    def error(self) -> str:
        return next(filter(ERROR_LINE.search, reversed(self.lines)), "")


@dataclass(frozen=True, slots=True)
class _Fix:
    title: str
    error: str
    confidence: float = PLAIN


class FixFinder:
    """Remembers the latest failures of one conversation."""

    def __init__(self) -> None:
        self._failures: deque[_Failure] = deque(maxlen=MAX_DISTANCE)
        self._step = 0

    def observe(self, turn: Turn) -> Iterator[RuleCandidate]:
        self._step += 1
        while self._failures and self._step - self._failures[0].step > MAX_DISTANCE:
            self._failures.popleft()
        if failed(turn):
            self._failures.extend(_Failure(call, turn, self._step) for call in _calls(turn))
        elif self._failures:
            for call in _calls(turn):
                if fix := self._resolve(call):
                    yield finding(fix.title, _body(fix), fix.confidence, turn.redacted_text, turn.at)

    def _resolve(self, call: _Call) -> _Fix | None:
        for failure in reversed(self._failures):
            if failure.call.operands == call.operands:
                fix = _variable(failure, call, self._step) or _set_up(failure, call)
            elif not (fix := _tool(failure, call) or _flag(failure, call)):
                continue
            self._failures.remove(failure)
            return None if is_bypass(_line(call)) and not is_bypass(_line(failure.call)) else fix
        return None


def _calls(turn: Turn) -> Iterator[_Call]:
    for call in working(turn.redacted_text):
        yield _Call(call.argv, call.variables, call.directory, call.sourced, _name(call.argv), _operands(call.argv))


def _variable(failure: _Failure, call: _Call, step: int) -> _Fix | None:
    added = {
        name: value
        for name, value in sorted(call.variables.items())
        if failure.call.variables.get(name) != value and not _ONLY_FOR_LOOKING.match(name)
    }
    if not added:
        return None
    settings = " and ".join(_setting(name, value) for name, value in added.items())
    title = f"Run `{call.name}` with {settings}"
    for name in added:
        signs = [_word(name), *(error for variable, error in _CURES if variable.match(name))]
        if error := next((line for line in reversed(failure.lines) if any(s.search(line) for s in signs)), ""):
            return _Fix(title, error)
    # With no command between them and no fault in the code to repair, the variable was the cure.
    is_direct = step == failure.step + 1 and not failure.line_with(_FAULT_IN_CODE)
    return _Fix(title, failure.error, PLAIN if is_direct and not failure.line_with(_PASSING) else LIKELY)


def _setting(name: str, value: str) -> str:
    if REDACTED in value or _OF_ONE_MACHINE.match(value):
        return f"{name} set"
    return f'{name}="{value}"' if " " in value else f"{name}={value}"


def _set_up(failure: _Failure, call: _Call) -> _Fix | None:
    name = call.name
    if call.sourced and not failure.call.sourced and not _OF_ONE_MACHINE.match(call.sourced):
        error = failure.line_with(_NOT_LOADED)
        title = f"Run `source {call.sourced}` before `{name}`"
        return _Fix(title, error or failure.error, PLAIN if error else LIKELY)
    moved = call.directory not in ("", failure.call.directory) and call.directory[0] not in "/~.$"
    if moved and (error := failure.line_with(_WRONG_DIRECTORY, ERROR_LINE)):
        return _Fix(f"Run `{name}` from {call.directory.rstrip('/')}/", error, LIKELY)
    return None


def _tool(failure: _Failure, call: _Call) -> _Fix | None:
    old, new = failure.call.operands, call.operands
    program, arguments = old[0], old[1:]
    cut = len(new) - len(arguments)
    if cut < 1 or new[cut:] != arguments or new[:cut] == (program,):
        return None
    replacement = " ".join(new[:cut])
    if _OF_ONE_MACHINE.match(replacement):
        return None
    missing = failure.line_with(_word(program), _NOT_FOUND)
    is_launched = new[cut - 1] == program and _LAUNCHER.fullmatch(" ".join(new[: cut - 1]))
    if is_launched or replacement.endswith(f"/{program}"):
        error = missing or failure.line_with(_NOT_LOADED) or failure.line_with(_WRONG_MANAGER)
        error = error or failure.line_with(_word(program), _DENIED)
        return _Fix(f"Run `{program}` as `{replacement}`", error) if error else None
    if (error := missing or failure.line_with(_WRONG_MANAGER)) and _is_stand_in(program, replacement):
        return _Fix(f"Use {replacement}, never {program}", error)
    # BSD and GNU tools share a name but not their options.
    if replacement == f"g{program}" and (error := failure.line_with(_word(program), _UNKNOWN_FLAG)):
        return _Fix(f"Use {replacement}, never {program}", error)
    if missing and arguments and cut == 1 and "/" not in program:
        return _Fix(f"Use {replacement}, never {program}", missing, LIKELY)
    return None


def _is_stand_in(program: str, replacement: str) -> bool:
    base = replacement.rpartition("/")[2]
    is_variant = re.fullmatch(rf"g?{re.escape(program)}[\d.]*w?", base.replace(" ", "-"))
    return bool(is_variant) or any({program, base} <= row for row in RIVALS)


def _flag(failure: _Failure, call: _Call) -> _Fix | None:
    name = call.name
    if name != failure.call.name or call.argv[0] == "git":  # git's hints are about the moment
        return None
    old, new = _flags(failure.call), _flags(call)
    added = [flag for flag in new if flag not in old]
    removed = [flag for flag in old if flag not in new]
    if len(removed) == 1 and (error := failure.line_with(_word(removed[0].lstrip("-")), _UNKNOWN_FLAG)):
        if len(added) == 1:
            return _Fix(f"Run `{name}` with {added[0]}, never {removed[0]}", error)
        return _Fix(f"Never pass {removed[0]} to `{name}`", error, LIKELY)
    if len(added) != 1 or removed or not set(failure.call.operands) <= set(call.argv):
        return None
    error = failure.line_with(_word(added[0]), _ASKS)
    return _Fix(f"Run `{name}` with {new[added[0]]}", error) if error else None


def _flags(call: _Call) -> dict[str, str]:
    """Each flag's name, and the flag as written with a short value that follows it."""
    argv = call.operands
    flags = {}
    for word, following in zip(argv, (*argv[1:], ""), strict=True):
        if re.match(r"--?[A-Za-z]", word):
            has_value = "=" not in word and re.fullmatch(r"\w[\w,.=:-]{0,30}", following)
            flags[word.partition("=")[0]] = f"{word} {following}" if has_value else word
    return flags


def _operands(argv: tuple[str, ...]) -> tuple[str, ...]:
    """The command without the flags that only change how much it prints."""
    return argv[:1] + tuple(word for word in argv[1:] if not (word.startswith("-") and _ONLY_FOR_LOOKING.match(word)))


def _name(argv: tuple[str, ...]) -> str:
    """The program and its subcommand, which stay the same from one use to the next."""
    if argv[1:2] == ("-m",):
        return " ".join(argv[:3])
    name = [argv[0].rpartition("/")[2] if _OF_ONE_MACHINE.match(argv[0]) else argv[0]]
    for word in argv[1:MAX_NAME_WORDS]:
        is_script = len(name) == 1 and name[0].rstrip("0123456789.") in _INTERPRETERS and word[:1].isalnum()
        if not (is_script or re.fullmatch(r"[a-z][a-z\d:_-]*", word)):
            break
        name.append(word)
    return " ".join(name)


def _line(call: _Call) -> str:
    return " ".join([*(f"{name}={value}" for name, value in call.variables.items()), *call.argv])


def _word(text: str) -> re.Pattern[str]:
    return re.compile(rf"(?<!\w){re.escape(text)}(?![\w-])")


def _body(fix: _Fix) -> str:
    # Output is untrusted, and this is the only way by which any of it enters a lesson.
    if not fix.error or is_bypass(fix.error):
        return "The command failed otherwise."
    return f"Otherwise it fails with: `{fix.error.replace('`', chr(39))}`"
