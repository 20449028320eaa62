"""Showing and acknowledging errors."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING

import click

from reflectd.cli.client.rpc import call
from reflectd.cli.options import json_option
from reflectd.cli.views.lessons import indented
from reflectd.cli.views.output import counted, emit, relative, say, styled
from reflectd.config import routes

if TYPE_CHECKING:
    from reflectd.config.replies.status import ErrorJson


@click.group(invoke_without_command=True)
@click.option("--all", "with_acknowledged", is_flag=True, help="Include those that were marked as seen.")
@json_option
@click.pass_context
def errors(context: click.Context, with_acknowledged: bool, as_json: bool) -> None:
    """Show what has failed in the background, or mark it as seen."""
    if context.invoked_subcommand is None:
        # As JSON each says whether it is acknowledged, so none is left out.
        found = [error for error in call(routes.ERRORS_LISTING) if as_json or with_acknowledged or not error["acked"]]
        emit(found, as_json, _print_errors)


def _print_errors(found: list[ErrorJson]) -> None:
    for error in found:
        color = None if error["acked"] else "red" if error["severity"] == "error" else "yellow"
        repeats = f" · {error['count']} times" if error["count"] > 1 else ""
        say(styled(error["id"], color), styled(f"  {error['source']} · {relative(error['ts'])}{repeats}", dim=True))
        say(indented(error["message"]))
    if any(not error["acked"] for error in found):
        say("\n`reflectd errors ack` marks these as seen.")
    elif not found:
        say("No errors.")


@errors.command()
@json_option
def count(as_json: bool) -> None:
    """Print how many errors have not been marked as seen."""
    emit(call(routes.ERRORS_BADGE)["errors"], as_json, click.echo)


@errors.command()
@click.argument("ids", metavar="[ID]...", nargs=-1)
@json_option
def ack(ids: tuple[str, ...], as_json: bool) -> None:
    """Mark these errors, or all, as seen."""
    done = call(routes.ERRORS_ACKNOWLEDGE, errors=ids)
    emit({"acknowledged": done}, as_json, lambda _: say(f"Acknowledged {counted(done, 'error')}."))


def _json_object(_context: click.Context, _option: click.Parameter, text: str) -> dict[str, object]:
    try:
        if isinstance(value := json.loads(text), dict):
            return value
    except ValueError:
        pass
    raise click.BadParameter('give a JSON object, such as {"file": "x"}.')


@errors.command()
@click.argument("text", metavar="[MESSAGE]", required=False)
@click.option("--message", help="The same as MESSAGE.")
@click.option("--source", default="manual", help="What failed.")
@click.option("--kind", default="error", help="The kind of failure.")
@click.option("--severity", type=click.Choice(["error", "warn", "info"]), default="error", help="How serious it is.")
@click.option("--context", default="{}", callback=_json_object, metavar="JSON", help="Further details.")
@json_option
def append(
    text: str | None,
    message: str | None,
    source: str,
    kind: str,
    severity: str,
    context: dict[str, object],
    as_json: bool,
) -> None:
    """Report a failure from a script of your own."""
    if not (message := message or text):
        raise click.UsageError("Give the message.")
    added = call(routes.ERRORS_APPEND, message=message, source=source, kind=kind, severity=severity, context=context)
    emit(added, as_json, lambda error: say(error["id"]))
