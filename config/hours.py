"""A span of the day in local time, such as "01:00-06:00". It may cross midnight."""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

from reflectd.config.errors import ReflectdError

_TIME = r"\s*([01]?[0-9]|2[0-3]|24(?=:00)):([0-5][0-9])\s*"
_ONE_DAY = timedelta(days=1)


@dataclass(frozen=True)
class Hours:
    start: timedelta  # both from the midnight before the start
    end: timedelta

    def latest(self, now: float) -> tuple[float, float]:
        """The start and the end of the last span that has begun."""
        return self._on(self._latest_day(now))

    def next_start(self, now: float) -> float:
        return self._on(self._latest_day(now) + _ONE_DAY)[0]

    def _latest_day(self, now: float) -> date:
        today = datetime.fromtimestamp(now, UTC).astimezone().date()
        return today if self._on(today)[0] <= now else today - _ONE_DAY

    def _on(self, day: date) -> tuple[float, float]:
        # Times without a zone follow the wall clock, also on the days when it is changed for summer.
        midnight = datetime.combine(day, datetime.min.time())
        return (midnight + self.start).timestamp(), (midnight + self.end).timestamp()


def parse_hours(text: str) -> Hours | None:
    """None stands for any time."""
    if text.strip().lower() in ("", "any"):
        return None
    found = re.fullmatch(f"{_TIME}[-\N{EN DASH}]{_TIME}", text)
    if not found:
        raise ReflectdError('Give a start and an end in local time, such as "01:00-06:00", or "any"')
    start, end = (timedelta(hours=int(found[at]), minutes=int(found[at + 1])) for at in (1, 3))
    if start == end:
        raise ReflectdError('It starts and ends at the same time. Give another end, or "any"')
    start %= _ONE_DAY
    return Hours(start, end if start < end else end + _ONE_DAY)
