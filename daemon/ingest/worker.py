"""The process that parses, redacts and finds sightings, so that the daemon stays small and responsive.

It never touches the store, and ends when the daemon whose pid it is given does.
"""

import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from pathlib import Path

import msgspec

from reflectd.config.errors import ReflectdError
from reflectd.daemon.history.conversation import Entry, ReadCursor, Role
from reflectd.daemon.history.discovery import unreadable
from reflectd.daemon.history.project_identity import checkout_root, limit_depth
from reflectd.daemon.history.verdict_calls import VERDICTS
from reflectd.daemon.hosts import registry
from reflectd.daemon.ingest import worker_protocol
from reflectd.daemon.ingest.episodes import digest
from reflectd.daemon.recurrence.command_uses import attempts, command_uses
from reflectd.daemon.recurrence.sightings import sightings
from reflectd.daemon.rules.command_fixes import RetryFinder
from reflectd.store.days import day_of

PIECE_TURNS = 1000
PIECE_CHARS = 4_000_000
# Old turns that are followed before new ones, so that a fix finds the failure that came before it.
CONTEXT_TURNS = 60
NICENESS = 5
WATCH_INTERVAL_S = 0.5

_REQUEST: msgspec.msgpack.Decoder[worker_protocol.Request] = msgspec.msgpack.Decoder(worker_protocol.Request)


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the daemon's to handle
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.nice(NICENESS)
    threading.Thread(target=_end_with, args=(int(sys.argv[1]),), daemon=True).start()
    while True:
        request = _receive()
        try:
            _send(_answer(request))
        except ReflectdError as error:
            _send(worker_protocol.Failed(str(error)))
        except Exception as error:
            # An exception's text may quote the history, which is not redacted yet.
            traceback.print_tb(error.__traceback__)
            _send(worker_protocol.Failed(unreadable(_path(request), f"reflectd failed with {type(error).__name__}")))


def _end_with(daemon: int) -> None:
    while os.getppid() == daemon:
        time.sleep(WATCH_INTERVAL_S)
    os._exit(0)


def _receive() -> worker_protocol.Request:
    header = sys.stdin.buffer.read(worker_protocol.LENGTH.size)
    if len(header) < worker_protocol.LENGTH.size:
        sys.exit()
    return _REQUEST.decode(sys.stdin.buffer.read(*worker_protocol.LENGTH.unpack(header)))


def _send(reply: worker_protocol.Reply) -> None:
    sys.stdout.buffer.write(worker_protocol.framed(reply))
    sys.stdout.buffer.flush()


def _path(request: worker_protocol.Request) -> str:
    match request:
        case worker_protocol.Survey(path):
            return path
        case worker_protocol.Count(conversation) | worker_protocol.Read(conversation):
            return conversation.path
    return "history"


def _answer(request: worker_protocol.Request) -> worker_protocol.Reply:
    match request:
        case worker_protocol.Survey(path):
            return worker_protocol.Surveyed(registry.survey(path))
        case worker_protocol.Count(conversation):
            entries = registry.read(conversation, ReadCursor())
            return worker_protocol.Counted(sum(entry.turn.role is Role.PERSON for entry in entries))
        case worker_protocol.Read():
            return _read(request)
    raise TypeError(request)


def _read(request: worker_protocol.Read) -> worker_protocol.Finished:
    cursor = request.cursor
    context: list[Entry] = []
    area_of, area = cache(partial(_area, request)), ""
    for batch, is_last in _batches(registry.read(request.conversation, cursor), area_of):
        before, area = area, area_of(batch[0].turn.directory)
        context = context if area == before else []
        _send(worker_protocol.Offered([entry.key for entry in batch], is_last))
        seen = _receive()
        if not isinstance(seen, worker_protocol.Seen):
            raise TypeError(seen)
        if any(entry.key not in seen.keys for entry in batch):
            _send(_piece(request, context, batch, seen.keys, area))
        context = (context + batch)[-CONTEXT_TURNS:]
    if first := min(context, key=lambda entry: entry.position, default=None):
        cursor.start, cursor.directory = first.position, first.turn.directory
    return worker_protocol.Finished(cursor)


def _area(request: worker_protocol.Read, directory: str) -> str:
    """The directory to attribute a turn to if it may be another project's, or "" for the conversation's own.

    Moving between the folders of one project, as agents do all the time, does not count.
    """
    path, start = Path(limit_depth(directory or request.conversation.directory or request.start)), Path(request.start)
    if path == start or not request.start:
        return ""
    root, own = checkout_root(path, Path.home()), checkout_root(start, Path.home())
    entered = (each for each in (path, *path.parents) if not start.is_relative_to(each))
    apart = request.apart
    if any(str(each) in apart.folders or (not root and each.name.casefold() in apart.names) for each in entered):
        return str(path)
    if root:
        return "" if root == own else str(root)
    is_above = start.is_relative_to(path) and not os.path.isdir(start)
    return "" if is_above or (path.is_relative_to(start) and not Path.home().is_relative_to(start)) else str(path)


def _piece(
    request: worker_protocol.Read, context: list[Entry], batch: list[Entry], old: set[int], area: str
) -> worker_protocol.Piece:
    """Analyse the new turns of a batch. `context` are the turns just before it, and `old` the keys already read."""
    retries = RetryFinder(area or request.conversation.directory)
    earlier = [(retries.observe(entry.turn), False) for entry in context]
    followed = [(entry, retries.observe(entry.turn)) for entry in batch]
    new = [entry for entry in batch if entry.key not in old]
    steps = [step for entry, step in followed if entry.key not in old and entry.turn.role is not Role.VERDICT]
    prompts = [entry.turn for entry in context + batch if entry.turn.role is Role.PERSON]
    is_whole = not (context or area) and request.cursor.start == 0
    return worker_protocol.Piece(
        keys=[entry.key for entry in new],
        days={day_of(entry.turn.at) for entry in new},
        digests=list(digest(steps, request.max_chars)),
        sightings=list(
            sightings(steps, prompts[0] if is_whole and len(prompts) == 1 else None, request.conversation.directory)
        ),
        verdicts=[(turn.at, VERDICTS.decode(turn.text)) for turn, *_ in new if turn.role is Role.VERDICT],
        uses=command_uses(steps),
        attempts=list(attempts(earlier + [(step, entry.key not in old) for entry, step in followed])),
        elsewhere=area,
        has_prompt=any(entry.turn.role is Role.PERSON for entry in batch),
    )


def _batches(entries: Iterable[Entry], area_of: Callable[[str], str]) -> Iterator[tuple[list[Entry], bool]]:
    """Split the turns into batches of one `_area` each, paired with whether it is known to be the last."""
    batch: list[Entry] = []
    size = 0
    for entry in entries:
        if batch and area_of(entry.turn.directory) != area_of(batch[0].turn.directory):
            yield batch, False
            batch, size = [], 0
        batch.append(entry)
        size += len(entry.turn.text) + len(entry.turn.output)
        if len(batch) == PIECE_TURNS or size > PIECE_CHARS:
            yield batch, False
            batch, size = [], 0
    if batch:
        yield batch, True


if __name__ == "__main__":
    main()
