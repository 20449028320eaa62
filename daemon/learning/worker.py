"""The process that parses, redacts and applies the rules, so that the daemon stays small and responsive.

It never touches the store, and ends when the daemon whose pid it is given does.
"""

import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Iterable, Iterator

import msgspec

from reflectd.config.errors import ReflectdError
from reflectd.daemon.learning import messages, rules
from reflectd.daemon.learning.episodes import digest
from reflectd.daemon.sources import readers
from reflectd.daemon.sources.conversation import Bookmark, Entry, Role, Turn
from reflectd.daemon.sources.discovery import unreadable
from reflectd.daemon.sources.verdicts import VERDICTS
from reflectd.store.days import day_of

PIECE_TURNS = 1000
PIECE_CHARS = 4_000_000
# Old turns that the rules see before new ones, so that a fix finds the failure that came before it.
CONTEXT_TURNS = 60
NICENESS = 5
WATCH_INTERVAL_S = 0.5

_PERSONS = (Role.PERSON, Role.FEEDBACK)
_REQUEST: msgspec.msgpack.Decoder[messages.Request] = msgspec.msgpack.Decoder(messages.Request)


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
            _send(messages.Failed(str(error)))
        except Exception as error:
            # An exception's text may quote the history, which is not redacted yet.
            traceback.print_tb(error.__traceback__)
            _send(messages.Failed(unreadable(_path(request), f"reflectd failed with {type(error).__name__}")))


def _end_with(daemon: int) -> None:
    while os.getppid() == daemon:
        time.sleep(WATCH_INTERVAL_S)
    os._exit(0)


def _receive() -> messages.Request:
    header = sys.stdin.buffer.read(messages.LENGTH.size)
    if len(header) < messages.LENGTH.size:
        sys.exit()
    return _REQUEST.decode(sys.stdin.buffer.read(*messages.LENGTH.unpack(header)))


def _send(reply: messages.Reply) -> None:
    sys.stdout.buffer.write(messages.framed(reply))
    sys.stdout.buffer.flush()


def _path(request: messages.Request) -> str:
    match request:
        case messages.Survey(path):
            return path
        case messages.Count(conversation) | messages.Read(conversation):
            return conversation.path
    return "history"


def _answer(request: messages.Request) -> messages.Reply:
    match request:
        case messages.Survey(path):
            return messages.Surveyed(readers.survey(path))
        case messages.Count(conversation):
            entries = readers.read(conversation, Bookmark())
            return messages.Counted(sum(entry.turn.role is Role.PERSON for entry in entries))
        case messages.Read():
            return _read(request)
    raise TypeError(request)


def _read(request: messages.Read) -> messages.Finished:
    bookmark = request.bookmark
    context: list[Entry] = []
    for batch, is_last in _batches(readers.read(request.conversation, bookmark)):
        _send(messages.Offered([entry.key for entry in batch], is_last))
        seen = _receive()
        if not isinstance(seen, messages.Seen):
            raise TypeError(seen)
        if new := [entry for entry in batch if entry.key not in seen.keys]:
            old = context + [entry for entry in batch if entry.key in seen.keys]
            piece = messages.Piece(
                keys=[entry.key for entry in new],
                days={day_of(entry.turn.at) for entry in new},
                digests=list(digest(_spoken(new), request.max_chars)),
                findings=_new_findings(old, context + batch),
                person_spoke_at={turn.at for turn in _spoken(context + batch) if turn.role in _PERSONS},
                verdicts=[(turn.at, VERDICTS.decode(turn.text)) for turn, *_ in new if turn.role is Role.VERDICT],
            )
            _send(piece)
        context = (context + batch)[-CONTEXT_TURNS:]
    bookmark.start = min((entry.position for entry in context), default=bookmark.start)
    return messages.Finished(bookmark)


def _batches(entries: Iterable[Entry]) -> Iterator[tuple[list[Entry], bool]]:
    """Each with whether it is known to be the last."""
    batch: list[Entry] = []
    size = 0
    for entry in entries:
        batch.append(entry)
        size += len(entry.turn.text) + len(entry.turn.output)
        if len(batch) == PIECE_TURNS or size > PIECE_CHARS:
            yield batch, False
            batch, size = [], 0
    if batch:
        yield batch, True


def _spoken(entries: Iterable[Entry]) -> Iterator[Turn]:
    return (entry.turn for entry in entries if entry.turn.role is not Role.VERDICT)


def _new_findings(old: list[Entry], whole: list[Entry]) -> list[rules.Finding]:
    """What the rules find in the whole, and do not find in its old turns alone."""
    known = {(finding.title, finding.at) for finding in rules.extract(_spoken(old))}
    findings = rules.extract(_spoken(whole))
    return [finding for finding in findings if (finding.title, finding.at) not in known]


if __name__ == "__main__":
    main()
