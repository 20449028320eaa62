"""The daily job: update strengths, seal finished days, purge long-archived lessons, and delete old episodes."""

from collections.abc import Callable

from reflectd.config.replies.jobs import LifecycleSummary
from reflectd.daemon.maintenance.deferred_work import DeferredWork, settle
from reflectd.daemon.runtime.jobs import JobResult
from reflectd.daemon.runtime.pacing import Pace
from reflectd.store.lessons.purging import SyncTimes
from reflectd.store.store import Store

SEALED_PER_STEP = 100


class DailyMaintenance:
    def __init__(self, store: Store, synced_at: Callable[[], SyncTimes], deferred_work: DeferredWork) -> None:
        self._deferred_work = deferred_work
        self._store = store
        self._synced_at = synced_at

    async def run(self) -> JobResult[LifecycleSummary]:
        store = self._store
        updated = await settle(store.strengths)
        sealed, pace = 0, Pace()
        for day in store.usage.unsealed_days():
            while replaced := store.usage.seal(day, SEALED_PER_STEP):
                sealed += replaced
                await pace.yield_to_requests()
        purged = store.purging.run(self._synced_at())
        store.episodes.expire(store.clock())
        store.deliveries.expire()
        store.command_uses.expire()
        await self._deferred_work.refresh()
        summary: LifecycleSummary = {
            "updated": updated,
            "sealed": sealed,
            "purged": len(purged),
            "lessons": {str(status): count for status, count in store.lessons.counts().items()},
        }
        return JobResult(True, summary)
