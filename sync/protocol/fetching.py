"""What to fetch next, and whose turn it is to fetch in bulk.

Peers mostly hold the same records, which need to arrive only once. But membership, the policy and tombstones wait for
no turn: a device must not be able to put off its own revocation by delivering slowly.
"""

from collections import deque
from collections.abc import Callable, Sequence

from reflectd.store.log.record_log import RecordLog
from reflectd.store.log.records import Kind
from reflectd.sync.protocol.messages import MAX_BATCH_RECORDS

# A peer that takes longer over one batch loses its turn, so that a slow or silent one holds nobody up.
TURN_S = 5.0
AFTER_URGENT_IDS = bytes([Kind.LESSON])


class Wanted:
    """Ids that one peer is known to hold."""

    def __init__(self, log: RecordLog) -> None:
        self._log = log
        self._urgent: deque[bytes] = deque()
        self._others: deque[bytes] = deque()

    def __len__(self) -> int:
        return len(self._urgent) + len(self._others)

    def add(self, ids: Sequence[bytes]) -> None:
        for record_id in ids:
            self._queue_for(record_id).append(record_id)

    def put_back(self, ids: Sequence[bytes]) -> None:
        for record_id in reversed(ids):
            self._queue_for(record_id).appendleft(record_id)

    def take(self, *, urgent: bool) -> list[bytes]:
        """One batch of those that are still missing here."""
        queue, ids = self._urgent if urgent else self._others, list[bytes]()
        while queue and len(ids) < MAX_BATCH_RECORDS:
            if not self._log.has(record_id := queue.popleft()):
                ids.append(record_id)
        return ids

    def _queue_for(self, record_id: bytes) -> deque[bytes]:
        return self._urgent if record_id < AFTER_URGENT_IDS else self._others


class FetchingTurn:
    def __init__(self) -> None:
        self._holder: object = None
        self._since = 0.0
        self.has_delivered = False  # whether the holder's first batch, which has its urgent records, is admitted
        self._waiting: dict[object, Callable[[], None]] = {}

    def is_free(self, session: object, now: float, wake: Callable[[], None]) -> bool:
        """If another has the turn, `wake` is called when that one has delivered, and when it gives it up."""
        if self._holder not in (None, session) and abs(now - self._since) < TURN_S:
            self._waiting[session] = wake
            return False
        return True

    def take(self, session: object, now: float) -> None:
        """Take or renew a turn that is free."""
        had_delivered, self.has_delivered = self.has_delivered, self._holder is session
        self._holder, self._since = session, now
        if self.has_delivered and not had_delivered:
            self._wake_waiting()

    def give_up(self, session: object) -> None:
        if self._holder is session:
            self._holder, self.has_delivered = None, False
            self._wake_waiting()

    def _wake_waiting(self) -> None:
        waiting, self._waiting = self._waiting, {}
        for wake in waiting.values():
            wake()
