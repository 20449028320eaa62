"""Recording what Reflect's plugins report about the lessons that they showed, read or judged."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from reflectd.daemon.history.exclusions import ExcludedProject
from reflectd.daemon.lessons.delivery import DeliveryService
from reflectd.daemon.lessons.project_scope import ProjectLookup
from reflectd.daemon.lessons.verdicts import lesson_named
from reflectd.daemon.lessons.workplace import Workplace
from reflectd.daemon.recall.callers import Callers
from reflectd.daemon.runtime.error_reporting import ErrorReporter
from reflectd.store.local.deliveries import Route
from reflectd.store.log.projects import AmbiguousProject
from reflectd.store.model.events import Action
from reflectd.store.store import Store


class ReportedUse(NamedTuple):
    lesson: str  # as the plugin named it, perhaps shortened
    action: Action
    conversation: str | None
    project: str


@dataclass(frozen=True)
class Attribution:
    _store: Store
    _lookup: ProjectLookup
    _callers: Callers
    _reporter: ErrorReporter

    async def record(self, uses: Iterable[ReportedUse]) -> int:
        """Returns how many counted. Unknown lessons, workers' uses and excluded projects are skipped."""
        batches: defaultdict[tuple[str | None, str], list[tuple[str, Action]]] = defaultdict(list)
        for use in uses:
            if (lesson := lesson_named(self._store, use.lesson)) and not self._callers.is_worker(use.conversation):
                batches[use.conversation, use.project].append((lesson, use.action))
        places = {name: await self._used_in(name) for _, name in batches}
        recorded = 0
        with self._store.database.transaction():
            for (conversation, name), batch in batches.items():
                if place := places[name]:
                    recorded += self._record_batch(conversation, place, batch)
        return recorded

    async def _used_in(self, project: str) -> Workplace | None:
        try:
            return await self._lookup.workplace("", project, register=True)
        except ExcludedProject:
            return None
        except AmbiguousProject as error:
            self._reporter.report_exception("attribution", error)
            return Workplace(self._store.machine)  # a verdict counts without its project, and is not sent again

    def _record_batch(self, conversation: str | None, place: Workplace, batch: list[tuple[str, Action]]) -> int:
        delivery, routes = DeliveryService(self._store), {Action.INJECT: Route.PLUGIN, Action.RETRIEVE: Route.TOOL}
        delivered = sum(
            delivery.record(route, conversation, place, [lesson for lesson, action in batch if action is wanted])
            for wanted, route in routes.items()
        )
        return delivered + self._store.usage.record(
            [use for use in batch if use[1] not in routes], conversation, place.project
        )
