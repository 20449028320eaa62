"""The dashboard's listener. No port is open until `reflectd ui` asks for one.

The page is fetched with the token in its URL, and everything else with the token in a header. No cookie is used, so
another site cannot make the browser act for the person, and another port of this machine is sent nothing.
"""

import asyncio
import hmac
import secrets
import time
from dataclasses import dataclass, field
from importlib import resources
from pathlib import PurePath

from aiohttp import web
from aiohttp.typedefs import Handler

from reflectd.config.errors import ReflectdError
from reflectd.config.replies.status import LinksJson
from reflectd.config.socket_path import MAX_REQUEST_BYTES
from reflectd.daemon.api.auth import has_token, is_foreign

HOST = "127.0.0.1"
TICKET_LASTS_S = 60

_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


@dataclass
class DashboardAccess:
    """Outlasts a change of settings, so that an open page keeps working."""

    token: str = field(default_factory=lambda: secrets.token_urlsafe(24))
    port: int | None = None


class Dashboard:
    def __init__(self, access: DashboardAccess, routes: list[web.RouteDef]) -> None:
        self._access = access
        self._routes = routes
        self._runner: web.AppRunner | None = None
        self._tickets: dict[str, float] = {}
        self._opening = asyncio.Lock()

    async def listen(self, port: int) -> None:
        # Of two callers at once, the second would close the port that the first was given.
        async with self._opening:
            if not (self._runner and port in (0, self._access.port)):
                await self._move_to(port)

    async def _move_to(self, port: int) -> None:
        application = web.Application(middlewares=[self._guard], client_max_size=MAX_REQUEST_BYTES)
        application.add_routes([web.get("/", self._page), web.get("/static/{name}", _asset), *self._routes])
        application.on_response_prepare.append(_harden)
        runner = web.AppRunner(application, access_log=None, shutdown_timeout=0.2, handler_cancellation=True)
        await runner.setup()
        try:
            await web.TCPSite(runner, HOST, port).start()
        except OSError as error:
            await runner.cleanup()
            raise ReflectdError(
                f"The dashboard cannot listen on port {port}: {error.strerror}. Give another."
            ) from error
        earlier, self._runner, self._access.port = self._runner, runner, runner.addresses[0][1]
        if earlier:
            await earlier.cleanup()

    async def close(self) -> None:
        if self._runner:
            await self._runner.cleanup()

    def links(self) -> LinksJson:
        """The browser is started with `once`, a single-use link, since other users can read a command line."""
        now, ticket = time.monotonic(), secrets.token_urlsafe(24)
        self._tickets = {old: until for old, until in self._tickets.items() if until > now}
        self._tickets[ticket] = now + TICKET_LASTS_S
        base = f"http://{HOST}:{self._access.port}/"
        return {"url": f"{base}?token={self._access.token}", "once": f"{base}?ticket={ticket}"}

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if is_foreign(request, HOST):
            return web.Response(status=403, text="This request came from another site or host name.")
        is_file = request.method == "GET" and (request.path == "/" or request.path.startswith("/static/"))
        if not (is_file or has_token(request, self._access.token)):
            return _refusal()
        return await handler(request)

    async def _page(self, request: web.Request) -> web.Response:
        if self._tickets.pop(request.query.get("ticket", ""), 0) > time.monotonic():
            raise web.HTTPSeeOther(f"/?token={self._access.token}")
        if not hmac.compare_digest(
            request.query.get("token", "").encode(errors="replace"), self._access.token.encode()
        ):
            return _refusal()
        return _file("index.html")


def _refusal() -> web.Response:
    return web.Response(status=401, text="This link is out of date or incomplete. Run `reflectd ui` for a new one.")


async def _asset(request: web.Request) -> web.Response:
    return _file(request.match_info["name"])


def _file(name: str) -> web.Response:
    for file in (resources.files("reflectd.daemon.dashboard") / "static").iterdir():
        if file.name == name:
            return web.Response(body=file.read_bytes(), content_type=_TYPES[PurePath(name).suffix], charset="utf-8")
    raise web.HTTPNotFound


async def _harden(_request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
