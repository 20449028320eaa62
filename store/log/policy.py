"""The replicated policy document."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from reflectd.config.errors import ReflectdError
from reflectd.config.policy import ORDERED_KEYS, Policy, PolicyValue, parse_policy_value
from reflectd.store.db.database import Database
from reflectd.store.db.key_value import KeyValueStore
from reflectd.store.log.record_log import RecordLog
from reflectd.store.log.records import SINGLETON, Kind
from reflectd.store.model import crdt

_LAST_READ = "policy.file"


def read_policy(database: Database) -> Policy:
    return Policy(**dict(database.rows("SELECT key, value FROM policy")))


class PolicyDocument:
    def __init__(self, database: Database, log: RecordLog, key_values: KeyValueStore) -> None:
        self._db = database
        self._log = log
        self._key_values = key_values

    def get(self) -> Policy:
        return read_policy(self._db)

    def set(self, values: Mapping[str, object]) -> None:
        current = self.get()
        parsed = {key: parse_policy_value(key, value) for key, value in values.items()}
        if changed := {key: value for key, value in parsed.items() if value != getattr(current, key)}:
            # Concurrent changes can merge out of order, which must not block every other key.
            if changed.keys() & ORDERED_KEYS:
                replace(current, **changed).check_order()
            if change := crdt.next_change(self._log.changes(Kind.POLICY, SINGLETON), changed):
                self._log.append(Kind.POLICY, SINGLETON, change)

    def publish_file(self, stated: Mapping[str, PolicyValue]) -> None:
        """Publish only what changed in the settings file, so that two files that differ do not take turns."""
        before = self._key_values.get(_LAST_READ, dict[str, PolicyValue]) or {}
        with self._db.transaction():
            self.set({key: value for key, value in stated.items() if before.get(key) != value})
            self._key_values.set(_LAST_READ, stated)

    def after(self, changes: Sequence[bytes]) -> Policy:
        """As it would be with these further changes."""
        return Policy(**self._values(changes))

    def project(self) -> None:
        self._db.run("DELETE FROM policy")
        self._db.run_many("INSERT INTO policy VALUES (?, ?)", self._values().items())

    def _values(self, further: Sequence[bytes] = ()) -> dict[str, Any]:
        values = {}
        for key, value in crdt.read([*self._log.changes(Kind.POLICY, SINGLETON), *further]).items():
            with suppress(ReflectdError):  # a later release's key or value
                values[key] = parse_policy_value(key, value)
        return values
