"""Reading a text file that a person wrote, and reporting a fault in it with its path and line."""

import json
import os
import re
import stat
from pathlib import Path

from reflectd.config.errors import ReflectdError
from reflectd.config.files import without_surrogates
from reflectd.store.plain_text import without_terminal_codes

MAX_NOTE_BYTES = 1 << 20
UTF_8 = "UTF-8"

_SNIFFED_BYTES = 4096
_BYTE_ORDER_MARKS = (b"\xff\xfe", b"\xfe\xff", b"\0\0\xfe\xff")
_UNDECODED = re.compile("[\0\udc80-\udcff]")
# Western text has an accent here and there. Longer runs are another script's code page.
_OTHER_SCRIPT = re.compile(rb"[\x80-\x9f\xa1-\xff]{4}")


class BadInput(ReflectdError):
    """A fault in a file's content. `located` adds the path."""

    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(cause)
        self.line = line


def located(path: Path, error: Exception | str, line: int | None = None) -> str:
    """The message for a fault in a file. `line` is used if the error has none."""
    if isinstance(error, OSError):
        error = f"{error.strerror}. Check the path and its permissions."
    elif isinstance(error, BadInput):
        line = error.line or line
    return without_surrogates(f"{path}, line {line}: {error}" if line else f"{path}: {error}")


def read_text(path: Path, limit: int = MAX_NOTE_BYTES) -> str:
    return read_text_and_encoding(path, limit)[0]


def read_text_and_encoding(path: Path, limit: int = MAX_NOTE_BYTES) -> tuple[str, str]:
    """The text has Unix line ends. Bytes that could not be decoded stay in it, for `check_decoded` to find."""
    status = os.stat(path)
    if not stat.S_ISREG(status.st_mode):
        raise BadInput("This is not a regular file. Save its contents to one.")
    if status.st_size > limit:
        raise BadInput(f"The file has {status.st_size:,} bytes and the limit is {limit >> 20} MiB. Split it.")
    encoding = _encoding_of(data := path.read_bytes())
    try:
        text = data.decode(encoding, "surrogateescape").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise BadInput(f"The {encoding} text is cut off or damaged. Save the file as UTF-8.", line) from error
    return without_terminal_codes(text).lstrip("\ufeff").rstrip("\x1a"), encoding


def check_decoded(text: str, first_line: int = 1) -> None:
    """Refuse text with undecoded or NUL bytes. It is a step of its own so that one bad line spoils no other."""
    if found := _UNDECODED.search(text):
        line = first_line + text.count("\n", 0, found.start())
        if found[0] == "\0":
            raise BadInput("This holds a NUL byte, so it is binary or damaged. Save it as text, in UTF-8.", line)
        raise BadInput("This is not text in UTF-8, UTF-16 or Windows-1252. Save the file as UTF-8.", line)


def _encoding_of(data: bytes) -> str:
    """Not a statistical detector: on notes of a few lines those misread Windows-1252, and even UTF-8."""
    if data.startswith(_BYTE_ORDER_MARKS):
        return json.detect_encoding(data).upper()
    # In UTF-16, spaces, line ends and Latin letters each have a zero byte, always on the same side.
    head = data[:_SNIFFED_BYTES]
    even, odd = head[::2].count(0), head[1::2].count(0)
    if max(even, odd) * 20 > len(head) and min(even, odd) * 4 <= max(even, odd):
        return "UTF-16-LE" if odd > even else "UTF-16-BE"
    # Where some of it is UTF-8, reading all as Windows-1252 would garble that part.
    is_western = not data.isascii() and data.decode(errors="ignore").isascii() and not _OTHER_SCRIPT.search(data)
    return "Windows-1252" if is_western else UTF_8
