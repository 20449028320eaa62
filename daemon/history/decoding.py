"""Lenient, typed decoding of the JSON that agents and models write."""

import json
from datetime import UTC, datetime
from typing import TypeVar

import msgspec

T = TypeVar("T")

ABSENT = msgspec.Raw(b"null")
LATEST_TIME = datetime(3000, 1, 1, tzinfo=UTC).timestamp()


class _Block(msgspec.Struct):
    text: str | None = None


_TEXT = msgspec.json.Decoder(str | list[_Block] | None)


def decode(decoder: msgspec.json.Decoder[T], data: bytes | msgspec.Raw) -> T | None:
    """The value, or None if `data` is not JSON of the decoder's type."""
    try:
        return decoder.decode(data)
    except (msgspec.ValidationError, RecursionError):
        return None
    except ValueError:
        pass
    # Slower, but accepts a BOM, invalid UTF-8, and the half emoji that JavaScript leaves when it cuts text.
    try:
        text = bytes(data).decode("utf-8-sig", "replace").strip("\0")
        value = json.loads(text, strict=False, parse_constant=lambda _: None)
        return decoder.decode(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
    except (ValueError, RecursionError):
        return None


def text_of(content: msgspec.Raw) -> str:
    """The text of a value that is a string or a list of blocks."""
    value = decode(_TEXT, content) or ""
    return value if isinstance(value, str) else "\n".join(block.text for block in value if block.text)


def seconds(time: object, default: float) -> float:
    """Unix seconds, from ISO 8601 text or Unix milliseconds."""
    if isinstance(time, str):
        try:
            moment = datetime.fromisoformat(time)
        except ValueError:
            return default
        value = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
        return value if 0 < value < LATEST_TIME else default
    return time / 1000 if isinstance(time, int | float) and 0 < time < LATEST_TIME * 1000 else default


def decoded(data: bytes | None, kind: type[T]) -> T | None:
    """A cached MessagePack value, or None if it is missing or another version wrote it in another shape."""
    try:
        return msgspec.msgpack.decode(data, type=kind) if data else None
    except msgspec.DecodeError:
        return None
