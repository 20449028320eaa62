"""Network addresses: reading them, finding this machine's, and saying why one does not answer."""

import errno
import ipaddress
import re
import socket
import sys
from collections.abc import Iterable
from dataclasses import dataclass

import ifaddr
from yarl import URL

from reflectd.config.errors import ReflectdError
from reflectd.config.settings import Sync
from reflectd.sync.protocol.messages import MAX_ADDRESSES

ANY_HOST = ("", "0.0.0.0", "::")
LOCAL_NETWORK_DENIED = (
    "macOS may be denying local network access (errno 65): "
    "allow Python under System Settings, Privacy & Security, Local Network"
)
# Adapters that lead only to this machine's own containers and virtual machines.
_INWARD = re.compile(r"docker|br-|veth|virbr|cni|podman|lx[cd]br|incusbr|vmnet|vboxnet|bridge1\d\d")


@dataclass(frozen=True)
class Address:
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> "Address":
        """`host:port`, `[v6]:port`, or a bare host for the default port."""
        plain = text.strip()
        if _as_ip(plain):
            return cls(plain, Sync().port)
        try:
            url = URL(f"//{plain}")
            if url.host and url.port != 0 and not (url.user or url.path_qs.strip("/") or " " in plain):
                return cls(url.host, url.port or Sync().port)
        except ValueError:
            pass
        raise ReflectdError(f"{text!r} is not an address. Write HOST:PORT, or [IPV6]:PORT.")

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def url(self, path: str) -> str:
        return f"https://{self}{path}"

    @property
    def is_loopback(self) -> bool:
        return is_loopback(self.host)


def well_formed(texts: Iterable[str]) -> list[Address]:
    """For hints, where a bad one is simply no help."""
    found = []
    for text in texts:
        try:
            found.append(Address.parse(text))
        except ReflectdError:
            continue
    return found


def _as_ip(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        ip = ipaddress.ip_address(host)
    except ValueError:
        return None
    return getattr(ip, "ipv4_mapped", None) or ip


def unmapped(host: str) -> str:
    """A dual-stack socket reports an IPv4 peer as ::ffff:a.b.c.d."""
    return str(_as_ip(host) or host)


def is_loopback(host: str) -> bool:
    ip = _as_ip(host)
    return ip.is_loopback if ip else host == "localhost"


def is_portable(host: str) -> bool:
    """A link-local IPv6 address means nothing without the interface that only its owner knows."""
    ip = _as_ip(host)
    return not (ip and ip.version == 6 and ip.is_link_local)


def usable_hosts(settings: Sync) -> list[str]:
    """The machine's present addresses that the settings allow, the most useful first.

    A developer's machine may have dozens of container networks: more than a peer keeps addresses, and more
    than Linux lets a socket use for multicast.
    """
    wanted = set(settings.interfaces) or {settings.host} - set(ANY_HOST)
    wanted = {"127.0.0.1" if host == "localhost" else unmapped(host) for host in wanted}
    is_inward: dict[str, bool] = {}
    for adapter in ifaddr.get_adapters():
        for ip in adapter.ips:
            host = ip.ip if isinstance(ip.ip, str) else ip.ip[0]
            if is_portable(host) and (not wanted or wanted & {host, adapter.name}):
                is_inward[host] = bool(_INWARD.match(adapter.name))
    # All of 127/8 is this machine, though no interface lists it.
    is_inward |= {host: False for host in wanted if host.startswith("127.") and _as_ip(host)}
    return sorted(is_inward, key=lambda host: (is_inward[host], ":" in host, host))[:MAX_ADDRESSES]


def advertised_hosts(settings: Sync, usable: list[str]) -> list[str]:
    """Where others can reach the port. Loopback counts only when there is nothing else."""
    if settings.host not in ANY_HOST:
        return ["127.0.0.1" if settings.host == "localhost" else settings.host]
    hosts = [host for host in usable if settings.host != "0.0.0.0" or ":" not in host]
    return [host for host in hosts if not is_loopback(host)] or hosts[:1]


def explain(address: Address, error: BaseException) -> str:
    cause = getattr(error, "os_error", error)
    number = getattr(cause, "errno", None)
    if isinstance(cause, TimeoutError):
        return f"{address} does not answer: the device is off or asleep, or a firewall is in the way."
    if isinstance(cause, socket.gaierror):
        return f"The name {address.host} cannot be resolved."
    if number == errno.ECONNREFUSED:
        return f"{address} refuses connections: reflectd is not running there, or is not paired with any device."
    if number == errno.EHOSTUNREACH and sys.platform == "darwin":
        return f"There is no route to {address}. If the device is on, {LOCAL_NETWORK_DENIED}."
    if number in (errno.EHOSTUNREACH, errno.ENETUNREACH, errno.EHOSTDOWN, errno.EADDRNOTAVAIL):
        return f"There is no route to {address}: one of the devices is offline or on another network."
    return f"The connection to {address} failed: {str(cause) or type(cause).__name__}."
