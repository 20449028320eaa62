"""Time in the store: Unix seconds from an injected clock, and UTC days counted from 1970."""

from collections.abc import Callable
from datetime import UTC, datetime

Clock = Callable[[], float]

DAY = 86_400
LAST_SECOND = 253_402_300_799  # of the year 9999


def day_of(seconds: float) -> int:
    return int(seconds // DAY)


def iso_time(seconds: float) -> str:
    moment = datetime.fromtimestamp(min(max(seconds, 0), LAST_SECOND), UTC)
    return moment.strftime("%Y-%m-%dT%H:%M:%SZ")


def iso_day(day: int) -> str:
    return iso_time(day * DAY)[:10]
