"""Replies about paired devices. `reflectd.sync.reports` explains the fields."""

from typing import TypedDict


class DeviceJson(TypedDict):
    id: str
    name: str


class PeerJson(DeviceJson):
    connected: bool
    last_sync: str | None
    last_error: str | None
    clock_skew: int | None
    knows_scopes: bool | None


class FormerMemberJson(DeviceJson):
    at: str | None
    by: str | None
    left: bool


class SyncResultJson(DeviceJson):
    reached: bool
    error: str | None


class InvitationJson(TypedDict):
    code: str
    expires_at: str
    addresses: list[str]
    discoverable: bool
    shared_projects: list[str]


class JoinJson(TypedDict):
    joined: bool
    inviter: DeviceJson
    ours: list[DeviceJson]
    theirs: list[DeviceJson]
    synced: bool


class RevocationPreviewJson(DeviceJson):
    warnings: list[str]


class RevocationJson(RevocationPreviewJson):
    told: bool
    wrote: dict[str, int]
    linked_with: list[DeviceJson]


class DepartureJson(TypedDict):
    device: DeviceJson
    former_id: str
    told: list[DeviceJson]
    not_told: list[DeviceJson]
