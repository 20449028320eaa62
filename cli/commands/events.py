"""Following what the daemon does."""

import contextlib
import time

import click

from reflectd.cli.client.connection import Connection
from reflectd.cli.client.rpc import DaemonDown, ask, call
from reflectd.config import routes
from reflectd.config.errors import ReflectdError

RECONNECT_S = 0.2


@click.command()
@click.option("--json", is_flag=True, hidden=True, expose_value=False)
def events() -> None:
    """Print lesson, sync, job and patch events as they happen, one JSON object a line."""
    call(routes.PROCESS_HELLO)
    with contextlib.suppress(KeyboardInterrupt):
        while True:
            _follow()
            # The stream also ends when the daemon takes up new settings.
            time.sleep(RECONNECT_S)
            try:
                ask(routes.PROCESS_HELLO)
            except (DaemonDown, ReflectdError) as error:
                raise ReflectdError("The daemon has stopped. `reflectd up` starts it.") from error


def _follow() -> None:
    with contextlib.suppress(DaemonDown, ConnectionResetError), Connection("/events", b"", None) as connection:
        connection.skip_head()
        while line := connection.line():
            if line.startswith(b"data: "):
                click.echo(line.removeprefix(b"data: "), nl=False)
