"""The signed record: the unit that is stored and replicated.

The envelope and the header's first six fields are the same in every format version, so that any release can
verify, keep and relay the records of a later one.
"""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from reflectd.config.errors import ReflectdError
from reflectd.store.days import LAST_SECOND, day_of
from reflectd.store.log.identity import Identity, verify
from reflectd.store.model.lesson_document import Content

FORMAT_VERSION = 1
MAX_RECORD_BYTES = 1 << 20
RECORD_ID_BYTES = 20  # kind (1), UTC day (3), hash (16)
SINGLETON = bytes(16)  # the document id of the policy, the ledger and the membership

_DOMAIN = "record"
_Id = Annotated[bytes, Meta(min_length=16, max_length=16)]
_RecordId = Annotated[bytes, Meta(min_length=RECORD_ID_BYTES, max_length=RECORD_ID_BYTES)]


class Kind(IntEnum):
    """Ids sort by kind, and this is the order in which a peer needs them."""

    MEMBERSHIP = 1
    POLICY = 2
    LEDGER = 3
    LESSON = 4
    USAGE = 5


class BadRecord(ReflectdError):
    """Bytes that are not a record, or not the one that their author signed."""


class Header(Struct, frozen=True, array_like=True):
    version: Annotated[int, Meta(ge=0)]
    kind: Annotated[int, Meta(ge=0, le=254)]
    author: _Id
    document: _Id
    time_ms: Annotated[int, Meta(ge=0, le=LAST_SECOND * 1000)]
    replaces: tuple[_RecordId, ...]


_ENVELOPE = msgspec.msgpack.Decoder(tuple[bytes, bytes, bytes])
_HEADER = msgspec.msgpack.Decoder(Header)


def _signed_part(header: bytes, change: bytes) -> bytes:
    return len(header).to_bytes(4) + header + change


@dataclass(frozen=True, slots=True)
class Record:
    id: bytes
    header: Header
    header_bytes: bytes
    change: bytes
    signature: bytes
    # The lesson that this change alone amounts to, if another process has read it already.
    content: Content | None = field(default=None, compare=False)

    @classmethod
    def sign(
        cls,
        identity: Identity,
        kind: int,
        document: bytes,
        change: bytes,
        now: float,
        replaces: Iterable[bytes] = (),
        version: int = FORMAT_VERSION,
    ) -> "Record":
        time_ms = int(min(max(now, 0), LAST_SECOND) * 1000)
        header = msgspec.msgpack.encode(Header(version, kind, identity.id, document, time_ms, tuple(replaces)))
        signature = identity.sign(_DOMAIN, _signed_part(header, change))
        encoded = msgspec.msgpack.encode((header, change, signature))
        if len(encoded) > MAX_RECORD_BYTES:
            raise ReflectdError(
                f"This takes {len(encoded):,} bytes to store and the limit is {MAX_RECORD_BYTES >> 20} MiB. Shorten it."
            )
        return cls.decode(encoded)

    @classmethod
    def decode(cls, data: bytes, content: Content | None = None) -> "Record":
        """Read the envelope and header. The change stays opaque until the signature has been checked."""
        if len(data) > MAX_RECORD_BYTES:
            raise BadRecord(f"a record of {len(data)} bytes is over the limit of {MAX_RECORD_BYTES}")
        try:
            header_bytes, change, signature = _ENVELOPE.decode(data)
            header = _HEADER.decode(header_bytes)
        except (msgspec.DecodeError, RecursionError) as error:
            raise BadRecord(f"not a record: {error}") from error
        digest = hashlib.sha256(_signed_part(header_bytes, change)).digest()
        prefix = bytes([header.kind]) + day_of(header.time_ms / 1000).to_bytes(3)
        return cls(prefix + digest[:16], header, header_bytes, change, signature, content)

    def encode(self) -> bytes:
        return msgspec.msgpack.encode((self.header_bytes, self.change, self.signature))

    def is_signed_by(self, public_key: bytes) -> bool:
        return verify(public_key, _DOMAIN, _signed_part(self.header_bytes, self.change), self.signature)

    @property
    def time(self) -> float:
        return self.header.time_ms / 1000

    @property
    def is_understood(self) -> bool:
        return self.header.version == FORMAT_VERSION and Kind.MEMBERSHIP <= self.header.kind <= Kind.USAGE
