"""What `doctor` says about sync."""

from collections.abc import Iterator, Sequence

from reflectd.config.checks import CheckResult
from reflectd.config.settings import Sync
from reflectd.sync.network.addresses import LOCAL_NETWORK_DENIED
from reflectd.sync.network.endpoint import Endpoint
from reflectd.sync.reports import PeerStatus

MAX_SKEW_S = 120
_STATIC = "List the other devices in `sync.addresses`."
_UNREACHABLE = (
    "If it is on, run `reflectd peers` there. If this device is a member, check the firewall or set `sync.addresses`; "
    "if not, run `reflectd leave` here and pair again."
)
# Python is often missing from the list in System Settings. These ways are from Apple's technote TN3179.
_LOCAL_NETWORK = (
    "macOS 15 and later may keep a daemon that launchd or an agent started off the local network. "
    "It always allows one that runs in Apple's Terminal or over ssh: "
    "run `reflectd down; reflectd serve` there, and leave it open. "
    "It also allows incoming connections: put this Mac's address in `sync.addresses` on the other device. "
    "To allow a whole network for good, see docs/pairing.md."
)


def diagnose(settings: Sync, endpoint: Endpoint, peers: Sequence[PeerStatus], revoked: str | None) -> list[CheckResult]:
    """`revoked` says why this device is out, if it is."""
    if revoked:
        return [CheckResult("membership", False, revoked)]
    findings = [_port(settings, endpoint)]
    if problem := endpoint.problems.get("bad_address"):
        findings.append(CheckResult("addresses", False, problem, "Correct it, and restart reflectd."))
    if endpoint.is_needed:
        findings.append(_discovery(settings, endpoint, peers))
    for peer in peers:
        findings += _peer(peer)
    return findings


def _port(settings: Sync, endpoint: Endpoint) -> CheckResult:
    if not endpoint.is_needed:
        return CheckResult("port", True, "No port is open, since there is no device to sync with.")
    if problem := endpoint.problems.get("cannot_listen"):
        return CheckResult("port", False, problem, "Set `sync.host` to an address of this machine, or unset it.")
    if settings.port not in (0, endpoint.port):
        what = f"Listening on port {endpoint.port}, since {settings.port} was not free."
        return CheckResult("port", True, what, "Set `sync.port` to a free port if a firewall or a peer names it.")
    return CheckResult("port", True, f"Listening on port {endpoint.port}.")


def _discovery(settings: Sync, endpoint: Endpoint, peers: Sequence[PeerStatus]) -> CheckResult:
    if not settings.mdns:
        return CheckResult("discovery", True, "mDNS is off; static and remembered addresses are used.")
    if not endpoint.hosts:
        remedy = "Connect to a network, or correct `sync.interfaces` and `sync.host`."
        return CheckResult("discovery", False, "This machine has no address that mDNS may use.", remedy)
    if problem := endpoint.problems.get("no_discovery"):
        return CheckResult("discovery", False, problem, f"Allow UDP port 5353. {_STATIC}")
    seen = sum(endpoint.has_discovered(bytes.fromhex(peer.id)) for peer in peers)
    what = f"mDNS runs on {', '.join(endpoint.hosts)} and sees {seen} of {len(peers)} other devices."
    return CheckResult("discovery", True, what)


def _peer(peer: PeerStatus) -> Iterator[CheckResult]:
    if peer.last_error and LOCAL_NETWORK_DENIED in peer.last_error:
        yield CheckResult(
            "local network", False, f"{peer.name} is off, or macOS denies the route to it.", _LOCAL_NETWORK
        )
    elif peer.last_error:
        remedy = "Run `reflectd doctor` on both." if peer.connected else _UNREACHABLE
        yield CheckResult("peer", False, f"{peer.name}: {peer.last_error}", remedy)
    if peer.clock_skew is None:
        return
    if abs(peer.clock_skew) <= MAX_SKEW_S:
        yield CheckResult("clock", True, f"The clock of {peer.name} agrees with this one.")
    else:
        direction = "ahead of" if peer.clock_skew > 0 else "behind"
        what = f"The clock of {peer.name} is {_duration(abs(peer.clock_skew))} {direction} this one."
        yield CheckResult("clock", False, what, "Turn on automatic time on both devices.")


def _duration(seconds: float) -> str:
    units = (("days", 86400), ("hours", 3600), ("minutes", 60))
    return next(f"{seconds / size:.0f} {unit}" for unit, size in units if seconds >= 2 * size)
