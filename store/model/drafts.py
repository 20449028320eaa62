"""A lesson as it is offered to the store, by a person, an extractor or an import."""

from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

ReviewState = Literal["active", "proposed", "rejected"]

# Lessons of this method never decay and are never purged.
BY_PERSON = "person"
BY_RULES = "rules"
BY_RECURRENCE = "recurrence"
BY_AGENT = "agent"
BY_MODEL = "model"

# How the body of a command's cure begins. The first release has no triggers, and knows a cure by these words.
CURED_ERROR = "Otherwise it fails with: "
CURED_WITHOUT_ERROR = "The command failed otherwise."


class Source(Struct, frozen=True):
    """One piece of evidence. For `type="conversation"`, `id` is the host's own id for it."""

    type: str
    id: str
    quote: str = ""
    device: str = ""  # filled in by the store
    at: float = 0.0  # when it was said, in Unix seconds; 0 means now
    host: str = ""  # the agent in which the conversation was held
    is_undated: bool = False  # its own time lay in the future, so `at` is when it was read
    path: str = ""  # the directory in which it was said, relative to the repository

    @property
    def stated_at(self) -> float:
        """For telling which of two statements came later. An undated one counts as older than any other."""
        return 1.0 if self.is_undated else self.at


class Trigger(Struct, frozen=True):
    """A failure that a lesson is about, and the commands that lead to it. Without a signature, only a suggestion."""

    program: str  # with its subcommand
    error: str = ""  # a line of the output
    replacement: str = ""  # the command that worked afterwards
    signature: str = ""  # equal for the same failure in any conversation
    command: str = ""  # how such a command begins
    option: str = ""  # and the word in it that is at fault
    unless: str = ""  # variables and options with which it works
    is_direct: bool = False  # it fails only when run by that very name, with no launcher
    shell: str = ""  # in place of a command, the name of a slip that a shell refuses


class Entity(Struct, frozen=True):
    name: str
    type: str = "concept"
    description: str = ""


class Relation(Struct, frozen=True):
    source: str
    target: str
    type: str = "relates_to"
    description: str = ""
    strength: int = 5


class Only(NamedTuple):
    """Where a lesson holds. An empty part sets no limit."""

    machine: str = ""  # a device's name
    os: str = ""
    path: str = ""  # relative to the repository

    def is_apart_from(self, other: "Only") -> bool:
        """Whether there is no place in which both hold."""
        pairs = (self.machine.casefold(), other.machine.casefold()), (self.os, other.os)
        return any(own and theirs and own != theirs for own, theirs in pairs) or are_apart(self.path, other.path)


def is_under(path: str, folder: str) -> bool:
    """Both are relative to the repository, whose top is ""."""
    return not folder or f"{path}/".startswith(f"{folder}/")


def are_apart(one: str, other: str) -> bool:
    return not (is_under(one, other) or is_under(other, one))


class Draft(Struct, frozen=True):
    title: str
    body: str = ""
    project: str | None = None  # a project id; None makes the lesson global
    category: str = "general"
    tags: tuple[str, ...] = ()
    importance: float = 0.5
    state: ReviewState = "active"
    method: str = BY_PERSON
    confidence: float | None = None
    sources: tuple[Source, ...] = ()
    entities: tuple[Entity, ...] = ()
    relations: tuple[Relation, ...] = ()
    triggers: tuple[Trigger, ...] = ()
    hold: str = ""  # why it is only proposed
    only_machine: str = ""
    only_os: str = ""
    only_path: str = ""

    @property
    def only(self) -> Only:
        return Only(self.only_machine, self.only_os, self.only_path)

    def limited_to(self, only: Only) -> "Draft":
        return replace(self, only_machine=only.machine, only_os=only.os, only_path=only.path)
