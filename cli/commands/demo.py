"""The whole story on two throwaway daemons."""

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
from reflectd.cli.views.output import SHORT_ID, say, styled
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
    """Watch two throwaway daemons learn, pair and converge. Touches nothing of yours."""
    with _machines() as (laptop, desktop):
        say("Two real daemons, in temporary folders, talking over loopback.")
        _step("1. The laptop reads two conversations with a coding agent.")
        history = laptop.home / "history"
        history.mkdir()
        for file in (resources.files("reflectd.cli") / "demo_history").iterdir():
            (history / file.name).write_bytes(file.read_bytes())
        laptop.show("run", "history")

        _step("2. The desktop pairs with it, once, and has the lessons too.")
        invitation = laptop.data("invite")
        desktop.show("join", invitation["code"], "--address", invitation["addresses"][0])
        question = "should I install this with npm?"
        desktop.show("search", question)
        lesson = desktop.data("search", question)[0]["id"][:SHORT_ID]

        _step("3. Each is off while the other's agent finds that lesson useful.")
        laptop.show("down")
        desktop.show("rate", lesson, "useful", "--session", "monday")
        desktop.show("down")
        laptop.show("rate", lesson, "useful", "--session", "tuesday")

        _step("4. They meet again, and both verdicts count on both.")
        # Both came back on new ports, and the demo keeps off the network that mDNS would use.
        _point_at(desktop, laptop)
        desktop.show("sync")
        desktop.show("show", lesson)
        if laptop.data("status")["digest"] != desktop.data("status")["digest"]:
            raise ReflectdError("The demo's two daemons hold different records. Please report this.")
    say("\nBoth hold the same signed records, and there was no server. `reflectd up` does this with your own history.")


def _point_at(machine: _Machine, other: _Machine) -> None:
    with (machine.home / "reflectd.toml").open("a") as settings:
        settings.write(f"addresses = {json.dumps(other.data('invite')['addresses'])}\n")
