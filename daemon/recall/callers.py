"""Finding the conversation that an MCP tool call belongs to, where the host sends no id or a stale one.

A hook announces the call just before the agent makes it. Hooks also report each conversation's current directory.
"""

import time
from collections import OrderedDict, deque
from dataclasses import dataclass

from reflectd.daemon.hosts.events import HookContext

REMEMBERED = 256
ANNOUNCEMENT_LASTS_S = 10.0


@dataclass(frozen=True)
class _Announcement:
    conversation: str
    directory: str
    call_id: str
    at: float


class Callers:
    def __init__(self) -> None:
        self._announced: deque[_Announcement] = deque(maxlen=REMEMBERED)
        self._workers: deque[str] = deque(maxlen=REMEMBERED)
        self._latest: OrderedDict[str, HookContext] = OrderedDict()

    def note(self, context: HookContext) -> None:
        if context.directory:
            self._latest[context.conversation] = context
            self._latest.move_to_end(context.conversation)
            if len(self._latest) > REMEMBERED:
                self._latest.popitem(last=False)

    def latest(self, conversation: str | None) -> HookContext | None:
        return self._latest.get(conversation or "")

    def announce(self, conversation: str, directory: str, call_id: str) -> None:
        self._announced.append(_Announcement(conversation, directory, call_id, time.monotonic()))

    def conversation_of(self, directory: str, call_id: str) -> str | None:
        """The conversation that announced this call: by the call's id or, without one, by directory and time."""
        now = time.monotonic()
        for each in self._announced:
            is_recent_here = each.directory == directory and now - each.at < ANNOUNCEMENT_LASTS_S
            if each.call_id == call_id if call_id else is_recent_here:
                self._announced.remove(each)
                return each.conversation
        return None

    def note_worker(self, conversation: str) -> None:
        """Remember that a conversation is run by an excluded agent, such as reflectd's own model worker."""
        if conversation not in self._workers:
            self._workers.append(conversation)

    def is_worker(self, conversation: str | None) -> bool:
        return conversation in self._workers
