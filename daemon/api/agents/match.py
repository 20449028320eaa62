"""`POST /match` and `POST /attribution`, as Reflect's plugins expect them: a fault is never an HTTP error."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import msgspec
from aiohttp import web

from reflectd.daemon.api.agents.remote import remote_of
from reflectd.daemon.history.decoding import decode
from reflectd.daemon.hosts.events import Remote
from reflectd.daemon.lessons.project_scope import ProjectLookup
from reflectd.daemon.matching.matcher import Matcher
from reflectd.daemon.recall.attribution import Attribution, ReportedUse
from reflectd.daemon.runtime.error_reporting import ErrorReporter
from reflectd.daemon.runtime.pause import Pause
from reflectd.store.local.deliveries import Deliveries
from reflectd.store.model.events import Action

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


def _uses(records: list[Any]) -> Iterator[ReportedUse]:
    """Skips records that are malformed or have an unknown action."""
    for record in records:
        try:
            use = msgspec.convert(record, _Use)
        except msgspec.ValidationError:
            continue
        action = _KINDS.get(str(use.kind)) if use.action is None else _ACTIONS.get(use.action)
        if action is not None:
            yield ReportedUse(use.lesson_id, action, use.session_id, use.project or "")


@dataclass(frozen=True)
class MatchRoutes:
    _deliveries: Deliveries
    _lookup: ProjectLookup
    _matcher: Matcher
    _pause: Pause
    _reporter: ErrorReporter
    _attribution: Attribution | None  # None if reports are turned off

    def routes(self) -> list[web.RouteDef]:
        return [web.post("/match", self._match), web.post("/attribution", self._report)]

    async def _match(self, request: web.Request) -> web.Response:
        try:
            body = await request.read()
            asked, scope = decode(_QUERY, body), decode(_SCOPE, body)
            query = (asked.query or "") if asked else ""
            if asked and not query.strip():
                return _json({"error": "query required"}, 400)
            if asked and scope:
                return await self._answer(query, scope, remote_of(request))
            self._deliveries.note_recall(0, 0, True)
        except web.HTTPRequestEntityTooLarge:
            pass
        except Exception as error:
            self._reporter.report_exception("match", error)
        return _json({"pointers": [], "degraded": True})

    async def _answer(self, query: str, scope: _Scope, remote: Remote | None) -> web.Response:
        if self._pause.is_on:
            return _json({"pointers": [], "degraded": False})
        place = await self._lookup.workplace(scope.cwd or "", scope.project or "", remote)
        exclude = set(map(str, scope.exclude or ()))
        match = await self._matcher.match(
            query, place.project, exclude=exclude, is_wanted=place.holds, outer=place.superprojects
        )
        self._deliveries.note_recall(match.over_floor, len(match.pointers), match.degraded)
        pointers = [{"id": each.id, "title": each.title, "score": each.score} for each in match.pointers]
        return _json({"pointers": pointers, "degraded": match.degraded})

    async def _report(self, request: web.Request) -> web.Response:
        try:
            if self._attribution and (report := decode(_REPORT, await request.read())):
                recorded = await self._attribution.record(_uses(report.records))
                return _json({"recorded": recorded, "skipped": len(report.records) - recorded})
        except web.HTTPRequestEntityTooLarge:
            pass
        except Exception as error:
            self._reporter.report_exception("attribution", error)
        return _json({"recorded": 0, "skipped": 0})
