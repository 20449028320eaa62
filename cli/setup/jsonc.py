"""Editing JSON with comments and trailing commas, changing only the characters that must change.

Comments and trailing commas are overwritten with spaces. What remains is plain JSON with the same offsets, so
the standard decoder does all the parsing and says where each value ends.
"""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from reflectd.config.errors import ReflectdError

Keys = tuple[str | int, ...]

# A string or comment that is never closed matches too, or each further opening would be searched to the end again.
_STRING = r'"[^"\\\n]*(?:\\.[^"\\\n]*)*"?'
_COMMENT = re.compile(rf"{_STRING}|(//[^\r\n]*|/\*[\s\S]*?\*/)|/\*[\s\S]*")
_TRAILING_COMMA = re.compile(rf"{_STRING}|[\[{{]\s*,|(,)(?=\s*[\]}}])")
_NOT_SPACE = re.compile(r"\S")
_JSON_SPACE = " \t\r\n"
_PLACEHOLDER = "reflectd placeholder"
_DECODER = json.JSONDecoder()


@dataclass(frozen=True)
class _Member:
    key: str | int
    start: int
    value: int
    end: int
    comma: int | None


@dataclass(frozen=True)
class _Container:
    opening: int
    closing: int
    members: list[_Member]

    def member(self, key: str | int) -> _Member:
        # Of two equal keys, the last counts.
        return next(each for each in reversed(self.members) if each.key == key)


def _blanked(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda found: re.sub(r"[^\n]", " ", found[0]) if found[1] else found[0], text)


def load(text: str) -> dict[str, Any]:
    bare = _blanked(_TRAILING_COMMA, _blanked(_COMMENT, text))
    try:
        value = json.loads(bare) if bare.strip(_JSON_SPACE) else {}
    except (ValueError, RecursionError) as error:
        raise ReflectdError(f"it is not valid JSON ({error}). Correct it.") from error
    if not isinstance(value, dict):
        raise ReflectdError("it should hold one JSON object. Correct it.")
    return value


def _container(text: str, keys: Keys) -> _Container:
    uncommented = _blanked(_COMMENT, text)
    bare = _blanked(_TRAILING_COMMA, uncommented)

    def skip(offset: int) -> int:
        found = _NOT_SPACE.search(uncommented, offset)
        return found.start() if found else len(text)

    def read(opening: int) -> _Container:
        members: list[_Member] = []
        start = skip(opening + 1)
        while bare[start] not in "]}":
            key, value = len(members), start
            if bare[opening] == "{":
                key, key_end = _DECODER.raw_decode(bare, start)
                value = skip(skip(key_end) + 1)
            end = _DECODER.raw_decode(bare, value)[1]
            after = skip(end)
            comma = after if uncommented[after] == "," else None
            members.append(_Member(key, start, value, end, comma))
            start = after if comma is None else skip(after + 1)
        return _Container(opening, start, members)

    container = read(skip(0))
    for key in keys:
        container = read(container.member(key).value)
    return container


def _indentation(text: str, offset: int) -> str:
    line = text[text.rfind("\n", 0, offset) + 1 : offset]
    return line[: len(line) - len(line.lstrip(" \t"))]


def _step(text: str) -> str:
    """One level of this file's indentation."""
    found = re.search(r'(?m)^([ \t]+)"', text)
    return found[1] if found else "  "


def _is_on_one_line(text: str, container: _Container) -> bool:
    return bool(container.members) and "\n" not in text[container.opening : container.members[-1].start]


def _written(value: object, text: str, indentation: str | None) -> str:
    if indentation is None:
        return json.dumps(value, ensure_ascii=False)
    return json.dumps(value, ensure_ascii=False, indent=_step(text)).replace("\n", f"\n{indentation}")


def _added(text: str, container: _Container, key: str | int, value: object) -> str:
    label = f"{json.dumps(key, ensure_ascii=False)}: " if isinstance(key, str) else ""
    last = container.members[-1] if container.members else None
    if last and _is_on_one_line(text, container):
        member = f" {label}{_written(value, text, None)}"
        if last.comma is None:
            return f"{text[: last.end]},{member}{text[last.end :]}"
        return f"{text[: last.comma + 1]}{member},{text[last.comma + 1 :]}"
    outer = _indentation(text, container.opening)
    indentation = _indentation(text, last.start) if last else outer + _step(text)
    member = f"\n{indentation}{label}{_written(value, text, indentation)}"
    # After any comments, which stay with what they were written about.
    before = text[: container.closing].rstrip()
    after = text[len(before) :]
    if last is None:
        return before + member + ("" if "\n" in text[len(before) : container.closing] else f"\n{outer}") + after
    if last.comma is None:
        return f"{before[: last.end]},{before[last.end :]}{member}{after}"
    return f"{before}{member},{after}"


def put(text: str, keys: Keys, value: object) -> str:
    """Set a value, making the objects that lead to it. An index one past the end of a list appends."""
    node: Any = load(text)
    if not _blanked(_COMMENT, text).strip():
        text += ("\n" if text and not text.endswith("\n") else "") + "{}\n"
    for depth, key in enumerate(keys):
        if key not in (node if isinstance(node, dict) else range(len(node))):
            for inner in reversed(keys[depth + 1 :]):
                value = {inner: value} if isinstance(inner, str) else [value]
            return _added(text, _container(text, keys[:depth]), key, value)
        node = node[key]
    container = _container(text, keys[:-1])
    member = container.member(keys[-1])
    indentation = None if _is_on_one_line(text, container) else _indentation(text, member.start)
    return text[: member.value] + _written(value, text, indentation) + text[member.end :]


def _needs_line_break(before: str, after: str) -> bool:
    """Whether what shared a line with a removed member must stay on that line."""
    if "\n" not in before[len(before.rstrip()) :] or re.match(r"[ \t]*\r?\n", after):
        return False
    would_close = _blanked(_COMMENT, before.rstrip() + "}").endswith("}")
    return not (would_close and after.lstrip().startswith(("}", "]")))


def remove(text: str, keys: Keys) -> str:
    """Remove a value that is there, and every container that is left with nothing in it, not even a comment."""
    container = _container(text, keys[:-1])
    member = container.member(keys[-1])
    before, after = text[: member.start], text[member.end :]
    if member.comma is not None:
        after = text[member.end : member.comma] + text[member.comma + 1 :]
    elif len(container.members) > 1 and (comma := container.members[-2].comma) is not None:
        before = before[:comma] + before[comma + 1 :]
    if _needs_line_break(before, after):
        after = after.lstrip(" \t")
    else:
        before = before.rstrip()
    text = before + after
    is_empty = len(before.rstrip()) == container.opening + 1
    if len(keys) > 1 and is_empty and after.lstrip().startswith(("}", "]")):
        return remove(text, keys[:-1])
    return text


def filled(before: str, after: str) -> list[tuple[list[str], str]]:
    """The lists and objects that are empty in `before` and not in `after`, each with its keys and its text."""

    def walk(old: Any, new: Any, keys: list[str]) -> Iterator[list[str]]:
        if keys and old in ([], {}) and new:
            yield keys
        elif isinstance(old, dict) and isinstance(new, dict):
            for key in (key for key in old if key in new and old[key] != new[key]):
                yield from walk(old[key], new[key], [*keys, key])

    found = ((keys, _container(before, tuple(keys))) for keys in walk(load(before), load(after), []))
    texts = ((keys, before[each.opening : each.closing + 1]) for keys, each in found)
    return [(keys, text) for keys, text in texts if not text[1:-1].strip()]  # `remove` keeps one with a comment


def keeping(containers: Sequence[tuple[Sequence[str], str]], edit: Callable[[str], str], text: str) -> str:
    """`edit(text)`, in which these containers get back their empty text where `remove` would drop them."""
    present = [(tuple(keys), empty) for keys, empty in containers if isinstance(_at(text, keys), list | dict)]
    for keys, _ in present:
        value = _at(text, keys)
        text = put(text, (*keys, len(value) if isinstance(value, list) else _PLACEHOLDER), _PLACEHOLDER)
    text = edit(text)
    for keys, empty in present:
        container = _container(text, keys)
        placeholder = container.members[-1]
        rest = text[container.opening + 1 : placeholder.start] + text[placeholder.end : container.closing]
        if rest.strip(_JSON_SPACE + ","):
            text = remove(text, (*keys, placeholder.key))
        else:
            text = text[: container.opening] + empty + text[container.closing + 1 :]
    return text


def _at(text: str, keys: Sequence[str]) -> Any:
    value: Any = load(text)
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
