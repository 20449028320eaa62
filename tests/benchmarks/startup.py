"""How long an agent waits for the hook and the relay, against a bare interpreter.

    python -m tests.benchmarks.startup

The clients run in an empty virtual environment: an editable install slows every start, and would flatter the ratios.
"""

import json
import os
import signal
import statistics
import subprocess
import tempfile
import time
import venv
from pathlib import Path

from tests.support.hooks import recorded
from tests.support.machines import Machine

ROUNDS = 60
FROZEN_ROUNDS = 10
ROOT = Path(__file__).parents[2]
ENTRY = "from reflectd.cli.entry import main; main()"
INITIALIZE = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": "2025-11-25"}}


def timed(command, environment, message, to_first_line=False):
    """Milliseconds, and the first line printed."""
    started = time.perf_counter()
    with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(json.dumps(message).encode() + b"\n")
        process.stdin.flush() if to_first_line else process.stdin.close()
        line = process.stdout.readline()
        if not to_first_line:
            process.wait()
        return (time.perf_counter() - started) * 1000, line


def measure(machine, python):
    environment = machine.environment | {"PYTHONPATH": str(ROOT)}

    def hook(**changes):
        event = recorded("codex", "UserPromptSubmit", cwd=str(machine.home), **changes)
        return timed([python, "-c", ENTRY, "hook", "codex"], environment, event)

    cases = {
        "python -c pass": lambda _: timed([python, "-c", "pass"], environment, {}),
        "hook, nothing to say": lambda _: hook(prompt="ok, continue"),
        "hook, a lesson injected": lambda number: hook(session_id=f"talk-{number}"),
        "mcp, to its first reply": lambda _: timed([python, "-c", ENTRY, "mcp"], environment, INITIALIZE, True),
    }
    results = {name: [] for name in cases}
    for number in range(ROUNDS):  # interleaved, so that a change of load touches all alike
        for name, case in cases.items():
            results[name].append(case(number))
    os.kill(machine.pid, signal.SIGSTOP)
    try:
        results["hook, daemon frozen"] = [hook() for _ in range(FROZEN_ROUNDS)]
    finally:
        os.kill(machine.pid, signal.SIGCONT)
    return results


def main():
    with tempfile.TemporaryDirectory() as directory:
        venv.create(Path(directory, "venv"), symlinks=True)
        machine = Machine(Path(directory), "laptop")
        machine.add("Add a dependency with the pnpm package manager")
        try:
            results = measure(machine, Path(directory, "venv/bin/python"))
        finally:
            machine.run("down")
    bare = statistics.median(ms for ms, _ in results["python -c pass"])
    for name, runs in results.items():
        times, lines = zip(*runs, strict=True)
        median, printed = statistics.median(times), sum(map(bool, lines))
        print(
            f"{name:<26}{median:6.1f} ms {median / bare:5.1f}x  max {max(times):4.0f} ms  printed {printed}/{len(runs)}"
        )


if __name__ == "__main__":
    main()
