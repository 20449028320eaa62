"""Reading a JSON Lines file, plain or zstd-compressed, in constant memory and resuming from a cursor."""

import hashlib
import io
import os
from collections.abc import Iterator
from itertools import islice
from typing import BinaryIO, TypeVar

import msgspec
import zstandard

from reflectd.daemon.history.conversation import ReadCursor
from reflectd.daemon.history.decoding import decode

T = TypeVar("T")

MAX_LINE_BYTES = 16 << 20
BUFFER_BYTES = 256 << 10
CHECK_BYTES = 1024
MAX_OPENING_LINES = 2000
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


class _Kind(msgspec.Struct):
    type: object = None


_KIND = msgspec.json.Decoder(_Kind)


def rows(
    path: str, decoder: msgspec.json.Decoder[T], kinds: tuple[str, ...], cursor: ReadCursor
) -> Iterator[tuple[int, T]]:
    """Each row that `decoder` accepts, with its offset.

    A rejected row counts as skipped only if its `type` is one of `kinds`, or cannot be read.
    """
    for offset, line in _lines(path, cursor):
        row = decode(decoder, line)
        if row is not None:
            yield offset, row
        elif line.endswith(b"\n") and line.strip():  # without its newline, it is still being written
            kind = decode(_KIND, line)
            if kind is None or kind.type in kinds:
                cursor.skip(offset)


def opening_rows(path: str, decoder: msgspec.json.Decoder[T]) -> Iterator[T]:
    """The rows among the first lines that fit `decoder`. The file may be anything, of any size."""
    for _, line in islice(_lines(path, ReadCursor()), MAX_OPENING_LINES):
        if (row := decode(decoder, line)) is not None:
            yield row


def _lines(path: str, cursor: ReadCursor) -> Iterator[tuple[int, bytes]]:
    with open(path, "rb", buffering=BUFFER_BYTES) as file:
        stream: BinaryIO = file
        if os.pread(file.fileno(), len(ZSTD_MAGIC), 0) == ZSTD_MAGIC:
            stream = io.BufferedReader(
                zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True),
                BUFFER_BYTES,
            )
            cursor.rewind()
        elif _only_grew(file, cursor):
            file.seek(cursor.start)
        else:
            cursor.rewind()
        offset = end = cursor.start
        while line := stream.readline(MAX_LINE_BYTES):
            start, offset = offset, offset + len(line)
            if len(line) == MAX_LINE_BYTES and not line.endswith(b"\n"):
                offset = end = offset + _rest_of_line(stream)
                cursor.skip(start)
                continue
            yield start, line
            if not line.endswith(b"\n"):
                break
            end = offset
        cursor.end, cursor.check = end, _check(file, end)


def _rest_of_line(stream: BinaryIO) -> int:
    length = 0
    while piece := stream.readline(BUFFER_BYTES):
        length += len(piece)
        if piece.endswith(b"\n"):
            break
    return length


def _only_grew(file: BinaryIO, cursor: ReadCursor) -> bool:
    return 0 < cursor.end < os.fstat(file.fileno()).st_size and _check(file, cursor.end) == cursor.check


def _check(file: BinaryIO, end: int) -> str:
    """A fingerprint of the file up to `end`, which tells an appended file from a rewritten one."""
    length = min(end, CHECK_BYTES)
    edges = os.pread(file.fileno(), length, 0) + os.pread(file.fileno(), length, end - length)
    return f"{os.fstat(file.fileno()).st_ino}:{hashlib.blake2b(edges, digest_size=8).hexdigest()}"
