"""The signed statements from which membership follows.

A statement carries its signers' certificates and signatures, so it can be checked with no other knowledge and
is equally true whoever delivers it.
"""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from reflectd.config.errors import ReflectdError
from reflectd.store.log.identity import Identity, verify
from reflectd.sync.membership.devices import Device, DeviceId

MAX_STATEMENT_BYTES = 16 << 10
_DOMAIN = "membership"


class BadStatement(ReflectdError):
    """Bytes that are not a statement of this release, or not the one that was signed."""


class Link(Struct, frozen=True, array_like=True, tag="link"):
    """Two devices paired. Both sign."""

    inviter: Device
    joiner: Device

    @property
    def ends(self) -> tuple[bytes, bytes]:
        return self.inviter.id, self.joiner.id


class Revocation(Struct, frozen=True, array_like=True, tag="revoke"):
    """The target is out for good. Of its links, only those in `keep` still join other devices."""

    signer: Device
    target: DeviceId
    keep: tuple[bytes, ...]


class Adoption(Struct, frozen=True, array_like=True, tag="adopt"):
    """The signer holds what a former key wrote. That key's records become admissible; it is no member."""

    signer: Device
    former: Device


class Naming(Struct, frozen=True, array_like=True, tag="name"):
    """The signer's new name. The highest serial wins."""

    signer: Device
    serial: Annotated[int, Meta(ge=1)]


Claim = Link | Revocation | Adoption | Naming

_ENVELOPE = msgspec.msgpack.Decoder(tuple[bytes, tuple[bytes, ...]])
_CLAIM: msgspec.msgpack.Decoder[Claim] = msgspec.msgpack.Decoder(Claim)


def signers_of(claim: Claim) -> tuple[Device, ...]:
    return (claim.inviter, claim.joiner) if isinstance(claim, Link) else (claim.signer,)


def signature_for(claim: Claim, identity: Identity) -> bytes:
    return identity.sign(_DOMAIN, msgspec.msgpack.encode(claim))


@dataclass(frozen=True, slots=True)
class Statement:
    """Only `decode` makes one, so every statement has been verified."""

    id: bytes
    claim: Claim
    encoded: bytes

    @classmethod
    def of(cls, claim: Claim, *signatures: bytes) -> "Statement":
        return cls.decode(msgspec.msgpack.encode((msgspec.msgpack.encode(claim), signatures)))

    @classmethod
    def decode(cls, data: bytes) -> "Statement":
        if len(data) > MAX_STATEMENT_BYTES:
            raise BadStatement(f"a statement of {len(data)} bytes is over the limit of {MAX_STATEMENT_BYTES}")
        try:
            body, signatures = _ENVELOPE.decode(data)
            claim = _CLAIM.decode(body)
        except (ValueError, msgspec.DecodeError, RecursionError) as error:
            raise BadStatement(f"not a membership statement: {error}") from error
        signers = signers_of(claim)
        if len(signers) != len(signatures) or not all(
            verify(signer.public_key, _DOMAIN, body, signature)
            for signer, signature in zip(signers, signatures, strict=True)
        ):
            raise BadStatement("a membership statement does not match its signatures")
        return cls(hashlib.sha256(body).digest()[:16], claim, data)


def sound_statements(encoded: Iterable[object]) -> list[Statement]:
    """Those that verify. The rest, a later release's among them, have no effect here."""
    found = []
    for data in encoded:
        try:
            if isinstance(data, bytes):
                found.append(Statement.decode(data))
        except BadStatement:
            continue
    return found
