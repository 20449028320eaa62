"""Recognising a kind of command, however it is written.

Each program that a command line runs is described by a set of features, such as "begins with `git push`" and "has the
option `--force`". A pattern names the features that a call must have, and those that it must not. So a pattern is plain
data, and quoted text, which is no call, matches none.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from reflectd.daemon.text.patterns import words
from reflectd.daemon.text.shell import (
    NAMED_BY_WORDS,
    Invocation,
    after_leading_options,
    invocations,
    name_of,
    spellings_of_options,
)

# A longer line would have to be cut, and what was quoted in it might then pass for a command.
MAX_LINE_CHARS = 64_000
MAX_LEADING_WORDS = 8
MAX_NESTING = 4

# Programs that only run the command in their arguments.
_WRAPPERS = words("sudo doas command builtin env time timeout nice nohup exec xargs watch stdbuf")
# Programs that run a command in another environment, where it may work although it fails when run directly.
_LAUNCHERS = words("npx bunx pnpx uvx corepack xvfb-run")
_LAUNCHING = re.compile(
    r"(?:uv|poetry|pipenv|pdm|hatch|pixi|rye|conda|pipx) run|(?:npm|pnpm|yarn|bundle|mise|asdf) exec"
    r"|(?:pnpm|yarn) dlx|(?:bun|mise) x|python[\d.]* -m"
)
_TAKE_A_VALUE = words("-u -g -I -P -s -k --user --with --python --project --package --extra --group --directory")
_ALSO_TAKE_A_VALUE = {"xargs": "-n", "nice": "-n", "watch": "-n", "conda": "-n", "npx": "-p", "uv": "-p"}
# To these, `-f` means `--force`.
_FORCE = words("git rm npm")
_SHELLS = words("sh bash zsh dash")
_DURATION = re.compile(r"[\d.]+[smhd]?")
_ASSIGNED = re.compile(r"([A-Za-z_]\w*)=")

_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:[^"\\]|\\.)*"|\$\{[^}]*\}|\$[?*]|\$\(\(.*?\)\)""", re.DOTALL)
# Quoting mistakes that a shell rejects. The key is what a trigger stores; the value is a description, and a pattern for
# the mistake outside quotes.
SHELL_PATTERNS = {
    "option-glob": ("an unquoted glob in an option", re.compile(r"\s--?\w[\w-]*=\S*[*?]|\s-i?(?:name|path) \S*\*")),
    "query-glob": ("an unquoted `?` in an address", re.compile(r"\w\?\w+=")),
    "bracket-glob": ("unquoted square brackets", re.compile(r"[\w./]\[[\w.,-]*\]")),
    "equals": ("an unquoted word that starts with `=`", re.compile(r"\s=[^\s(]")),
}
RESERVED_NAME = "reserved-name"
_SETS_RESERVED = re.compile(r"(?:^|[;&|(\s])(?:status=|for status in )")


@dataclass(frozen=True, slots=True, eq=False)
class Call:
    """One program that a command line runs, as the features that patterns test."""

    program: str  # empty for the line as a whole
    name: str  # with its first subcommand
    features: frozenset[str]
    stable_features: frozenset[str]  # the features that do not depend on operands such as file names
    invocation: Invocation | None = None


@dataclass(frozen=True, slots=True)
class CommandPattern:
    """Matches the calls that have every required feature and no excluded one."""

    program: str
    required: frozenset[str]
    excluded: frozenset[str] = frozenset()

    @property
    def key(self) -> str:
        """The most selective required feature, under which the pattern is indexed."""
        return max(self.required, key=lambda feature: (feature.startswith("begins "), len(feature)))

    def matches(self, call: Call) -> bool:
        return self.required <= call.features and self.excluded.isdisjoint(call.features)


def pattern_of(
    command: str, *, option: str = "", is_direct: bool = False, unless: Iterable[str] = ()
) -> CommandPattern | None:
    """A pattern for calls that begin like `command` and have its options. None unless it is a single command.

    `is_direct` matches the program only when no launcher runs it. `unless` lists words that exempt a call because they
    are the remedy: options, variables, launchers, or a path to the program.
    """
    excluded = frozenset(feature for word in unless for feature in _remedy_features(word))
    if re.fullmatch(r"--[\w-]+", command):
        return CommandPattern("", frozenset([f"option {command}"]), excluded)
    match invocations(command):
        case [call]:
            # What follows an option may be its value, which moves with it. A module's name does not.
            first = next(
                (at for at, word in enumerate(call.argv) if word.startswith("-") and word != "-m"), len(call.argv)
            )
            rest = [*call.argv[first:], *(word for word in call.argv[:first] if word == "-m")]
            # `-rf` is `-fr` too.
            options = [each for each in spellings_of_options(rest) if not re.fullmatch("-[A-Za-z]{2,5}", each)]
            required = {
                f"begins {' '.join(_operands(call.argv[:first]))}",
                *(f"option {each}" for each in filter(None, [*options, option])),
                *(f"variable {name}" for name in call.variables),
                *([f"direct {call.argv[0]}"] if is_direct else []),
            }
            return CommandPattern(call.program, frozenset(required), excluded - required)
    return None


def shell_pattern(name: str) -> CommandPattern:
    return CommandPattern("", frozenset([f"shell {name}"]))


def shell_mistakes(command: str) -> list[str]:
    """The names of the shell mistakes in a command line: keys of `SHELL_PATTERNS`, or `RESERVED_NAME`."""
    texts = [_QUOTED.sub("_", call.text) for call in invocations(command)]
    found = [name for name, (_, mistake) in SHELL_PATTERNS.items() if any(map(mistake.search, texts))]
    is_reserved = "status" in command and _SETS_RESERVED.search(_QUOTED.sub("_", command.partition("<<")[0]))
    return [*found, RESERVED_NAME] if is_reserved else found


def _remedy_features(word: str) -> list[str]:
    if assigned := _ASSIGNED.match(word):
        return [f"variable {assigned[1]}"]
    if word.startswith("-"):
        return [f"option {word.partition('=')[0]}"]
    return [f"direct {word}"] if "/" in word else [f"launcher {word}"]


@lru_cache(maxsize=256)
def calls_in(command: str) -> tuple[Call, ...]:
    """Every program that a command line runs, including through wrappers, launchers and `sh -c`."""
    if len(command) > MAX_LINE_CHARS:
        return ()
    mistakes = frozenset(f"shell {name}" for name in shell_mistakes(command))
    return (*_calls(command, MAX_NESTING), *([Call("", "", mistakes, mistakes)] if mistakes else []))


def _calls(command: str, depth: int) -> Iterator[Call]:
    for invocation in invocations(command, MAX_LINE_CHARS):
        argv, launchers, variables = list(invocation.argv), list[str](), set(invocation.variables)
        for _ in range(MAX_NESTING):
            yield _call(invocation, argv, launchers, variables)
            if script := _script(argv):
                yield from _calls(script, depth - 1) if depth else ()
                break
            program = argv[0].rpartition("/")[2]
            launcher = 1 if program in _LAUNCHERS else 2 * bool(_LAUNCHING.fullmatch(" ".join([program, *argv[1:2]])))
            if not (launcher or program in _WRAPPERS) or argv[:2] in (["command", "-v"], ["command", "-V"]):
                break
            launchers = [*launchers, program] if launcher else launchers
            if not (argv := _launched(argv[launcher or 1 :], variables, program)):
                break


def _script(argv: Sequence[str]) -> str:
    """The command line that `eval` or `sh -c` is given, or "" for any other call."""
    if argv[0] == "eval":
        return " ".join(argv[1:])
    for at, word in enumerate(argv[1:-1], 1) if argv[0].rpartition("/")[2] in _SHELLS else ():
        if re.fullmatch(r"-[a-z]*c", word):
            return argv[at + 1]
        if not (word.startswith("-") or argv[at - 1].endswith("o")):  # `-o pipefail`
            break
    return ""


def _launched(arguments: list[str], variables: set[str], launcher: str) -> list[str]:
    """The command that follows a launcher's own arguments. Variables set among those are added to `variables`."""
    at = arguments.index("--") if launcher == "mise" and "--" in arguments else 0
    while at < len(arguments):
        if assigned := _ASSIGNED.match(word := arguments[at]):
            variables.add(assigned[1])
        elif not (word.startswith("-") or _DURATION.fullmatch(word)):
            break
        at += 2 if word in _TAKE_A_VALUE or word == _ALSO_TAKE_A_VALUE.get(launcher) else 1
    return arguments[at:]


def _operands(argv: Sequence[str]) -> list[str]:
    rest = (word for word in after_leading_options(argv[1:]) if not word.startswith("-"))
    return [argv[0].rpartition("/")[2], *rest][:MAX_LEADING_WORDS]


def _call(invocation: Invocation, argv: Sequence[str], launchers: Sequence[str], variables: set[str]) -> Call:
    operands = _operands(argv)
    beginnings = [f"begins {' '.join(operands[:count])}" for count in range(1, len(operands) + 1)]
    options = {f"option {each}" for each in spellings_of_options([word for word in argv[1:] if " " not in word])}
    if operands[0] in _FORCE and not options.isdisjoint(forcing := {"option -f", "option --force"}):
        options |= forcing
    # Whether an unknown option takes a value cannot be told, so both readings count.
    sparse = _operands([word for before, word in pairwise(["", *argv]) if not before.startswith("-") or "=" in before])
    others = [f"begins {' '.join(sparse[:count])}" for count in range(2, len(sparse) + 1)]
    is_direct = not (launchers or invocation.sourced or "PATH" in variables)
    stable_features = {
        *beginnings[: invocation.name.count(" ") + 1],
        *(each for each in options if each.startswith("option -") and not each[-1].isdigit()),
        *(f"variable {name}" for name in variables),
        *(f"launcher {name}" for name in launchers),
        *([f"direct {argv[0]}"] if is_direct else []),
    }
    name = " ".join(name_of(tuple(argv[:NAMED_BY_WORDS])).split()[:2])
    return Call(
        operands[0],
        name,
        frozenset(stable_features.union(beginnings, others, options)),
        frozenset(stable_features),
        invocation,
    )
