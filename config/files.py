"""Converting between files and text, and replacing a file atomically."""

import json
import os
import tempfile
from pathlib import Path


def decode_text(data: bytes, errors: str = "strict") -> str:
    """UTF-8, UTF-16 or UTF-32, with or without a byte order mark, as text with Unix line ends."""
    return data.decode(json.detect_encoding(data), errors).replace("\r\n", "\n").replace("\r", "\n")


def decode_verbatim(data: bytes) -> str:
    """For editing someone else's file: `encode_verbatim` gives back every byte, whatever the encoding."""
    return data.decode(errors="surrogateescape")


def encode_verbatim(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def without_surrogates(text: str | Path) -> str:
    """With `?` for what UTF-8 cannot hold: half an emoji, or an undecodable byte of a file name."""
    return str(text).encode(errors="replace").decode()


def write_atomically(path: Path, data: bytes, mode: int | None = None) -> None:
    """Replace the file that `path` leads to. It keeps its mode unless one is given; a new one is private."""
    target = Path(os.path.realpath(path))
    target.parent.mkdir(parents=True, exist_ok=True)
    if mode is None:
        mode = target.stat().st_mode & 0o7777 if target.exists() else 0o600
    descriptor, temporary = tempfile.mkstemp(dir=target.parent, prefix=f".{target.name}.")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fchmod(descriptor, mode)
            os.fsync(descriptor)
        os.replace(temporary, target)
    except BaseException:
        Path(temporary).unlink(missing_ok=True)
        raise
