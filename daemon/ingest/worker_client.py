"""The daemon's end of the reading worker."""

import asyncio
import contextlib
import os
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import TypeVar

import msgspec

from reflectd.config.errors import ReflectdError
from reflectd.daemon.history.conversation import Conversation
from reflectd.daemon.history.discovery import unreadable
from reflectd.daemon.ingest import worker_protocol
from reflectd.daemon.ingest.worker_protocol import Finished, Piece

REPLY_TIMEOUT_S = 300

T = TypeVar("T")

_REPLY: msgspec.msgpack.Decoder[worker_protocol.Reply] = msgspec.msgpack.Decoder(worker_protocol.Reply)


class SourceFailure(ReflectdError):
    """One file could not be read; the others still can."""


class WorkerProcess:
    """One worker. The first request starts it, and a later one restarts it if it has died."""

    def __init__(self) -> None:
        self._process: asyncio.subprocess.Process | None = None

    async def __aenter__(self) -> "WorkerProcess":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def survey(self, path: str) -> list[Conversation] | None:
        reply = await self._exchange(worker_protocol.Survey(path), path)
        return _expect(reply, worker_protocol.Surveyed).conversations

    async def count(self, conversation: Conversation) -> int:
        reply = await self._exchange(worker_protocol.Count(conversation), conversation.path)
        return _expect(reply, worker_protocol.Counted).user_turns

    async def read(
        self,
        request: worker_protocol.Read,
        seen: Callable[[list[int]], set[int]],
        before_seen: Callable[[worker_protocol.Offered], Awaitable[None]] | None = None,
    ) -> AsyncIterator[Piece | Finished]:
        """Read a conversation piece by piece.

        `seen` is given the keys of turns, and returns those that were read before. `before_seen` is awaited first.
        """
        reply = await self._exchange(request, request.conversation.path)
        while not isinstance(reply, Finished):
            if isinstance(reply, worker_protocol.Offered):
                if before_seen:
                    await before_seen(reply)
                await self._send(worker_protocol.Seen(seen(reply.keys)))
            else:
                yield _expect(reply, Piece)
            reply = await self._receive(request.conversation.path)
        yield reply

    async def close(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            with contextlib.suppress(ProcessLookupError):
                process.kill()  # it writes nothing, so it has nothing to finish
            await process.communicate()

    async def _exchange(self, request: worker_protocol.Request, path: str) -> worker_protocol.Reply:
        await self._send(request)
        return await self._receive(path)

    async def _send(self, request: worker_protocol.Request) -> None:
        """One request is open at a time, so none needs draining. If the worker has died, `_receive` says so."""
        process = self._process = self._process or await _spawn()
        assert process.stdin
        process.stdin.write(worker_protocol.framed(request))

    async def _receive(self, path: str) -> worker_protocol.Reply:
        process = self._process
        assert process and process.stdout
        try:
            async with asyncio.timeout(REPLY_TIMEOUT_S):
                (length,) = worker_protocol.LENGTH.unpack(await process.stdout.readexactly(worker_protocol.LENGTH.size))
                reply = _REPLY.decode(await process.stdout.readexactly(length))
        except (TimeoutError, ConnectionError, asyncio.IncompleteReadError) as error:
            await self.close()
            cause = "the reader took too long" if isinstance(error, TimeoutError) else "the reader stopped"
            raise SourceFailure(unreadable(path, cause)) from error
        if isinstance(reply, worker_protocol.Failed):
            raise SourceFailure(reply.message)
        return reply


async def _spawn() -> asyncio.subprocess.Process:
    # -P keeps the working directory, which may be anybody's repository, off the import path.
    command = (sys.executable, "-P", "-m", "reflectd.daemon.ingest.worker", str(os.getpid()))
    try:
        return await asyncio.create_subprocess_exec(
            *command, stdin=asyncio.subprocess.PIPE, stdout=asyncio.subprocess.PIPE
        )
    except OSError as error:
        raise ReflectdError(f"Could not start {sys.executable} to read history: {error}. Restart reflectd.") from error


def _expect(reply: worker_protocol.Reply, kind: type[T]) -> T:
    if not isinstance(reply, kind):
        raise ReflectdError("The history reader is of another version than the daemon. Restart reflectd.")
    return reply
