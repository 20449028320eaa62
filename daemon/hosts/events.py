"""Hook events and replies, in a form that is the same for every host."""

from dataclasses import dataclass
from typing import NamedTuple

from reflectd.daemon.history.conversation import Turn
from reflectd.daemon.history.project_identity import ProjectIdentity


@dataclass(frozen=True)
class Remote:
    """The checkout and operating system that an agent in a container reports about itself."""

    checkout: ProjectIdentity
    os: str


@dataclass(frozen=True)
class HookContext:
    """Which conversation an event belongs to, and where that conversation works."""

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
    has_lost_context: bool = False  # it has lost all earlier notes, as after a compaction
    has_lost_opening: bool = False  # it has lost only the notes from its start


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
    """The agent is about to call one of reflectd's MCP tools."""

    call_id: str


@dataclass(frozen=True)
class Compacted:
    """The host has summarised the conversation, which drops the notes that it was given."""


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
    """One parsed call of a hook."""

    name: str  # the host's name for the event, which the reply must repeat
    context: HookContext
    event: Event | None  # None if it is of no interest
    is_deferred: bool = False  # a start whose notes must wait for the conversation's next event


class Reply(NamedTuple):
    notes: str = ""  # for the agent
    message: str = ""  # for the person
    stops: bool = False  # deny the pending command, with the notes as the reason
