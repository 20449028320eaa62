"""The messages between the daemon and its reading worker, sent as length-prefixed MessagePack.

Survey -> Surveyed
Count  -> Counted
Read   -> any number of (Offered -> Seen -> Piece or nothing), then Finished

`Failed` may take the place of any reply, and ends that exchange.
"""

import struct

import msgspec
from msgspec import Struct

from reflectd.daemon.history.conversation import Conversation, ReadCursor
from reflectd.daemon.history.verdict_calls import Verdicts
from reflectd.daemon.ingest.episodes import Digest
from reflectd.store.local.command_uses import NewUse
from reflectd.store.local.sightings import NewSighting
from reflectd.store.local.stops import Attempt

LENGTH = struct.Struct("!I")


class Survey(Struct, tag=True):
    """Asks which conversations a file holds."""

    path: str


class Count(Struct, tag=True):
    """Asks how many prompts a conversation has."""

    conversation: Conversation


class ProjectBoundaries(Struct, frozen=True):
    """Folders whose turns must not be attributed to the project of the conversation that enters them."""

    folders: tuple[str, ...] = ()  # excluded, or of a local project
    names: frozenset[str] = frozenset()  # of excluded projects


class Read(Struct, tag=True):
    """Asks for a conversation's turns from a cursor on."""

    conversation: Conversation
    cursor: ReadCursor
    max_chars: int
    start: str  # the directory that gives it its project
    apart: ProjectBoundaries  # the folders to keep apart from that project


class Seen(Struct, tag=True):
    """The daemon's answer to `Offered`: the keys of the turns that it has read before."""

    keys: set[int]


class Surveyed(Struct, tag=True):
    conversations: list[Conversation] | None


class Counted(Struct, tag=True):
    user_turns: int


class Offered(Struct, tag=True):
    """The keys of the worker's next turns. It waits for `Seen` before it analyses them."""

    keys: list[int]
    is_last: bool  # false also if it is too early to tell


class Piece(Struct, tag=True):
    """What the worker found in one batch of new turns. All of its text is redacted."""

    keys: list[int]
    days: set[int]
    digests: list[Digest]
    sightings: list[NewSighting]
    verdicts: list[tuple[float, Verdicts]]
    uses: list[NewUse]
    attempts: list[Attempt]
    elsewhere: str = ""  # the directory of these turns, if that may be another project's
    has_prompt: bool = False


class Finished(Struct, tag=True):
    cursor: ReadCursor


class Failed(Struct, tag=True):
    message: str


Request = Survey | Count | Read | Seen
Reply = Surveyed | Counted | Offered | Piece | Finished | Failed


def framed(message: Request | Reply) -> bytes:
    data = msgspec.msgpack.encode(message)
    return LENGTH.pack(len(data)) + data
