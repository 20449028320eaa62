"""Telling peers of new records, without every member of a full mesh telling every other.

Each device says whom it is connected to. A record from one peer is held back from another that the first reaches
itself, and is announced after all once that is no longer so. The earliest holder that is connected to a device
has nobody to rely on, so every device hears of every record.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from itertools import islice

from reflectd.store.log.record_log import RecordLog
from reflectd.store.log.records import Kind, Record
from reflectd.sync.protocol.messages import MAX_DEVICES, MAX_LISTED_IDS, REACH_PREFIX_BYTES, Have, Push, Reach

MAX_PUSHED = 64  # more news than this is announced, and the peer fetches it at its own pace

# One batch from the front of the ids, and how many of them it covers.
Load = Callable[[Sequence[bytes]], tuple[int, list[bytes]]]


class Announcer:
    """What one peer has yet to hear. It is also the origin of the records that come from that peer."""

    def __init__(self, log: RecordLog, audience: set["Announcer"], peer: bytes, wake: Callable[[], None]) -> None:
        """`audience` is shared by a device's open sessions."""
        self._log, self._audience, self._wake = log, audience, wake
        self._peer = peer[:REACH_PREFIX_BYTES]
        self._due: deque[tuple[bytes, bool]] = deque()  # ids, and whether each may be pushed
        self._held: dict[Announcer, list[bytes]] = defaultdict(list)  # by the source that should deliver them
        self._removals = log.removals
        self._told = self._heard = Reach(0, frozenset())
        self._has_audience_changed = True
        self._unsubscribe = log.subscribe(self._notice)

    def __len__(self) -> int:
        return len(self._due) + sum(map(len, self._held.values()))

    def open(self) -> None:
        """The peer has greeted, so others may rely on this device to tell it."""
        self._audience.add(self)
        self._rouse_audience()

    def hang_up(self) -> None:
        if self in self._audience:
            self._audience.remove(self)
            self._rouse_audience()

    def close(self) -> None:
        self.hang_up()
        self._unsubscribe()

    def hear(self, reach: Reach) -> None:
        if reach.serial > self._heard.serial:
            self._heard = reach
            self._rouse_audience()

    def _rouse_audience(self) -> None:
        for other in self._audience:
            other._has_audience_changed = True
            other._wake()

    def _can_rely_on(self, source: "Announcer") -> bool:
        return source in self._audience and self._peer in source._heard.devices

    def _notice(self, records: Sequence[Record], origin: object) -> None:
        is_urgent = records[0].header.kind == Kind.MEMBERSHIP
        if isinstance(origin, Announcer) and self._can_rely_on(origin) and not is_urgent:
            self._held[origin] += [record.id for record in records]
        elif origin is not self:
            self._due += [(record.id, origin is None) for record in records]
            self._wake()

    def _release(self, sources: list["Announcer"]) -> None:
        for source in sources:
            self._due += [(record_id, False) for record_id in self._held.pop(source)]

    def round_begins(self) -> None:
        """The peer is comparing all ids, and so finds out for itself what was held back."""
        self._held.clear()
        self._removals = self._log.removals

    def round_goes_on(self) -> None:
        """If a record has gone since the peer's round began, what stands for it must not be held back."""
        if self._removals != self._log.removals:
            self._release(list(self._held))

    def next_message(self, load: Load) -> Reach | Push | Have | None:
        if self._has_audience_changed and (reach := self._follow_audience()):
            return reach
        if not self._due:
            return None
        # A relayed record is only announced: the peer may have it from elsewhere.
        if len(self._due) > MAX_PUSHED or not all(may_push for _, may_push in self._due):
            return Have([self._due.popleft()[0] for _ in range(min(len(self._due), MAX_LISTED_IDS))])
        covered, records = load([record_id for record_id, _ in self._due])
        # Nothing holds a push back, so whatever does not fit in one is announced instead.
        self._due = deque((record_id, False) for record_id, _ in islice(self._due, covered, None))
        return Push(records)

    def _follow_audience(self) -> Reach | None:
        self._has_audience_changed = False
        self._release([source for source in self._held if not self._can_rely_on(source)])
        others = frozenset(sorted({other._peer for other in self._audience} - {self._peer})[:MAX_DEVICES])
        if others == self._told.devices:
            return None
        self._told = Reach(self._told.serial + 1, others)
        return self._told
