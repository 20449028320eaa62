"""`POST /hook/<host>`: an agent's hook event in, its hook output (or nothing) out.

A lesson is shown to a conversation once, and a hook that is kept waiting leaves. So an answer that was begun is
always finished, and notes that could not be handed over are held for that conversation's next event. A stop that could
not be handed over did not happen.
"""

import asyncio
from collections import deque

from aiohttp import web

from reflectd.config.hosts import HOSTS
from reflectd.daemon.api.agents.remote import remote_of
from reflectd.daemon.hosts import events
from reflectd.daemon.hosts.adapter import HostAdapter
from reflectd.daemon.hosts.events import Event, Hook, HookContext, Reply
from reflectd.daemon.hosts.registry import sender
from reflectd.daemon.recall.duplicates import DuplicateFilter
from reflectd.daemon.recall.outbox import MAX_HELD_CONVERSATIONS, Outbox
from reflectd.daemon.recall.responder import Responder
from reflectd.daemon.runtime.error_reporting import ErrorReporter

_CARRY_NOTES = (events.SessionStarted, events.PromptSubmitted, events.CommandFinished, events.FilesUsed)


class HookRoutes:
    def __init__(self, responder: Responder, reporter: ErrorReporter) -> None:
        self._responder = responder
        self._reporter = reporter
        self._outbox = Outbox()
        self._duplicates = DuplicateFilter()
        self._late_starts: deque[Hook] = deque(maxlen=MAX_HELD_CONVERSATIONS)

    def routes(self) -> list[web.RouteDef]:
        return [web.post(f"/hook/{{host:{'|'.join(HOSTS)}}}", self._handle)]

    async def drop_held_notes(self) -> None:
        """They may quote a lesson that has just been forgotten."""
        self._outbox.clear()

    async def _handle(self, request: web.Request) -> web.StreamResponse:
        hook_of, body = request.match_info["host"], await request.read()
        adapter = sender(hook_of, body)
        hook = await adapter.parse_hook(body, remote_of(request))
        if hook is None:
            raise web.HTTPBadRequest(text="A hook event is a JSON object with hook_event_name and session_id.")
        if self._responder.is_paused or hook.event is None or self._duplicates.is_duplicate(hook_of, hook):
            return web.Response(status=204)
        if hook.is_deferred or "late" in request.query:
            await self._take_late(hook)
            return web.Response(status=204)
        work = asyncio.create_task(self._reply(hook))
        try:
            reply = await asyncio.shield(work)
        except asyncio.CancelledError:
            self._keep(hook, await work)
            raise
        if isinstance(hook.event, _CARRY_NOTES):
            reply = self._outbox.take_with(hook.context, reply, adapter.size)
        elif not (reply.stops or adapter.warns_before_commands):
            self._outbox.put(hook.context, reply)
            return web.Response(status=204)
        return await self._hand_over(request, adapter, hook, reply) if reply.notes else web.Response(status=204)

    async def _take_late(self, hook: Hook) -> None:
        """Its hook has left, or cannot carry notes. Only opening notes are still of use later."""
        if isinstance(hook.event, events.SessionStarted):
            self._late_starts.append(hook)
        elif isinstance(hook.event, events.SessionEnded):
            await self._reply(hook)

    async def _hand_over(self, request: web.Request, adapter: HostAdapter, hook: Hook, reply: Reply) -> web.Response:
        response = web.json_response(adapter.render_hook(hook, reply))
        is_sent = False
        try:
            await response.prepare(request)
            await response.write_eof()
            # A write to a client that has gone closes the transport instead of raising.
            is_sent = request.transport is not None and not request.transport.is_closing()
        except ConnectionError:
            pass
        finally:
            if not is_sent:
                self._keep(hook, reply)
        return response

    def _keep(self, hook: Hook, reply: Reply) -> None:
        if reply.stops:
            self._responder.take_back_stop(hook.context)
        else:
            self._outbox.put(hook.context, reply)

    async def _reply(self, hook: Hook) -> Reply:
        context = hook.context
        try:
            if isinstance(hook.event, _CARRY_NOTES):
                due = [each for each in self._late_starts if each.context.conversation == context.conversation]
                for start in due:
                    self._late_starts.remove(start)
                for start in due:
                    self._outbox.put(context, await self._respond(context, start.event))
            return await self._respond(context, hook.event)
        except Exception as error:
            self._reporter.report_exception(f"hook/{context.host}", error)
            return Reply()

    async def _respond(self, context: HookContext, event: Event | None) -> Reply:
        if event == events.SessionStarted(has_lost_context=True):
            self._outbox.take(context)
        return await self._responder.respond(context, event)
