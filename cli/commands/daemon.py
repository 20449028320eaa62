"""Running the daemon in the foreground, and stopping it."""

import os
import sys

import click

from reflectd.cli.client.launcher import stop_daemon
from reflectd.cli.options import json_option
from reflectd.cli.views.output import emit, plain, say
from reflectd.config import environment
from reflectd.config.errors import ReflectdError
from reflectd.config.paths import Paths


@click.command()
@click.option("--background", is_flag=True, hidden=True)
@click.option("--hold-reading", type=float, default=0, hidden=True)
@click.option("--service", is_flag=True, hidden=True)
@click.option("--refusal-status", type=int, default=1, hidden=True)
def serve(background: bool, hold_reading: float, service: bool, refusal_status: int) -> None:
    """Run the daemon in the foreground."""
    paths = Paths.from_environment()
    if service:
        # What the service manager itself was told wins.
        os.environ.update(environment.of_service(paths) | os.environ)
    # Only now, since aiohttp reads the certificate variables as it is imported.
    from reflectd.daemon import main

    try:
        main.serve(paths, hold_reading_s=hold_reading, log_to_stderr=not background)
    except ReflectdError as error:
        click.echo(f"reflectd: {plain(str(error))}", err=True)
        sys.exit(refusal_status)


@click.command()
@json_option
def down(as_json: bool) -> None:
    """Stop reflectd's background process, the daemon.

    It starts again when a command or an agent needs it. To turn reflectd off for a while, use `reflectd pause`.
    """
    stopped = stop_daemon()
    emit(
        {"running": False, "stopped": stopped}, as_json, lambda _: say("Stopped." if stopped else "It was not running.")
    )
