"""mDNS: hints about where devices are, with no authority. Only a daemon that needs it imports this module."""

import asyncio
import contextlib
import logging
from collections.abc import Callable, Sequence

from zeroconf import DNSQuestionType, IPVersion, ServiceStateChange, Zeroconf
from zeroconf import Error as ZeroconfError
from zeroconf.asyncio import AsyncServiceBrowser, AsyncServiceInfo, AsyncZeroconf

from reflectd.store.log.identity import KEY_ID_BYTES
from reflectd.sync.network.addresses import Address, is_loopback, is_portable
from reflectd.sync.protocol.messages import MAX_ADDRESSES, MAX_DEVICES, PROTOCOL
from reflectd.sync.tasks import Tasks

SERVICE = "_reflectd._tcp.local."
RESOLVE_MS = 3000

logger = logging.getLogger(__name__)


def _device_in(service_name: str) -> bytes | None:
    with contextlib.suppress(ValueError):
        if len(device_id := bytes.fromhex(service_name.partition("-")[0])) == KEY_ID_BYTES:
            return device_id
    return None


class Discovery:
    """Bound to the addresses that it was made with: zeroconf does not follow network changes."""

    def __init__(self, hosts: Sequence[str], is_wanted: Callable[[bytes], bool], on_found: Callable[[bytes], None]):
        """Raises OSError if multicast cannot be used."""
        v4, v6 = [host for host in hosts if ":" not in host], [host for host in hosts if ":" in host]
        # One family at a time: sockets for both are unreliable on macOS.
        only_v6 = not v4 or (all(map(is_loopback, v4)) and not all(map(is_loopback, v6)))
        version = IPVersion.V6Only if only_v6 else IPVersion.V4Only
        try:
            self._zeroconf = AsyncZeroconf(interfaces=v6 if only_v6 else v4, ip_version=version)
        except (RuntimeError, ZeroconfError) as error:
            raise OSError(str(error)) from error
        self._is_wanted = is_wanted
        self._on_found = on_found
        self._tasks = Tasks()
        self._browser: AsyncServiceBrowser | None = None
        self._own: AsyncServiceInfo | None = None
        self._resolving: set[str] = set()
        self._found: dict[str, tuple[bytes, list[Address]]] = {}

    def announce(self, device_id: bytes, hosts: Sequence[str], port: int) -> None:
        # The port keeps the name unique among clones. The device's name is not for the whole network to see.
        label = f"{device_id.hex()}-{port}"
        self._own = AsyncServiceInfo(
            SERVICE,
            f"{label}.{SERVICE}",
            port=port,
            properties={"v": str(PROTOCOL)},
            server=f"reflectd-{label}.local.",
            parsed_addresses=list(hosts),
        )

    async def refresh(self) -> None:
        """Announce and ask afresh; zeroconf would by now be waiting minutes between questions."""
        # Zeroconf never starts if anything that waits for its start, such as a browser, is cancelled.
        try:
            await asyncio.shield(self._zeroconf.zeroconf.async_wait_for_start())
        except ZeroconfError as error:
            raise OSError("its sockets did not open") from error
        if self._browser:
            await self._browser.async_cancel()
        # Multicast answers, since only one of the programs that share port 5353 gets a unicast one.
        self._browser = AsyncServiceBrowser(
            self._zeroconf.zeroconf, SERVICE, handlers=[self._notice], question_type=DNSQuestionType.QM
        )
        if self._own:
            self._tasks.spawn(self._broadcast(self._own))

    async def _broadcast(self, own: AsyncServiceInfo) -> None:
        await (await self._zeroconf.async_update_service(own))

    def _notice(self, zeroconf: Zeroconf, service_type: str, name: str, state_change: ServiceStateChange) -> None:
        device_id = _device_in(name)
        has_room = name not in self._resolving and len(self._resolving) < MAX_DEVICES
        if state_change is ServiceStateChange.Removed:
            self._found.pop(name, None)
        elif device_id and self._is_wanted(device_id) and has_room:
            self._resolving.add(name)
            self._tasks.spawn(self._resolve(device_id, name))

    async def _resolve(self, device_id: bytes, name: str) -> None:
        try:
            info = AsyncServiceInfo(SERVICE, name)
            if not await info.async_request(self._zeroconf.zeroconf, RESOLVE_MS, DNSQuestionType.QM):
                return
        except ZeroconfError as error:
            logger.debug("cannot resolve %s: %s", name, error)
            return
        finally:
            self._resolving.discard(name)
        addresses = [Address(host, info.port or 0) for host in info.parsed_addresses() if is_portable(host)]
        previous = self._found.pop(name, None)
        self._found[name] = device_id, addresses
        if len(self._found) > MAX_DEVICES:
            del self._found[next(iter(self._found))]
        if previous != (device_id, addresses):
            self._on_found(device_id)

    def addresses(self, id_prefix: bytes) -> list[Address]:
        """The latest first."""
        entries = reversed(self._found.values())
        found = [each for device_id, known in entries if device_id.startswith(id_prefix) for each in known]
        return found[:MAX_ADDRESSES]

    async def close(self) -> None:
        if self._browser:
            await self._browser.async_cancel()
        await self._tasks.cancel()
        await self._zeroconf.async_close()
