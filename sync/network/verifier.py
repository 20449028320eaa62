"""A worker process that verifies and reads a large batch of records, while the daemon stores those that are done.

That is half the work of a first sync, and a thread could not do it, since Automerge holds the interpreter lock.
The worker only saves time: the daemon itself checks every record that the worker has not vouched for.
"""

import asyncio
import contextlib
import logging
import select
import signal
import sys
from asyncio.subprocess import PIPE, Process
from collections.abc import AsyncIterator, Callable, Mapping, Sequence

import msgspec

from reflectd.store.log.identity import key_id
from reflectd.store.log.record_log import Verified
from reflectd.store.log.records import BadRecord, Kind, Record
from reflectd.store.model import crdt
from reflectd.store.model.lesson_document import Content, read_content

# The smallest batch that starts the worker, and the smallest that is given to it.
STARTING_RECORDS, MIN_RECORDS = 200, 16
IDLE_S = 3.0  # after which the worker ends, and frees its memory
REPLY_TIMEOUT_S = 5.0
BUFFER_BYTES = 1 << 20  # room for the findings of a whole batch, so that the worker can run ahead

# A request is one line: the authors' public keys, and the records. Each record gets a line in reply: false if it is
# not verified, and otherwise its content, or null.
_REQUEST = msgspec.json.Decoder(tuple[list[bytes], list[bytes]])
_Finding = Content | bool | None
_FINDINGS: msgspec.json.Decoder[_Finding] = msgspec.json.Decoder(_Finding)

logger = logging.getLogger(__name__)


class Verifier:
    """The daemon's end. A large batch starts the worker, which is ready by the time the next one comes."""

    def __init__(self, public_keys: Callable[[], list[bytes]]) -> None:
        self._public_keys = public_keys
        self._process: Process | None = None

    async def check(self, batch: Sequence[bytes]) -> AsyncIterator[tuple[int, Verified]]:
        """Yield, part by part, how many records at the end are still to be checked, and which have just passed."""
        try:
            if self._process is None or self._process.returncode is not None:
                self._process = await _start_worker() if len(batch) >= STARTING_RECORDS else None
            elif len(batch) >= MIN_RECORDS:
                async for part in self._ask(self._process, batch):
                    yield part
        except (OSError, EOFError, msgspec.DecodeError) as error:
            logger.warning("the worker that verifies records failed, so this batch takes longer: %r", error)
            await self.close()

    async def _ask(self, worker: Process, batch: Sequence[bytes]) -> AsyncIterator[tuple[int, Verified]]:
        assert worker.stdin and worker.stdout
        worker.stdin.write(msgspec.json.encode((self._public_keys(), batch)) + b"\n")
        done, unfinished = 0, b""
        while done < len(batch):
            async with asyncio.timeout(REPLY_TIMEOUT_S):
                if not (received := await worker.stdout.read(BUFFER_BYTES)):
                    raise EOFError("it ended")
            lines, _, unfinished = (unfinished + received).rpartition(b"\n")
            findings = _FINDINGS.decode_lines(lines)
            part = zip(batch[done:], findings, strict=False)
            done += len(findings)
            yield len(batch) - done, {data: each for data, each in part if not isinstance(each, bool)}

    async def close(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            with contextlib.suppress(ProcessLookupError):
                process.kill()
            await process.communicate()


async def _start_worker() -> Process:
    # -P keeps the working directory, which may be anybody's repository, off the import path.
    command = (sys.executable, "-P", "-m", __name__)
    return await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE, limit=BUFFER_BYTES)


def _examine(data: bytes, keys: Mapping[bytes, bytes]) -> _Finding:
    try:
        record = Record.decode(data)
    except BadRecord:
        return False
    if (key := keys.get(record.header.author)) is None or not record.is_signed_by(key):
        return False
    is_lesson = record.is_understood and record.header.kind == Kind.LESSON
    return read_content(crdt.read([record.change])) if is_lesson else None


def _work() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the daemon's to handle
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    requests, replies = sys.stdin.buffer, sys.stdout.buffer
    while select.select([requests], [], [], IDLE_S)[0] and (request := requests.readline()).endswith(b"\n"):
        public_keys, batch = _REQUEST.decode(request)
        keys = {key_id(key): key for key in public_keys}
        for data in batch:
            replies.write(msgspec.json.encode(_examine(data, keys)) + b"\n")
            replies.flush()


if __name__ == "__main__":
    _work()
