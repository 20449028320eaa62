"""This device on the network: its port and its mDNS service, open only while there is a reason.

The reasons are another member or an open invite. A join in progress only browses.
"""

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING

from reflectd.config.errors import ReflectdError
from reflectd.config.settings import Sync
from reflectd.sync.network.addresses import ANY_HOST, Address, advertised_hosts, usable_hosts
from reflectd.sync.network.listener import Listener
from reflectd.sync.network.peer_file import PeerFile
from reflectd.sync.network.peers import Peers
from reflectd.sync.protocol.group import Group
from reflectd.sync.protocol.invites import Code, Invites
from reflectd.sync.reports import OnError
from reflectd.sync.tasks import pause

if TYPE_CHECKING:
    from reflectd.sync.network.discovery import Discovery

POLL_S = 2.5  # for address changes, which no portable call reports
# While a member is missing, mDNS is asked again: often at first, then seldom, since it may be off for weeks.
EAGER_FOR_S = 600
EAGER_REFRESH_S = 4
REFRESH_S = 30

logger = logging.getLogger(__name__)


class Endpoint:
    def __init__(
        self,
        settings: Sync,
        group: Group,
        invites: Invites,
        listener: Listener,
        peers: Peers,
        peer_file: PeerFile,
        on_error: OnError,
    ) -> None:
        self._settings = settings
        self._group = group
        self._invites = invites
        self._listener = listener
        self._peers = peers
        self._peer_file = peer_file
        self._on_error = on_error
        self._lock = asyncio.Lock()
        self._poke = asyncio.Event()
        self._sought: list[Code] = []
        self._discovery: Discovery | None = None
        self._discovery_basis: object = None  # what it was made for
        self._refreshed_at: float | None = None  # None when a refresh is due
        self._settled_at = 0.0  # when nobody was missing, or something last changed
        self._static: list[Address] = []
        self.hosts: list[str] = []
        self.problems: dict[str, str] = {}  # by kind
        for text in settings.addresses:
            try:
                self._static.append(Address.parse(text))
            except ReflectdError as error:
                self.problems["bad_address"] = f"In `sync.addresses`, {error}"

    @property
    def port(self) -> int:
        return self._listener.port

    @property
    def is_needed(self) -> bool:
        membership = self._group.membership
        is_paired = len(membership.members) > 1 and not membership.is_revoked
        return is_paired or self._invites.any_open(self._group.log.clock())

    @property
    def is_discoverable(self) -> bool:
        return self._discovery is not None

    def own_addresses(self) -> list[Address]:
        return [Address(host, self.port) for host in advertised_hosts(self._settings, self.hosts) if self.port]

    def hints(self, id_prefix: bytes) -> list[Address]:
        return [*(self._discovery.addresses(id_prefix) if self._discovery else ()), *self._static]

    def has_discovered(self, device_id: bytes) -> bool:
        return bool(self._discovery and self._discovery.addresses(device_id))

    def schedule(self, afresh: bool = False) -> None:
        """Have `run` look again now; `afresh` when the sockets may be dead, as after sleep."""
        self._refreshed_at = None
        if afresh:
            self._discovery_basis = None
        self._poke.set()

    async def run(self) -> None:
        while True:
            await pause(self._poke, POLL_S if self.is_needed or self.port else None)
            try:
                await self.adjust()
            except Exception:
                logger.exception("cannot follow the network")

    @contextlib.asynccontextmanager
    async def seeking(self, code: Code) -> AsyncIterator[None]:
        """Browse for the device that made the code."""
        self._sought.append(code)
        try:
            self._refreshed_at = None
            await self.adjust()
            yield
        finally:
            self._sought.remove(code)
            self._poke.set()

    async def adjust(self) -> None:
        async with self._lock:
            if self.is_needed or self._sought:
                self._follow_addresses()
            if self.is_needed and not self.port:
                await self._listen()
            elif self.port and not self.is_needed:
                await self._peers.let_farewells_finish()
                await self._listener.close()
            await self._adjust_discovery()

    async def close(self) -> None:
        await self._listener.close()
        await self._close_discovery()

    def _follow_addresses(self) -> None:
        before, self.hosts = self.hosts, usable_hosts(self._settings)
        if self.hosts != before:
            # A connection from an address that has gone would hang until its heartbeat failed.
            self._peers.drop_connections_from(set(before) - set(self.hosts))
            self._peers.retry_all()

    async def _listen(self) -> None:
        host, wanted = self._settings.host, self._settings.port
        try:
            # Then the last port, which is where the others remember this device.
            await self._listener.open(host, [wanted, self._peer_file.port])
        except OSError as error:
            where = f"{host} (`sync.host`)" if host not in ANY_HOST else "any address"
            self._report("cannot_listen", f"Cannot listen on {where}: {error.strerror or error}.")
            return
        self.problems.pop("cannot_listen", None)
        if wanted and self.port != wanted:
            logger.warning("port %d is not free, so sync listens on %d instead", wanted, self.port)
        self._peer_file.port = self.port
        self._peer_file.save()

    async def _adjust_discovery(self) -> None:
        if not (self._settings.mdns and self.hosts and (self.port or self.is_needed or self._sought)):
            await self._close_discovery()
            return
        try:
            if (basis := (self.hosts, self.port, self._group.device.id)) != self._discovery_basis:
                await self._close_discovery()
                self._open_discovery()
                self._discovery_basis = basis
            if self._discovery and self._is_refresh_due():
                await self._discovery.refresh()
                self._refreshed_at = time.monotonic()
            self.problems.pop("no_discovery", None)
        except OSError as error:
            self._report("no_discovery", f"mDNS cannot be used: {error.strerror or error}.")
            await self._close_discovery()

    def _is_refresh_due(self) -> bool:
        now = time.monotonic()
        if self._refreshed_at is None or not self._peers.any_missing:
            self._settled_at = now
            return self._refreshed_at is None
        interval = EAGER_REFRESH_S if now - self._settled_at < EAGER_FOR_S else REFRESH_S
        return now - self._refreshed_at >= interval

    def _open_discovery(self) -> None:
        from reflectd.sync.network.discovery import Discovery

        self._discovery = Discovery(self.hosts, self._is_wanted, self._peers.retry)
        self._refreshed_at = None
        if self.port:
            hosts = [each.host for each in self.own_addresses() if each.host in self.hosts]
            self._discovery.announce(self._group.device.id, hosts or self.hosts, self.port)

    def _is_wanted(self, device_id: bytes) -> bool:
        return self._group.membership.is_peer(device_id) or any(c.is_from(device_id) for c in self._sought)

    async def _close_discovery(self) -> None:
        discovery, self._discovery, self._discovery_basis = self._discovery, None, None
        if discovery:
            await discovery.close()

    def _report(self, kind: str, message: str) -> None:
        if self.problems.get(kind) != message:
            self.problems[kind] = message
            self._on_error(kind, message)
