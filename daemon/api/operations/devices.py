"""Operations on paired devices."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from reflectd.config import routes
from reflectd.config.replies.devices import (
    DepartureJson,
    DeviceJson,
    FormerMemberJson,
    InvitationJson,
    JoinJson,
    PeerJson,
    RevocationJson,
    RevocationPreviewJson,
    SyncResultJson,
)
from reflectd.daemon.api.rpc import Endpoint
from reflectd.daemon.maintenance.deferred_work import DeferredWork
from reflectd.daemon.maintenance.project_management import LocalProjects
from reflectd.store.days import iso_time
from reflectd.sync.reports import DeviceName, FormerMember, PeerStatus
from reflectd.sync.service import SYNC_TIMEOUT_S, SyncService


def device_json(device: DeviceName) -> DeviceJson:
    return {"id": device.id, "name": device.name}


def peer_json(peer: PeerStatus) -> PeerJson:
    return {
        "id": peer.id,
        "name": peer.name,
        "connected": peer.connected,
        "last_sync": None if peer.last_sync is None else iso_time(peer.last_sync),
        "last_error": peer.last_error,
        "clock_skew": None if peer.clock_skew is None else round(peer.clock_skew),
        "knows_scopes": peer.knows_scopes,
    }


def former_json(member: FormerMember) -> FormerMemberJson:
    at = None if member.at is None else iso_time(member.at)
    return {"id": member.id, "name": member.name, "at": at, "by": member.by, "left": member.left}


@dataclass(frozen=True)
class DeviceOperations:
    _sync_service: SyncService
    _deferred_work: DeferredWork
    _local: LocalProjects
    _shared_projects: Callable[[], Awaitable[list[str]]]

    def endpoints(self) -> list[Endpoint]:
        return [
            Endpoint(routes.DEVICES_INVITE, self.invite),
            Endpoint(routes.DEVICES_JOIN, self.join),
            Endpoint(routes.DEVICES_PEERS, self.peers),
            Endpoint(routes.DEVICES_REVOKED, self.revoked),
            Endpoint(routes.DEVICES_SYNC, self.sync),
            Endpoint(routes.DEVICES_FIND, self.find),
            Endpoint(routes.DEVICES_REVOKE, self.revoke),
            Endpoint(routes.DEVICES_LEAVE, self.leave),
        ]

    async def invite(self) -> InvitationJson:
        shared = await self._shared_projects()
        self._local.withdraw()
        invitation = await self._sync_service.invite()
        return {
            "code": invitation.code,
            "expires_at": iso_time(invitation.expires_at),
            "addresses": invitation.addresses,
            "discoverable": invitation.discoverable,
            "shared_projects": shared,
        }

    async def join(self, code: str, address: str | None = None, confirmed: bool = False) -> JoinJson:
        self._local.withdraw()
        result = await self._sync_service.join(code, address, confirmed)
        return {
            "joined": result.joined,
            "inviter": device_json(result.inviter),
            "ours": list(map(device_json, result.ours)),
            "theirs": list(map(device_json, result.theirs)),
            "synced": result.synced,
        }

    def peers(self) -> list[PeerJson]:
        return list(map(peer_json, self._sync_service.peers()))

    def revoked(self) -> list[FormerMemberJson]:
        return list(map(former_json, self._sync_service.former_members()))

    async def sync(self, timeout_s: float = SYNC_TIMEOUT_S) -> list[SyncResultJson]:
        results = await self._sync_service.sync_now(timeout_s)
        # So that what arrived has taken effect, in every file, when the command returns.
        await self._deferred_work.scrub()
        await self._deferred_work.refresh()
        return [{"id": each.id, "name": each.name, "reached": each.reached, "error": each.error} for each in results]

    def find(self, device: str) -> RevocationPreviewJson:
        found = self._sync_service.preview_revocation(device)
        return {"id": found.id, "name": found.name, "warnings": found.warnings}

    def revoke(self, device: str) -> RevocationJson:
        revoked = self._sync_service.revoke(device)
        return {
            "id": revoked.id,
            "name": revoked.name,
            "told": revoked.told,
            "wrote": revoked.wrote,
            "linked_with": list(map(device_json, revoked.linked_with)),
            "warnings": revoked.warnings,
        }

    async def leave(self) -> DepartureJson:
        departure = await self._sync_service.leave()
        return {
            "device": device_json(departure.device),
            "former_id": departure.former_id,
            "told": list(map(device_json, departure.told)),
            "not_told": list(map(device_json, departure.not_told)),
        }
