"""All that touches the MCP SDK."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Mapping, MutableMapping
from importlib import resources
from typing import Any

from aiohttp import web
from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from reflectd import __version__

Call = Callable[[web.Request, str, Mapping[str, Any], Mapping[str, Any]], Awaitable[tuple[str, bool]]]
Event = MutableMapping[str, Any]  # of ASGI
Receive = Callable[[], Awaitable[Event]]
Send = Callable[[Event], Awaitable[None]]

MAX_BATCH = 100


class _BatchingManager(StreamableHTTPSessionManager):
    """The SDK agrees to version 2025-03-26 but refuses its batches, so it is given their messages one by one."""

    async def handle_request(self, scope: Event, receive: Receive, send: Send) -> None:
        body = (await receive())["body"]  # the route hands it over in one piece
        if not (messages := _batch_in(body)):
            await super().handle_request(scope, _receiving(body), send)
            return
        if len(messages) > MAX_BATCH:
            reason = f"The batch has {len(messages)} messages. Send at most {MAX_BATCH} at a time."
            await _respond(send, 400, _refusal(None, reason))
            return
        replies = [reply for message in messages if (reply := await self._reply(scope, message))]
        await _respond(send, 200 if replies else 202, replies)

    async def _reply(self, scope: Event, message: object) -> object:
        """None for a notification or a response."""
        match message:
            case {"method": "initialize", "id": number}:
                return _refusal(number, "Send initialize by itself, not in a batch.")
        parts: list[bytes] = []

        async def collect(event: Event) -> None:
            parts.append(event.get("body", b""))

        await super().handle_request(scope, _receiving(json.dumps(message).encode()), collect)
        try:
            return json.loads(b"".join(parts) or b"null")
        except ValueError:  # the SDK refuses a wrong Content-Type in plain text
            return _refusal(None, b"".join(parts).decode(errors="replace"))


def _batch_in(body: bytes) -> list[object]:
    try:
        return json.loads(body) if body.lstrip().startswith(b"[") else []
    except (ValueError, RecursionError):
        return []  # the SDK says what is wrong with it


def _receiving(body: bytes) -> Receive:
    events: asyncio.Queue[Event] = asyncio.Queue()
    events.put_nowait({"type": "http.request", "body": body})
    return events.get


def _refusal(number: object, reason: str) -> object:
    return {"jsonrpc": "2.0", "id": number, "error": {"code": types.INVALID_REQUEST, "message": reason}}


async def _respond(send: Send, status: int, content: object) -> None:
    await send({"type": "http.response.start", "status": status, "headers": [(b"content-type", b"application/json")]})
    await send({"type": "http.response.body", "body": json.dumps(content).encode() if content else b""})


def session_manager(call: Call) -> StreamableHTTPSessionManager:
    # The relay lists the tools from the same file, so that a host need not wait for the daemon.
    manifest = json.loads((resources.files("reflectd.config") / "tools.json").read_bytes())
    listing = types.ListToolsResult(tools=[types.Tool.model_validate(tool) for tool in manifest["tools"]])

    async def list_tools(_context: ServerRequestContext[Any], _params: object) -> types.ListToolsResult:
        return listing

    async def call_tool(
        context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        request: Any = context.request
        text, is_error = await call(request.scope["origin"], params.name, params.arguments or {}, context.meta or {})
        return types.CallToolResult(content=[types.TextContent(type="text", text=text)], is_error=is_error)

    server: Server[Any] = Server(
        manifest["name"],
        version=__version__,
        instructions=manifest["instructions"],
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
    return _BatchingManager(server, json_response=True, stateless=True)
