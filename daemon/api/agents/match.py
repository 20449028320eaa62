"""`POST /match` and `POST /attribution`, as Reflect's plugins expect them: a fault is never an HTTP error."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import msgspec
from aiohttp import web

from reflectd.daemon.api.agents.remote import remote_of
from reflectd.daemon.history.decoding import decode
from reflectd.daemon.history.exclusions import ExcludedProject
from reflectd.daemon.hosts.events import Remote
from reflectd.daemon.lessons.delivery import DeliveryService
from reflectd.daemon.lessons.project_scope import ProjectLookup
from reflectd.daemon.lessons.verdicts import lesson_named
from reflectd.daemon.lessons.workplace import Workplace
from reflectd.daemon.matching.matcher import Matcher
from reflectd.daemon.recall.callers import Callers
from reflectd.daemon.runtime.error_reporting import ErrorReporter
from reflectd.daemon.runtime.pause import Pause
from reflectd.store.local.deliveries import Route
from reflectd.store.log.projects import AmbiguousProject
from reflectd.store.model.events import Action
from reflectd.store.store import Store

_ACTIONS = {
    "inject": Action.INJECT,
    "retrieve_observed": Action.RETRIEVE,
    "judge_useful": Action.USEFUL,
    "judge_not_useful": Action.NOT_USEFUL,
}
_KINDS = _ACTIONS | {"retrieve": Action.RETRIEVE}


class _Query(msgspec.Struct):
    query: str | None = None


class _Scope(msgspec.Struct):
    project: str | None = None
    session_id: str | None = None
    cwd: str | None = None
    exclude: list[Any] | None = None


class _Report(msgspec.Struct):
    records: list[Any]


class _Use(msgspec.Struct):
    lesson_id: str
    project: str | None = None
    session_id: str | None = None
    action: str | None = None
    kind: Any = None


_QUERY = msgspec.json.Decoder(_Query)
_SCOPE = msgspec.json.Decoder(_Scope)
_REPORT = msgspec.json.Decoder(_Report)


def _json(value: object, status: int = 200) -> web.Response:
    return web.Response(body=msgspec.json.encode(value), status=status, content_type="application/json")


@dataclass(frozen=True)
class PointerRoutes:
    _store: Store
    _lookup: ProjectLookup
    _matcher: Matcher
    _callers: Callers
    _pause: Pause
    _reporter: ErrorReporter
    _accepts_attribution: bool

    def routes(self) -> list[web.RouteDef]:
        return [web.post("/match", self._match), web.post("/attribution", self._attribution)]

    async def _match(self, request: web.Request) -> web.Response:
        try:
            body = await request.read()
            asked, scope = decode(_QUERY, body), decode(_SCOPE, body)
            query = (asked.query or "") if asked else ""
            if asked and not query.strip():
                return _json({"error": "query required"}, 400)
            if asked and scope:
                return await self._pointers(query, scope, remote_of(request))
            self._store.deliveries.note_recall(0, 0, True)
        except web.HTTPRequestEntityTooLarge:
            pass
        except Exception as error:
            self._reporter.report_exception("match", error)
        return _json({"pointers": [], "degraded": True})

    async def _pointers(self, query: str, scope: _Scope, remote: Remote | None) -> web.Response:
        if self._pause.is_on:
            return _json({"pointers": [], "degraded": False})
        place = await self._lookup.workplace(scope.cwd or "", scope.project or "", remote)
        exclude = set(map(str, scope.exclude or ()))
        match = await self._matcher.match(
            query, place.project, exclude=exclude, is_wanted=place.holds, outer=place.superprojects
        )
        self._store.deliveries.note_recall(match.over_floor, len(match.pointers), match.degraded)
        pointers = [{"id": each.id, "title": each.title, "score": each.score} for each in match.pointers]
        return _json({"pointers": pointers, "degraded": match.degraded})

    async def _attribution(self, request: web.Request) -> web.Response:
        try:
            if self._accepts_attribution and (report := decode(_REPORT, await request.read())):
                recorded = await self._record(report.records)
                return _json({"recorded": recorded, "skipped": len(report.records) - recorded})
        except web.HTTPRequestEntityTooLarge:
            pass
        except Exception as error:
            self._reporter.report_exception("attribution", error)
        return _json({"recorded": 0, "skipped": 0})

    async def _record(self, records: list[Any]) -> int:
        uses: defaultdict[tuple[str | None, str], list[tuple[str, Action]]] = defaultdict(list)
        for record in records:
            try:
                use = msgspec.convert(record, _Use)
            except msgspec.ValidationError:
                continue
            action = _KINDS.get(str(use.kind)) if use.action is None else _ACTIONS.get(use.action)
            lesson = lesson_named(self._store, use.lesson_id)
            if action is not None and lesson and not self._callers.is_worker(use.session_id):
                uses[use.session_id, use.project or ""].append((lesson, action))
        places = {name: await self._used_in(name) for _, name in uses}
        recorded = 0
        with self._store.database.transaction():
            for (conversation, name), batch in uses.items():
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
