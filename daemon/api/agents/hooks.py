"""`POST /hook/<host>`: an agent's hook event in, its hook output (or nothing) out.

Claude Code and Codex send nearly the same events, and the OpenCode plugin imitates them.

A lesson is shown to a conversation once, and a hook that is kept waiting leaves. So an answer that was begun is
always finished, and notes that could not be handed over are held for that conversation's next event.
"""

import asyncio
import time
from collections import deque

import msgspec
from aiohttp import web
from msgspec import Struct

from reflectd.daemon.history.conversation import Role, Turn
from reflectd.daemon.history.decoding import decode
from reflectd.daemon.history.episode import ends
from reflectd.daemon.history.user_text import persons_words, without_notes
from reflectd.daemon.hosts.codex import exit_codes
from reflectd.daemon.hosts.opencode.messages import prompt_words
from reflectd.daemon.recall.injection import ContextInjector, HookContext
from reflectd.daemon.recall.live_learning import LiveLearner
from reflectd.daemon.recall.outbox import MAX_HELD_CONVERSATIONS, Outbox, Reply, joined
from reflectd.daemon.runtime.error_reporting import ErrorReporter
from reflectd.daemon.text.failures import failed

MAX_OUTPUT_CHARS = 24_000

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

    def context(self, host: str) -> HookContext:
        return HookContext(
            host,
            self.agent_id or self.session_id,
            self.cwd or "",
            agent=self.agent_type or "",
            transcript=self.transcript_path or "",
            project=self.project or "",
            is_subagent=bool(self.agent_id),
        )

    @property
    def command(self) -> str:
        match self.tool_input:
            case {"command": str(command)}:
                return command
        return ""


_EVENT = msgspec.json.Decoder(_Event)


class HookRoutes:
    def __init__(self, injector: ContextInjector, learner: LiveLearner, failures: ErrorReporter) -> None:
        self._learner = learner
        self._injector = injector
        self._failures = failures
        self._outbox = Outbox()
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
        context = event.context(request.match_info["host"])
        if "late" in request.query:
            await self._take_late(event, context)
            return web.Response(status=204)
        work = asyncio.create_task(self._reply(event, context))
        try:
            reply = await asyncio.shield(work)
        except asyncio.CancelledError:
            self._outbox.put(context, await work)
            raise
        if event.hook_event_name in _CARRY_NOTES and (reply := self._outbox.take_with(context, reply)).notes:
            return await self._hand_over(request, event, context, reply)
        return web.Response(status=204)

    async def _take_late(self, event: _Event, context: HookContext) -> None:
        """Its hook has left. Notes for a prompt would come after the answer, but opening notes stay useful."""
        if event.hook_event_name == "SessionStart":
            self._late_starts.append(event)
        elif event.hook_event_name == "SessionEnd":
            await self._reply(event, context)

    async def _hand_over(self, request: web.Request, event: _Event, context: HookContext, reply: Reply) -> web.Response:
        output = {"hookEventName": event.hook_event_name, "additionalContext": reply.notes}
        shown = {"systemMessage": reply.message} if reply.message else {}
        response = web.json_response({"hookSpecificOutput": output, **shown})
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
                self._outbox.put(context, reply)
        return response

    async def _reply(self, event: _Event, context: HookContext) -> Reply:
        try:
            start = next((each for each in self._late_starts if each.session_id == context.conversation), None)
            if start and event.hook_event_name in _CARRY_NOTES:
                self._late_starts.remove(start)
                self._outbox.put(context, await self._react(start, context))
            return await self._react(event, context)
        except Exception as error:
            self._failures.report_exception(f"hook/{context.host}", error)
            return Reply()

    async def _react(self, event: _Event, context: HookContext) -> Reply:
        match event.hook_event_name:
            case "SessionStart":
                # The plugin starts a conversation whenever it has no notes for it, as when OpenCode resumes one.
                is_forgotten = event.source == "compact" or context.host == "opencode"
                if is_forgotten:
                    self._outbox.take(context)
                return Reply(await self._injector.start(context, after_compaction=is_forgotten))
            case "UserPromptSubmit":
                return await self._prompt(
                    context, (prompt_words if context.host == "opencode" else persons_words)(event.prompt or "")
                )
            case "PostToolUse" | "PostToolUseFailure" if event.command and not event.is_interrupt:
                return Reply(await self._command(context, await _turn_of(event, context)))
            case "PreToolUse":
                await self._injector.announce_call(context, event.tool_use_id or "")
            case "PreCompact":
                self._injector.compacted(context)
            case "SessionEnd":
                self._injector.ended(context)
        return Reply()

    async def _prompt(self, context: HookContext, words: str) -> Reply:
        if self._injector.is_worker(context):
            return Reply()
        # Learning comes first, so that a lesson which this prompt supersedes is not given for it.
        learned = await self._learner.prompt(context, words)
        return joined(Reply(await self._injector.prompt(context, words)), learned)

    async def _command(self, context: HookContext, turn: Turn) -> str:
        if self._injector.is_worker(context):
            return ""
        request = await self._learner.command(context, turn)
        return await self._injector.failure(context, turn.text, turn.output) if failed(turn) else request


async def _turn_of(event: _Event, context: HookContext) -> Turn:
    if event.hook_event_name == "PostToolUseFailure":
        return Turn(Role.COMMAND, event.command, time.time(), _text(event.error), is_error=True)
    code: int | None = 0
    if context.host == "codex":
        code = await asyncio.to_thread(exit_codes.exit_code, context.transcript, event.tool_use_id or "")
    return Turn(Role.COMMAND, event.command, time.time(), _text(event.tool_response), code)


def _text(output: object) -> str:
    """The two ends of an output, which are all that is read of it."""
    parts = [output.get("stdout"), output.get("stderr")] if isinstance(output, dict) else [output]
    return ends(without_notes("\n".join(part for part in parts if isinstance(part, str))), MAX_OUTPUT_CHARS)
