"""`reflectd pause`: on this machine, no reading, notes or stops for a while."""

from reflectd.config.errors import ReflectdError
from reflectd.daemon.runtime.jobs import JobResult, Work
from reflectd.store.days import Clock, iso_time
from reflectd.store.db.key_value import KeyValueStore

_UNTIL = "pause.until"  # 0 is until it is resumed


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
        if self.is_on:
            raise ReflectdError("reflectd is paused. `reflectd resume` ends the pause.")

    def unless_on(self, work: Work) -> Work:
        async def guarded() -> JobResult:
            return JobResult(False) if self.is_on else await work()

        return guarded

    def describe(self) -> dict[str, object]:
        until = self._key_values.get(_UNTIL, float)
        return {"paused": self.is_on, "until": iso_time(until) if until and self.is_on else None}
