"""The command group. A command's module is imported only when it is used, and every failure is printed here."""

import importlib
import os
import sys
from contextlib import suppress

import click

from reflectd import __version__
from reflectd.cli.options import ANY_PATH
from reflectd.config.errors import ReflectdError
from reflectd.config.telemetry import silence_telemetry

# For each heading of --help: the commands, and the module of reflectd.cli.commands that each is in.
SECTIONS = {
    "Start": {
        "up": "up",
        "status": "status",
        "impact": "impact",
        "demo": "demo",
        "doctor": "doctor",
        "down": "daemon",
        "serve": "daemon",
        "uninstall": "uninstall",
    },
    "Lessons": {
        **dict.fromkeys(["search", "list", "show", "add", "edit", "rate", "restore"], "lessons"),
        "review": "review",
        "patch": "patch",
        "ui": "ui",
        "projects": "projects",
        "policy": "policy",
    },
    "Data": {"import": "import_export", "export": "import_export", "forget": "data", "backup": "data"},
    "Agents": {
        "setup": "setup",
        **dict.fromkeys(["pause", "resume"], "impact"),
        "service": "service",
        "similar": "matching",
        "embed": "matching",
        "shared": "shared",
        "stats": "stats",
        "errors": "errors",
        **dict.fromkeys(["mcp", "hook", "statusline"], "agents"),
    },
    "Background jobs": {
        "run": "jobs",
        "reflect": "jobs",
        "lifecycle": "jobs",
        "consolidate": "jobs",
        "events": "events",
    },
    "Machines": dict.fromkeys(["invite", "join", "peers", "sync", "revoke", "leave"], "devices"),
    "Shell": {"settings": "shell", "completion": "shell"},
}
_MODULES = {name: module for commands in SECTIONS.values() for name, module in commands.items()}
_ALIASES = {"learn": "run"}
# For each command: words that people try for it, and that spelling alone would not lead to.
_GUESSES = {
    "forget": ("delete", "del", "rm", "remove", "erase", "purge"),
    "list": ("ls", "lessons"),
    "up": ("start", "init", "restart"),
    "down": ("stop", "quit", "kill"),
    "add": ("new", "create", "remember"),
    "search": ("find", "grep", "query", "recall"),
    "show": ("get", "view", "cat"),
    "edit": ("update", "change", "rename"),
    "status": ("info",),
    "doctor": ("check", "diagnose"),
    "errors": ("log", "logs"),
    "setup": ("install", "connect"),
    "settings": ("config", "configure"),
    "ui": ("dashboard", "web", "open"),
    "invite": ("pair",),
    "leave": ("unpair",),
    "peers": ("devices", "machines"),
    "pause": ("disable", "off"),
    "resume": ("enable", "on", "unpause"),
    "review accept": ("accept", "approve"),
    "review reject": ("reject", "retire"),
    "review undo": ("undo",),
    "shared pin": ("pin",),
    "--help": ("help",),
    "--version": ("version",),
}


def _suggestion(word: str) -> str | None:
    import difflib

    meanings = {guess: command for command, guesses in _GUESSES.items() for guess in guesses}
    meanings |= {name: name for name in (*_MODULES, *_ALIASES)}
    nearest = difflib.get_close_matches(word.lower(), meanings, n=1)
    return meanings[nearest[0]] if nearest else None


def _use_settings(_context: click.Context, _option: click.Parameter, file: str | None) -> None:
    if file:
        os.environ["REFLECT_CONFIG"] = os.path.abspath(file)


def _config_option(*, hidden: bool) -> click.Option:
    return click.Option(
        ["--config"],
        metavar="FILE",
        type=ANY_PATH,
        expose_value=False,
        callback=_use_settings,
        hidden=hidden,
        help="Settings file.",
    )


def _accept_config(command: click.Command) -> None:
    """--config may stand before or after any command."""
    if not any(parameter.name == "config" for parameter in command.params):
        command.params.append(_config_option(hidden=True))
    for subcommand in getattr(command, "commands", {}).values():
        _accept_config(subcommand)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        cmd_name = _ALIASES.get(cmd_name, cmd_name)
        if cmd_name not in _MODULES:
            return None
        module = importlib.import_module(f"reflectd.cli.commands.{_MODULES[cmd_name]}")
        command = next(
            found for found in vars(module).values() if isinstance(found, click.Command) and found.name == cmd_name
        )
        _accept_config(command)
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in _MODULES | _ALIASES and not args[0].startswith("-") and not ctx.resilient_parsing:
            meant = _suggestion(args[0])
            ctx.fail(f"No such command {args[0]!r}." + (f" Did you mean {meant}?" if meant else ""))
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, names in SECTIONS.items():
            commands = filter(None, (self.get_command(ctx, name) for name in names))
            with formatter.section(heading):
                formatter.write_dl([(f"{each.name:<11}", each.get_short_help_str(100)) for each in commands])


@click.group(
    "reflectd",
    cls=_Commands,
    params=[_config_option(hidden=False)],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(__version__, message="reflectd %(version)s")
def reflectd() -> None:
    """A memory for coding agents, kept in sync between your machines.

    It learns short pieces of advice, called lessons, from your agents' conversations, and gives them to any agent that
    needs them. Start with `reflectd up`. Wherever a command takes an ID, the first few characters are enough.
    """


def run() -> None:
    silence_telemetry()
    # A terminal that cannot show a character gets a question mark, not a failure.
    for stream in (sys.stdout, sys.stderr):
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(errors="replace")
    try:
        reflectd(prog_name="reflectd")
    except ReflectdError as error:
        _fail(str(error))
    except OSError as error:
        _flush_output()
        _fail(f"Cannot use {error.filename or 'a file'}: {error.strerror}. Check the path and its permissions.")
    except KeyError:
        _fail_if_daemon_is_outdated()
        raise


def _fail_if_daemon_is_outdated() -> None:
    """Just after an upgrade the old daemon still runs, and its replies lack keys that this release expects."""
    from reflectd.cli.client.rpc import DaemonDown, ask
    from reflectd.config import routes

    with suppress(DaemonDown, ReflectdError):
        if (running := ask(routes.PROCESS_HELLO)["version"]) != __version__:
            _fail(
                f"The running daemon is version {running}, and this is {__version__}. Run `reflectd up` to replace it."
            )


def _flush_output() -> None:
    try:
        sys.stdout.flush()
    except OSError as error:
        # Or Python would try again as it exits, and print its own complaint.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        _fail(f"Cannot write the output: {error.strerror}. Send it somewhere else.")


def _fail(message: str) -> None:
    from reflectd.cli.views.output import plain

    click.echo(f"reflectd: {plain(message)}", err=True)
    sys.exit(1)
