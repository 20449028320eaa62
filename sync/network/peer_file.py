"""A small file beside the key: enough to find and trust the others again if the database is lost."""

import logging
from collections.abc import Iterable
from pathlib import Path

import msgspec
from msgspec import Struct

from reflectd.config.files import write_atomically
from reflectd.sync.membership.devices import Device
from reflectd.sync.membership.statements import sound_statements
from reflectd.sync.network.addresses import Address, well_formed
from reflectd.sync.protocol.group import Group
from reflectd.sync.protocol.messages import MAX_ADDRESSES, MAX_DEVICES

logger = logging.getLogger(__name__)


class _Saved(Struct, frozen=True):
    device: Device | None = None
    statements: list[bytes] = []
    addresses: dict[str, list[str]] = {}
    port: int = 0


class PeerFile:
    def __init__(self, path: Path, group: Group) -> None:
        self._path = path
        self._group = group
        self._saved = self._read()
        self._addresses = {key: well_formed(texts) for key, texts in self._saved.addresses.items()}
        self.port = self._saved.port  # the last one listened on

    def _read(self) -> _Saved:
        try:
            return msgspec.json.decode(self._path.read_bytes(), type=_Saved)
        except FileNotFoundError:
            return _Saved()
        except (OSError, ValueError, msgspec.DecodeError) as error:
            logger.warning("%s cannot be read and will be written afresh: %s", self._path, error)
            return _Saved()

    def refill_log(self) -> None:
        """Put back the statements that a lost or older database lacks."""
        if self._saved.device:
            self._group.publish(sound_statements(self._saved.statements))
            self._group.adopt(self._saved.device)

    def addresses(self, device_id: bytes) -> list[Address]:
        """The last one that worked comes first."""
        return self._addresses.get(device_id.hex(), [])

    def confirm(self, device_id: bytes, address: Address) -> None:
        self._set(device_id, [address, *self.addresses(device_id)])

    def suggest(self, device_id: bytes, hints: Iterable[Address]) -> None:
        known = self.addresses(device_id)
        # Gossip may name a device whose link is still on its way.
        if known or len(self._addresses) < MAX_DEVICES:
            self._set(device_id, [*known[:1], *hints, *known[1:]])

    def _set(self, device_id: bytes, addresses: list[Address]) -> None:
        self._addresses[device_id.hex()] = list(dict.fromkeys(addresses))[:MAX_ADDRESSES]

    def save(self) -> None:
        membership = self._group.membership
        current = _Saved(
            self._group.device,
            [statement.encoded for statement in membership.statements.values()],
            {peer.id.hex(): [str(each) for each in self.addresses(peer.id)] for peer in membership.others},
            self.port,
        )
        if current.statements and current != self._saved:
            try:
                write_atomically(self._path, msgspec.json.encode(current), mode=0o600)
                self._saved = current
            except OSError as error:
                # The log holds the membership too, so sync goes on.
                logger.warning("%s cannot be written: %s", self._path, error)
