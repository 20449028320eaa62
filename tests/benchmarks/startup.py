"""How long an agent waits for the hook and the relay, and a person for `status`, against a bare interpreter.

The clients run in an empty virtual environment: an editable install slows every start, and would flatter the ratios.
"""

import json
import os
import signal
import subprocess
import sysconfig
import time
import venv
from pathlib import Path
from statistics import median

from tests.benchmarks.dataset import LESSONS, prompts
from tests.benchmarks.subject import BUSIEST, embedded_daemon, ms
from tests.benchmarks.table import Row
from tests.support.hooks import recorded

ROUNDS = 60
FROZEN_ROUNDS = 10
FROZEN_LIMIT_S = 0.5
ROOT = Path(__file__).parents[2]
ENTRY = "from reflectd.cli.entry import main; main()"
INITIALIZE = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": "2025-11-25"}}


class Client:
    """Each method gives the seconds taken, and whether anything was printed."""

    def __init__(self, machine):
        venv.create(machine.home / "venv", symlinks=True)
        self._home = machine.home
        self._environment = machine.environment | {"PYTHONPATH": f"{ROOT}:{sysconfig.get_path('purelib')}"}

    def run(self, *arguments, message=None, to_first_line=False):
        command, started = [self._home / "venv/bin/python", "-c", *arguments], time.perf_counter()
        with subprocess.Popen(
            command, env=self._environment, cwd=self._home, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        ) as process:
            process.stdin.write(json.dumps(message).encode() + b"\n" if message else b"")
            process.stdin.flush() if to_first_line else process.stdin.close()
            printed = process.stdout.readline() if to_first_line else process.stdout.read()
            assert to_first_line or process.wait() == 0
            return time.perf_counter() - started, bool(printed)

    def hook(self, session, prompt):
        fields = {"cwd": str(self._home), "project": BUSIEST, "session_id": session, "prompt": prompt}
        return self.run(ENTRY, "hook", "codex", message=recorded("codex", "UserPromptSubmit", **fields))


def rows(work):
    with embedded_daemon(work, LESSONS) as subject:
        yield from against_python(subject)
        client = Client(subject.machine)
        os.kill(subject.machine.pid, signal.SIGSTOP)
        try:
            slowest = max(client.hook("frozen", "Add a dependency")[0] for _ in range(FROZEN_ROUNDS))
        finally:
            os.kill(subject.machine.pid, signal.SIGCONT)
    name = f"Whole hook with the daemon frozen, slowest of {FROZEN_ROUNDS}"
    yield Row(name, ms(slowest), ms(FROZEN_LIMIT_S), slowest <= FROZEN_LIMIT_S)


def against_python(subject, label=""):
    client, queries = Client(subject.machine), prompts()
    # Interleaved, so that a change of load touches all alike.
    rounds = [
        (
            client.run("pass"),
            client.hook(f"talk-{number}", queries[number * len(queries) // ROUNDS]),
            client.run(ENTRY, "mcp", message=INITIALIZE, to_first_line=True),
            client.run(ENTRY, "status"),
        )
        for number in range(ROUNDS)
    ]
    bare, hooks, relays, statuses = zip(*rounds, strict=True)
    python = median(taken for taken, _ in bare)
    for name, runs, limit in (
        ("Whole hook, injecting lessons", hooks, 3),
        ("`reflectd mcp` to its first reply", relays, 3),
        ("`reflectd status`", statuses, 8),
    ):
        typical = median(taken for taken, has_printed in runs if has_printed)
        measured = f"{ms(typical)}: {typical / python:.1f}× the {ms(python)} of `python -c pass`"
        yield Row(name + label, measured, f"at most {limit}×", typical <= limit * python)
