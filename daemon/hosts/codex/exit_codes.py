"""Finding the exit code of a command that Codex has just run. The hook's input lacks it, but the rollout has it."""

import os

import msgspec
from msgspec import Struct

from reflectd.daemon.history.decoding import decode

TAIL_BYTES = 2 << 20  # the row holds the command's output, which Codex cuts at 1 MiB


class _Item(Struct):
    id: str
    exit_code: int | None = None


class _Event(Struct):
    item: _Item


class _Row(Struct):
    payload: _Event


_ROW = msgspec.json.Decoder(_Row)


def exit_code(rollout: str, call_id: str) -> int | None:
    """The exit code of a tool call, or None if the rollout lacks it, as in an ephemeral conversation."""
    if not (call_id and os.path.isfile(rollout)):
        return None
    try:
        with open(rollout, "rb") as file:
            file.seek(max(0, os.fstat(file.fileno()).st_size - TAIL_BYTES))
            lines = file.read(TAIL_BYTES).split(b"\n")
    except OSError:
        return None
    wanted = call_id.encode()
    for line in reversed(lines):
        if wanted in line and (row := decode(_ROW, line)) and row.payload.item.id == call_id:
            return row.payload.item.exit_code
    return None
