"""Turning lessons into reviewed changes to a repository."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from reflectd.cli.client.rpc import call, current_directory
from reflectd.cli.options import json_option, project_option, yes_option
from reflectd.cli.views.lessons import short_id
from reflectd.cli.views.output import emit, is_interactive, plain, relative, say, styled, table, tilde, warn
from reflectd.config import routes

if TYPE_CHECKING:
    from reflectd.config.replies.patches import PatchDetailJson, PatchJson


SHOWN_OUTPUT_LINES = 30

_STATE_COLORS = {"ready": "green", "gate_failed": "red", "outdated": "yellow", "merged": "cyan"}
_DIFF_COLORS = {"+": "green", "-": "red", "@": "cyan"}
_patch_argument = click.argument("name", metavar="ID")


@click.group()
def patch() -> None:
    """Write proven lessons into a repository, for teammates who do not use reflectd.

    A patch adds lessons to a file such as AGENTS.md. It must pass its checks, called the gate, before you can approve
    it.
    """


@patch.command()
@click.argument("lessons", metavar="[LESSON]...", nargs=-1)
@project_option
@click.option("--enforce", is_flag=True, help="Have the language model draft a check that enforces the lessons.")
@yes_option
@json_option
def propose(lessons: tuple[str, ...], project: str | None, enforce: bool, yes: bool, as_json: bool) -> None:
    """Prepare a patch for you to read. Your files do not change yet.

    It takes the lessons that you name, or else the project's strongest ones, those with the status core.
    """
    proposed = call(routes.PATCHES_PROPOSE, lessons=lessons, project=project, enforce=enforce, cwd=current_directory())
    for warning in proposed.pop("warnings"):
        warn(warning)
    if not proposed["awaits_gate"]:
        emit(proposed, as_json, _print_patch)
    elif _may_run(proposed, yes):
        emit(call(routes.PATCHES_GATE, patch=proposed["id"]), as_json, _print_gate)
    else:
        emit(proposed, as_json, _print_gate)


@patch.command()
@_patch_argument
@yes_option
@json_option
def gate(name: str, yes: bool, as_json: bool) -> None:
    """Run a patch's checks on a copy of your files. Exits 1 unless they pass."""
    found = call(routes.PATCHES_SHOW, patch=name)
    if found["state"] not in ("ready", "gate_failed") or not found["drafted_by_model"] or _may_run(found, yes):
        found = call(routes.PATCHES_GATE, patch=found["id"])
        emit(found, as_json, _print_gate)
        if found["state"] == "ready":
            return
    raise SystemExit(1)


def _may_run(drafted: PatchDetailJson, yes: bool) -> bool:
    """The code is shown in any case, on stderr so that --json stays one value."""
    click.echo(_colored(drafted["diff"]), err=True)
    if yes:
        return True
    if is_interactive():
        checkout = plain(tilde(drafted["checkout"]))
        question = f"A model wrote this code. Run it, with your permissions, in a copy of {checkout}?"
        return click.confirm(question, err=True)
    warn(f"A model wrote this code, so it was not run. Read it, then run `reflectd patch gate {drafted['id']} --yes`.")
    return False


@patch.command("list")
@json_option
def listing(as_json: bool) -> None:
    """List patches, newest first."""
    emit(call(routes.PATCHES_LISTING), as_json, _print_listing)


@patch.command()
@_patch_argument
@json_option
def show(name: str, as_json: bool) -> None:
    """Show a patch's diff and the output of its checks."""
    emit(call(routes.PATCHES_SHOW, patch=name), as_json, _print_patch)


@patch.command()
@_patch_argument
@json_option
def approve(name: str, as_json: bool) -> None:
    """Apply a patch that has passed its checks. Nothing is committed."""
    emit(call(routes.PATCHES_APPROVE, patch=name), as_json, _print_outcome)


@patch.command()
@_patch_argument
@json_option
def reject(name: str, as_json: bool) -> None:
    """Discard a patch."""
    emit(call(routes.PATCHES_REJECT, patch=name), as_json, _print_outcome)


@patch.command()
@_patch_argument
@json_option
def rollback(name: str, as_json: bool) -> None:
    """Undo an applied patch, keeping your own edits."""
    emit(call(routes.PATCHES_ROLLBACK, patch=name), as_json, _print_outcome)


def _state(found: PatchJson) -> str:
    if found["gate_running"]:
        return styled("gate running", "yellow")
    return styled(found["state"], _STATE_COLORS.get(found["state"]))


def _colored(diff: str) -> str:
    lines = diff.replace("\r\n", "\n").split("\n")
    return "\n".join(styled(line, _DIFF_COLORS.get(line[:1])) for line in lines)


def _print_listing(patches: list[PatchJson]) -> None:
    if not patches:
        say("No patches yet. In a repository, `reflectd patch propose` makes one from its core lessons.")
        return
    rows = (
        [
            each["id"],
            _state(each),
            plain(each["project"]),
            relative(each["created_at"]),
            plain(tilde(each["checkout"])),
            plain(", ".join(each["files"])),
        ]
        for each in patches
    )
    table(["ID", "STATE", "PROJECT", "PROPOSED", "CHECKOUT", "FILES"], rows)
    for each in patches:
        if each["outdated"]:
            say(f"\n{each['id']}: ", plain(each["outdated"]))


def _print_patch(found: PatchDetailJson) -> None:
    for lesson in found["lessons"]:
        say(short_id(lesson), "  ", plain(lesson["title"]))
    say("\n", _colored(found["diff"]))
    _print_gate(found)


def _print_gate(found: PatchDetailJson) -> None:
    if found["gate"]["command"]:
        say(styled(f"$ {found['gate']['command']}", bold=True))
    lines = found["gate"]["output"].splitlines()
    if len(lines) > SHOWN_OUTPUT_LINES:
        say(styled(f"… the start is in {tilde(found['workspace'])}/gate.log", dim=True))
    say(plain("\n".join(lines[-SHOWN_OUTPUT_LINES:])), "\n")
    _print_outcome(found)


def _print_outcome(found: PatchJson) -> None:
    name = found["id"]
    say(f"Patch {name}  ", _state(found), plain(f"  {', '.join(found['files'])} in {tilde(found['checkout'])}"))
    next_steps = {
        "ready": f"`reflectd patch approve {name}` writes it; `reflectd patch reject {name}` drops it.",
        "gate_failed": f"`reflectd patch gate {name}` runs the gate; `reflectd patch reject {name}` drops it.",
        "merged": f"Committing it is up to you. `reflectd patch rollback {name}` undoes it.",
    }
    if not found["gate_running"] and (step := found["outdated"] or next_steps.get(found["state"])):
        say(plain(step))
