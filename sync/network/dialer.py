"""Outgoing connections. Known addresses go stale, so they are all raced."""

import asyncio
import errno
import ssl
from collections.abc import Awaitable, Callable, Sequence

import aiohttp
from aiohttp import ClientError, ClientWebSocketResponse, WSMsgType

from reflectd.config.errors import ReflectdError
from reflectd.sync.membership.devices import Device
from reflectd.sync.network import tls
from reflectd.sync.network.addresses import Address, explain
from reflectd.sync.network.connection import HEARTBEAT_S, close_quickly
from reflectd.sync.network.listener import PAIR_PATH, SYNC_PATH
from reflectd.sync.protocol import pairing
from reflectd.sync.protocol.group import Group
from reflectd.sync.protocol.messages import MAX_MESSAGE_BYTES, MAX_STRANGER_BYTES

CONNECT_S = 3.0  # for TCP and TLS together
ANSWER_S = 5.0
HEAD_START_S = 0.1  # that each address has over the next

Opened = tuple[ClientWebSocketResponse, Address]


class Unreachable(ReflectdError):
    """The device was not found at an address, as opposed to having refused."""


async def race(addresses: Sequence[Address], dial: Callable[[Address], Awaitable[Opened]]) -> Opened:
    """The first to open. Failing that, raises a refusal if there was one, else the first failure."""

    async def attempt(place: int, address: Address) -> Opened:
        await asyncio.sleep(place * HEAD_START_S)
        try:
            return await dial(address)
        except (ClientError, OSError, ValueError) as error:
            raise Unreachable(explain(address, error)) from error

    attempts = [asyncio.create_task(attempt(*each)) for each in enumerate(addresses)]
    pending, winner = set(attempts), None
    try:
        while pending and winner is None:
            done, pending = await asyncio.wait(pending, return_when=asyncio.FIRST_COMPLETED)
            winner = next((task.result() for task in done if task.exception() is None), None)
    finally:
        for task in pending:
            task.cancel()
        outcomes = await asyncio.gather(*attempts, return_exceptions=True)
        for outcome in outcomes:
            if isinstance(outcome, tuple) and outcome is not winner:
                await close_quickly(outcome[0])
    if winner:
        return winner
    failures = [outcome for outcome in outcomes if isinstance(outcome, Exception)]
    raise min(failures, key=lambda failure: isinstance(failure, Unreachable))


async def exchange(opened: Opened, data: bytes) -> bytes:
    """Send one message of a pairing or an introduction, and give the answer."""
    socket, address = opened
    try:
        await socket.send_bytes(data)
        answer = await socket.receive(ANSWER_S)
    except (ClientError, OSError) as error:
        raise Unreachable(explain(address, error)) from error
    if answer.type is not WSMsgType.BINARY:
        raise Unreachable(f"{address} closed the connection before it answered. Try again.")
    return bytes(answer.data)


def certificate_of(socket: ClientWebSocketResponse) -> bytes:
    connection = socket.get_extra_info("ssl_object")
    return (connection and connection.getpeercert(binary_form=True)) or b""


class Dialer:
    def __init__(self, group: Group, contexts: tls.Contexts) -> None:
        self._group = group
        self._contexts = contexts
        self._http: aiohttp.ClientSession | None = None

    async def close(self) -> None:
        if self._http:
            await self._http.close()
            self._http = None

    async def _open(self, address: Address, path: str, context: ssl.SSLContext) -> Opened:
        if self._http is None:
            self._http = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0, use_dns_cache=False),
                timeout=aiohttp.ClientTimeout(total=CONNECT_S + ANSWER_S, connect=CONNECT_S),
            )
        limit, heartbeat = (MAX_MESSAGE_BYTES, HEARTBEAT_S) if path == SYNC_PATH else (MAX_STRANGER_BYTES, None)
        url = address.url(path)
        return await self._http.ws_connect(url, ssl=context, max_msg_size=limit, heartbeat=heartbeat), address

    async def to_stranger(self, address: Address) -> Opened:
        return await self._open(address, PAIR_PATH, tls.unverified())

    async def to_member(self, peer: Device, address: Address) -> Opened:
        try:
            return await self._open(address, SYNC_PATH, self._contexts.client(peer))
        except aiohttp.ClientConnectorCertificateError as error:
            raise Unreachable(f"Another device answers at {address}, or {peer.name} has a new key.") from error
        except aiohttp.ClientConnectorError as error:
            if error.os_error.errno == errno.ECONNREFUSED:
                # A device whose last peer is revoked closes its port, so it cannot give the reason itself.
                hint = (
                    f"If it is running, it may have revoked this device: `reflectd peers` on {peer.name} would say so."
                )
                raise Unreachable(f"{explain(address, error)} {hint}") from error
            raise
        except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError, ConnectionError):
            # In TLS 1.3 this is how it looks when the peer proved itself but does not know our certificate.
            await self._introduce(peer, address)
        return await self._open(address, SYNC_PATH, self._contexts.client(peer))

    async def _introduce(self, peer: Device, address: Address) -> None:
        opened = await self._open(address, PAIR_PATH, self._contexts.client(peer, anonymous=True))
        try:
            pairing.read_answer(await exchange(opened, pairing.introduction(self._group, peer.id)))
        finally:
            await close_quickly(opened[0])
