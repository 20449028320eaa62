"""Small values that this device remembers across restarts. They never replicate."""

from typing import TypeVar

import msgspec

from reflectd.store.db.database import Database

T = TypeVar("T")


class KeyValueStore:
    def __init__(self, database: Database) -> None:
        self._db = database

    def get(self, key: str, shape: type[T]) -> T | None:
        text = self._db.value("SELECT value FROM memo WHERE key = ?", key)
        return None if text is None else msgspec.json.decode(text, type=shape)

    def set(self, key: str, value: object) -> None:
        self._db.run("INSERT OR REPLACE INTO memo VALUES (?, ?)", key, msgspec.json.encode(value).decode())

    def delete(self, key: str) -> None:
        self._db.run("DELETE FROM memo WHERE key = ?", key)
