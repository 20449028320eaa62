"""Keeps a connection to every member, and knows why when there is none."""

import asyncio
import logging
import random
from collections.abc import Callable, Container
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Protocol

from reflectd.config.errors import ReflectdError
from reflectd.store.db.database import UNWRITABLE
from reflectd.store.db.key_value import KeyValueStore
from reflectd.sync.network.addresses import Address, is_loopback, is_portable, well_formed
from reflectd.sync.network.connection import CLOSE_S, Connection, GiveWay, Socket, close_quickly
from reflectd.sync.network.dialer import Dialer, Unreachable, race
from reflectd.sync.network.peer_file import PeerFile
from reflectd.sync.protocol.group import Group
from reflectd.sync.protocol.messages import MAX_ADDRESSES, MAX_DEVICES, Gossip
from reflectd.sync.protocol.session import Event, Greeted, Reconciled, SyncProblem
from reflectd.sync.reports import OnError, OnEvent, PeerStatus, SyncResult
from reflectd.sync.tasks import Condition, Tasks, pause

FIRST_RETRY_S = 0.25
LAST_RETRY_S = 4.0  # with one attempt, well inside the ten seconds in which a healed partition must converge
DISCOVERY_GRACE_S = 2.0  # how long `reconcile` gives mDNS before it calls a peer unreachable
CLOCK_STEP_S = 60  # a correction this small does not discredit the times noted before it
MAX_CONNECTIONS = 4  # for one device: its clones, and half-open leftovers

logger = logging.getLogger(__name__)


class AddressSource(Protocol):
    @property
    def port(self) -> int: ...

    def own_addresses(self) -> list[Address]: ...

    def hints(self, id_prefix: bytes) -> list[Address]: ...


@dataclass
class _Peer:
    id: bytes
    connections: list[Connection] = field(default_factory=list)
    retry_now: asyncio.Event = field(default_factory=asyncio.Event)
    # Its own, since the common one is notified at every message of every connection.
    hung_up: Condition = field(default_factory=Condition)
    retry_s: float = FIRST_RETRY_S
    attempts_begun: int = 0
    attempts_ended: int = 0
    error: str | None = None
    skew: float | None = None

    @property
    def is_connected(self) -> bool:
        return any(each.is_open and each.is_greeted for each in self.connections)


class Peers:
    address_source: AddressSource

    def __init__(
        self,
        group: Group,
        key_values: KeyValueStore,
        peer_file: PeerFile,
        dialer: Dialer,
        on_error: OnError,
        on_event: OnEvent,
        give_way: GiveWay,
    ) -> None:
        self._give_way = give_way
        self._group = group
        self._key_values = key_values
        self._peer_file = peer_file
        self._dialer = dialer
        self._on_error = on_error
        self._on_event = on_event
        self._peers: dict[bytes, _Peer] = {}
        self._connections: set[Connection] = set()  # also those of devices that are being turned away
        self._tasks = Tasks()
        self._changed = Condition()
        self._is_stopped = False

    def follow_membership(self) -> None:
        membership = self._group.membership
        for device_id in [each for each in self._peers if not membership.is_peer(each)]:
            self._peers.pop(device_id).retry_now.set()
        for device in membership.others:
            if membership.is_peer(device.id):
                self._peer(device.id)
        self._changed.notify()

    def _peer(self, device_id: bytes) -> _Peer:
        if device_id not in self._peers:
            self._peers[device_id] = peer = _Peer(device_id)
            self._tasks.spawn(self._keep_dialling(peer))
        return self._peers[device_id]

    @property
    def any_missing(self) -> bool:
        return not all(peer.connections for peer in self._peers.values())

    def retry(self, device_id: bytes) -> None:
        if peer := self._peers.get(device_id):
            peer.retry_s = FIRST_RETRY_S
            peer.retry_now.set()

    def retry_all(self, drop_connections: bool = False) -> None:
        for peer in self._peers.values():
            self.retry(peer.id)
            for connection in peer.connections if drop_connections else ():
                connection.stop()

    def drop_connections_from(self, own_hosts: Container[str]) -> None:
        for connection in self._connections:
            if connection.own_host in own_hosts:
                connection.stop()

    async def let_farewells_finish(self) -> None:
        await self._changed.until(lambda: not self._connections, 2 * CLOSE_S)

    async def stop(self) -> None:
        self._is_stopped = True
        self._peers.clear()
        for connection in self._connections:
            connection.stop()
        await self.let_farewells_finish()
        await self._tasks.cancel()

    async def _keep_dialling(self, peer: _Peer) -> None:
        while self._peers.get(peer.id) is peer:
            if peer.connections:
                await peer.hung_up.until(lambda: not peer.connections, None)
            else:
                peer.attempts_begun += 1
                await self._dial(peer)
                peer.attempts_ended += 1
                self._changed.notify()
            # Spread out, so that two devices do not keep dialling each other at the same moment.
            await pause(peer.retry_now, peer.retry_s * random.uniform(0.75, 1))
            peer.retry_s = min(2 * peer.retry_s, LAST_RETRY_S)

    async def _dial(self, peer: _Peer) -> None:
        device = self._group.membership.authors[peer.id]
        known = self._peer_file.addresses(peer.id)
        addresses = list(dict.fromkeys([*known[:1], *self.address_source.hints(peer.id), *known[1:]]))
        try:
            if not addresses:
                raise Unreachable("No address is known and mDNS has found none. List it in `sync.addresses`.")
            socket, address = await race(addresses, lambda each: self._dialer.to_member(device, each))
        except Exception as error:
            if not isinstance(error, ReflectdError):
                logger.exception("dialling %s failed", peer.id.hex())
            if not peer.connections:
                peer.error = str(error)
            return
        self._peer_file.confirm(peer.id, address)
        await self.serve(socket, peer.id, address.host, dialled=True)

    async def serve(self, socket: Socket, device_id: bytes, host: str, dialled: bool = False) -> None:
        """Run a connection, made by either side, until it ends."""
        if self._is_stopped:
            await close_quickly(socket)
            return
        peer = self._peer(device_id) if self._group.membership.is_peer(device_id) else _Peer(device_id)
        connection = Connection(socket, self._group, device_id, self.address_source.port, host, dialled, self._give_way)
        self._connections.add(connection)
        peer.connections.append(connection)
        self._drop_spare_connections(peer)
        problem = None
        try:
            await connection.run(lambda: self._drain(peer, connection))
        except Exception as error:
            logger.exception("the connection to %s failed", device_id.hex())
            problem = f"Syncing failed on this device: {error}"
            self._on_error("sync_failed", problem)
        finally:
            self._connections.remove(connection)
            peer.connections.remove(connection)
            peer.hung_up.notify()
            self._note_end(peer, connection, problem or connection.session.ended)

    def _drop_spare_connections(self, peer: _Peer) -> None:
        # When both dial at once, the device with the higher id hangs up its own call.
        if self._group.device.id > peer.id and not all(each.dialled for each in peer.connections):
            for connection in peer.connections:
                if connection.dialled:
                    connection.stop()
        for connection in peer.connections[:-MAX_CONNECTIONS]:
            connection.stop()

    def _note_end(self, peer: _Peer, connection: Connection, reason: str | None) -> None:
        if not peer.connections:
            peer.error = reason or "The connection was lost."
            if connection.is_greeted:
                self._on_event("peer_disconnected", {**self._about(peer), "reason": peer.error})
        self._changed.notify()

    def _about(self, peer: _Peer) -> dict[str, object]:
        return {"id": peer.id.hex(), "name": self._group.membership.name_of(peer.id)}

    def _drain(self, peer: _Peer, connection: Connection) -> None:
        while connection.session.events:
            self._handle(peer, connection, connection.session.events.popleft())
        self._changed.notify()

    def _handle(self, peer: _Peer, connection: Connection, event: Event) -> None:
        match event:
            case Greeted(skew, port, features):
                self._note_features(peer.id, features)
                if not peer.is_connected:
                    self._on_event("peer_connected", self._about(peer))
                connection.is_greeted, peer.skew, peer.error = True, skew, None
                if port and not connection.dialled and is_portable(connection.host):
                    self._peer_file.confirm(peer.id, Address(connection.host, port))
                self._peer_file.save()
                self._gossip(connection)
            case Gossip(addresses):
                self._hear(connection, addresses)
            case Reconciled(began):
                self._key_values.set(_synced_key(peer.id), began)
                peer.error, peer.retry_s = None, FIRST_RETRY_S
            case SyncProblem(problem):
                peer.error = problem
                self._on_error("record_refused", problem)

    def _gossip(self, newest: Connection) -> None:
        """Tell the newcomer where everyone is, and everyone where the newcomer is."""
        newcomer = newest.session.peer
        book = {device_id: self._peer_file.addresses(device_id) for device_id in list(self._peers)[: MAX_DEVICES - 1]}
        for connection in self._connections:
            if connection is newest:
                told = {**book, self._group.device.id: self.address_source.own_addresses()}
            else:
                told = {newcomer: self._peer_file.addresses(newcomer)}
            told.pop(connection.session.peer, None)
            if told:
                texts = {key: [str(each) for each in known[:MAX_ADDRESSES]] for key, known in told.items()}
                connection.session.tell(Gossip(texts))

    def _hear(self, connection: Connection, addresses: dict[bytes, list[str]]) -> None:
        is_local = is_loopback(connection.host)
        for device_id, texts in addresses.items():
            hints = [each for each in well_formed(texts) if is_local or not each.is_loopback]
            if not set(hints) <= set(self._peer_file.addresses(device_id)):
                self._peer_file.suggest(device_id, hints)
                self.retry(device_id)
        self._peer_file.save()

    def synced_at(self, device_id: bytes) -> float | None:
        began = self._key_values.get(_synced_key(device_id), float)
        # A time that a fast clock gave would vouch for syncs that have not happened.
        return None if began is None or began > self._group.log.clock() + CLOCK_STEP_S else began

    def statuses(self) -> list[PeerStatus]:
        membership = self._group.membership
        found = []
        for device in membership.others:
            peer = self._peers.get(device.id) or _Peer(device.id)
            error = membership.why_not_peer(device.id) if membership.is_revoked else peer.error
            synced = self.synced_at(device.id)
            features = self._key_values.get(f"sync.features/{device.id.hex()}", int)
            knows_scopes = None if features is None else features > 0
            found.append(
                PeerStatus(device.id.hex(), device.name, peer.is_connected, synced, error, peer.skew, knows_scopes)
            )
        return found

    def _note_features(self, device_id: bytes, features: int) -> None:
        if self._key_values.get(key := f"sync.features/{device_id.hex()}", int) != features:
            with suppress(*UNWRITABLE):
                self._key_values.set(key, features)

    async def reconcile(self, device_id: bytes, timeout_s: float) -> SyncResult:
        """Have both sides compare now, and wait until each holds what the other did."""
        peer = self._peers.get(device_id) or _Peer(device_id)
        tickets: dict[Connection, int] = {}
        loop = asyncio.get_running_loop()
        started, attempts = loop.time(), peer.attempts_begun

        def outcome() -> str | None:
            for connection in peer.connections:
                if connection not in tickets:
                    tickets[connection] = connection.session.compare()
            outcomes = (each.session.outcome(ticket) for each, ticket in tickets.items())
            return next((each for each in outcomes if each is not None), None)

        def is_settled(can_give_up: bool) -> Callable[[], bool]:
            return lambda: (
                outcome() is not None
                or self._peers.get(device_id) is not peer
                or (can_give_up and not peer.connections and peer.attempts_ended > attempts)
            )

        self.retry(device_id)
        if not await self._changed.until(is_settled(False), min(DISCOVERY_GRACE_S, timeout_s)):
            await self._changed.until(is_settled(True), timeout_s - (loop.time() - started))
        return self._result(peer, outcome(), timeout_s)

    def _result(self, peer: _Peer, outcome: str | None, timeout_s: float) -> SyncResult:
        membership = self._group.membership
        if outcome is not None:
            error = outcome or None
        elif not membership.is_peer(peer.id):
            error = membership.why_not_peer(peer.id)
        elif peer.is_connected:
            error = f"Not finished after {timeout_s:g} s; it goes on in the background."
        else:
            error = peer.error or f"No connection within {timeout_s:g} s."
        return SyncResult(peer.id.hex(), membership.name_of(peer.id), outcome is not None, error)


def _synced_key(device_id: bytes) -> str:
    return f"sync.synced_at.{device_id.hex()}"
