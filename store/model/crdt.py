"""Automerge, behind one module. A document is a flat map of scalars: load it, change it, drop it."""

import hashlib
import secrets
from collections.abc import Iterable, Mapping
from typing import Any

from automerge.core import ROOT, Document, ScalarType

Scalar = str | bytes | bool | int | float | None
Values = dict[str, Scalar]

_TYPES = {
    str: ScalarType.Str,
    bytes: ScalarType.Bytes,
    bool: ScalarType.Boolean,
    int: ScalarType.Int,
    float: ScalarType.F64,
    type(None): ScalarType.Null,
}

# A change starts with four magic bytes, a four-byte checksum and its chunk type.
_CHUNK_TYPE_AT = 8
_PLAIN_CHANGE = b"\x01"
_HASH_BYTES = 32


def standalone_change(values: Mapping[str, Scalar]) -> bytes:
    """A compressed change that depends on no other."""
    change = _put(Document(), values)
    if change is None:
        raise ValueError("a change needs at least one value")
    return bytes(change.bytes)


def next_change(changes: Iterable[bytes], values: Mapping[str, Scalar]) -> bytes | None:
    """The change that puts `values` on top of `changes`, or None if they are there already."""
    change = _put(_merge(changes)[0], values)
    # Uncompressed, so that its dependencies can be read without loading it.
    return None if change is None else bytes(change.raw_bytes)


def read_standalone(change: bytes) -> Values:
    """The values of a change that depends on no other; none if it is malformed."""
    loaded = _load([change])
    return loaded[1] if loaded else {}


def read(changes: Iterable[bytes]) -> Values:
    """The merged values, leaving out changes that are malformed or still wait for a dependency."""
    return _merge(changes)[1]


def _put(document: Document, values: Mapping[str, Scalar]) -> Any:
    # A fresh actor for each change: a restored backup or a cloned disk then reuses no sequence number.
    document.set_actor(secrets.token_bytes(16))
    before = document.get_heads()
    with document.transaction() as transaction:
        for key, value in values.items():
            transaction.put(ROOT, key, _TYPES[type(value)], value)
    return None if document.get_heads() == before else document.get_last_local_change()


def _merge(changes: Iterable[bytes]) -> tuple[Document, Values]:
    ordered = _causal_order(changes)
    if loaded := _load(ordered):
        return loaded
    sound: list[bytes] = []
    merged: tuple[Document, Values] = Document(), {}
    for change in ordered:
        if loaded := _load([*sound, change]):
            sound.append(change)
            merged = loaded
    return merged


def _load(changes: list[bytes]) -> tuple[Document, Values] | None:
    try:
        document = Document.load(b"".join(changes))
        found = zip(document.keys(ROOT), document.values(ROOT), strict=True)
        return document, {
            key: value[1] for key, (value, _) in found if isinstance(value, tuple) and isinstance(value[1], Scalar)
        }
    except BaseException as error:
        # A Rust panic arrives as a BaseException whose class cannot be imported.
        if isinstance(error, Exception) or type(error).__name__ == "PanicException":
            return None
        raise


def _causal_order(changes: Iterable[bytes]) -> list[bytes]:
    """The changes whose dependencies are all present, in an order that is the same on every device."""
    waiting = {hashlib.sha256(change[_CHUNK_TYPE_AT:]).digest(): change for change in changes}
    missing: dict[bytes, set[bytes]] = {}
    dependants: dict[bytes, list[bytes]] = {}
    for digest in sorted(waiting):
        if (dependencies := _dependencies(waiting[digest])) is not None:
            missing[digest] = dependencies
            for dependency in dependencies:
                dependants.setdefault(dependency, []).append(digest)
    ready = [digest for digest, dependencies in missing.items() if not dependencies]
    for digest in ready:
        for dependant in dependants.get(digest, ()):
            missing[dependant].remove(digest)
            if not missing[dependant]:
                ready.append(dependant)
    return [waiting[digest] for digest in ready]


def _dependencies(change: bytes) -> set[bytes] | None:
    """Read from the change's header, since the binding cannot open a change without its dependencies."""
    if change[_CHUNK_TYPE_AT : _CHUNK_TYPE_AT + 1] != _PLAIN_CHANGE:
        return None
    length, start = _leb128(change, _CHUNK_TYPE_AT + 1)
    count, first = _leb128(change, start)
    end = first + count * _HASH_BYTES
    if start + length != len(change) or end > len(change):
        return None
    return {change[at : at + _HASH_BYTES] for at in range(first, end, _HASH_BYTES)}


def _leb128(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for index, byte in enumerate(data[at : at + 5]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, at + index + 1
    return 0, len(data) + 1
