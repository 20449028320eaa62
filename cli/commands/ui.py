"""Opening the dashboard."""

import os
import sys
import webbrowser

import click

from reflectd.cli.client.rpc import call
from reflectd.cli.options import json_option
from reflectd.cli.views.output import emit, is_interactive, say
from reflectd.config import routes


@click.command()
@click.option("--no-browser", is_flag=True, help="Only print the link.")
@click.option("--port", type=click.IntRange(0, 65535), default=0, metavar="N", help="A fixed port, for an SSH tunnel.")
@json_option
def ui(no_browser: bool, port: int, as_json: bool) -> None:
    """Open the dashboard in your browser."""
    links = call(routes.UI_OPEN, port=port)
    emit({"url": links["url"]}, as_json, lambda link: say(link["url"]))
    # Without a screen, `webbrowser` would start a text browser in this terminal.
    has_screen = sys.platform == "darwin" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
    if has_screen and is_interactive() and not (no_browser or as_json):
        webbrowser.open(links["once"])
