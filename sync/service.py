"""Sync as the daemon sees it: the parts put together, and the things a person can ask of them."""

import asyncio
import socket
from collections.abc import Iterable, Sequence
from pathlib import Path

from reflectd.config.checks import CheckResult
from reflectd.config.errors import ReflectdError
from reflectd.config.settings import Sync
from reflectd.store.db.key_value import KeyValueStore
from reflectd.store.log.identity import Identity
from reflectd.store.log.record_log import Admission, RecordLog
from reflectd.store.log.records import Kind
from reflectd.sync import health_checks
from reflectd.sync.membership.devices import Device
from reflectd.sync.membership.statements import Link
from reflectd.sync.membership.warnings import revocation_warnings
from reflectd.sync.network import joining
from reflectd.sync.network.addresses import Address
from reflectd.sync.network.connection import GiveWay, at_once
from reflectd.sync.network.dialer import Dialer
from reflectd.sync.network.endpoint import Endpoint
from reflectd.sync.network.listener import Listener
from reflectd.sync.network.peer_file import PeerFile
from reflectd.sync.network.peers import Peers
from reflectd.sync.network.tls import Contexts
from reflectd.sync.protocol import pairing
from reflectd.sync.protocol.group import Group
from reflectd.sync.protocol.invites import Code, Invites
from reflectd.sync.reports import (
    Departure,
    DeviceName,
    FormerMember,
    Invitation,
    JoinResult,
    OnError,
    OnEvent,
    PeerStatus,
    Revoked,
    SyncResult,
)
from reflectd.sync.tasks import Tasks

PEER_FILE = "peers.json"
SYNC_TIMEOUT_S = 30.0
COURTESY_SYNC_S = 5.0  # after joining and before leaving
_OWN_DEVICE = "sync.device"  # in the key-value table, so that a database knows which key wrote it


def _named(devices: Iterable[tuple[bytes, str]]) -> list[DeviceName]:
    return [DeviceName(device_id.hex(), name) for device_id, name in devices]


class SyncService:
    def __init__(
        self,
        log: RecordLog,
        key_values: KeyValueStore,
        settings: Sync,
        key_path: Path,
        on_error: OnError = lambda kind, message: None,
        on_event: OnEvent = lambda name, details: None,
        give_way: GiveWay = at_once,
    ) -> None:
        self._key_values, self._settings, self._key_path = key_values, settings, key_path
        self._on_error, self._on_event = on_error, on_event
        self._is_running = False
        self._tasks = Tasks()
        self._invites = Invites()
        self._group = Group(log, settings.name or socket.gethostname().partition(".")[0], self._follow)
        self._known = self._group.membership
        self._peer_file = PeerFile(key_path.with_name(PEER_FILE), self._group)
        contexts = Contexts(self._group, key_path)
        self._dialer = Dialer(self._group, contexts)
        self._peers = Peers(self._group, key_values, self._peer_file, self._dialer, on_error, on_event, give_way)
        listener = Listener(self._group, self._invites, contexts, self._peers.serve)
        self._endpoint = self._peers.address_source = Endpoint(
            settings, self._group, self._invites, listener, self._peers, self._peer_file, on_error
        )

    async def start(self) -> None:
        self._peer_file.refill_log()
        self.adopt(self._key_values)
        if self._key_values.get(_OWN_DEVICE, Device) != self._group.device:
            self._key_values.set(_OWN_DEVICE, self._group.device)
        self._group.publish_name()
        self._peer_file.save()
        self._known, self._is_running = self._group.membership, True
        await self._endpoint.adjust()
        self._peers.follow_membership()
        self._tasks.spawn(self._endpoint.run())

    async def stop(self) -> None:
        """For good: a stopped service cannot be started again."""
        if self._is_running:
            self._is_running = False
            await self._tasks.cancel()
            await asyncio.gather(self._endpoint.close(), self._peers.stop())
            await self._dialer.close()
            self._group.close()

    def _follow(self) -> None:
        if not self._is_running:
            return
        before, now = self._known, self._group.membership
        self._known = now
        self._peer_file.save()
        self._peers.follow_membership()
        self._endpoint.schedule()
        if before.own_id != now.own_id:
            return
        changes = {
            "device_linked": now.members - before.members,
            "device_removed": before.members - now.members,
        }
        for event, device_ids in changes.items():
            for device_id in device_ids:
                self._on_event(event, {"id": device_id.hex(), "name": now.name_of(device_id)})
        if now.is_revoked and not before.is_revoked and now.revoked[now.own_id].signer.id != now.own_id:
            self._on_error("revoked", now.why_not_peer(now.own_id))

    def wake(self) -> None:
        """After sleep, when connections and multicast sockets may be dead without knowing it."""
        self._endpoint.schedule(afresh=True)
        self._peers.retry_all(drop_connections=True)

    def device(self) -> DeviceName:
        return DeviceName(self._group.device.id.hex(), self._group.device.name)

    def names(self) -> dict[str, str]:
        """For every key that ever wrote here, by hex id."""
        devices = [*self._group.membership.authors.values(), self._group.device]
        return {device.id.hex(): device.name for device in devices}

    def was_ever_paired(self) -> bool:
        return any(isinstance(each.claim, Link) for each in self._group.membership.statements.values())

    def peers(self) -> list[PeerStatus]:
        return self._peers.statuses()

    def synced_at(self) -> dict[str, float | None]:
        """For each other member: all that it held at this time, by this device's clock, is admitted here."""
        peers = self.peers()
        names = [peer.name for peer in peers]
        return {
            peer.name if names.count(peer.name) == 1 else f"{peer.name} ({peer.id[:8]})": peer.last_sync
            for peer in peers
        }

    def author_test(self, author: bytes) -> bytes | None:
        return self._group.author_test(author)

    def adopt(self, key_values: KeyValueStore) -> None:
        """Answer for the key that wrote the database with these values: a backup's, or this one's lost key."""
        if former := key_values.get(_OWN_DEVICE, Device):
            self._group.adopt(former)

    def admit(self, encoded: Sequence[bytes]) -> Admission:
        """Take a backup's records, in id order, also those whose authors are introduced among them."""
        return self._group.admit(encoded)

    async def diagnose(self) -> list[CheckResult]:
        await self._endpoint.adjust()
        membership = self._group.membership
        revoked = membership.why_not_peer(membership.own_id) if membership.is_revoked else None
        return health_checks.diagnose(self._settings, self._endpoint, self.peers(), revoked)

    async def sync_now(self, timeout_s: float = SYNC_TIMEOUT_S) -> list[SyncResult]:
        if not all(peer.connected for peer in self.peers()):
            self._endpoint.schedule()
        others = self._group.membership.others
        return await asyncio.gather(*(self._peers.reconcile(device.id, timeout_s) for device in others))

    async def invite(self) -> Invitation:
        pairing.check_not_revoked(self._group, self._group.device.id)
        invite = self._invites.issue(self._group.device.id, self._group.log.clock())
        await self._endpoint.adjust()
        self._endpoint.schedule()
        if not self._endpoint.port:
            self._invites.cancel_all()
            problem = self._endpoint.problems["cannot_listen"]
            raise ReflectdError(f"{problem} Correct the setting, or run `reflectd invite` on the other device.")
        addresses = list(map(str, self._endpoint.own_addresses()))
        return Invitation(str(invite.code), invite.expires_at, addresses, self._endpoint.is_discoverable)

    async def join(self, code: str, address: str | None = None, confirmed: bool = False) -> JoinResult:
        parsed, where = Code.parse(code), Address.parse(address) if address else None
        joiner = pairing.Joiner(self._group, parsed)
        if not (where or self._settings.mdns or self._settings.addresses):
            raise ReflectdError("`sync.mdns` is off, so add `--address HOST:PORT` from `reflectd invite`.")
        opened = await joining.find_inviter(joiner, parsed, where, self._dialer, self._endpoint)
        proposal, joined = await joining.pair(joiner, opened, confirmed)
        synced = False
        if joined:
            self._peer_file.confirm(proposal.inviter.id, opened[1])
            self._peer_file.save()
            await self._endpoint.adjust()
            synced = (await self._peers.reconcile(proposal.inviter.id, COURTESY_SYNC_S)).error is None
        theirs = _named(proposal.theirs)
        return JoinResult(joined, theirs[0], _named(proposal.ours), theirs, synced)

    def former_members(self) -> list[FormerMember]:
        """Those that were revoked or have left, latest first."""
        name_of, found = self._group.membership.name_of, []
        for claim, at in self._group.dated_revocations():
            left = claim.signer.id == claim.target
            by = None if left else name_of(claim.signer.id)
            found.append(FormerMember(claim.target.hex(), name_of(claim.target), at, by, left))
        return found

    def preview_revocation(self, device: str) -> Revoked:
        """What revoking another member would do. It is found by its name or the start of its id."""
        target, membership = self._group.find(device), self._group.membership
        told = any(peer.connected and peer.id == target.id.hex() for peer in self.peers())
        ends = set(membership.links_of(target.id).values())
        linked = [each for each in membership.others if each.id in ends]
        counts = self._group.log.count_by_author(target.id)
        wrote = {kind.name.lower(): counts[kind] for kind in Kind if kind in counts}
        names = _named((each.id, each.name) for each in linked)
        return Revoked(target.id.hex(), target.name, told, wrote, names, revocation_warnings(told, wrote, linked))

    def revoke(self, device: str) -> Revoked:
        pairing.check_not_revoked(self._group, self._group.device.id)
        revoked = self.preview_revocation(device)
        self._group.revoke(bytes.fromhex(revoked.id))
        return revoked

    async def leave(self) -> Departure:
        """Hand over what is unsent, say goodbye to those in reach, and carry on alone under a new key."""
        if not (self._group.membership.others or self._group.membership.is_revoked):
            raise ReflectdError("This device is not paired with any other, so there is nothing to leave.")
        await self.sync_now(COURTESY_SYNC_S)
        former, peers = self.device(), []
        if not self._group.membership.is_revoked:
            peers = self.peers()
            self._group.revoke(self._group.device.id)
        try:
            await self._peers.let_farewells_finish()
        finally:
            self._replace_key()
        await self._endpoint.adjust()
        told = [DeviceName(peer.id, peer.name) for peer in peers if peer.connected]
        not_told = [DeviceName(peer.id, peer.name) for peer in peers if not peer.connected]
        return Departure(self.device(), former.id, told, not_told)

    def _replace_key(self) -> None:
        identity = Identity()
        try:
            # If the daemon dies after this, the next start finds the old key in the key-value table and adopts it.
            identity.save(self._key_path)
        except OSError as error:
            raise ReflectdError(
                f"Cannot write a new key to {self._key_path}: {error.strerror}. Fix that and leave again."
            ) from error
        self._invites.cancel_all()
        self._group.replace_key(identity)
        self._key_values.set(_OWN_DEVICE, self._group.device)
