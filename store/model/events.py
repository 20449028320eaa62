"""Usage events, and the keys of a usage document."""

import secrets
from collections.abc import Iterable
from enum import IntEnum
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from reflectd.store.model.crdt import Values
from reflectd.store.model.ids import is_project_id


class Action(IntEnum):
    LEARNED = 0
    INJECT = 1
    RETRIEVE = 2
    USEFUL = 3
    NOT_USEFUL = 4
    RESTORE = 5


REVIVING = (Action.LEARNED, Action.USEFUL, Action.RESTORE)


class Event(Struct, frozen=True, array_like=True, order=True, gc=False):
    lesson: Annotated[bytes, Meta(min_length=16, max_length=16)]
    action: Annotated[int, Meta(ge=0, le=255)]
    conversation: Annotated[bytes, Meta(min_length=8, max_length=8)]
    project: Annotated[bytes, Meta(max_length=8)]  # empty outside a project


_BATCH = msgspec.msgpack.Decoder(list[Event])


def day_document(day: int) -> bytes:
    return max(day, 0).to_bytes(16)


def document_day(document: bytes) -> int:
    return int.from_bytes(document[-3:])


def usage_values(events: Iterable[Event], active: Iterable[str]) -> Values:
    """`active` holds project ids, and "" for work outside any project."""
    values: Values = {f"active/{project}": True for project in active}
    if batch := sorted(events):
        values[f"batch/{secrets.token_hex(8)}"] = msgspec.msgpack.encode(batch)
    return values


def read_usage(values: Values) -> tuple[list[Event], list[str]]:
    events: list[Event] = []
    active: list[str] = []
    for key, value in values.items():
        kind, _, subject = key.partition("/")
        if kind == "active" and (not subject or is_project_id(subject)):
            active.append(subject)
        elif kind == "batch" and isinstance(value, bytes):
            try:
                events += _BATCH.decode(value)
            except (msgspec.DecodeError, RecursionError):
                continue
    return events, active
