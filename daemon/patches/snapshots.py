"""Snapshots for rolling back: each file's content before and after a merge, or that it did not exist."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import msgspec

from reflectd.config.errors import ReflectdError
from reflectd.config.files import write_atomically
from reflectd.daemon.patches.changes import Change

KEPT = 5  # for each checkout
_HASH_BYTES = 32


class NoSnapshot(ReflectdError):
    pass


class Snapshot(msgspec.Struct, frozen=True):
    changes: list[Change]
    directories: list[str]  # that the merge created


@dataclass(frozen=True)
class Snapshots:
    directory: Path

    def write(self, patch: str, snapshot: Snapshot) -> None:
        data = msgspec.msgpack.encode(snapshot)
        write_atomically(self.directory / patch, hashlib.sha256(data).digest() + data)

    def read(self, patch: str) -> Snapshot:
        remedy = "Nothing was restored; undo it by hand or with git."
        try:
            stored = (self.directory / patch).read_bytes()
        except FileNotFoundError:
            raise NoSnapshot(f"Patch {patch} has no snapshot (a checkout's last {KEPT} are kept). {remedy}") from None
        digest, data = stored[:_HASH_BYTES], stored[_HASH_BYTES:]
        if hashlib.sha256(data).digest() != digest:
            raise NoSnapshot(f"The snapshot {self.directory / patch} is damaged. {remedy}")
        return msgspec.msgpack.decode(data, type=Snapshot)

    def remove(self, patch: str) -> None:
        (self.directory / patch).unlink(missing_ok=True)
