"""What the daemon and its reading worker say to each other: MessagePack, each behind its length.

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
from reflectd.daemon.lessons.outcomes import Attempt
from reflectd.store.local.command_uses import NewUse
from reflectd.store.local.sightings import NewSighting

LENGTH = struct.Struct("!I")


class Survey(Struct, tag=True):
    path: str


class Count(Struct, tag=True):
    conversation: Conversation


class Apart(Struct, frozen=True):
    """Folders whose turns must never be taken for those of the conversation around them."""

    folders: tuple[str, ...] = ()  # excluded, or of a local project
    names: frozenset[str] = frozenset()  # of excluded projects


class Read(Struct, tag=True):
    conversation: Conversation
    cursor: ReadCursor
    max_chars: int
    start: str  # the directory that gives it its project
    apart: Apart


class Seen(Struct, tag=True):
    keys: set[int]


class Surveyed(Struct, tag=True):
    conversations: list[Conversation] | None


class Counted(Struct, tag=True):
    user_turns: int


class Offered(Struct, tag=True):
    """The keys of the next turns, of which the worker needs to know which are old."""

    keys: list[int]
    is_last: bool  # false also if it is too early to tell


class Piece(Struct, tag=True):
    """What a bounded run of new turns gave. All of its text is redacted."""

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
