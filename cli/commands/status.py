"""`reflectd status`: a one-screen summary, and what to do next."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from reflectd.cli.client.rpc import DaemonDown, ask
from reflectd.cli.commands.doctor_checks import settings_mismatch
from reflectd.cli.options import json_option
from reflectd.cli.setup import detection
from reflectd.cli.views.impact import pause_line, stops_line
from reflectd.cli.views.jobs import REREAD
from reflectd.cli.views.output import SHORT_ID, counted, emit, plain, print_json, relative, say, styled, warn
from reflectd.config import routes
from reflectd.config.paths import Paths

if TYPE_CHECKING:
    from reflectd.config.replies.devices import PeerJson
    from reflectd.config.replies.models import ModelStatusJson
    from reflectd.config.replies.status import MatcherJson, PurgeJson, StatusJson


_LABEL_WIDTH = 10
_STATUS_COLORS = {"core": "magenta", "active": "green", "archived": None, "proposed": "yellow"}
_OUTCOMES = {"ok": "green", "failed": "red", "interrupted": "yellow", "running": "cyan"}


@click.command()
@json_option
def status(as_json: bool) -> None:
    """Show how things stand: lessons, paired machines, background jobs and errors."""
    try:
        if os.environ.get("REFLECT_CONFIG") and (mismatch := settings_mismatch(ask(routes.PROCESS_HELLO)["settings"])):
            warn(mismatch)
        emit(ask(routes.STATUS_SHOW), as_json, _print_status)
    except DaemonDown:
        if as_json:
            print_json({"running": False})
        click.echo("reflectd is not running. `reflectd up` starts it.", err=True)
        sys.exit(1)


def _print_status(state: StatusJson) -> None:
    device = state["device"]
    about = f"  {device['id'][:SHORT_ID]} · reflectd {state['version']} · pid {state['pid']}"
    _rows("Device", [styled(device["name"], bold=True) + styled(about, dim=True)])
    _rows("Lessons", [_lesson_counts(state["lessons"])])
    _rows(
        "Impact",
        [styled(pause_line(state["pause"]), "yellow")] * state["pause"]["paused"] + [stops_line(state["impact"])],
    )
    _rows("Matching", [_matcher(state["matcher"])])
    _rows("Model", [_model(state["model"])] if state["model"] else [])
    _rows("Peers", [*map(_peer, state["peers"]), *_purge(state["purge"])] or ["none"])
    _rows("Jobs", _jobs(state) or ["none yet"])
    _rows("Errors", _errors(state))
    _rows("Settings", [styled(warning, "yellow") for warning in state["warnings"]])
    say()
    _rows("Next", [next_step(state)])


def _rows(label: str, lines: Sequence[str]) -> None:
    for number, line in enumerate(lines):
        say(styled(f"{'' if number else label:<{_LABEL_WIDTH}}", dim=True), line)


def _lesson_counts(counts: dict[str, int]) -> str:
    return " · ".join(
        styled(f"{counts[tier]:,} {tier}", color if counts[tier] else None) for tier, color in _STATUS_COLORS.items()
    )


def _matcher(matcher: MatcherJson) -> str:
    if matcher["mode"] == "keyword":
        return "by keyword"
    return "by meaning and keyword" + (f" ({matcher['pending']:,} still to embed)" if matcher["pending"] else "")


def _model(model: ModelStatusJson) -> str:
    today = model["today"]
    spent = (
        f"{today['calls']:,} of {model['daily_calls']:,} calls, {today['tokens']:,} of {model['daily_tokens']:,} tokens"
    )
    problem = styled(f" · {model['problem']}", "yellow") if model["problem"] else ""
    return f"{plain(model['name'])} · today {spent}{problem}"


def _peer(peer: PeerJson) -> str:
    state = styled("● connected", "green") if peer["connected"] else styled("○ offline", "yellow")
    synced = f"synced {relative(peer['last_sync'])}" if peer["last_sync"] else "never synced"
    why = "" if peer["connected"] or not peer["last_error"] else styled(f" · {peer['last_error']}", dim=True)
    return f"{styled(peer['name'], bold=True)}  {state} · {synced}{why}"


def _purge(purge: PurgeJson) -> list[str]:
    if not purge["lessons"]:
        return []
    names = ", ".join(purge["waiting_for"])
    return [plain(f"Purging {counted(purge['lessons'], 'archived lesson')} waits for a sync with {names}.")]


def _jobs(state: StatusJson) -> list[str]:
    last = {run["job"]: run for run in reversed(state["runs"])}
    lines = []
    for job in sorted(last.keys() | state["next_runs"].keys()):
        parts = ["not run yet"]
        if run := last.get(job):
            outcome = {"nothing": "nothing new", "waiting": "waiting for budget"}.get(run["outcome"], run["outcome"])
            parts = [f"{styled(outcome, _OUTCOMES.get(outcome))}, {relative(run['started_at'])}"]
        if due := state["next_runs"].get(job):
            parts.append(f"next {relative(due).replace('just now', 'within a minute')}")
        lines.append(f"{job:<13}{' · '.join(parts)}")
    return lines


def _errors(state: StatusJson) -> list[str]:
    if not state["errors"]:
        return ["none"]
    more = state["errors"] - len(state["latest_errors"])
    return [styled(message, "red") for message in state["latest_errors"]] + ([f"… and {more} more"] if more else [])


def setup_step() -> str:
    """Advice to run `setup`, or nothing if every installed agent is connected."""
    hosts = detection.unconnected(Paths.from_environment())
    return f"`reflectd setup` gives the lessons to {detection.named(hosts)}." if hosts else ""


def next_step(state: StatusJson) -> str:
    setup = setup_step()
    steps = [
        (setup, setup),
        (state["errors"], "`reflectd errors` shows what failed, and `reflectd doctor` looks for causes."),
        (state["reread_advised"], REREAD),
        (not any(state["lessons"].values()), "`reflectd run` learns from history; `reflectd demo` shows how it works."),
        (state["review"], f"`reflectd review`: {counted(state['review'], 'lesson')} to accept or reject."),
        (not state["peers"], "`reflectd invite` pairs another of your machines."),
    ]
    return next((step for is_due, step in steps if is_due), "Nothing needs you. `reflectd list` shows what is known.")
