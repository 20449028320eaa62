"""What sync tells the rest of the daemon. Ids are hex, and times are this device's, in seconds since 1970."""

from collections.abc import Callable
from dataclasses import dataclass

OnError = Callable[[str, str], object]  # kind, message
OnEvent = Callable[[str, dict[str, object]], object]  # name, details


@dataclass(frozen=True)
class DeviceName:
    id: str
    name: str


@dataclass(frozen=True)
class PeerStatus:
    id: str
    name: str
    connected: bool
    last_sync: float | None
    last_error: str | None
    clock_skew: float | None  # seconds by which its clock was ahead when it last connected
    knows_scopes: bool | None = None  # None until it has connected


@dataclass(frozen=True)
class SyncResult:
    id: str
    name: str
    reached: bool  # both sides finished comparing
    error: str | None


@dataclass(frozen=True)
class Invitation:
    code: str
    expires_at: float
    addresses: list[str]
    discoverable: bool  # mDNS is running here


@dataclass(frozen=True)
class JoinResult:
    joined: bool  # False: two groups would merge, and nothing changes until the person confirms
    inviter: DeviceName
    ours: list[DeviceName]
    theirs: list[DeviceName]
    synced: bool = False


@dataclass(frozen=True)
class Revoked:
    id: str
    name: str
    told: bool  # it was connected
    wrote: dict[str, int]  # its records by kind, which stay
    linked_with: list[DeviceName]  # the other members that it paired with, which stay too
    warnings: list[str]  # the three above, as sentences


@dataclass(frozen=True)
class FormerMember:
    id: str
    name: str
    at: float | None  # by the revoker's clock; None until the revoker's own record has arrived
    by: str | None  # the revoker's name; None if it left
    left: bool


@dataclass(frozen=True)
class Departure:
    device: DeviceName  # under its new key
    former_id: str
    told: list[DeviceName]
    not_told: list[DeviceName]  # those that may still count it as a member
