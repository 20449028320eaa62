"""Planning and applying setup's change to one of an agent's files. Whatever else it holds stays byte for byte."""

import contextlib
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from reflectd.cli.setup import jsonc
from reflectd.cli.setup.config_entries import Listed, Part, Unwanted, WholeFile
from reflectd.cli.setup.receipts import Receipt, Receipts
from reflectd.cli.views.output import tilde
from reflectd.config.errors import ReflectdError
from reflectd.config.files import decode_verbatim, encode_verbatim, write_atomically

_BOM = "\ufeff"


@dataclass(frozen=True)
class Target:
    path: Path
    parts: Sequence[Part]


@dataclass(frozen=True)
class Change:
    path: Path
    labels: list[str]
    before: str | None  # None where there is no file
    after: str | None
    receipt: Receipt | None  # to keep from now on

    @property
    def action(self) -> str:
        return "create" if self.before is None else "delete" if self.after is None else "edit"


def read(path: Path) -> str | None:
    """None if there is no such file."""
    try:
        data = path.read_bytes()
    except FileNotFoundError:
        return None
    if b"\0" in data:
        raise ReflectdError("it is not UTF-8 text. Save it as UTF-8.")
    return decode_verbatim(data)


def plain_text(text: str) -> str:
    """Without a byte order mark, and with Unix line ends unless the file mixes kinds."""
    text = text.removeprefix(_BOM)
    return text.replace("\r\n", "\n") if text.count("\r\n") == text.count("\n") == text.count("\r") else text


def _edited(text: str, edits: Sequence[tuple[str, Callable[[str], str]]]) -> tuple[str, list[str]]:
    """The new text in the old one's style, and the labels of the edits that changed something."""
    body, labels = plain_text(text), []
    is_crlf = body != text.removeprefix(_BOM)
    for label, edit in edits:
        if (edited := edit(body)) != body:
            body = edited
            labels.append(label)
    return (_BOM if text.startswith(_BOM) else "") + (body.replace("\n", "\r\n") if is_crlf else body), labels


def _wanted(part: Part) -> Part:
    return part.part if isinstance(part, Unwanted) else part


def _without_entries(target: Target, text: str, empty: Sequence[tuple[list[str], str]] = ()) -> tuple[str, list[str]]:
    parts = reversed(target.parts)
    return _edited(text, [(_wanted(part).label, partial(jsonc.keeping, empty, part.remove)) for part in parts])


def _has_entries(target: Target, text: str) -> bool:
    # A string in a list does not say who put it there.
    distinctive = [part for part in target.parts if not isinstance(_wanted(part), Listed)]
    return bool(_without_entries(Target(target.path, distinctive), text)[1])


def _original(target: Target, text: str, receipt: Receipt | None) -> tuple[str, list[str]]:
    """The text as it would be without setup's entries, and their labels."""
    if receipt is None and not _has_entries(target, text):
        return text, []
    remaining, labels = _without_entries(target, text, receipt.empty if receipt else ())
    return (receipt.original(remaining) if receipt else remaining), labels[::-1]


def is_set_up(target: Target) -> bool:
    return _has_entries(target, read(target.path) or "")


def _plan_setup(target: Target, receipt: Receipt | None) -> Change:
    before = read(target.path)
    after, labels = _edited(before or "", [(part.label, part.install) for part in target.parts])
    if not labels:
        return Change(target.path, [], before, before, receipt)
    real = Path(os.path.realpath(target.path))
    missing = [str(place) for place in (real, *real.parents) if not place.exists()]
    created = list(dict.fromkeys([*missing, *(receipt.created if receipt else [])]))
    original = _original(target, before, receipt)[0] if before else ""
    empty = jsonc.filled(plain_text(original), plain_text(after)) if _is_shared_json(target) else []
    kept = Receipt.of(_without_entries(target, after, empty)[0], original, created, empty)
    return Change(target.path, labels, before, after, kept)


def _is_shared_json(target: Target) -> bool:
    return target.path.suffix in (".json", ".jsonc") and not any(isinstance(part, WholeFile) for part in target.parts)


def _plan_removal(target: Target, receipt: Receipt | None) -> Change:
    before = read(target.path)
    after, labels = _original(target, before or "", receipt)
    if not labels:
        return Change(target.path, [], before, before, None)
    is_empty = "".join(plain_text(after).split()) in ("", "{}")
    was_created = os.path.realpath(target.path) in receipt.created if receipt else not after
    return Change(target.path, labels, before, None if is_empty and was_created else after, None)


def plan(target: Target, receipts: Receipts, *, remove: bool) -> Change:
    """Changes nothing yet. A change without labels leaves the file as it is."""
    receipt = receipts.files.get(str(target.path))
    remove = remove or all(isinstance(part, Unwanted) for part in target.parts)
    try:
        change = _plan_removal(target, receipt) if remove else _plan_setup(target, receipt)
        if change.labels and change.before is not None and not os.access(target.path, os.W_OK):
            raise ReflectdError("it is read-only. Make it writable.")
    except ReflectdError as error:
        raise ReflectdError(f"{tilde(target.path)} was left as it is: {error}") from error
    except OSError as error:
        raise ReflectdError(f"Cannot read {tilde(target.path)}: {error.strerror}. Check its permissions.") from error
    return change


def apply(change: Change, receipts: Receipts) -> None:
    try:
        if change.labels and change.after is None:
            os.unlink(os.path.realpath(change.path))
        elif change.labels and change.after is not None:
            write_atomically(change.path, encode_verbatim(change.after))
    except OSError as error:
        raise ReflectdError(f"Cannot write {tilde(change.path)}: {error.strerror}. Make it writable.") from error
    former = receipts.files.pop(str(change.path), None)
    if change.receipt:
        receipts.files[str(change.path)] = change.receipt
    elif former:
        for directory in former.created:
            with contextlib.suppress(OSError):  # it is in use, or is the file itself
                os.rmdir(directory)
