"""What the hook adds to every command when it has nothing to say, against a bare interpreter."""

import shlex
from statistics import median

from tests.benchmarks.startup import ENTRY, Client
from tests.benchmarks.subject import daemon, ms
from tests.benchmarks.table import Row
from tests.support.history import repository
from tests.support.hooks import recorded

TRIGGERS = 1000
ROUNDS = 300
LIMIT = 1.5
PROGRAMS = ("git", "npm", "docker", "make", "cargo")


def rows(work):
    with daemon(work, None, embeddings=False) as subject:
        checkout, client = repository(subject.machine.home / "app"), Client(subject.machine)
        for number in range(TRIGGERS):
            stop = f"{PROGRAMS[number % len(PROGRAMS)]} task{number} --flag{number}"
            subject.call("lessons/add", title=f"Lesson {number}", stops=[stop], cwd=str(checkout))

        def before(line):
            fields = {"cwd": str(checkout), "tool_name": "Bash", "tool_input": {"command": line}}
            return recorded("claude-code", "PreToolUse", **fields)

        def hook(line):
            return client.run(ENTRY, "hook", "claude-code", message=before(line))

        assert subject.post("/hook/claude-code", before("git task5 --flag5"))
        # Each line differs, so that none has been parsed before.
        lines = (f"cd web && npm test -- {shlex.quote(f'case {n}')} 2>&1 | tail; git status" for n in range(ROUNDS))
        bare, hooks = zip(*((client.run("pass"), hook(line)) for line in lines), strict=True)
    assert not any(has_printed for _, has_printed in hooks)
    python, typical = (median(taken for taken, _ in runs) for runs in (bare, hooks))
    measured = f"{ms(typical)}: {typical / python:.2f}× the {ms(python)} of `python -c pass`"
    yield Row(
        f"Whole hook before a command, silent, {TRIGGERS:,} triggers",
        measured,
        f"at most {LIMIT}×",
        typical <= LIMIT * python,
    )
