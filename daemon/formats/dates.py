"""Dates as people write them. One that can be read in two ways is refused."""

import re
from datetime import UTC, datetime

from reflectd.daemon.formats.text_file import BadInput

_MONTHS = "january february march april may june july august september october november december"
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_CLOCK = re.compile(
    r"""(?:t|,?\ (?:at\ )?)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]\d+)?)?\ ?(?P<half>[ap]m)?
    \ ?(?:z|utc|gmt)?\ ?(?P<zone>[+-]\d\d(?::?\d\d)?)?$""",
    re.VERBOSE,
)
_PART = re.compile(r"(\d+)(?:st|nd|rd|th)?|([a-z]+)")
_UNIX_TIME = re.compile(r"(\d{9,10}(?:\.\d+)?)|(\d{12,13})")
MAX_DATE_CHARS = 80


def parse_time(written: str) -> float:
    """Unix seconds. A time without a zone is UTC."""
    text = " ".join(written[:MAX_DATE_CHARS].lower().split())
    if unix := _UNIX_TIME.fullmatch(text):
        return float(unix[1]) if unix[1] else int(unix[2]) / 1000
    try:
        moment = _moment(text)
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    except (ValueError, OverflowError) as error:
        raise BadInput(f"{written[:MAX_DATE_CHARS]!r} is not a whole date. Write it as YYYY-MM-DD.") from error


def _moment(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text.upper())
    except ValueError:
        clock = _CLOCK.search(text)
    year, month, day = _calendar_day(_WEEKDAY.sub("", text[: clock.start()] if clock else text))
    return datetime.fromisoformat(f"{year:04}-{month:02}-{day:02}T{_iso_clock(clock) if clock else '00:00'}")


def _iso_clock(clock: re.Match[str]) -> str:
    hour = int(clock["hour"])
    if clock["half"]:
        hour = hour % 12 + (12 if clock["half"] == "pm" else 0)
    return f"{hour:02}:{clock['minute']}:{clock['second'] or '00'}{clock['zone'] or ''}"


def _calendar_day(text: str) -> tuple[int, int, int]:
    parts = [number or word for number, word in _PART.findall(text) if word != "of"]
    first, second, third = parts
    if len(first) == 4 and first.isdigit():
        return int(first), _month(second), int(third)
    if len(third) != 4:
        raise ValueError("the year is not written in full")
    if first.isalpha():
        return int(third), _month(first), int(second)
    # Dates with dots start with the day wherever they are in use.
    if second.isalpha() or int(first) > 12 or int(first) == int(second) or ("." in text and int(second) <= 12):
        return int(third), _month(second), int(first)
    if int(second) > 12:
        return int(third), int(first), int(second)
    raise BadInput(
        f"The date {text!r} is ambiguous. Write {third}-{second:0>2}-{first:0>2} or {third}-{first:0>2}-{second:0>2}."
    )


def _month(part: str) -> int:
    if part.isdigit():
        return int(part)
    (month,) = (number for number, name in enumerate(_MONTHS.split(), 1) if name.startswith(part))
    return month
