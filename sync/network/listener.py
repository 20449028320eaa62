"""The TLS port: members go on to sync, and strangers get one short conversation."""

import asyncio
import contextlib
import errno
import logging
import socket
from collections import Counter
from collections.abc import Awaitable, Callable

from aiohttp import WSMsgType, web

from reflectd.store.log.identity import key_id
from reflectd.sync.membership.devices import public_key_of
from reflectd.sync.network.addresses import unmapped
from reflectd.sync.network.connection import CLOSE_S, HEARTBEAT_S, Socket, close_quickly
from reflectd.sync.network.tls import Contexts
from reflectd.sync.protocol.group import Group
from reflectd.sync.protocol.invites import Invites
from reflectd.sync.protocol.messages import MAX_MESSAGE_BYTES, MAX_STRANGER_BYTES
from reflectd.sync.protocol.pairing import Inviter, State
from reflectd.sync.tasks import Tasks

SYNC_PATH = "/sync"
PAIR_PATH = "/pair"

# A connection that has shown no member's certificate holds a place for this long, and is then cut.
STRANGER_S = 10.0
MAX_STRANGERS = 192
MAX_STRANGERS_PER_HOST = 48
OUT_OF_FILES_S = 1.0

logger = logging.getLogger(__name__)
# Anyone on the network can send a bad request, and aiohttp would log a traceback for each.
_http_logger = logger.getChild("http")
_http_logger.setLevel(logging.CRITICAL)

# Runs a connection from the device with that id and host until it ends.
Serve = Callable[[Socket, bytes, str], Awaitable[None]]


def bind(host: str, ports: list[int]) -> socket.socket:
    """The first of the ports that is free, or else any."""
    dual = host in ("", "::") and socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if dual or ":" in host else socket.AF_INET
    for port in filter(None, ports):
        try:
            return socket.create_server((host, port), family=family, dualstack_ipv6=dual)
        except OSError as error:
            if error.errno not in (errno.EADDRINUSE, errno.EACCES):
                raise
    return socket.create_server((host, 0), family=family, dualstack_ipv6=dual)


class Listener:
    def __init__(self, group: Group, invites: Invites, contexts: Contexts, serve: Serve) -> None:
        self._group = group
        self._invites = invites
        self._contexts = contexts
        self._serve = serve
        self._tasks = Tasks()
        self._strangers: Counter[str] = Counter()
        self._on_probation: dict[object, asyncio.Future[None]] = {}  # by aiohttp's protocol object
        self._open: tuple[socket.socket, web.ServerRunner] | None = None

    @property
    def port(self) -> int:
        """0 while closed."""
        return int(self._open[0].getsockname()[1]) if self._open else 0

    async def open(self, host: str, ports: list[int]) -> None:
        self._contexts.server()  # so that an unreadable key fails now, not at each connection
        listening = bind(host, ports)
        listening.setblocking(False)
        server = web.Server(self._handle, access_log=None, logger=_http_logger)
        runner = web.ServerRunner(server, shutdown_timeout=CLOSE_S)
        self._open = listening, runner
        await runner.setup()
        self._start_accepting(listening, server)

    async def close(self) -> None:
        if self._open:
            (listening, runner), self._open = self._open, None
            asyncio.get_running_loop().remove_reader(listening)
            await self._tasks.cancel()
            self._strangers.clear()
            listening.close()
            await runner.cleanup()

    def _start_accepting(self, listening: socket.socket, server: web.Server) -> None:
        # Not asyncio's own server, which starts the TLS handshake before a connection can be turned away.
        asyncio.get_running_loop().add_reader(listening, self._accept, listening, server)

    def _accept(self, listening: socket.socket, server: web.Server) -> None:
        try:
            client, (host, *_) = listening.accept()
        except (BlockingIOError, ConnectionError):
            return
        except OSError as error:
            logger.warning("cannot accept a connection: %s", error)
            asyncio.get_running_loop().remove_reader(listening)
            self._tasks.spawn(self._resume_later(listening, server))
            return
        if self._strangers.total() >= MAX_STRANGERS or self._strangers[host] >= MAX_STRANGERS_PER_HOST:
            client.close()
        else:
            client.setblocking(False)
            self._strangers[host] += 1
            self._tasks.spawn(self._watch(client, host, server))

    async def _resume_later(self, listening: socket.socket, server: web.Server) -> None:
        await asyncio.sleep(OUT_OF_FILES_S)
        self._start_accepting(listening, server)

    async def _watch(self, client: socket.socket, host: str, server: web.Server) -> None:
        loop = asyncio.get_running_loop()
        protocol, transport = server(), None
        proven = self._on_probation[protocol] = loop.create_future()
        try:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(STRANGER_S):
                    with contextlib.suppress(OSError):
                        context = self._contexts.server()
                        transport, _ = await loop.connect_accepted_socket(lambda: protocol, client, ssl=context)
                    await proven
                    transport = None
        finally:
            del self._on_probation[protocol]
            self._strangers -= Counter([host])
            if transport:
                transport.abort()

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        tls = request.get_extra_info("ssl_object")
        certificate = tls.getpeercert(binary_form=True) if tls else None
        if request.headers.get("Upgrade", "").lower() == "websocket":
            if request.path == SYNC_PATH and certificate:
                return await self._sync(request, key_id(public_key_of(certificate)))
            if request.path == PAIR_PATH:
                return await self._pair(request)
        refusal = web.Response(status=403, text="Only paired reflectd devices are served here.\n")
        refusal.force_close()
        return refusal

    async def _sync(self, request: web.BaseRequest, device_id: bytes) -> web.WebSocketResponse:
        # A device that is known but no member gets a session too: one that only says why, and ends.
        proven = self._on_probation.get(request.protocol)
        if proven and not proven.done() and self._group.membership.is_peer(device_id):
            proven.set_result(None)
        peer = web.WebSocketResponse(heartbeat=HEARTBEAT_S, max_msg_size=MAX_MESSAGE_BYTES, compress=False)
        await peer.prepare(request)
        await self._serve(peer, device_id, unmapped(request.remote or ""))
        return peer

    async def _pair(self, request: web.BaseRequest) -> web.WebSocketResponse:
        stranger = web.WebSocketResponse(max_msg_size=MAX_STRANGER_BYTES, compress=False)
        await stranger.prepare(request)
        inviter = Inviter(self._group, self._invites)
        with contextlib.suppress(ConnectionError):
            while inviter.state is not State.DONE and (got := await stranger.receive()).type is WSMsgType.BINARY:
                await stranger.send_bytes(inviter.answer(got.data, self._group.log.clock()))
        await close_quickly(stranger)
        return stranger
