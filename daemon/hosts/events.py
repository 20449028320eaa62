"""What happens in a conversation, and what reflectd answers, in terms that are the same for every host."""

from dataclasses import dataclass
from typing import NamedTuple

from reflectd.daemon.history.conversation import Turn
from reflectd.daemon.history.project_identity import ProjectIdentity


@dataclass(frozen=True)
class Remote:
    """What an agent in a container has found out about the place where it runs."""

    checkout: ProjectIdentity
    os: str


@dataclass(frozen=True)
class HookContext:
    host: str
    conversation: str
    directory: str
    agent: str = ""
    transcript: str = ""
    project: str = ""  # overrides the directory
    is_subagent: bool = False  # its prompts are a model's
    remote: Remote | None = None


@dataclass(frozen=True)
class SessionStarted:
    has_forgotten: bool = False  # what it was told before
    has_lost_opening: bool = False  # only its opening notes


@dataclass(frozen=True)
class PromptSubmitted:
    words: str  # the person's own


@dataclass(frozen=True)
class CommandStarting:
    command: str


@dataclass(frozen=True)
class CommandFinished:
    turn: Turn


@dataclass(frozen=True)
class FilesUsed:
    paths: tuple[str, ...]  # that a tool reads or writes


@dataclass(frozen=True)
class ToolCalled:
    """One of reflectd's own, just before the call arrives."""

    call_id: str


@dataclass(frozen=True)
class Compacted:
    pass


@dataclass(frozen=True)
class SessionEnded:
    pass


Event = (
    SessionStarted
    | PromptSubmitted
    | CommandStarting
    | CommandFinished
    | FilesUsed
    | ToolCalled
    | Compacted
    | SessionEnded
)


class Hook(NamedTuple):
    name: str  # the host's own, which its reply must repeat
    context: HookContext
    event: Event | None  # None if it is of no interest
    is_deferred: bool = False  # a start whose notes must wait for the conversation's next event


class Reply(NamedTuple):
    notes: str = ""  # for the agent
    message: str = ""  # for the person
    stops: bool = False  # the command that is about to run, with the notes as the reason
