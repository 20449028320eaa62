"""This machine, as a lesson's scope names it."""

from reflectd.config.scope_words import THIS_SYSTEM
from reflectd.store.db.key_value import KeyValueStore
from reflectd.store.model.drafts import Only

_NAMES = "machine.names"


class ThisMachine:
    def __init__(self, key_values: KeyValueStore) -> None:
        self._key_values = key_values
        self.os = THIS_SYSTEM
        self.name = ""
        self._names: set[str] = set()

    def note_name(self, name: str) -> None:
        """Its former names still stand for it, since a host name may change with the network."""
        self.name, self._names = name, self._key_values.get(_NAMES, set[str]) or set()
        if name.casefold() not in self._names:
            self._names.add(name.casefold())
            self._key_values.set(_NAMES, sorted(self._names))

    def is_called(self, name: str) -> bool:
        return name.casefold() in self._names

    def suits(self, only: Only) -> bool:
        return only.os in ("", self.os) and (not only.machine or self.is_called(only.machine))
