"""Whose turn it is to fetch in bulk. Peers mostly hold the same records, which need to arrive only once."""

from collections.abc import Callable

# A peer that takes longer over one batch loses its turn, so that a slow or silent one holds nobody up.
TURN_S = 5.0


class FetchingTurn:
    def __init__(self) -> None:
        self._holder: object = None
        self._since = 0.0
        self._waiting: dict[object, Callable[[], None]] = {}

    def is_free(self, session: object, now: float, wake: Callable[[], None]) -> bool:
        """If another has the turn, `wake` is called when that one gives it up."""
        if self._holder not in (None, session) and abs(now - self._since) < TURN_S:
            self._waiting[session] = wake
            return False
        return True

    def take(self, session: object, now: float) -> None:
        """Take or renew a turn that is free."""
        self._holder, self._since = session, now

    def give_up(self, session: object) -> None:
        self._waiting.pop(session, None)
        if self._holder is session:
            self._holder = None
            for wake in self._waiting.values():
                wake()
