"""`reflectd statusline`: one short line on the daemon's health. It never starts the daemon."""

from reflectd.cli.agents import deadline

UNWELL = "reflectd ⚠ run `reflectd doctor`"


def run() -> None:
    line = UNWELL
    try:
        deadline.start("reflectd ⚠ not answering")
        line = _line()
    finally:
        deadline.finish(line)


def _line() -> str:
    from reflectd.cli.client.rpc import DaemonDown, ask
    from reflectd.config import routes

    try:
        badge = ask(routes.ERRORS_BADGE)
    except DaemonDown:
        return "reflectd ⚠ down"
    lessons, errors = int(badge["lessons"]), int(badge["errors"])
    line = f"reflectd {lessons:,} lesson{'' if lessons == 1 else 's'}"
    return line + (", paused" if badge.get("paused") else "") + (f" ⚠{errors}" if errors else "")
