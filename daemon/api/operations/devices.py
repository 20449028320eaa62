"""Operations on paired devices."""

from dataclasses import asdict

from reflectd.daemon.lessons.presentation import Json
from reflectd.daemon.maintenance.deferred_work import DeferredWork
from reflectd.daemon.maintenance.local_projects import LocalProjects
from reflectd.store.days import iso_time
from reflectd.sync.reports import Departure, DeviceName, JoinResult, PeerStatus, Revoked, SyncResult
from reflectd.sync.service import SYNC_TIMEOUT_S, SyncService


def peer_json(peer: PeerStatus) -> Json:
    return {
        **asdict(peer),
        "last_sync": None if peer.last_sync is None else iso_time(peer.last_sync),
        "clock_skew": None if peer.clock_skew is None else round(peer.clock_skew),
    }


class DeviceOperations:
    def __init__(self, mesh: SyncService, upkeep: DeferredWork, local: LocalProjects) -> None:
        self._local = local
        self._upkeep = upkeep
        self._mesh = mesh

    async def invite(self) -> Json:
        self._local.withdraw()
        invitation = await self._mesh.invite()
        return {**asdict(invitation), "expires_at": iso_time(invitation.expires_at)}

    async def join(self, code: str, address: str | None = None, confirmed: bool = False) -> JoinResult:
        self._local.withdraw()
        return await self._mesh.join(code, address, confirmed)

    def peers(self) -> list[Json]:
        return list(map(peer_json, self._mesh.peers()))

    async def sync(self, timeout_s: float = SYNC_TIMEOUT_S) -> list[SyncResult]:
        results = await self._mesh.sync_now(timeout_s)
        # So that what arrived has taken effect, in every file, when the command returns.
        await self._upkeep.scrub()
        await self._upkeep.refresh()
        return results

    def find(self, device: str) -> DeviceName:
        return self._mesh.find(device)

    def revoke(self, device: str) -> Revoked:
        return self._mesh.revoke(device)

    async def leave(self) -> Departure:
        return await self._mesh.leave()
