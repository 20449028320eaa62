"""Showing and changing the replicated policy."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from reflectd.cli.client.rpc import call
from reflectd.cli.options import FREE_TEXT, json_option
from reflectd.cli.views.output import emit, say
from reflectd.config import routes

if TYPE_CHECKING:
    from reflectd.config.policy import PolicyValue


@click.group(invoke_without_command=True)
@json_option
@click.pass_context
def policy(context: click.Context, as_json: bool) -> None:
    """Show or change how lessons gain and lose strength, on all your machines."""
    if context.invoked_subcommand is None:
        emit(call(routes.POLICY_SHOW), as_json, _print_policy)


@policy.command("set", context_settings=FREE_TEXT)
@click.argument("key")
@click.argument("value")
@json_option
def set_policy(key: str, value: str, as_json: bool) -> None:
    """Change one value on every machine. Strengths are recalculated as if it had always applied."""
    emit(call(routes.POLICY_CHANGE, key=key, value=value), as_json, _print_policy)


def _print_policy(values: dict[str, PolicyValue]) -> None:
    for key, value in values.items():
        say(f"{key:<24}{value:{'' if isinstance(value, str) else 'g'}}")
