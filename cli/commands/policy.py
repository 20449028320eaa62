"""Showing and changing the replicated policy."""

import click

from reflectd.cli.client.rpc import call
from reflectd.cli.options import FREE_TEXT, json_option
from reflectd.cli.views.output import Json, emit, say


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def policy(context: click.Context, as_json: bool) -> None:
    """Show or set the numbers that all your machines share."""
    if context.invoked_subcommand is None:
        emit(call("policy/show"), as_json, _print_policy)


@policy.command("set", context_settings=FREE_TEXT)
@click.argument("key")
@click.argument("value")
@json_option
def set_policy(key: str, value: str, as_json: bool) -> None:
    """Change one number, on every machine and for all history."""
    emit(call("policy/change", key=key, value=value), as_json, _print_policy)


def _print_policy(values: Json) -> None:
    for key, value in values.items():
        say(f"{key:<24}{value:{'' if isinstance(value, str) else 'g'}}")
