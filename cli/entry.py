"""The `reflectd` command. What an agent waits for is dispatched here, before the slow import of click."""

import sys


def main() -> None:
    match sys.argv[1:]:
        case ["hook", *arguments] if not _asks_for_help(arguments):
            from reflectd.cli.agents import hook

            hook.run(arguments)
        case ["statusline", *arguments] if not _asks_for_help(arguments):
            from reflectd.cli.agents import statusline

            statusline.run()
        case ["mcp"]:
            from reflectd.cli.agents import relay

            relay.run()
        case _:
            from reflectd.cli.app import run

            run()


def _asks_for_help(arguments: list[str]) -> bool:
    return arguments in (["--help"], ["-h"])
