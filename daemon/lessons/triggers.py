"""Deriving a lesson's triggers: the commands that it warns against, and the failures that it is about."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from itertools import pairwise

from reflectd.config.errors import ReflectdError
from reflectd.daemon.text.command_patterns import SHELL_PATTERNS, CommandPattern, pattern_of, shell_pattern
from reflectd.daemon.text.patterns import pattern, words
from reflectd.daemon.text.vocabulary import TOOLS, VERBS
from reflectd.store.lessons.queries import Lesson
from reflectd.store.model.drafts import CURED_ERROR, CURED_WITHOUT_ERROR, Trigger
from reflectd.store.model.validation import MAX_TRIGGERS
from reflectd.store.search.terms import STOPWORDS

_QUOTED_ERROR = re.compile(rf"{CURED_ERROR}`([^`]+)`")

_NOT_PROGRAMS = words("tabs spaces camelcase snake_case kebab-case pascalcase typescript javascript makefile django")
_PROGRAMS = (TOOLS - _NOT_PROGRAMS) | words("sudo rm curl wget sed awk cat find make go node chmod kill pkill sleep")
_SUBCOMMANDS = VERBS | words("i ci stash reset rebase checkout clean amend prune up down exec compose apply destroy")
_REFUSAL = pattern(
    r"""\b(?:never|not|don['’]?t|avoid|instead of|rather than)(?: ever)?
    (?P<verbs>(?: (?:use|using|run|running|call|invoke|pass|bare|plain|with|\w+ with(?= `?--)))*) """
)
_END_OF_REFUSAL = pattern(
    r"[;:!(]|\.(?: |$)| [—–-] |,? (?:because|since|as|but)\b|, (?=(?:use|run|always|only|just|it|they) )"
)
_EVERYWHERE = pattern(
    r",? (?:here|directly|again|any ?more|at all|yourself|in (?:this|the|any|all|my|all my) (?:repo|project)\w*)\b"
)
# A command alone cannot show that a condition is met.
_CONDITION = pattern(
    r"\b(?:when\w*|if|unless|while|until|except|without|before|after|during|on|in|inside|outside|under)\b"
)
_REASON = pattern(r"\b(?:because|since)\b.*")
_ALTERNATIVES = re.compile(r",? (?:or|nor) |, ")
_LAUNCH = words("run exec dlx x -m")
_OPTION_OF = re.compile(r"`?(-[\w-]+)`? (?:to|with) (.+)")


class Origin(StrEnum):
    """Where a trigger came from."""

    GIVEN = "given"  # with --stops
    STATED = "stated"  # in the person's words
    LEARNED = "learned"  # from a failure
    SUGGESTED = "suggested"  # by an import, an agent or a model


@dataclass(frozen=True, slots=True)
class CommandTrigger:
    """A kind of command before which the guard may show a lesson."""

    lesson: str
    text: str  # a command, or the description of a shell mistake
    origin: Origin
    pattern: CommandPattern
    signature: str = ""  # of the failure that it predicts

    @property
    def is_command(self) -> bool:
        return not self.pattern.key.startswith("shell ")


def body_of_cure(error: str) -> str:
    """The body of a lesson about a fixed command. `triggers_of` parses it back."""
    return f"{CURED_ERROR}`{error}`" if error else CURED_WITHOUT_ERROR


def triggers_of(lesson: Lesson) -> tuple[Trigger, ...]:
    """The failures that a lesson is about. A lesson without stored triggers has them parsed from its text."""
    quoted, failures = (
        _QUOTED_ERROR.match(lesson.body),
        tuple(each for each in lesson.content.triggers if each.signature),
    )
    if failures or not (quoted or lesson.body == CURED_WITHOUT_ERROR):
        return failures
    return tuple(Trigger(name, quoted[1] if quoted else "") for name in re.findall(r"`([^`]+)`", lesson.title) or [""])


def suggestions(commands: list[str] | tuple[str, ...]) -> tuple[Trigger, ...]:
    """Triggers for the commands that an agent, a model or an import suggests. Only single commands are kept."""
    return tuple(Trigger(each, command=each) for each in commands[:MAX_TRIGGERS] if pattern_of(each))


def check_stops(commands: list[str] | tuple[str, ...]) -> None:
    for command in commands:
        if command.strip() and not pattern_of(command.strip()):
            raise ReflectdError(
                f'Cannot stop {command!r}: give the start of one command that runs a program, such as "npm install".'
            )


def command_triggers(lesson: Lesson) -> list[CommandTrigger]:
    """A lesson's triggers for the guard. Those that the person gave with `--stops` replace all others."""
    found: dict[str, CommandTrigger] = {}
    for text, origin, wanted, signature in _candidates(lesson):
        if wanted:
            found.setdefault(text, CommandTrigger(lesson.id, text, origin, wanted, signature))
    return list(found.values())


def _candidates(lesson: Lesson) -> Iterator[tuple[str, Origin, CommandPattern | None, str]]:
    content = lesson.content
    if content.stops is not None:
        yield from ((each, Origin.GIVEN, _pattern_unless_as_asked(each, lesson.title), "") for each in content.stops)
        return
    for each in refused_commands(lesson.title) if content.is_stated else ():
        yield each, Origin.STATED, _pattern_unless_as_asked(each, lesson.title, is_choice=True), ""
    for trigger in content.triggers:
        if trigger.shell:
            name = SHELL_PATTERNS[trigger.shell][0] if trigger.shell in SHELL_PATTERNS else "a variable named `status`"
            yield name, Origin.LEARNED, shell_pattern(trigger.shell), trigger.signature
        elif trigger.command and trigger.signature:
            unless = trigger.unless.split()
            wanted = pattern_of(trigger.command, option=trigger.option, is_direct=trigger.is_direct, unless=unless)
            yield f"{trigger.command} {trigger.option}".strip(), Origin.LEARNED, wanted, trigger.signature
        elif trigger.command:
            yield trigger.command, Origin.SUGGESTED, _pattern_unless_as_asked(trigger.command, lesson.title), ""


@lru_cache(maxsize=4096)
def _pattern_unless_as_asked(command: str, title: str, is_choice: bool = False) -> CommandPattern | None:
    """A pattern for `command`, except when it is run as the title asks, as in "Use `uv run pytest`"."""
    refusal, program = _REFUSAL.search(title), command.split()[0]
    asked = re.findall(r"[^\s`,;]+", title[: refusal.start()] if refusal else title)
    launchers = [
        asked[at - 2] for at, word in enumerate(asked) if word == program and at > 1 and asked[at - 1] in _LAUNCH
    ]
    launchers += [before for before, word in pairwise(asked) if word == program and before.endswith("x")]  # npx
    paths = [word for word in asked if word.endswith(f"/{program}")]
    # Without a refusal, an option in the title may as well be the fault as the remedy.
    changes = [word for word in asked if refusal and (word.startswith("-") or "=" in word)]
    return pattern_of(command, unless=[*launchers, *paths, *changes, *(asked[1:2] if is_choice else ())])


@lru_cache(maxsize=4096)
def refused_commands(title: str) -> tuple[str, ...]:
    """The commands that a rule forbids outright."""
    title = _EVERYWHERE.sub("", _REASON.sub("", title))
    # A command may hold punctuation and words of its own.
    masked = re.sub(r"`[^`]*`", lambda span: "`" * len(span[0]), title)
    found = []
    for refusal in () if _CONDITION.search(masked) else _REFUSAL.finditer(masked):
        # "Use X, not Y" is about commands only if X is one.
        wanted = re.findall(r"[\w+-]+", title[: refusal.start()].lower())
        if wanted and not refusal["verbs"] and _PROGRAMS.isdisjoint(wanted):
            continue
        ends = (_END_OF_REFUSAL.search(masked, refusal.end()), _REFUSAL.search(masked, refusal.end()))
        clause = title[refusal.end() : min((each.start() for each in ends if each), default=None)].strip(" ,")
        commands = [_command(part, "run" in refusal["verbs"].lower()) for part in _ALTERNATIVES.split(clause)]
        found += commands if all(commands) else []
    return tuple(found)


def _command(text: str, is_run: bool) -> str:
    if option := _OPTION_OF.fullmatch(text):
        return (command := _command(option[2], is_run=True)) and f"{command} {option[1]}"
    is_code = re.fullmatch(r"`[^`]+`", text) is not None
    program, *rest = text.strip("`").split() or [""]
    if program.startswith("--") and not rest:
        return program
    if is_code:
        return text.strip("`") if program in _PROGRAMS or is_run or any(word.startswith("-") for word in rest) else ""
    is_plain = all(word in _SUBCOMMANDS or re.fullmatch(r"-[\w-]+|\.", word) for word in rest)
    is_plain = is_plain or (is_run and len(rest) <= 2 and STOPWORDS.isdisjoint(rest))
    return " ".join([program.lower(), *rest]) if program.lower() in _PROGRAMS and is_plain else ""
