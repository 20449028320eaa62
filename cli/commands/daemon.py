"""Running the daemon in the foreground, and stopping it."""

import click

from reflectd.cli.client.launcher import stop_daemon
from reflectd.cli.options import json_option
from reflectd.cli.views.output import emit, say
from reflectd.config.paths import Paths


@click.command()
@click.option("--background", is_flag=True, hidden=True)
@click.option("--hold-reading", type=float, default=0, hidden=True)
def serve(background: bool, hold_reading: float) -> None:
    """Run the daemon in the foreground."""
    from reflectd.daemon import main

    main.serve(Paths.from_environment(), hold_reading_s=hold_reading, log_to_stderr=not background)


@click.command()
@json_option
def down(as_json: bool) -> None:
    """Stop the daemon."""
    stopped = stop_daemon()
    emit(
        {"running": False, "stopped": stopped}, as_json, lambda _: say("Stopped." if stopped else "It was not running.")
    )
