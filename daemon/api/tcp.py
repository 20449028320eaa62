"""The optional TCP port, for agents in containers. It serves the agents' routes and nothing else."""

import os
import secrets
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

from reflectd.config.errors import ReflectdError
from reflectd.config.socket_path import MAX_REQUEST_BYTES
from reflectd.config.tokens import READ_TOKEN, TOKENS, WRITE_TOKEN, store_tokens, stored_tokens
from reflectd.daemon.api.auth import READ_ONLY, has_token, is_foreign

_READING_ROUTES = ("/match", "/mcp")


def load_tokens(file: Path) -> dict[str, str]:
    """From the environment, else from a file of NAME=value lines that is made once."""
    stored = stored_tokens(file)
    tokens = {name: os.environ.get(name) or stored.get(name, "") for name in TOKENS}
    if made := {name: secrets.token_urlsafe(32) for name, token in tokens.items() if not token}:
        store_tokens(file, made)
    return tokens | made


@asynccontextmanager
async def serving(routes: Sequence[web.RouteDef], host: str, port: int, tokens: dict[str, str]) -> AsyncIterator[str]:
    """Yields its URL."""

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        if is_foreign(request, host):
            return web.json_response({"error": "foreign Host or Origin"}, status=403)
        if not has_token(request, tokens[WRITE_TOKEN]):
            if not has_token(request, tokens[READ_TOKEN]):
                refusal = {"error": f"send {READ_TOKEN} or {WRITE_TOKEN} as a bearer token"}
                return web.json_response(refusal, status=401, headers={"WWW-Authenticate": "Bearer"})
            if request.path not in _READING_ROUTES:
                return web.json_response({"error": f"this route needs {WRITE_TOKEN}"}, status=403)
            request[READ_ONLY] = True
        return await handler(request)

    application = web.Application(middlewares=[guard], client_max_size=MAX_REQUEST_BYTES)
    application.add_routes(routes)
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=1, handler_cancellation=True)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as error:
            raise ReflectdError(
                f"Cannot listen on {host}:{port}: {error.strerror}. Change core.mcp_host or core.mcp_port."
            ) from error
        yield f"http://{f'[{host}]' if ':' in host else host}:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()
