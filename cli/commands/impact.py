"""What the lessons have done, and pausing them."""

import re

import click

from reflectd.cli.client.rpc import call, current_directory
from reflectd.cli.options import json_option, project_option
from reflectd.cli.views.impact import pause_line, print_impact
from reflectd.cli.views.output import emit, say
from reflectd.config import routes

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 7 * 86_400}
_PART = re.compile(
    r"(\d{1,5}(?:\.\d+)?) ?(s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?|w(?:eeks?)?) ?"
)
_LONGEST_S = 366 * 86_400


@click.command()
@click.option("--days", type=click.IntRange(1), metavar="N", help="Only the last N days.")
@project_option
@json_option
def impact(days: int | None, project: str | None, as_json: bool) -> None:
    """Show which commands were stopped, and which mistakes still recur."""
    emit(call(routes.IMPACT_SHOW, days=days, project=project, cwd=current_directory()), as_json, print_impact)


def _seconds(_context: click.Context, _option: click.Parameter, duration: str | None) -> float | None:
    if duration is None:
        return None
    text = duration.strip().lower()
    seconds = sum(float(number) * _UNITS[unit[0]] for number, unit in _PART.findall(text))
    if _PART.sub("", text) or not 0 < seconds <= _LONGEST_S:
        raise click.BadParameter("give a number with its unit, such as 30m, 2h or 1d, up to a year.")
    return seconds


@click.command()
@click.option(
    "--for", "seconds", metavar="DURATION", callback=_seconds, help="Resume after this long, such as 30m, 2h or 1d."
)
@json_option
def pause(seconds: float | None, as_json: bool) -> None:
    """Turn reflectd off on this machine for a while.

    It reads no history, gives agents no lessons and stops no commands until you run `reflectd resume`.
    """
    later = "What is said meanwhile is read afterwards."
    emit(call(routes.PAUSE_BEGIN, seconds=seconds), as_json, lambda state: say(f"{pause_line(state)} {later}"))


@click.command()
@json_option
def resume(as_json: bool) -> None:
    """Turn reflectd on again after a pause."""
    emit(call(routes.PAUSE_END), as_json, lambda _: say("reflectd is on again."))
