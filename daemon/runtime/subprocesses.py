"""Running a program so that none of its process group outlives the call, or the daemon.

The group is led by a shell that waits on a pipe from this process, and kills the group when the pipe closes.
The kernel closes it however the daemon dies.
"""

import asyncio
import contextlib
import os
import signal
import subprocess
import tempfile
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

EXIT_POLL_S = 0.05
MAX_OUTPUT_BYTES = 4 << 20

_WATCHDOG = ("/bin/sh", "-c", "trap '' HUP INT TERM; read _; kill -s KILL 0")


class TooMuchOutput(Exception):
    pass


@dataclass(frozen=True)
class Launcher:
    """A program, with the directory and the environment in which to run it."""

    program: str
    directory: Path
    environment: Mapping[str, str]

    @contextlib.asynccontextmanager
    async def running(self, arguments: Sequence[str], stdin: str = "") -> AsyncIterator[AsyncIterator[str]]:
        """Run the program and yield the lines of its stdout and stderr. Leaving the block kills whatever still runs."""
        output = asyncio.StreamReader(MAX_OUTPUT_BYTES)
        with _group() as group, tempfile.TemporaryFile() as source:
            source.write(stdin.encode())
            source.seek(0)
            child = self._start(arguments, source.fileno(), group)
            # The child's own children may hold the pipe open, so its exit is detected separately.
            sweeper = asyncio.create_task(_kill_after(child, group))
            try:
                pipe, _ = await asyncio.get_running_loop().connect_read_pipe(
                    lambda: asyncio.StreamReaderProtocol(output), child.stdout
                )
                with contextlib.closing(pipe):
                    yield _lines(output)
            finally:
                sweeper.cancel()
                _kill(group)
                child.kill()  # in case it has left the group
                await asyncio.gather(sweeper, asyncio.to_thread(child.wait), return_exceptions=True)

    async def output(self, *arguments: str) -> str:
        async with self.running(arguments) as lines:
            return "".join([line async for line in lines])

    def _start(self, arguments: Sequence[str], stdin: int, group: int) -> "subprocess.Popen[bytes]":
        return subprocess.Popen(
            [self.program, *arguments],
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd=self.directory,
            env={**self.environment, "PWD": str(self.directory)},
            process_group=group,
        )


@contextlib.contextmanager
def _group() -> Iterator[int]:
    """Create a process group led by the watchdog, and yield its id."""
    # The leader is reaped only on leaving, so until then the group's id cannot become another's.
    with subprocess.Popen(_WATCHDOG, stdin=subprocess.PIPE, cwd="/", env={}, process_group=0) as leader:
        try:
            yield leader.pid
        finally:
            _kill(leader.pid)


def _kill(group: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):  # macOS gives the latter for a group of zombies
        os.killpg(group, signal.SIGKILL)


async def _kill_after(child: "subprocess.Popen[bytes]", group: int) -> None:
    while child.poll() is None:  # noqa: ASYNC110
        await asyncio.sleep(EXIT_POLL_S)
    _kill(group)


async def _lines(output: asyncio.StreamReader) -> AsyncIterator[str]:
    room = MAX_OUTPUT_BYTES
    while room >= 0:
        try:
            line = await output.readline()
        except ValueError:
            break
        if not line:
            return
        room -= len(line)
        yield line.decode(errors="replace")
    raise TooMuchOutput
