"""The types into which every host's history is read: conversations, turns, and the cursor of a reader."""

import hashlib
import zlib
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from msgspec import Struct

from reflectd.store.redaction import redact

KEY_SCOPE_S = 3600


class Role(StrEnum):
    PERSON = "person"  # a prompt that the person submitted
    FEEDBACK = "feedback"  # the person's words inside a tool rejection; not a turn of their own
    AGENT = "agent"  # the model's prose, without its reasoning
    COMMAND = "command"  # a shell command that the model ran
    VERDICT = "verdict"  # the model's call of rate_lessons; the text is its arguments


class Channel(StrEnum):
    """How a prompt reached its host."""

    INTERFACE = "interface"  # typed into the host's own interface
    SDK = "sdk"  # a script, or another front end
    COMMAND_LINE = "command line"


@dataclass(frozen=True)
class Turn:
    """One prompt, reply, command or verdict in a conversation."""

    role: Role
    text: str  # for a command, the command line without a shell wrapper
    at: float  # Unix seconds
    output: str = ""
    exit_code: int | None = None  # None when the host did not record it
    is_error: bool = False  # the host says that it failed, without an exit code: a hook or a sandbox stopped it
    channel: Channel = Channel.INTERFACE  # only for a prompt
    directory: str = ""  # if it is not the one in which the conversation began

    # Lazy because most turns are never redacted, and cached because both the digest and the rules need the rest.
    @cached_property
    def redacted_text(self) -> str:
        return redact(self.text)

    @cached_property
    def redacted_output(self) -> str:
        return redact(self.output)


class HistoryFormat(StrEnum):
    """The layout of a host's history files. The part before any slash is the host's id."""

    CLAUDE_CODE = "claude-code"
    CODEX = "codex"
    COPILOT = "copilot"
    GEMINI = "gemini"
    PI = "pi"
    OPENCODE_1 = "opencode/1"
    OPENCODE_2 = "opencode/2"
    OPENCODE_FOLDERS = "opencode/folders"
    OPENCODE_EXPORT = "opencode/export"

    @property
    def host(self) -> str:
        return self.partition("/")[0]


class Conversation(Struct, frozen=True, kw_only=True):
    """What is known of a conversation without reading its turns."""

    layout: HistoryFormat
    id: str
    path: str
    stamp: str  # changes whenever the conversation does
    started_at: float
    updated_at: float
    directory: str = ""
    parent: str | None = None
    delegated: bool = False  # its prompts were written by a model
    headless: bool = False  # all of its prompts came from a command line
    background: bool = False  # a tool's own worker, which nobody asked for
    copied_from: str | None = None  # a fork whose copied rows cannot be told from its own
    agents: tuple[str, ...] = ()
    remote: str | None = None  # normalised
    project_id: str | None = None  # OpenCode's: a remote's hash or a root commit
    checkout: str | None = None  # the first checkout of that project that OpenCode saw


class Entry(NamedTuple):
    """A turn as a reader yields it, with its identity and its position in the source."""

    turn: Turn
    key: int  # equal for every copy of this turn: in a fork, an export or a moved file
    position: int  # reading from this position yields the turn again


def turn_key(scope: str, *identity: object) -> int:
    """A 64-bit hash, signed so that SQLite can hold it.

    The keys of one scope share their first 16 bits, so that storing a conversation's keys writes
    a few pages of their table, and not one for each turn.
    """
    text = "\0".join((scope, *map(str, identity)))
    prefix = zlib.crc32(scope.encode()).to_bytes(4)[:2]
    return int.from_bytes(prefix + hashlib.blake2b(text.encode(), digest_size=6).digest(), signed=True)


def timed_entry(turn: Turn, name: str | None, position: int) -> Entry:
    """An entry keyed by time, for hosts where copies of a turn keep their time.

    `name` separates turns of one moment.
    """
    return Entry(turn, turn_key(str(turn.at // KEY_SCOPE_S), name, turn.at, turn.text), position)


class ReadCursor(Struct):
    """Where to resume reading a conversation. The reader updates `end` and `check`, and counts what it skips.

    It only saves time: reading from the start again is always right, because turns have keys.
    """

    start: int = 0
    end: int = 0
    check: str = ""  # tells whether the source is still the one that was read up to `end`
    skipped: int = 0
    directory: str = ""  # of the turn at `start`; while reading, of the latest row

    def rewind(self) -> None:
        self.start = self.end = 0
        self.directory = ""

    def skip(self, position: int) -> None:
        """Count a damaged row, unless an earlier reading did."""
        if position >= self.end:
            self.skipped += 1


def placeholder_in(directory: str) -> Conversation:
    """A placeholder conversation, for finding the project of a directory."""
    return Conversation(
        layout=HistoryFormat.CLAUDE_CODE, id="", path="", stamp="", started_at=0, updated_at=0, directory=directory
    )
