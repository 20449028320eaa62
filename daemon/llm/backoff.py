"""Exponential backoff after a model has been unavailable. It is stored, so it survives a restart."""

from msgspec import Struct
from msgspec.structs import replace

from reflectd.store.days import DAY, Clock
from reflectd.store.db.key_value import KeyValueStore

FIRST_PAUSE_S = 60
LONGEST_PAUSE_S = 3600
LONGEST_REQUESTED_PAUSE_S = 7 * DAY


class Outage(Struct, frozen=True):
    """A run of failed calls to one model."""

    reason: str
    failures: int  # in a row
    at: float
    requested_s: float  # by the server

    def ends_at(self, *, on_command: bool = False) -> float:
        """When calls may resume. With `on_command`, for a person's command, only a delay from the server counts."""
        own_s = min(FIRST_PAUSE_S << (self.failures - 1), LONGEST_PAUSE_S)
        # The server's delay alone is used only after the first failure. One that always said "1 s" would use up the
        # day's calls.
        is_believed = on_command or (self.requested_s and self.failures == 1)
        return self.at + (self.requested_s if is_believed else max(self.requested_s, own_s))


class Backoff:
    def __init__(self, key_values: KeyValueStore, clock: Clock, model: str) -> None:
        self._key_values = key_values
        self._clock = clock
        self._key = f"backoff of {model}"

    def outage(self) -> Outage | None:
        """The current outage. It lasts from a failure until the model next answers."""
        outage = self._key_values.get(self._key, Outage)
        if outage is None:
            return None
        if outage.at > self._clock():  # the clock was set back, which must not lengthen the pause by as much
            outage = replace(outage, at=self._clock())
            self._key_values.set(self._key, outage)
        return outage

    def pause(self, *, on_command: bool = False) -> Outage | None:
        """The outage, if it still forbids calls."""
        outage = self.outage()
        return outage if outage and self._clock() < outage.ends_at(on_command=on_command) else None

    def failed(self, reason: str, retry_after_s: float | None) -> None:
        earlier = self.outage()
        requested_s = min(max(retry_after_s or 0, 0), LONGEST_REQUESTED_PAUSE_S)
        failures = earlier.failures + 1 if earlier else 1
        self._key_values.set(self._key, Outage(reason, failures, self._clock(), requested_s))

    def answered(self) -> None:
        self._key_values.delete(self._key)
