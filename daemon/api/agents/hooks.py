"""`POST /hook/<host>`: an agent's hook event in, its hook output (or nothing) out.

Claude Code and Codex send nearly the same events, and the OpenCode plugin imitates them.

A lesson is shown to a conversation once, and a hook that is kept waiting leaves. So a briefing that was begun is
always finished, and notes that could not be handed over are held for that conversation's next event.
"""

import asyncio
import time
from collections import deque
from dataclasses import dataclass, field

import msgspec
from aiohttp import web
from msgspec import Struct

from reflectd.daemon.history.decoding import decode
from reflectd.daemon.history.user_text import persons_words
from reflectd.daemon.hosts.codex import exit_codes
from reflectd.daemon.recall.injection import ContextInjector, HookContext
from reflectd.daemon.runtime.error_reporting import ErrorReporter

MAX_CONTEXT_CHARS = 9000  # hosts cut injected text at about 10,000
HOLD_S = 1800
MAX_HELD_CONVERSATIONS = 256

_CARRY_NOTES = ("SessionStart", "UserPromptSubmit", "PostToolUse", "PostToolUseFailure")


class _Event(Struct, frozen=True):
    hook_event_name: str
    session_id: str
    cwd: str | None = None
    transcript_path: str | None = None
    agent_id: str | None = None  # of a subagent, which has a context of its own
    agent_type: str | None = None
    project: str | None = None  # the plugin's REFLECT_PROJECT
    source: object = None
    prompt: str | None = None
    tool_input: object = None
    tool_use_id: str | None = None
    tool_response: object = None
    error: object = None
    is_interrupt: bool | None = None

    def visit(self, host: str) -> HookContext:
        return HookContext(
            host,
            self.agent_id or self.session_id,
            self.cwd or "",
            agent=self.agent_type or "",
            transcript=self.transcript_path or "",
            project=self.project or "",
        )

    @property
    def command(self) -> str:
        match self.tool_input:
            case {"command": str(command)}:
                return command
        return ""


_EVENT = msgspec.json.Decoder(_Event)


@dataclass
class _Held:
    since: float = field(default_factory=time.monotonic)
    blocks: list[str] = field(default_factory=list)


class _Outbox:
    """Notes that count as shown, and have not yet reached their conversation."""

    def __init__(self) -> None:
        self._held: dict[tuple[str, str], _Held] = {}

    def put(self, visit: HookContext, text: str) -> None:
        if text:
            self._held.setdefault((visit.host, visit.conversation), _Held()).blocks.append(text)
        if len(self._held) > MAX_HELD_CONVERSATIONS:
            del self._held[next(iter(self._held))]

    def clear(self) -> None:
        self._held.clear()

    def take(self, visit: HookContext) -> list[str]:
        held = self._held.pop((visit.host, visit.conversation), None)
        return held.blocks if held and time.monotonic() - held.since < HOLD_S else []

    def take_with(self, visit: HookContext, text: str) -> str:
        """What is held and then `text`, as far as they fit in one reply. The rest is held."""
        reply = ""
        for block in filter(None, [*self.take(visit), text]):
            if reply and len(reply) + len(block) > MAX_CONTEXT_CHARS:
                self.put(visit, block)
            else:
                reply = f"{reply}\n\n{block}" if reply else block
        return reply


class HookRoutes:
    def __init__(self, briefing: ContextInjector, failures: ErrorReporter) -> None:
        self._briefing = briefing
        self._failures = failures
        self._outbox = _Outbox()
        self._late_starts: deque[_Event] = deque(maxlen=MAX_HELD_CONVERSATIONS)

    def routes(self) -> list[web.RouteDef]:
        return [web.post("/hook/{host:claude-code|codex|opencode}", self._handle)]

    async def drop_held_notes(self) -> None:
        """They may quote a lesson that has just been forgotten."""
        self._outbox.clear()

    async def _handle(self, request: web.Request) -> web.StreamResponse:
        event = decode(_EVENT, await request.read())
        if event is None or not event.session_id:
            raise web.HTTPBadRequest(text="A hook event is a JSON object with hook_event_name and session_id.")
        visit = event.visit(request.match_info["host"])
        if "late" in request.query:
            await self._take_late(event, visit)
            return web.Response(status=204)
        work = asyncio.create_task(self._notes(event, visit))
        try:
            text = await asyncio.shield(work)
        except asyncio.CancelledError:
            self._outbox.put(visit, await work)
            raise
        if event.hook_event_name in _CARRY_NOTES and (text := self._outbox.take_with(visit, text)):
            return await self._hand_over(request, event, visit, text)
        return web.Response(status=204)

    async def _take_late(self, event: _Event, visit: HookContext) -> None:
        """Its hook has left. Notes for a prompt would come after the answer, but opening notes stay useful."""
        if event.hook_event_name == "SessionStart":
            self._late_starts.append(event)
        elif event.hook_event_name == "SessionEnd":
            await self._notes(event, visit)

    async def _hand_over(self, request: web.Request, event: _Event, visit: HookContext, text: str) -> web.Response:
        output = {"hookEventName": event.hook_event_name, "additionalContext": text}
        response = web.json_response({"hookSpecificOutput": output})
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
                self._outbox.put(visit, text)
        return response

    async def _notes(self, event: _Event, visit: HookContext) -> str:
        try:
            start = next((each for each in self._late_starts if each.session_id == visit.conversation), None)
            if start and event.hook_event_name in _CARRY_NOTES:
                self._late_starts.remove(start)
                self._outbox.put(visit, await self._brief(start, visit))
            return await self._brief(event, visit)
        except Exception as error:
            self._failures.report_exception(f"hook/{visit.host}", error)
            return ""

    async def _brief(self, event: _Event, visit: HookContext) -> str:
        match event.hook_event_name:
            case "SessionStart":
                # The plugin starts a conversation whenever it has no notes for it, as when OpenCode resumes one.
                is_forgotten = event.source == "compact" or visit.host == "opencode"
                if is_forgotten:
                    self._outbox.take(visit)
                return await self._briefing.start(visit, after_compaction=is_forgotten)
            case "UserPromptSubmit":
                return await self._briefing.prompt(visit, persons_words(event.prompt or ""))
            case "PostToolUseFailure" if event.command and not event.is_interrupt:
                return await self._briefing.failure(visit, event.command, _text(event.error))
            case "PostToolUse" if event.command and visit.host == "codex":
                if await asyncio.to_thread(exit_codes.exit_code, visit.transcript, event.tool_use_id or ""):
                    return await self._briefing.failure(visit, event.command, _text(event.tool_response))
            case "PreToolUse":
                await self._briefing.announce_call(visit, event.tool_use_id or "")
            case "PreCompact":
                self._briefing.compacted(visit)
            case "SessionEnd":
                self._briefing.ended(visit)
        return ""


def _text(output: object) -> str:
    return output if isinstance(output, str) else ""
