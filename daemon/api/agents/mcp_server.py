"""All that touches the MCP SDK."""

import json
from collections.abc import Awaitable, Callable, Mapping
from importlib import resources
from typing import Any

from aiohttp import web
from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from reflectd import __version__

Call = Callable[[web.Request, str, Mapping[str, Any], Mapping[str, Any]], Awaitable[tuple[str, bool]]]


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
    return StreamableHTTPSessionManager(server, json_response=True, stateless=True)
