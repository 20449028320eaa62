"""Reading a command line and its outcome. Nothing here runs a command."""

import re
from itertools import groupby

from msgspec import Struct

from reflectd.daemon.history.conversation import Turn
from reflectd.daemon.text.patterns import PrefilteredPattern
from reflectd.daemon.text.vocabulary import words

# Longer lines are scripts, whose fixes are not a matter of one variable or flag.
MAX_COMMAND_CHARS = 1_000
# How much of the end of an output is searched when the exit code does not tell.
OUTCOME_CHARS = 2_000

ERROR_LINE = PrefilteredPattern(
    r"""error|exception|fatal|fail|panic|not found|no such|no module|not set|unset|undefined|unknown|invalid
    |unrecogni[sz]ed|missing|required?|cannot|can't|could not|couldn't|denied|refused|must |unbound|illegal"""
)
_SURE_FAILURE = re.compile(
    r"""command\ not\ found|:\ not\ found$|^\w{0,40}Error:\ |^(?:error|fatal)(?:\[\w+\])?:\ |^FAIL
    |^npm\ (?:ERR!|error)|(?:unknown|unrecognized)\ (?:flag|option|argument)""",
    re.VERBOSE | re.MULTILINE,
)
# Every match of that holds one of these, which are far quicker to look for.
_FAILURE_SIGNS = ("not found", "rror", "fatal", "FAIL", "ERR!", "unknown ", "unrecognized ")
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_REDIRECTION = re.compile(r"(?<!\S)(?:\d?|&)>>?(?:&\d| ?[^\s;&|]+)")
_QUOTES = frozenset("'\"\\")
_QUOTED = re.compile(r"""'[^']*+'|"(?:[^"\\]++|\\.)*+"|\\.""", re.DOTALL)
_ESCAPED = re.compile(r'\\(["\\])')
# A quote or backslash that nothing completes becomes a token of its own.
_TOKEN = re.compile(rf"""[;&|]+|(?:[^ \t\r\n;&|'"\\]++|{_QUOTED.pattern})++|['"\\]""", re.DOTALL)
# These look around. Their failures are answers, and their output is other people's text.
_BROWSING = words("""
    cd ls cat head tail grep rg find echo printf pwd which type test [ wc sort uniq tee true diff stat file
    tree nl awk cut tr less mkdir touch sleep set command
""")


class Invocation(Struct, frozen=True):
    """One program in a command line, with what was set up before it."""

    argv: tuple[str, ...]
    variables: dict[str, str]
    directory: str
    sourced: str


def _invocations(command: str) -> list[Invocation]:
    found = []
    exported: dict[str, str] = {}
    directory = sourced = ""
    for argv in _segments(command):
        exports = argv[0] == "export"
        argv = argv[1:] if argv[0] in ("export", "env", "time") else argv
        variables = exported if exports else dict(exported)
        while argv and "=" in argv[0] and (assignment := _ASSIGNMENT.fullmatch(argv[0])):
            variables[assignment[1]] = assignment[2]
            argv = argv[1:]
        argv = argv[2:] if argv[:1] == ["timeout"] else argv
        if len(argv) == 2 and argv[0] == "cd":
            directory = argv[1]
        elif len(argv) == 2 and argv[0] in ("source", "."):
            sourced = argv[1]
        elif argv and not exports:
            found.append(Invocation(tuple(argv), variables, directory, sourced))
    return found


def working(command: str) -> list[Invocation]:
    """The invocations that do something other than look around."""
    return [call for call in _invocations(command) if call.argv[0] not in _BROWSING]


def programs(command: str) -> frozenset[str]:
    """The names by which a retry is recognised: `uv run pytest` retries `pytest`."""
    names = (word for call in working(command) for word in call.argv[:3] if not word.startswith("-"))
    return frozenset(name.rpartition("/")[2].rstrip("0123456789.") for name in names)


def failed(turn: Turn) -> bool:
    if turn.exit_code:
        return bool(turn.output.strip()) or bool(working(turn.text))
    # `make | tail` exits with the status of `tail`.
    is_masked = turn.exit_code is None or "|" in turn.text or ";" in turn.text
    return is_masked and _shows_failure(turn.output[-OUTCOME_CHARS:]) and bool(working(turn.text))


def _shows_failure(output: str) -> bool:
    """The pattern is slow, so it is only given the lines that hold a sign."""
    signs = [sign for sign in _FAILURE_SIGNS if sign in output]
    return any(_SURE_FAILURE.search(line) for sign in signs for line in output.split("\n") if sign in line)


def _segments(command: str) -> list[list[str]]:
    if len(command) > MAX_COMMAND_CHARS or "<<" in command:
        return []
    line = command.replace("\\\n", " ")
    line = (_REDIRECTION.sub("", line) if ">" in line else line).replace("\n", " ; ")
    groups = groupby(tokens_of(line), key=lambda token: not token.strip(";&|"))
    return [list(argv) for is_operator, argv in groups if not is_operator]


def tokens_of(line: str) -> list[str]:
    """Words and operators as `shlex` reads them, in a tenth of its time. None at all if a quote stays open."""
    found = _TOKEN.findall(line)
    if not _QUOTES.isdisjoint(found):
        return []
    return [token if _QUOTES.isdisjoint(token) else _QUOTED.sub(_unquoted, token) for token in found]


def _unquoted(match: re.Match[str]) -> str:
    text = match[0]
    if text[0] == "\\":
        return text[1]
    return text[1:-1] if text[0] == "'" else _ESCAPED.sub(r"\1", text[1:-1])
