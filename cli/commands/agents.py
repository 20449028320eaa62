"""The commands that agents run. `reflectd.cli.entry` usually reaches them without click; these give their help."""

import click

from reflectd.config.hosts import HOSTS

# An agent may read any exit status but 0 as an order to stop.
_ANY_ARGUMENTS = {"ignore_unknown_options": True, "allow_extra_args": True}


@click.command()
def mcp() -> None:
    """Serve the lesson tools over MCP, on stdin and stdout. Agents run this."""
    from reflectd.cli.agents import mcp_relay

    mcp_relay.run()


@click.command(context_settings=_ANY_ARGUMENTS)
@click.argument("arguments", nargs=-1, metavar="|".join(HOSTS))
def hook(arguments: tuple[str, ...]) -> None:
    """Answer a hook event on stdin with the lessons that fit. Agents run this.

    It always exits 0, within half a second. `reflectd setup` adds it to an agent's settings.
    """
    from reflectd.cli.agents import hook

    hook.run(list(arguments))


@click.command(context_settings=_ANY_ARGUMENTS)
def statusline() -> None:
    """Print the number of lessons and errors, for an agent's status bar."""
    from reflectd.cli.agents import statusline

    statusline.run()
