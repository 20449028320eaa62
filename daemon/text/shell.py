"""Reading a command line: which programs it runs, with what. Nothing here runs a command."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache

import tree_sitter_bash
from msgspec import Struct
from tree_sitter import Language, Node, Parser

from reflectd.daemon.text.patterns import words

# Anything beyond this length is nearly always the text of a here-document.
MAX_COMMAND_CHARS = 4_000
MAX_PATHS = 100
MAX_NAME_WORDS = 3
NAMED_BY_WORDS = 8  # the words examined for a name, including options before the subcommand

_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_ESCAPE_IN_QUOTES = re.compile(r'\\(["\\$`])')
_SUBCOMMAND = re.compile(r"(?![\da-f]{7,}$)[a-z][a-z\d:_-]*")
_PARTS = re.compile("[=,]")
_BUNDLE = re.compile("-[A-Za-z]{2,5}")
_REPORTS = re.compile(r" (?:status|log|diff|show|list|view|branch|rev-parse|ls-files)\b")
_MACHINE_SPECIFIC = re.compile(r"~|/(?:tmp|var/folders|private|home|Users|root)\b|.{60}")
# Programs that inspect things or do trivial work. Their failure is only an answer ("no such file"), and an error in
# their output is usually text that they display.
TRIVIAL_PROGRAMS = words("""
    cd ls cat head tail grep rg find echo printf pwd which type test [ wc sort uniq tee true false diff stat file
    tree nl awk cut tr less mkdir touch sleep set command sed jq xargs read ps pgrep lsof basename dirname exit
""")
# Programs that run the command in their arguments, each with the number of its own operands that come first.
_WRAPPERS = {"env": 0, "time": 0, "nohup": 0, "nice": 0, "exec": 0, "timeout": 1}
_INTERPRETERS = words("python node ruby bash sh php perl")
# Options that stand before a subcommand and take a value.
_LEADING_OPTIONS = words("-C -c -R --repo --prefix --dir --cwd --filter --git-dir --context -n --namespace")
# Programs with one level of subcommands: the next word is an operand, such as a branch.
_ONE_SUBCOMMAND = words("git go cargo make just swift pip pip3")


class Invocation(Struct, frozen=True):
    """One program in a command line, with what was set up before it."""

    argv: tuple[str, ...]
    variables: dict[str, str]
    directory: str
    sourced: str
    text: str  # as written, without redirections

    @property
    def program(self) -> str:
        return self.argv[0].rpartition("/")[2]

    @property
    def name(self) -> str:
        """The program and its subcommand, which stay the same from one use to the next."""
        return name_of(self.argv[:NAMED_BY_WORDS])

    @property
    def only_reports(self) -> bool:
        """Whether the program only reports state, as `git status` does at the end of a chain."""
        return self.program in TRIVIAL_PROGRAMS or bool(_REPORTS.search(self.name))


@lru_cache(maxsize=1024)
def name_of(argv: tuple[str, ...]) -> str:
    first, *rest = argv
    program = first.rpartition("/")[2]
    name = [program if is_machine_specific(first) else first]
    if program.rstrip("0123456789.") in _INTERPRETERS:
        is_script = bool(rest) and rest[0][:1].isalnum() and not is_machine_specific(rest[0])
        return " ".join(name + rest[: 2 if rest[:1] == ["-m"] else is_script])
    while program not in TRIVIAL_PROGRAMS and rest and len(name) < MAX_NAME_WORDS:
        if len(name) == 1 and rest[0].startswith("-"):
            rest = rest[2 if rest[0] in _LEADING_OPTIONS else 1 :]
        elif _SUBCOMMAND.fullmatch(rest[0]) and not (len(name) == 2 and program in _ONE_SUBCOMMAND):
            name.append(rest.pop(0))
        else:
            break
    return " ".join(name)


def after_leading_options(arguments: Sequence[str]) -> Sequence[str]:
    """The arguments without the options before a subcommand, such as `-C web` in `git -C web push`."""
    at = 0
    while at < len(arguments) and arguments[at].startswith("-"):
        at += 2 if arguments[at] in _LEADING_OPTIONS else 1
    return arguments[at:]


def spellings_of_options(arguments: Sequence[str]) -> list[str]:
    """The words, with `--a=b`, `-ab` and `a,b` taken apart."""
    found = [part for word in arguments for part in _PARTS.split(word)]
    return found + [f"-{letter}" for word in found if _BUNDLE.fullmatch(word) for letter in word[1:]]


def is_machine_specific(word: str) -> bool:
    """Whether a path or a value would mean nothing on another machine."""
    return bool(_MACHINE_SPECIFIC.match(word))


def invocations(command: str, limit: int = MAX_COMMAND_CHARS) -> tuple[Invocation, ...]:
    """Every program of a command line, in the order written: in chains, pipes, subshells, loops and substitutions."""
    return _invocations(command[:limit])  # cut first, so that callers with different limits share the cache


@lru_cache(maxsize=256)
def _invocations(command: str) -> tuple[Invocation, ...]:
    found = []
    exported: dict[str, str] = {}
    assigned: dict[str, str] = {}
    directory = sourced = ""
    for node in _commands(command):
        if node.type == "variable_assignment":
            assigned |= _split_variables([_word(node)])[0]
            continue
        argv = [_word(child) for child in node.named_children if not child.type.endswith("_redirect")]
        if node.type == "declaration_command":
            exported |= _split_variables(argv)[0]
            continue
        variables, argv = _split_variables(argv)
        if argv and argv[0].startswith("$") and (value := (exported | assigned).get(argv[0].strip("${}"))):
            argv = [*value.split(), *argv[1:]]
        if len(argv) == 2 and argv[0] == "cd":
            directory = argv[1]
        elif len(argv) == 2 and argv[0] in ("source", "."):
            sourced = argv[1]
        elif argv and argv[0]:
            found.append(Invocation(tuple(argv), exported | variables, directory, sourced, _text(node)))
    return tuple(found)


def programs(command: str) -> frozenset[str]:
    """The names by which a retry is recognised: `uv run pytest` retries `pytest`."""
    working = (call for call in invocations(command) if call.program not in TRIVIAL_PROGRAMS)
    names = (word for call in working for word in call.argv[:3] if not word.startswith("-"))
    return frozenset(name.rpartition("/")[2].rstrip("0123456789.") for name in names)


@cache
def _parser() -> Parser:
    return Parser(Language(tree_sitter_bash.language()))


def _commands(command: str) -> Iterator[Node]:
    waiting = [_parser().parse(command.encode(errors="replace")).root_node]
    while waiting:
        node = waiting.pop()
        if node.type in ("command", "declaration_command", "variable_assignment"):
            yield node
            if b"$(" not in (node.text or b"") and b"`" not in (node.text or b""):
                continue
        waiting += reversed(node.named_children)


def _split_variables(argv: list[str]) -> tuple[dict[str, str], list[str]]:
    """The variables that are set before a program, and the program without the wrappers that start it."""
    variables = {}
    while argv:
        if assignment := _ASSIGNMENT.fullmatch(argv[0]):
            variables[assignment[1]] = assignment[2]
            argv = argv[1:]
        elif argv[0] in _WRAPPERS and len(argv) > 1 + _WRAPPERS[argv[0]] and not argv[1].startswith("-"):
            argv = argv[1 + _WRAPPERS[argv[0]] :]
        else:
            break
    return variables, argv


def _word(node: Node) -> str:
    """What the shell would pass, with variables and substitutions left as written."""
    text = _text(node)
    match node.type:
        case "word":
            return _ESCAPE.sub(r"\1", text) if "\\" in text else text
        case "raw_string":
            return text[1:-1]
        case "string":
            return _ESCAPE_IN_QUOTES.sub(r"\1", text[1:-1])
        case "command_name" | "concatenation" | "variable_assignment":
            return "".join(map(_word, node.children))
    return text


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def directories_in(line: str) -> list[str]:
    """The directories in which a command line runs programs, relative to where it starts."""
    return [call.directory or "." for call in invocations(line)] or ["."]


def paths_in(line: str) -> list[str]:
    """Every word of a command line that may be a path which it works on."""
    operands = ((call.directory, word) for call in invocations(line) for word in call.argv)
    named = [posixpath.join(directory, word) for directory, word in operands if not word.startswith("-")]
    return [*directories_in(line), *named[:MAX_PATHS]]
