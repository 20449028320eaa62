"""A file's text in whatever encoding it was saved, and the error that says where a file went wrong."""

import os
import re
import stat
from pathlib import Path

from reflectd.config.errors import ReflectdError
from reflectd.config.files import decode_text
from reflectd.store.plain_text import without_terminal_codes

MAX_NOTE_BYTES = 1 << 20
_SNIFFED_BYTES = 4096
_MARKS = (b"\xff\xfe", b"\xfe\xff", b"\0\0\xfe\xff")
_UNDECODED = re.compile("[\0\udc80-\udcff]")
# Western text has an accent here and there. Longer runs are another script's code page.
_OTHER_SCRIPT = re.compile(rb"[\x80-\x9f\xa1-\xff]{4}")


class BadInput(ReflectdError):
    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(cause)
        self.line = line


def located(path: Path, error: Exception | str, line: int | None = None) -> str:
    """The message for a fault in a file. `line` serves where the error knows none."""
    if isinstance(error, OSError):
        error = f"{error.strerror}. Check the path and its permissions."
    elif isinstance(error, BadInput):
        line = error.line or line
    message = f"{path}, line {line}: {error}" if line else f"{path}: {error}"
    return message.encode(errors="replace").decode()


def read_text(path: Path, limit: int = MAX_NOTE_BYTES) -> str:
    """With Unix line ends. Bytes that could not be decoded stay in it, for `check_decoded` to find."""
    status = os.stat(path)
    if not stat.S_ISREG(status.st_mode):
        raise BadInput("This is not a regular file. Save its contents to one.")
    if status.st_size > limit:
        raise BadInput(f"The file has {status.st_size:,} bytes and the limit is {limit >> 20} MiB. Split it.")
    text = _decoded(path.read_bytes()).replace("\r\n", "\n").replace("\r", "\n")
    return without_terminal_codes(text).lstrip("\ufeff").rstrip("\x1a")


def check_decoded(text: str, first_line: int = 1) -> None:
    if found := _UNDECODED.search(text):
        line = first_line + text.count("\n", 0, found.start())
        if found[0] == "\0":
            raise BadInput("This holds a NUL byte, so it is binary or damaged. Save it as text, in UTF-8.", line)
        raise BadInput("This is not text in UTF-8, UTF-16 or Windows-1252. Save the file as UTF-8.", line)


def _decoded(data: bytes) -> str:
    try:
        if data.startswith(_MARKS):
            return decode_text(data)
        if encoding := _unmarked_utf16(data[:_SNIFFED_BYTES]):
            return data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BadInput("The UTF-16 text is cut off or damaged. Save the file as UTF-8.", line) from error
    try:
        return data.decode()
    except UnicodeDecodeError:
        return _not_quite_utf8(data)


def _unmarked_utf16(head: bytes) -> str | None:
    """Spaces, line ends and Latin letters each have a zero byte, always on the same side."""
    even, odd = head[::2].count(0), head[1::2].count(0)
    if max(even, odd) * 20 <= len(head) or min(even, odd) * 4 > max(even, odd):
        return None
    return "utf-16-le" if odd > even else "utf-16-be"


def _not_quite_utf8(data: bytes) -> str:
    # Where some of it is UTF-8, reading all as Windows-1252 would garble that part.
    if data.decode(errors="ignore").isascii() and not _OTHER_SCRIPT.search(data):
        return data.decode("cp1252", "surrogateescape")
    return data.decode(errors="surrogateescape")
