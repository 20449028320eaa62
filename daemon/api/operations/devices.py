"""Operations on paired devices."""

from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import asdict

from reflectd.config.errors import ReflectdError
from reflectd.daemon.ingest.pipeline import Waiting
from reflectd.daemon.lessons.presentation import Json
from reflectd.daemon.maintenance.deferred_work import DeferredWork
from reflectd.daemon.maintenance.local_projects import LocalProjects
from reflectd.store.days import iso_time
from reflectd.store.log.projects import Projects
from reflectd.sync.reports import Departure, FormerMember, JoinResult, PeerStatus, Revoked, SyncResult
from reflectd.sync.service import SYNC_TIMEOUT_S, SyncService


def peer_json(peer: PeerStatus) -> Json:
    return {
        **asdict(peer),
        "last_sync": None if peer.last_sync is None else iso_time(peer.last_sync),
        "clock_skew": None if peer.clock_skew is None else round(peer.clock_skew),
    }


def former_json(member: FormerMember) -> Json:
    return {**asdict(member), "at": None if member.at is None else iso_time(member.at)}


class DeviceOperations:
    def __init__(
        self,
        sync_service: SyncService,
        deferred_work: DeferredWork,
        local: LocalProjects,
        projects: Projects,
        waiting: Callable[[], Awaitable[list[Waiting]]],
    ) -> None:
        self._projects = projects
        self._waiting = waiting
        self._local = local
        self._deferred_work = deferred_work
        self._sync_service = sync_service

    async def invite(self) -> Json:
        shared = await self._shared_projects()
        self._local.withdraw()
        invitation = await self._sync_service.invite()
        return {**asdict(invitation), "expires_at": iso_time(invitation.expires_at), "shared_projects": shared}

    async def _shared_projects(self) -> list[str]:
        """Also those whose history has yet to be read, the ones with the most conversations first."""
        unread: list[Waiting] = []
        with suppress(ReflectdError):  # `run` reports a source that cannot be read
            unread = await self._waiting()
        names = {project.id: project.name for project in self._projects.all()}
        for (project, name), _ in Counter((each.project_id, each.project) for each in unread).most_common():
            names.setdefault(self._projects.canonical(project), name)
        return [name for project, name in names.items() if not self._projects.is_local(project)]

    async def join(self, code: str, address: str | None = None, confirmed: bool = False) -> JoinResult:
        self._local.withdraw()
        return await self._sync_service.join(code, address, confirmed)

    def peers(self) -> list[Json]:
        return list(map(peer_json, self._sync_service.peers()))

    def revoked(self) -> list[Json]:
        return list(map(former_json, self._sync_service.former_members()))

    async def sync(self, timeout_s: float = SYNC_TIMEOUT_S) -> list[SyncResult]:
        results = await self._sync_service.sync_now(timeout_s)
        # So that what arrived has taken effect, in every file, when the command returns.
        await self._deferred_work.scrub()
        await self._deferred_work.refresh()
        return results

    def find(self, device: str) -> Json:
        found = self._sync_service.preview_revocation(device)
        return {"id": found.id, "name": found.name, "warnings": found.warnings}

    def revoke(self, device: str) -> Revoked:
        return self._sync_service.revoke(device)

    async def leave(self) -> Departure:
        return await self._sync_service.leave()
