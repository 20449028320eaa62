"""A marked block in a Markdown file that is otherwise the person's own."""

import re

from reflectd.config.errors import ReflectdError


def _markers(name: str) -> tuple[str, str]:
    return f"<!-- reflectd:{name}:start -->", f"<!-- reflectd:{name}:end -->"


def _span(text: str, name: str) -> tuple[int, int] | None:
    start, end = _markers(name)
    starts, ends = (list(re.finditer(rf"(?m)^\ufeff?({re.escape(mark)}[ \t]*)\r?$", text)) for mark in (start, end))
    if not starts and not ends:
        return None
    if len(starts) != 1 or len(ends) != 1 or ends[0].start() < starts[0].start():
        raise ReflectdError(f"it should have one `{start}` line and then one `{end}` line. Correct or remove them.")
    return starts[0].start(1), ends[0].end(1)


def _newline(text: str) -> str:
    return "\r\n" if "\r\n" in text or text.endswith("\r") else "\n"


def read_block(text: str, name: str) -> str | None:
    """What stands between the markers."""
    span = _span(text, name)
    return None if span is None else "\n".join(text[span[0] : span[1]].splitlines()[1:-1])


def with_block(text: str, name: str, content: str) -> str:
    """The text with the block replaced, or added at the end. All else stays byte for byte."""
    start, end = _markers(name)
    newline = _newline(text)
    # No content can end the block, or open a comment that would hide the rest of the file.
    block = newline.join([start, *content.replace("<!--", "&lt;!--").splitlines(), end])
    if span := _span(text, name):
        return text[: span[0]] + block + text[span[1] :]
    return text + (newline if text else "") + block + newline


def without_block(text: str, name: str) -> str:
    """Undoes `with_block`."""
    span, newline = _span(text, name), _newline(text)
    if span is None:
        return text
    before, after = text[: span[0]], text[span[1] :].removeprefix(newline)
    keeps_lines_apart = after and not before.endswith(newline * 2)
    return (before if keeps_lines_apart else before.removesuffix(newline)) + after
