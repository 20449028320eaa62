"""What devices say to each other: MessagePack arrays, each led by its name. docs/protocol.md specifies them.

Hello, Bye and the first field of Knock and Introduction keep their shape in every protocol version, so that
any two releases can tell each other that they differ.
"""

from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta, Struct

from reflectd.config.errors import ReflectdError
from reflectd.store.log.records import MAX_RECORD_BYTES, RECORD_ID_BYTES
from reflectd.sync.membership.devices import PRINTABLE, Device, DeviceId, Name, printable

PROTOCOL = 1
FEATURES = 1  # 0: the first release, which gives a lesson to agents whatever its scope

MAX_BATCH_BYTES = 256 << 10  # a batch ends with the record that reaches this
MAX_MESSAGE_BYTES = MAX_BATCH_BYTES + MAX_RECORD_BYTES + (16 << 10)
MAX_STRANGER_BYTES = 64 << 10  # a message from a device that has shown no certificate
MAX_BATCH_RECORDS = 512
MAX_SPANS = 32  # in one question
SPLIT = 16  # the parts into which a span that differs is cut
MAX_LISTED_IDS = 1024  # for one span, or in one announcement
MAX_CHAIN = 64
MAX_DEVICES = 256  # in one list
MAX_ADDRESSES = 12  # for one device
MAX_REASON_CHARS = 500
REACH_PREFIX_BYTES = 4  # two devices that share these only hear of some records a round later

RecordId = Annotated[bytes, Meta(min_length=RECORD_ID_BYTES, max_length=RECORD_ID_BYTES)]
Bound = Annotated[bytes, Meta(max_length=RECORD_ID_BYTES)]
Count = Annotated[int, Meta(ge=0)]
Reason = Annotated[str, Meta(max_length=MAX_REASON_CHARS, pattern=PRINTABLE)]
Batch = Annotated[list[bytes], Meta(max_length=MAX_BATCH_RECORDS)]
Statements = Annotated[list[bytes], Meta(max_length=MAX_CHAIN)]
Hints = Annotated[list[Annotated[str, Meta(max_length=300)]], Meta(max_length=MAX_ADDRESSES)]

M = TypeVar("M")


class ProtocolError(ReflectdError):
    """The other device broke the protocol."""


class Span(Struct, frozen=True, array_like=True):
    """The ids from `lower` up to but not including `upper`, as one side holds them."""

    lower: Bound
    upper: Bound
    fingerprint: Annotated[bytes, Meta(max_length=16)]


class Message(Struct, frozen=True, array_like=True, tag=str.lower):
    pass


class Hello(Message, frozen=True):
    protocol: int
    time_ms: int
    port: Annotated[int, Meta(ge=0, le=65535)]
    features: int = 0


class Bye(Message, frozen=True):
    """A refusal, and the last message on its connection."""

    reason: Reason
    revocations: Statements = []


class Ask(Message, frozen=True):
    serial: Count
    spans: Annotated[list[Span], Meta(max_length=MAX_SPANS)]


class Summary(Message, frozen=True):
    serial: Count
    ids: Annotated[list[RecordId], Meta(max_length=MAX_SPANS * MAX_LISTED_IDS)]
    spans: Annotated[list[Span], Meta(max_length=MAX_SPANS * SPLIT)]


class Want(Message, frozen=True):
    serial: Count
    ids: Annotated[list[RecordId], Meta(max_length=MAX_BATCH_RECORDS)]


class Records(Message, frozen=True):
    serial: Count
    covered: Annotated[int, Meta(ge=1)]  # how many of the wanted ids this answers; some may be gone
    records: Batch


class Push(Message, frozen=True):
    records: Batch


class Have(Message, frozen=True):
    ids: Annotated[list[RecordId], Meta(max_length=MAX_LISTED_IDS)]


class Reach(Message, frozen=True):
    """The starts of the ids of the other devices that the sender is connected to."""

    serial: Count
    devices: Annotated[frozenset[Annotated[bytes, Meta(max_length=REACH_PREFIX_BYTES)]], Meta(max_length=MAX_DEVICES)]


class Compare(Message, frozen=True):
    ticket: Count


class Compared(Message, frozen=True):
    ticket: Count
    problem: Reason


class Gossip(Message, frozen=True):
    addresses: Annotated[dict[DeviceId, Hints], Meta(max_length=MAX_DEVICES)]


class Knock(Message, frozen=True):
    protocol: int
    secret: bytes
    device: Device


class Offer(Message, frozen=True):
    device: Device
    others: Annotated[list[tuple[DeviceId, Name]], Meta(max_length=MAX_DEVICES)]


class Accept(Message, frozen=True):
    signature: bytes


class Introduction(Message, frozen=True):
    protocol: int
    device: DeviceId
    chain: Statements


class Welcome(Message, frozen=True):
    signature: bytes = b""


class _Versioned(Struct, array_like=True):
    name: str
    protocol: int


SessionMessage = Hello | Bye | Ask | Summary | Want | Records | Push | Have | Reach | Compare | Compared | Gossip
StrangerMessage = Knock | Accept | Introduction
HostMessage = Offer | Welcome | Bye

FROM_PEER: msgspec.msgpack.Decoder[SessionMessage] = msgspec.msgpack.Decoder(SessionMessage)
FROM_STRANGER: msgspec.msgpack.Decoder[StrangerMessage] = msgspec.msgpack.Decoder(StrangerMessage)
FROM_HOST: msgspec.msgpack.Decoder[HostMessage] = msgspec.msgpack.Decoder(HostMessage)
_VERSIONED = msgspec.msgpack.Decoder(_Versioned)


def encode(message: Message) -> bytes:
    return msgspec.msgpack.encode(message)


def decode(decoder: msgspec.msgpack.Decoder[M], data: bytes) -> M:
    if len(data) > MAX_MESSAGE_BYTES:
        raise ProtocolError(f"a message of {len(data)} bytes is over the limit of {MAX_MESSAGE_BYTES}")
    try:
        return decoder.decode(data)
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise ProtocolError(f"a malformed message: {error}") from error


def reason(text: str) -> str:
    return printable(text, MAX_REASON_CHARS)


def check_protocol(opening: bytes, own_name: str, other_name: str) -> None:
    """Refuse another version by the opening message's first field, before the rest is read."""
    try:
        theirs = _VERSIONED.decode(opening)
    except (ValueError, msgspec.DecodeError, RecursionError):
        return  # not an opening; whoever reads it in full says what is wrong
    if theirs.name in ("hello", "knock", "introduction") and theirs.protocol != PROTOCOL:
        older = own_name if theirs.protocol > PROTOCOL else other_name
        raise ReflectdError(
            f"Sync protocol {theirs.protocol} on {other_name} does not match {PROTOCOL} on {own_name}. "
            f"Upgrade reflectd on {older}."
        )
