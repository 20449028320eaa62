"""The `reflectd` command. What an agent waits for is dispatched here, before the slow import of click."""

import os
import sys


def main() -> None:
    # Python has None for a stream that the caller closed, as with `>&-`.
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115 (open until the process ends)
    match sys.argv[1:]:
        case ["hook", *arguments] if not _asks_for_help(arguments):
            from reflectd.cli.agents import hook

            hook.run(arguments)
        case ["statusline", *arguments] if not _asks_for_help(arguments):
            from reflectd.cli.agents import statusline

            statusline.run()
        case ["mcp"]:
            from reflectd.cli.agents import mcp_relay

            mcp_relay.run()
        case _:
            from reflectd.cli.app import run

            run()


def _asks_for_help(arguments: list[str]) -> bool:
    return arguments in (["--help"], ["-h"])
