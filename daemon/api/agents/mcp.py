"""`POST /mcp`: the tools, over streamable HTTP, served by the official SDK.

The SDK takes about a second and 35 MB to import, so that happens in a thread, at the first request.
"""

import asyncio
import importlib
from collections.abc import Mapping, MutableMapping
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

import msgspec
from aiohttp import web

from reflectd.config.errors import ReflectdError
from reflectd.daemon.api.agents.remote import remote_of
from reflectd.daemon.api.arguments import arguments_of
from reflectd.daemon.api.auth import READ_ONLY
from reflectd.daemon.hosts.registry import ADAPTERS
from reflectd.daemon.recall.callers import Callers
from reflectd.daemon.recall.mcp_tools import Caller, McpTools
from reflectd.daemon.runtime.error_reporting import ErrorReporter
from reflectd.daemon.runtime.pause import Pause

if TYPE_CHECKING:
    from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

_TOOL_NAMES = ("search_lessons", "get_lessons", "rate_lessons", "add_lesson")


class McpRoute:
    def __init__(self, tools: McpTools, callers: Callers, pause: Pause, reporter: ErrorReporter) -> None:
        self._pause = pause
        self._callers = callers
        self._reporter = reporter
        methods = {name: getattr(tools, name) for name in _TOOL_NAMES}
        self._tools = {name: (method, arguments_of(method, without="caller")) for name, method in methods.items()}
        self._wanted = asyncio.Event()
        self._manager: asyncio.Future[StreamableHTTPSessionManager] = asyncio.get_running_loop().create_future()

    def routes(self) -> list[web.RouteDef]:
        return [web.post("/mcp", self._handle)]

    async def run(self) -> None:
        """Owns the SDK's task group, which must be entered and left by one task."""
        await self._wanted.wait()
        try:
            server = await asyncio.to_thread(importlib.import_module, "reflectd.daemon.api.agents.mcp_server")
            manager = server.session_manager(self._call)
        except Exception as error:
            self._manager.set_exception(ReflectdError(self._reporter.report_exception("mcp", error)))
            return
        async with manager.run():
            self._manager.set_result(manager)
            await asyncio.Event().wait()

    async def _handle(self, request: web.Request) -> web.Response:
        """An ASGI call with the reply buffered, which is enough while the server streams nothing."""
        remote_of(request)  # a bad one is refused before the SDK has the request
        self._wanted.set()
        manager = await asyncio.shield(self._manager)
        incoming: asyncio.Queue[MutableMapping[str, Any]] = asyncio.Queue()
        incoming.put_nowait({"type": "http.request", "body": await request.read()})
        outgoing: list[MutableMapping[str, Any]] = []

        async def send(message: MutableMapping[str, Any]) -> None:
            outgoing.append(message)

        headers = [(name.lower(), value) for name, value in request.raw_headers]
        scope = {"type": "http", "method": "POST", "path": "/mcp", "query_string": b"", "headers": headers}
        await manager.handle_request(scope | {"origin": request}, incoming.get, send)
        start, *parts = outgoing
        return web.Response(
            status=start["status"],
            headers=[(name.decode(), value.decode()) for name, value in start["headers"]],
            body=b"".join(part.get("body", b"") for part in parts),
        )

    async def _call(
        self, request: web.Request, name: str, arguments: Mapping[str, Any], meta: Mapping[str, Any]
    ) -> tuple[str, bool]:
        """The text for the model, and whether it is an error."""
        if name not in self._tools:
            return f"There is no tool {name!r}. The tools are {', '.join(_TOOL_NAMES)}.", True
        method, shape = self._tools[name]
        try:
            self._pause.refuse()
            given = {key: value for key, value in arguments.items() if value is not None}
            checked = msgspec.structs.asdict(msgspec.convert(given, shape, strict=False))
            return await method(self._caller(request, meta), **checked), False
        except msgspec.ValidationError as error:
            return f"Bad arguments for {name}: {error}.", True
        except ReflectdError as error:
            return str(error), True
        except Exception as error:
            return self._reporter.report_exception("mcp", error), True

    def _caller(self, request: web.Request, meta: Mapping[str, Any]) -> Caller:
        directory = unquote(request.headers.get("X-Reflectd-Directory", ""))
        call_id = next(filter(None, (adapter.call_id_of(meta) for adapter in ADAPTERS.values())), "")
        conversation = (
            next(filter(None, (adapter.conversation_of(meta) for adapter in ADAPTERS.values())), None)
            or self._callers.conversation_of(directory, str(call_id))
            or request.headers.get("X-Reflectd-Conversation")
        )
        refusal = ""
        if request.get(READ_ONLY):
            refusal = "This connection may only read. Writing needs REFLECT_MCP_WORKER_TOKEN."
        elif self._callers.is_worker(conversation):
            refusal = "A background worker neither judges nor adds lessons."
        name, project = str(conversation) if conversation else None, request.query.get("project", "")
        # The relay stays where the conversation began, and its hooks know where it is now.
        if latest := self._callers.latest(name):
            return Caller(name, latest.directory, project or latest.project, refusal, latest.remote)
        return Caller(name, directory, project, refusal, remote_of(request))
