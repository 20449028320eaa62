"""Dates as people write them. One that is incomplete, or can be read in two ways, is refused."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone

from reflectd.daemon.formats.text_file import BadInput

MAX_DATE_CHARS = 80

_UNIX_TIME = re.compile(r"(\d{9,10}(?:\.\d+)?)|(\d{12,13})")
_YEAR_FIRST = re.compile(r"\d{4}")
_DOTTED = re.compile(r"\d\d?\. *\d\d?[. ]+\d{4}")  # these start with the day wherever they are in use
_DASH = re.compile(r"[‐-―−]|(?<=^\d{4}):|(?<=^\d{4}:\d\d):")  # cameras write 2026:03:24
_DIGIT = re.compile(r"\d")  # in any script
_WORD = re.compile(r"[A-Z]{4,}")
_LONG_MONTHS = ("JANUARY", "FEBRUARY", "MARCH", "APRIL", "AUGUST", "SEPTEMBER", "OCTOBER", "NOVEMBER", "DECEMBER")
# Words in other scripts are ignored, but not those that may change the time: morning, afternoon or a zone.
_NOT_UNDERSTOOD = re.compile(r"午|오[전후]|:\d\d.*[^\W\0-\x7f]|#")
_IGNORED = re.compile(
    r"""^(?:MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*\.?  # dateutil would take it for a missing day
    |(?:UTC|GMT|Z)(?=\ ?[+-]\d)  # dateutil would give GMT+1 its POSIX meaning, an hour behind
    |(?<=:\d\d)[.,]\d+  # a fraction of a second
    |(?P<clock>(?<![\d:])(?:1[3-9]|2[0-3]):[\d:]+)\ ?PM  # needless after 13:05
    |[^A-Z0-9:+./-]""",
    re.VERBOSE,
)
# dateutil fills what is missing from a default, so a date is complete if two defaults give one result.
_DEFAULTS = (datetime(2000, 1, 1, tzinfo=UTC), datetime(2004, 3, 3, tzinfo=UTC))


def parse_time(written: str) -> float:
    """Unix seconds. A time without a zone is UTC."""
    written = written[:MAX_DATE_CHARS]
    text = _DIGIT.sub(lambda digit: str(int(digit[0])), " ".join(written.upper().split()))
    if unix := _UNIX_TIME.fullmatch(text):
        return float(unix[1]) if unix[1] else int(unix[2]) / 1000
    with suppress(ValueError):
        moment = datetime.fromisoformat(text)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    try:
        if _NOT_UNDERSTOOD.search(text):
            raise ValueError("a word may change the meaning")
        earlier, *others = sorted(_readings(_IGNORED.sub(r"\g<clock> ", _DASH.sub("-", text)).strip(" :-")))
    except (ValueError, ArithmeticError) as error:
        raise BadInput(f"{written!r} is not a whole date. Write it as YYYY-MM-DD.") from error
    if others:
        raise BadInput(f"The date {written!r} is ambiguous. Write {earlier.date()} or {others[0].date()}.")
    return earlier.timestamp()


def _readings(text: str) -> set[datetime]:
    from dateutil.parser import parse  # 3 MB of memory, which ISO dates do not need

    readings, plain = set(), _WORD.sub(_short_month, text).replace(".", " ")
    for day_first in (False,) if _YEAR_FIRST.match(text) else (True,) if _DOTTED.match(text) else (False, True):
        moment, other = (parse(plain, default=each, dayfirst=day_first, tzinfos=_zone) for each in _DEFAULTS)
        if moment != other or f"{moment.year:04}" not in text:
            raise ValueError("the day, the month or the century is missing")
        readings.add(moment)
    return readings


def _short_month(word: re.Match[str]) -> str:
    """dateutil knows "Feb" and "February", but not "Febr"."""
    return word[0][:3] if any(month.startswith(word[0]) for month in _LONG_MONTHS) else word[0]


def _zone(name: str | None, offset: int | None) -> timezone:
    if name and offset is None:
        raise ValueError("an abbreviation such as CST stands for several zones")
    return timezone(timedelta(seconds=offset or 0))
