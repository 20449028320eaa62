"""Real daemons and the real command, each machine with a scratch HOME and a clean environment."""

import json
import os
import signal
import subprocess
import sys
import termios
import time
from contextlib import suppress
from pathlib import Path

import click
import tomlkit

from reflectd.cli.client.rpc import request
from reflectd.config import lock
from tests.support.fork_server import LANG, can_fork

COMMAND = str(Path(sys.executable).with_name("reflectd"))
# An agent waits for these, so they import little, and the time that they take to start is part of their behaviour.
_RUN_BY_AGENTS = {"hook", "mcp", "statusline"}
# The hook and the status line give up after a third of a second, so on a busy machine their answer would be luck.
_WITHOUT_DEADLINE = (
    "from reflectd.cli import entry; from reflectd.cli.agents import deadline; deadline.PATIENCE_S = 600; entry.main()"
)


def eventually(condition, seconds=30, longest_pause=0.5):
    """The first true value of `condition()`."""
    start, waited = time.monotonic(), 0.0
    while not (value := condition()):
        # The time is that before the last try, so one stall of the machine cannot fail a test.
        assert waited < seconds, f"still false after {seconds} s"
        # Asking may start a process, so a long wait asks less often.
        time.sleep(min(0.01 + waited / 5, longest_pause))
        waited = time.monotonic() - start
    return value


class Machine:
    fork_server = None  # without one, each command and daemon is a new Python

    def __init__(self, root, name, prefix=(), **settings):
        """`settings` are sections of reflectd.toml. `prefix` runs each command through another, such as nsenter."""
        self.name, self.prefix, self.command = name, list(prefix), COMMAND
        self.home, self.known_socket = root / name, ""
        self.data = self.home / "reflectd"
        self.data.mkdir(0o700, parents=True)
        self.environment = {
            "HOME": str(self.home),
            "REFLECTD_HOME": str(self.data),
            "PATH": f"{Path(COMMAND).parent}:{os.environ['PATH']}",
            "LANG": LANG,
        }
        self.settings = {
            "schedule": {"enabled": False},
            "sync": {"name": name, "host": "127.0.0.1", "port": 0, "interfaces": ["127.0.0.1"]},
        }
        self.configure(**settings)

    def configure(self, **sections):
        for name, values in sections.items():
            self.settings.setdefault(name, {}).update(values)
        (self.data / "reflectd.toml").write_text(tomlkit.dumps(self.settings))

    def run(self, *arguments, status=0, cwd=None, stdin="", timeout=120, deadline=False, **environment):
        """With `deadline`, the hook and the status line give up as soon as they do for an agent."""
        command = [*self.prefix, self.command, *map(str, arguments)]
        options = {"input": stdin, "cwd": cwd or self.home, "env": self.environment | environment, "timeout": timeout}
        if self.command == COMMAND and not deadline and {"hook", "statusline"}.intersection(arguments[:3]):
            command = [*self.prefix, sys.executable, "-P", "-c", _WITHOUT_DEADLINE, *map(str, arguments)]
        if (
            self.fork_server
            and command[0] == COMMAND
            and can_fork(options["env"])
            and _RUN_BY_AGENTS.isdisjoint(command[1:2])
        ):
            done = self.fork_server.run(command, **options)
        else:
            done = subprocess.run(command, capture_output=True, text=True, **options)
        assert status is None or done.returncode == status, f"{arguments}: {done.stdout}{done.stderr}"
        assert "Traceback" not in done.stderr
        return done

    def at_terminal(self, *arguments, typed="", answering=("", "")):
        """All that the command prints to a person who has typed ahead, or answers a prompt with each key in turn."""
        prompt, keys, pressed = *answering, 0
        ours, theirs = os.openpty()
        command = [self.command, *arguments]
        with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, cwd=self.home, env=self.environment):
            os.close(theirs)
            os.write(ours, typed.encode())
            said = b""
            with suppress(OSError):  # how a terminal ends on Linux
                while part := os.read(ours, 4096):
                    said += part
                    if pressed < min(len(keys), click.unstyle(said.decode(errors="replace")).count(prompt)):
                        # A key that comes before the terminal is in raw mode is thrown away.
                        eventually(lambda: not termios.tcgetattr(ours)[3] & termios.ICANON)
                        pressed += os.write(ours, keys[pressed].encode())
        os.close(ours)
        return said.decode()

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options).stdout)

    def call(self, operation, **arguments):
        """What a command would ask of the daemon, without the cost of starting one."""
        return request(operation, arguments, 120, socket=self.socket)

    @property
    def socket(self):
        """The daemon is started if it is down."""
        if not (self.known_socket and self.pid):
            self.run("policy")
            self.known_socket = self.json("status")["socket"]
        return self.known_socket

    def add(self, title, *arguments):
        return self.json("add", title, *(arguments or ["--global"]))["id"]

    def titles(self, *arguments):
        return sorted(lesson["title"] for lesson in self.json("list", *arguments))

    def pair_with(self, other):
        invitation = other.json("invite")
        self.run("join", invitation["code"], "--address", invitation["addresses"][0], "--yes")

    @property
    def pid(self):
        """The daemon's, or None."""
        path = self.data / "daemon.lock"
        return int(lock.holder(path)) if lock.is_held(path) else None

    def kill(self, number=signal.SIGKILL):
        if pid := self.pid:
            with suppress(ProcessLookupError):
                os.kill(pid, number)
            eventually(lambda: not lock.is_held(self.data / "daemon.lock"))

    def stop(self):
        """As `down` would, without the cost of starting a command."""
        if self.prefix:  # its process id may be that of another namespace
            self.run("down", status=None)
            return
        try:
            self.kill(signal.SIGTERM)
        except AssertionError:
            self.kill()

    def files_holding(self, text):
        """Of reflectd's own files."""
        return [path for path in self.data.rglob("*") if path.is_file() and text.encode() in path.read_bytes()]
