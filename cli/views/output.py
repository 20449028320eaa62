"""Printing. Text from lessons, peers and files stays text: no markup or escape sequence takes effect."""

import json
import math
import os
import re
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import TypeVar

import click

T = TypeVar("T")

SHORT_ID = 8
GUTTER = 2
NARROWEST = 20  # for the column that wraps

_BREAKS = re.compile(r"[\t\n]+")
_CONTROLS = dict.fromkeys(
    [*range(0x09), *range(0x0B, 0x20), *range(0x7F, 0xA0), *range(0x202A, 0x202F), *range(0x2066, 0x206A)], "\ufffd"
)


def plain(text: object) -> str:
    return str(text).translate(_CONTROLS)


def styled(text: object, color: str | None = None, *, bold: bool = False, dim: bool = False) -> str:
    if os.environ.get("NO_COLOR"):
        return plain(text)
    return click.style(plain(text), fg=color, bold=bold or None, dim=dim or None)


def say(*parts: str) -> None:
    """Parts that came from outside must have gone through `plain` or `styled`. Pipes get no colour."""
    click.echo("".join(parts))


def warn(message: str) -> None:
    click.echo(f"{styled('warning:', 'yellow')} {plain(message)}", err=True)


def emit(data: T, as_json: bool, render: Callable[[T], None]) -> None:
    if as_json:
        print_json(data)
    else:
        render(data)


def print_json(data: object) -> None:
    click.echo(_as_json(data))


@contextmanager
def json_list() -> Iterator[Callable[[Sequence[object]], None]]:
    """Prints what `emit` would for a list that comes in parts, none of them empty.

    Only at the end, so that a pager does not keep the daemon waiting and a failure leaves no half list.
    """
    lead, comma, end = ("[\n", ",\n", "\n]") if sys.stdout.isatty() else ("[", ", ", "]")
    texts: list[str] = []
    yield lambda part: texts.append(_as_json(part)[len(lead) : -len(end)])
    for place, text in enumerate(texts):
        click.echo((comma if place else lead) + text, nl=False)
    click.echo(end if texts else "[]")


def _as_json(data: object) -> str:
    return json.dumps(data, indent=2 if sys.stdout.isatty() else None)


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """The last column wraps at a terminal; in a pipe, each row is one line. Cells may be `styled`."""
    # Rich's own table takes seconds for ten thousand rows.
    from rich.cells import cell_len

    grid = [[styled(heading, dim=True) for heading in headings]]
    grid += ([_BREAKS.sub(" ", cell) for cell in row] for row in rows)
    sizes = [[cell_len(click.unstyle(cell)) for cell in row] for row in grid]
    widths = [max(column) + GUTTER for column in zip(*sizes, strict=True)][:-1]
    room = max(shutil.get_terminal_size().columns - sum(widths), NARROWEST) if sys.stdout.isatty() else math.inf
    lines = []
    for (*cells, last), (*used, needed) in zip(grid, sizes, strict=True):
        start = "".join(cell + " " * (width - size) for cell, size, width in zip(cells, used, widths, strict=True))
        pieces = [last] if needed <= room else _wrapped(last, int(room))
        lines.append((start + ("\n" + " " * sum(widths)).join(pieces)).rstrip())
    say("\n".join(lines))


def _wrapped(cell: str, width: int) -> list[str]:
    from rich.console import Console
    from rich.text import Text

    console = Console(width=width, height=1)  # on a dumb terminal, a width alone is ignored
    with console.capture() as captured:
        console.print(Text.from_ansi(cell), overflow="fold")
    return [line.rstrip() for line in captured.get().splitlines()]


@contextmanager
def progress_bar(label: str, *, in_bytes: bool = False) -> Iterator[Callable[[int, int], None]]:
    """Shown only at a terminal, and gone afterwards."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    count = DownloadColumn() if in_bytes else MofNCompleteColumn()
    with Progress(
        label, BarColumn(), count, TimeRemainingColumn(), console=Console(stderr=True), transient=True
    ) as bar:
        task = bar.add_task(label, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total or None)


def is_interactive() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def confirm(question: str, yes: bool) -> None:
    """Raise unless the person agrees. Without a terminal, only --yes counts as agreeing."""
    if yes:
        return
    if not is_interactive():
        from reflectd.config.errors import ReflectdError

        raise ReflectdError(f"{question} There is no terminal to ask at, so add --yes.")
    click.confirm(plain(question), abort=True, err=True)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def relative(moment: str) -> str:
    """An ISO time as "5 min ago" or "in 2 h"."""
    seconds = (datetime.fromisoformat(moment) - datetime.now(UTC)).total_seconds()
    for unit, size in (("d", 86_400), ("h", 3600), ("min", 60)):
        if abs(seconds) >= size:
            amount = f"{round(abs(seconds) / size)} {unit}"
            return f"in {amount}" if seconds > 0 else f"{amount} ago"
    return "within a minute" if seconds > 0 else "just now"


def tilde(path: object) -> str:
    home, text = os.path.expanduser("~").rstrip("/"), str(path)
    return "~" + text.removeprefix(home) if home and text.startswith(f"{home}/") else text
