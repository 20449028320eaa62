"""The fingerprint of a set of record ids: a hash of their sum and their number, as in the Negentropy protocol.

A sum can be kept up to date at each write, so that comparing two equal stores reads no ids.
"""

import hashlib
from collections.abc import Collection

FINGERPRINT_BYTES = 16


class IdSum:
    def __init__(self, ids: Collection[bytes] = ()) -> None:
        self._sum = self._count = 0
        self.change(ids, ())

    def change(self, added: Collection[bytes], removed: Collection[bytes]) -> None:
        self._sum += sum(map(int.from_bytes, added)) - sum(map(int.from_bytes, removed))
        self._count += len(added) - len(removed)

    @property
    def fingerprint(self) -> bytes:
        return hashlib.sha256(self._sum.to_bytes(32) + self._count.to_bytes(8)).digest()[:FINGERPRINT_BYTES]


def fingerprint(ids: Collection[bytes]) -> bytes:
    return IdSum(ids).fingerprint
