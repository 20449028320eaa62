"""Changing one setting in the person's file, keeping their comments and layout."""

import os
from collections.abc import Mapping

import tomlkit

from reflectd.config.errors import ReflectdError
from reflectd.config.files import decode_text, write_atomically
from reflectd.config.loading import load_settings, settings_file
from reflectd.config.paths import Paths


def update_settings(paths: Paths, section: str, values: Mapping[str, object]) -> None:
    """None removes a key. A running daemon notices the change by itself."""
    load_settings(paths)  # a broken file is refused by name, not overwritten
    file = settings_file(paths)
    document = tomlkit.parse(decode_text(file.read_bytes()) if file.exists() else "")
    table = document.setdefault(section, tomlkit.table())
    for key, value in values.items():
        if value is None:
            table.pop(key, None)
        else:
            table[key] = value
    if file.exists() and not os.access(file, os.W_OK):  # replacing it would succeed all the same
        raise ReflectdError(f"{file} is read-only. Make it writable.")
    try:
        write_atomically(file, tomlkit.dumps(document).encode())
    except OSError as error:
        raise ReflectdError(f"Cannot write {file}: {error.strerror}. Make it writable.") from error
