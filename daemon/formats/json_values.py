"""The values of a JSON or JSON Lines file, as `Fields`. A broken value costs only itself, even inside an array."""

import json
import re
from collections.abc import Iterator

from reflectd.daemon.formats.fields import Fields
from reflectd.daemon.formats.text_file import BadInput, check_decoded

_DECODER = json.JSONDecoder(
    object_pairs_hook=lambda pairs: Fields((key, value, None) for key, value in pairs),
    parse_float=str,
    parse_int=str,
    parse_constant=str,
    strict=False,
)
_RECORD_START = re.compile(r"(?m)^(?=\ufeff?\{)")
# An array's punctuation, and the comment lines and code fences that pasting leaves.
_BETWEEN = re.compile(r"(?m)(?:[\s\[\],\ufeff\x1e]|^(?:#|//|```).*)*+")
_OPEN_BRACE = re.compile(r"\{[ \t]*\n")


def looks_like_json(text: str) -> bool:
    return re.match(r'[\s\[]*\{\s*"', text) is not None


def json_values(text: str) -> Iterator[tuple[int, object]]:
    """Each value or fault, with its line. The text is cut up first, so that a broken line cannot swallow the next."""
    line = 1
    for part in _RECORD_START.split(text):
        counted = end = 0
        while (start := _skip(part, end)) < len(part):
            line += part.count("\n", counted, start)
            counted = start
            try:
                value, end = _decode(part, start, line)
            except BadInput as error:
                value, end = error, _end_of_broken(part, start)
            yield line, value
        line += part.count("\n", counted)


def _skip(text: str, at: int) -> int:
    between = _BETWEEN.match(text, at)
    return between.end() if between else at


def _decode(text: str, start: int, line: int) -> tuple[object, int]:
    try:
        value, end = _DECODER.raw_decode(text, start)
    except json.JSONDecodeError as error:
        line += text[start : error.pos].rstrip().count("\n")
        cause = f"{error.msg.removesuffix(' at')} at column {error.colno}"
        raise BadInput(f"This is not valid JSON ({cause}). Write one object on each line.", line) from error
    except RecursionError as error:
        raise BadInput("The JSON is nested too deeply to be a lesson. Remove it.") from error
    check_decoded(text[start:end], line)
    return value, end


def _end_of_broken(text: str, start: int) -> int:
    """The end of the line or, for an object laid out over several, of the line that closes it."""
    if _OPEN_BRACE.match(text, start):
        indent = text[text.rfind("\n", 0, start) + 1 : start]
        end = text.find(closing := f"\n{indent}}}", start)
        return len(text) if end < 0 else end + len(closing)
    end = text.find("\n", start)
    return len(text) if end < 0 else end
