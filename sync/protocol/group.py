"""This device's membership, kept in the record log.

A statement that arrives outside a record (at pairing, in an introduction or a farewell) is written into a
record of this device's own. Every log can therefore be admitted by a peer that starts from its owner's key.
"""

import logging
from collections.abc import Callable, Iterable, Sequence

from reflectd.config.errors import ReflectdError
from reflectd.store.db.database import UNWRITABLE
from reflectd.store.log.identity import Identity
from reflectd.store.log.record_log import NONE_VERIFIED, Admission, RecordLog, Verified
from reflectd.store.log.records import Kind, Record
from reflectd.store.model import crdt
from reflectd.sync.membership.devices import MAX_NAME_CHARS, Device, make_certificate, printable
from reflectd.sync.membership.members import Membership
from reflectd.sync.membership.statements import (
    Adoption,
    Claim,
    Link,
    Naming,
    Revocation,
    Statement,
    signature_for,
    sound_statements,
)
from reflectd.sync.protocol.announcements import Announcer
from reflectd.sync.protocol.fetching import FetchingTurn

STATEMENTS_PER_RECORD = 50

logger = logging.getLogger(__name__)


def _statements_in(records: Iterable[Record]) -> list[Statement]:
    return sound_statements(
        value
        for record in records
        if record.header.kind == Kind.MEMBERSHIP and record.is_understood
        for value in crdt.read_standalone(record.change).values()
    )


def _key_of(statement: Statement) -> str:
    return f"statement/{statement.id.hex()}"


class Group:
    def __init__(self, log: RecordLog, name: str, on_change: Callable[[], None] = lambda: None) -> None:
        self.log = log
        self._name = printable(name, MAX_NAME_CHARS) or "unnamed"
        self._on_change = on_change
        self.fetching = FetchingTurn()
        self.audience: set[Announcer] = set()
        self._assume_identity(_statements_in(log.of_kind(Kind.MEMBERSHIP)))
        self.close = log.subscribe(self._notice)

    def _assume_identity(self, statements: Iterable[Statement]) -> None:
        self.membership = Membership(self.log.identity.id, statements)
        # Peers trust the published certificate byte for byte, whatever this release would build.
        published = self.membership.authors.get(self.log.identity.id)
        certificate = published.certificate if published else make_certificate(self.log.identity)
        self.device = Device(certificate, self._name)

    def _notice(self, records: Sequence[Record], _origin: object) -> None:
        if news := self._unknown(_statements_in(records)):
            self.membership = self.membership.including(news)
            self._on_change()

    def _unknown(self, statements: Iterable[Statement]) -> list[Statement]:
        return [each for each in statements if each.id not in self.membership.statements]

    def author_test(self, author: bytes) -> bytes | None:
        device = self.device if author == self.device.id else self.membership.authors.get(author)
        return device.public_key if device else None

    def admit(self, encoded: Sequence[bytes], origin: object = None, verified: Verified = NONE_VERIFIED) -> Admission:
        """Admit records, also those whose authors are introduced by others among them."""
        total = Admission()
        while encoded:
            authors = len(self.membership.authors)
            total.unknown_author = []
            self._admit_into(total, encoded, origin, verified)
            if len(self.membership.authors) == authors:
                break
            encoded = [record.encode() for record in total.unknown_author]
        return total

    def _admit_into(self, total: Admission, encoded: Sequence[bytes], origin: object, verified: Verified) -> None:
        try:
            part = self.log.admit(encoded, self.author_test, origin, verified)
        except Exception as error:
            # A peer will send them again. A file that is being restored would pass for unreadable.
            if origin is None and isinstance(error, UNWRITABLE):
                raise
            # The transaction was undone. Alone, a record that cannot be stored costs only itself.
            if len(encoded) == 1:
                logger.debug("a record could not be stored", exc_info=True)
                total.refused.append(f"a record could not be stored: {error}")
            else:
                for data in encoded:
                    self._admit_into(total, [data], origin, verified)
            return
        total.added += part.added
        total.known += part.known
        total.unknown_author += part.unknown_author
        total.refused += part.refused

    def publish(self, statements: Iterable[Statement]) -> None:
        """Write those that the log does not hold yet."""
        news = self._unknown(statements)
        for start in range(0, len(news), STATEMENTS_PER_RECORD):
            batch = news[start : start + STATEMENTS_PER_RECORD]
            self.log.append_values(Kind.MEMBERSHIP, {_key_of(each): each.encoded for each in batch})

    def _declare(self, claim: Claim) -> None:
        self.publish([Statement.of(claim, signature_for(claim, self.log.identity))])

    def publish_name(self) -> None:
        published = self.membership.authors.get(self.device.id)
        if published and published.name != self.device.name:
            claims = [statement.claim for statement in self.membership.statements.values()]
            serials = [c.serial for c in claims if isinstance(c, Naming) and c.signer.id == self.device.id]
            self._declare(Naming(self.device, max(serials, default=0) + 1))

    def adopt(self, former: Device) -> None:
        """Make what that key wrote admissible wherever this device's records are."""
        if self.author_test(former.id) is None:
            self._declare(Adoption(self.device, former))

    def accept_introduction(self, device_id: bytes, chain: Iterable[bytes]) -> None:
        """Take the links that make a device a member, or refuse and change nothing."""
        links = [each for each in sound_statements(chain) if isinstance(each.claim, Link)]
        proposed = self.membership.including(links)
        if not proposed.is_peer(device_id):
            raise ReflectdError(proposed.why_not_peer(device_id))
        self.publish(proposed.chain_from(device_id))

    def accept_revocations(self, encoded: Iterable[bytes]) -> None:
        """Take a member's word, with proof, that it or this device is out."""
        offered = [each for each in sound_statements(encoded) if isinstance(each.claim, Revocation)]
        self.publish(self.membership.including(offered).revocations)

    def revoke(self, target: bytes) -> None:
        self._declare(Revocation(self.device, target, tuple(sorted(self.membership.links_of(target)))))

    def dated_revocations(self) -> list[tuple[Revocation, float | None]]:
        """The first revocation of each device, latest first.

        A statement has no date, so it takes that of its signer's record. Others' records only say when they heard.
        """
        if not self.membership.revocations:
            return []
        written: dict[tuple[bytes, str], float] = {}
        for record in sorted(self.log.of_kind(Kind.MEMBERSHIP), key=lambda record: record.time):
            for key in crdt.read_standalone(record.change) if record.is_understood else ():
                written.setdefault((record.header.author, key), record.time)
        dated = [
            (claim, written.get((claim.signer.id, _key_of(statement))))
            for statement, claim in self.membership.revocations.items()
        ]
        first: dict[bytes, tuple[Revocation, float | None]] = {}
        for claim, at in sorted(dated, key=lambda pair: (pair[1] is None, pair[1])):
            first.setdefault(claim.target, (claim, at))
        return list(reversed(first.values()))

    def replace_key(self, identity: Identity) -> None:
        """Carry on alone under a new key, with all the data."""
        former = self.device
        self.log.signer.identity = identity
        self._assume_identity(self.membership.statements.values())
        self.adopt(former)

    def find(self, wanted: str) -> Device:
        """The other member with that name, or whose id starts so."""
        members = [self.device, *self.membership.others]
        text = wanted.strip().casefold()
        found = [device for device in members if device.name.casefold() == text]
        found = found or [device for device in members if text and device.id.hex().startswith(text)]
        if found == [self.device]:
            raise ReflectdError(f"{self.device.name} is this device. Run `reflectd leave` to take it out.")
        # After a reinstall, the old key has the same name as this one.
        found = [device for device in found if device != self.device]
        if not found:
            raise ReflectdError(f"No paired device is called {wanted!r}. `reflectd peers` lists them.")
        if len(found) > 1:
            choices = ", ".join(f"{device.id.hex()[:12]} ({device.name})" for device in found)
            raise ReflectdError(f"{wanted!r} could mean {choices}. Give the id.")
        return found[0]
