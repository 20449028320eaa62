"""`reflectd pause`: while it is on, this machine reads no history, gives no notes and stops no commands."""

from reflectd.config.errors import ReflectdError
from reflectd.config.replies.status import PauseJson
from reflectd.daemon.runtime.jobs import JobResult, Summary, Work
from reflectd.store.days import Clock, iso_time
from reflectd.store.db.key_value import KeyValueStore

_UNTIL = "pause.until"  # Unix seconds, or 0 for "until `reflectd resume`"


class Pause:
    def __init__(self, key_values: KeyValueStore, clock: Clock) -> None:
        self._key_values = key_values
        self._clock = clock

    @property
    def is_on(self) -> bool:
        until = self._key_values.get(_UNTIL, float)
        return until is not None and (not until or self._clock() < until)

    def begin(self, seconds: float | None) -> None:
        self._key_values.set(_UNTIL, self._clock() + seconds if seconds else 0.0)

    def end(self) -> None:
        self._key_values.delete(_UNTIL)

    def refuse(self) -> None:
        """Raise if reflectd is paused."""
        if self.is_on:
            raise ReflectdError("reflectd is paused. `reflectd resume` ends the pause.")

    def unless_on(self, work: Work[Summary]) -> Work[Summary]:
        """Wrap a job so that it does nothing during a pause."""

        async def wrapped() -> JobResult[Summary]:
            return JobResult(False) if self.is_on else await work()

        return wrapped

    def describe(self) -> PauseJson:
        until = self._key_values.get(_UNTIL, float)
        return {"paused": self.is_on, "until": iso_time(until) if until and self.is_on else None}
