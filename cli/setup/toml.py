"""Editing TOML. Each edit is parsed again and must mean exactly what was asked, or it is refused."""

import contextlib
import re
import tomllib
from collections.abc import Callable
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable

from reflectd.cli.setup.jsonc import Keys
from reflectd.config.errors import ReflectdError


def load(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise ReflectdError(f"it is not valid TOML ({error}). Correct it.") from error


def put(text: str, keys: Keys, value: object) -> str:
    wanted = load(text)
    _parent(wanted, keys)[keys[-1]] = value

    def appended() -> str:
        table: dict[Any, Any] = {}
        _parent(table, keys)[keys[-1]] = value
        return text + ("" if not text else "\n" if text.endswith("\n") else "\n\n") + tomlkit.dumps(table)

    def edited() -> str:
        document = tomlkit.parse(text)
        parent = _parent(document, keys)
        parent[keys[-1]] = _inline(value) if isinstance(value, dict) else value
        return tomlkit.dumps(document)

    return _first_meaning([wanted], keys, [appended, edited] if isinstance(value, dict) else [edited])


def remove(text: str, keys: Keys) -> str:
    wanted, pruned = load(text), load(text)
    del _parent(wanted, keys)[keys[-1]]
    for depth in range(len(keys), 0, -1):
        parent = _parent(pruned, keys[:depth])
        del parent[keys[depth - 1]]
        if parent:
            break

    def edited() -> str:
        document = tomlkit.parse(text)
        del _parent(document, keys)[keys[-1]]
        return tomlkit.dumps(document)

    return _first_meaning([wanted, pruned], keys, [lambda: _without_table(text, keys), edited])


def _without_table(text: str, keys: Keys) -> str:
    """By lines, because tomlkit would take with a table the comments that introduce the next one."""
    header = re.compile(
        r"\s*\[\s*" + r"\s*\.\s*".join(f"[\"']?{re.escape(str(key))}[\"']?" for key in keys) + r"\s*[.\]]"
    )
    kept: list[str] = []
    is_inside = False
    for line in text.splitlines(keepends=True):
        if line.lstrip().startswith("["):
            is_inside = bool(header.match(line))
            if is_inside and kept and not kept[-1].strip():
                kept.pop()
        if not is_inside or not line.strip() or line.lstrip().startswith("#"):
            kept.append(line)
    return "".join(kept)


def _parent(table: Any, keys: Keys) -> Any:
    for key in keys[:-1]:
        table = table.setdefault(key, {})
    return table


def _inline(values: dict[str, Any]) -> InlineTable:
    table = tomlkit.inline_table()
    table.update({key: _inline(value) if isinstance(value, dict) else value for key, value in values.items()})
    return table


def _first_meaning(acceptable: list[dict[str, Any]], keys: Keys, edits: list[Callable[[], str]]) -> str:
    for edit in edits:
        with contextlib.suppress(ValueError, TOMLKitError):
            if tomllib.loads(text := edit()) in acceptable:
                return text
    table = ".".join(map(str, keys[:2]))
    raise ReflectdError(
        f"{table} cannot be edited safely as it is laid out. Write each server as a [table] of its own."
    )
