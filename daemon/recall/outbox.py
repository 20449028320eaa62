"""Holding replies that came too late for their hook, so that the conversation's next hook can deliver them."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from reflectd.daemon.hosts.events import HookContext, Reply

MAX_SIZE = 9000  # hosts cut injected text at about 10,000
HOLD_S = 1800
MAX_HELD_CONVERSATIONS = 256


@dataclass
class _Held:
    since: float = field(default_factory=time.monotonic)
    replies: list[Reply] = field(default_factory=list)


class Outbox:
    def __init__(self) -> None:
        self._held: dict[tuple[str, str], _Held] = {}

    def put(self, context: HookContext, reply: Reply) -> None:
        if reply.notes:
            self._held.setdefault((context.host, context.conversation), _Held()).replies.append(reply)
        if len(self._held) > MAX_HELD_CONVERSATIONS:
            del self._held[next(iter(self._held))]

    def clear(self) -> None:
        self._held.clear()

    def take(self, context: HookContext) -> list[Reply]:
        held = self._held.pop((context.host, context.conversation), None)
        return held.replies if held and time.monotonic() - held.since < HOLD_S else []

    def take_with(self, context: HookContext, reply: Reply, size: Callable[[str], int]) -> Reply:
        """Join the held replies and `reply`, as far as they fit in one. The rest stays held."""
        whole = Reply()
        for part in (each for each in [*self.take(context), reply] if each.notes):
            if whole.notes and size(whole.notes) + size(part.notes) > MAX_SIZE:
                self.put(context, part)
            else:
                whole = joined(whole, part)
        return whole


def joined(first: Reply, second: Reply) -> Reply:
    notes, messages = (first.notes, second.notes), (first.message, second.message)
    return Reply("\n\n".join(filter(None, notes)), "\n\n".join(filter(None, messages)))
