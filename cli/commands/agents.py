"""The commands that agents run. `reflectd.cli.entry` usually reaches them without click; these give their help."""

import click

from reflectd.config.hosts import HOSTS

# An agent may read any exit status but 0 as an order to stop.
_ANY_ARGUMENTS = {"ignore_unknown_options": True, "allow_extra_args": True}


@click.command()
def mcp() -> None:
    """Serve the lesson tools to an agent, as MCP over stdin and stdout."""
    from reflectd.cli.agents import mcp_relay

    mcp_relay.run()


@click.command(context_settings=_ANY_ARGUMENTS)
@click.argument("arguments", nargs=-1, metavar="|".join(HOSTS))
def hook(arguments: tuple[str, ...]) -> None:
    """Answer an agent's hook event, read from stdin, with the lessons that fit.

    It always exits 0, within half a second. `reflectd setup` wires it in.
    """
    from reflectd.cli.agents import hook

    hook.run(list(arguments))


@click.command(context_settings=_ANY_ARGUMENTS)
def statusline() -> None:
    """Print one line for an agent's status bar: lessons, and ⚠N for errors."""
    from reflectd.cli.agents import statusline

    statusline.run()
