"""Finding the settings file and turning it into checked settings."""

import difflib
import os
import re
import tomllib
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import fields

from reflectd.config.errors import ReflectdError, abbreviated
from reflectd.config.files import decode_text
from reflectd.config.hours import parse_hours
from reflectd.config.paths import Paths
from reflectd.config.policy import POLICY_KEYS, PolicyValue, parse_policy_value
from reflectd.config.settings import LoadedSettings, ProjectReflection, Settings, Words

MAX_SETTINGS_BYTES = 256 << 10
HUB_KEYS = ("mode", "hub_url", "mcp_worker_port", "uv_bin")

_SECTIONS: dict[str, type[Struct]] = {field.name: field.type for field in fields(Settings)}
_KNOWN = [f"{name}.{key}" for name, section in _SECTIONS.items() for key in section.__struct_fields__]
_KNOWN += [f"core.{key}" for key in POLICY_KEYS]

# These name a program and its arguments, which one string would leave ambiguous.
_COMMAND_KEYS = ("gate_command", "probe_command")


def settings_file(paths: Paths) -> Path:
    """The file named by REFLECT_CONFIG (which `--config` sets), else the default one."""
    named = os.environ.get("REFLECT_CONFIG")
    return Path(named).expanduser().absolute() if named else paths.settings


def load_settings(paths: Paths) -> LoadedSettings:
    file = settings_file(paths)
    if file == paths.settings and _is_absent(file):
        return LoadedSettings()
    try:
        return parse_settings(decode_text(_read(file)), str(file))
    except OSError as error:
        raise ReflectdError(
            f"Cannot read the settings file {file}: {error.strerror}. Check --config and REFLECT_CONFIG."
        ) from error
    except UnicodeDecodeError as error:
        raise ReflectdError(f"{file} is not UTF-8 text (byte {error.start}). Save it as UTF-8.") from error


def _is_absent(file: Path) -> bool:
    """A dangling link is an error: to run with the defaults instead would lift every exclusion."""
    for path in (file, *file.parents):
        try:
            path.lstat()
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError:
            return False
        if not path.exists():
            raise ReflectdError(
                f"Cannot read the settings: {path} is a link to {os.readlink(path)}, which does not exist. "
                "Put that back, or delete the link."
            )
        return path != file
    return True


def _read(file: Path) -> bytes:
    with file.open("rb") as stream:
        data = stream.read(MAX_SETTINGS_BYTES + 1)
    if len(data) > MAX_SETTINGS_BYTES:
        raise ReflectdError(
            f"{file} is over the limit of {MAX_SETTINGS_BYTES >> 10} KiB for settings. Check that it is the right file."
        )
    return data


def parse_settings(text: str, file: str) -> LoadedSettings:
    try:
        tables = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise ReflectdError(f"{file} is not valid TOML: {error}. Correct {_faulty_place(text, error)}.") from error
    warnings: list[str] = []
    try:
        policy = _take_replicated_keys(tables.get("core"), warnings)
        sections = {}
        for name, table in tables.items():
            if name in _SECTIONS:
                sections[name] = _section(name, table, _SECTIONS[name], warnings)
            else:
                unknown = [f"{name}.{key}" for key in table] if isinstance(table, dict) else [name]
                warnings += map(_unknown, unknown)
    except ReflectdError as error:
        raise ReflectdError(f"{file}: {error}") from error
    return LoadedSettings(Settings(**sections), file, policy, tuple(f"{file}: {text}" for text in warnings))


def _faulty_place(text: str, error: Exception) -> str:
    """Shows the one character, which may be invisible. The rest of the line may be a key that was pasted in."""
    # The error has no attribute for its place before Python 3.14.
    place = re.search(r"\(at line (\d+), column (\d+)\)$", str(error))
    rest = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :] if place else ""
    return f"that line from {rest[0]!r} on" if rest else "it"


def _take_replicated_keys(core: object, warnings: list[str]) -> dict[str, PolicyValue]:
    if not isinstance(core, dict):
        return {}
    if hub := [key for key in HUB_KEYS if core.pop(key, None) is not None]:
        warnings.append(f"{', '.join(hub)}: there is no hub. Pair machines with `reflectd invite` instead.")
    return {key: parse_policy_value(key, core.pop(key)) for key in POLICY_KEYS if key in core}


def _section(name: str, table: object, shape: type[Struct], warnings: list[str]) -> Any:
    if not isinstance(table, dict):
        raise ReflectdError(f"{name} cannot be {abbreviated(table)}. Write it as a section, [{name}].")
    types = {field.name: field.type for field in fields(shape)}
    values: dict[str, object] = {}
    for key, value in table.items():
        if key not in types:
            warnings.append(_unknown(f"{name}.{key}"))
        elif key == "projects" and isinstance(value, dict):
            values[key] = {
                project: _section(f"{name}.projects.{project}", overrides, ProjectReflection, warnings)
                for project, overrides in value.items()
            }
        else:
            values[key] = _value(name, key, value, types[key])
    return shape(**values)


def _value(section: str, key: str, value: object, wanted: Any) -> object:
    if isinstance(value, str) and wanted in (Words, Words | None):
        if key in _COMMAND_KEYS:
            raise ReflectdError(
                f'{section}.{key} cannot be {abbreviated(value)}. Give a list, such as ["make", "test"].'
            )
        value = [item.strip() for item in value.split(",") if item.strip()]
    if isinstance(value, str) and section == "model" and key in ("agent", "reasoning_effort"):
        value = value.strip().lower()
    try:
        if (section, key) == ("schedule", "model_hours"):
            parse_hours(str(value))
        return msgspec.convert(value, wanted, strict=False)
    except (msgspec.ValidationError, ReflectdError) as error:
        raise ReflectdError(f"{section}.{key} cannot be {abbreviated(value)}. {error}.") from error


def _unknown(name: str) -> str:
    leaf = name.rpartition(".")[2].lower().replace("-", "_")
    same_key = [known for known in _KNOWN if known.endswith(f".{leaf}")]
    nearest = difflib.get_close_matches(name.lower(), same_key or _KNOWN, n=1, cutoff=0)[0]
    section, _, key = nearest.partition(".")
    return f"{name} is not a setting and is ignored. Did you mean {key} under [{section}]?"
