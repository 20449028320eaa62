"""A demonstration on two temporary daemons: a mistake is learned on one and stopped on the other."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import resources
from pathlib import Path
from typing import Any

import click

from reflectd.cli import AS_MODULE
from reflectd.cli.client.connection import Connection
from reflectd.cli.views.output import plain, say, styled
from reflectd.config.errors import ReflectdError

_SETTINGS = """\
[schedule]
enabled = false

[sync]
name = "{name}"
host = "127.0.0.1"
port = 0
mdns = false
"""


class _Machine:
    """A home directory of its own, so that nothing of the person's is read or written."""

    def __init__(self, root: Path, name: str, color: str) -> None:
        self.home = root / name
        self._prompt = styled(f"{name} $", color, bold=True)
        self.home.mkdir()
        (self.home / "reflectd.toml").write_text(_SETTINGS.format(name=name))
        inherited = {key: os.environ[key] for key in ("PATH", "LANG", "PYTHONPATH") if key in os.environ}
        self._environment = inherited | {"HOME": str(self.home), "REFLECTD_HOME": str(self.home)}

    def quietly(self, *arguments: str) -> str:
        command = [sys.executable, *AS_MODULE, *arguments]
        done = subprocess.run(
            command, env=self._environment, cwd=self.home, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        if done.returncode:
            raise ReflectdError(f"The demo's `reflectd {shlex.join(arguments)}` failed. {done.stderr.strip()}")
        return done.stdout

    def data(self, *arguments: str) -> Any:
        return json.loads(self.quietly(*arguments, "--json"))

    def show(self, *arguments: str) -> None:
        say(f"  {self._prompt} ", styled(f"reflectd {shlex.join(arguments)}", bold=True))
        for line in self.quietly(*arguments).splitlines():
            say(f"  {line}".rstrip())

    def attempt(self, command: str) -> bool:
        """Simulate an agent that is about to run a command. True if it was stopped."""
        event = {"hook_event_name": "PreToolUse", "session_id": "today", "project": "billing", "tool_name": "Bash"}
        # Not through `reflectd hook`, which on a busy machine gives up rather than keep an agent waiting.
        body = json.dumps(event | {"tool_input": {"command": command}}).encode()
        with Connection("/hook/codex", body, None, path=self.data("status")["socket"]) as connection:
            connection.skip_head()
            reply = json.loads(connection.line() or "{}")
        say(f"  {styled('Codex $', 'green', bold=True)} ", styled(command, bold=True))
        reason = reply.get("hookSpecificOutput", {}).get("permissionDecisionReason", "")
        for line in [line for line in reason.splitlines() if not line.startswith("<")] or ["(not stopped)"]:
            say(f"  {plain(line)}")
        return bool(reason)


@contextmanager
def _machines() -> Iterator[tuple[_Machine, _Machine]]:
    with tempfile.TemporaryDirectory(prefix="reflectd-demo-") as folder, ExitStack() as stack:
        pair = _Machine(Path(folder), "laptop", "cyan"), _Machine(Path(folder), "desktop", "magenta")
        for machine in pair:
            stack.callback(machine.quietly, "down")
        yield pair


def _step(text: str) -> None:
    say("\n", styled(text, "yellow", bold=True))


@click.command()
def demo() -> None:
    """See how it works, on two simulated machines, without touching your own files."""
    with _machines() as (laptop, desktop):
        say("Two real daemons, in temporary folders, talking over loopback. The agents are simulated.")
        _step("1. On the laptop, Claude Code has run `pytest` wrongly in two conversations.")
        history = laptop.home / "history"
        history.mkdir()
        for file in (resources.files("reflectd.cli") / "demo_history").iterdir():
            (history / file.name).write_bytes(file.read_bytes())
        laptop.show("run", "history")

        _step("2. The desktop pairs with it, once.")
        invitation = laptop.data("invite")
        desktop.show("join", invitation["code"], "--address", invitation["addresses"][0])
        desktop.quietly("sync")

        _step("3. There, Codex is about to make the same mistake.")
        if not desktop.attempt("pytest tests/test_refunds.py") or desktop.attempt(
            "PYTHONPATH=src pytest tests/test_refunds.py"
        ):
            raise ReflectdError("The demo's command was not stopped exactly once. Please report this.")

        _step("4. The result.")
        desktop.show("impact")
    say("\nThere was no server and no model. `reflectd up` does this with your own history.")
