"""Noticing an event that arrives twice, because its host runs another host's hooks beside its own."""

import time
from collections import deque
from typing import NamedTuple

from reflectd.daemon.hosts import events
from reflectd.daemon.hosts.events import Hook

REMEMBERED = 64
WINDOW_S = 10.0


class _Arrival(NamedTuple):
    key: tuple[str, int]
    hook_of: str
    at: float


class DuplicateFilter:
    """Drops an event that arrives again through another host's hook.

    A repeat through the same hook is real, as when a stopped command is retried.
    """

    def __init__(self) -> None:
        self._recent: deque[_Arrival] = deque(maxlen=REMEMBERED)

    def is_duplicate(self, hook_of: str, hook: Hook) -> bool:
        # Each host words a command's result in its own way.
        gist = (hook.event.turn.text,) if isinstance(hook.event, events.CommandFinished) else hook.event
        new = _Arrival((hook.context.conversation, hash((type(hook.event), gist))), hook_of, time.monotonic())
        earlier = next((each for each in self._recent if each.key == new.key), None)
        if earlier:
            self._recent.remove(earlier)
        if earlier and earlier.hook_of != hook_of and new.at - earlier.at < WINDOW_S:
            return True
        self._recent.append(new)
        return False
