"""Live events for the dashboard and other listeners. They are not stored, and never hold a lesson's text."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from reflectd.store.days import Clock, iso_time
from reflectd.store.log.ledger import Topic, read_entries
from reflectd.store.log.records import Kind, Record
from reflectd.store.model import crdt
from reflectd.store.model.events import Action, read_usage

MAX_WAITING = 1000
# The most events published for one record. A record with more is a sealed day, not live activity.
MAX_LIVE_EVENTS = 50

Event = dict[str, Any]

_VERDICTS = (Action.USEFUL, Action.NOT_USEFUL)
_ERASURES = {Topic.FORGET.value: "LessonForgotten", Topic.PURGE.value: "LessonPurged"}


class EventBus:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._listeners: list[asyncio.Queue[Event]] = []

    def publish(self, kind: str, details: Mapping[str, object]) -> None:
        for queue in self._listeners:
            # A listener that falls behind gets one "EventsDropped", and its queue stops growing.
            if queue.qsize() < MAX_WAITING:
                queue.put_nowait({"type": kind, "at": iso_time(self._clock()), **details})
            elif queue.qsize() == MAX_WAITING:
                queue.put_nowait({"type": "EventsDropped", "at": iso_time(self._clock())})

    @contextmanager
    def listening(self) -> Iterator[asyncio.Queue[Event]]:
        queue: asyncio.Queue[Event] = asyncio.Queue()
        self._listeners.append(queue)
        try:
            yield queue
        finally:
            self._listeners.remove(queue)

    def publish_sync(self, name: str, details: Mapping[str, object]) -> None:
        self.publish(name.title().replace("_", ""), details)

    def publish_records(self, records: Sequence[Record], origin: object) -> None:
        """Publish the events in newly added records. `origin` is None if they were written on this device."""
        if not self._listeners:
            return
        if origin is not None:
            self.publish("RecordsSynced", {"records": len(records)})
        for record in records:
            if record.is_understood:
                for kind, details in _events_in(record):
                    self.publish(kind, details | {"device": record.header.author.hex()})


def _events_in(record: Record) -> Iterator[tuple[str, dict[str, object]]]:
    match record.header.kind:
        case Kind.LESSON:
            yield "LessonChanged", {"id": record.header.document.hex()}
        case Kind.POLICY:
            yield "PolicyChanged", {}
        case Kind.LEDGER:
            for entry in read_entries(record):
                if entry.topic in _ERASURES:
                    yield _ERASURES[entry.topic], {"id": entry.subject}
        case Kind.USAGE if not record.header.replaces:
            events, _ = read_usage(crdt.read_standalone(record.change))
            for event in events[:MAX_LIVE_EVENTS]:
                if event.action <= max(Action):
                    kind = "LessonRated" if event.action in _VERDICTS else "LessonUsed"
                    yield kind, {"id": event.lesson.hex(), "action": Action(event.action).name.lower()}
