"""What a script may rely on, whichever command it uses."""

import json
import subprocess

import pytest

from tests.support.machines import COMMAND


def test_json_may_stand_before_a_subcommand(machine):
    lesson = machine.add("Use pnpm")
    assert json.loads(machine.run("policy", "--json", "set", "decay_per_day", 2).stdout)["decay_per_day"] == 2
    assert json.loads(machine.run("shared", "--json", "pin", lesson).stdout)["shared"]


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("list >&-", 0, ""),
        ("mcp <&-", 0, ""),
        ("hook codex <&- >&-", 0, ""),
        ("forget --project . <&-", 1, "no terminal"),
        ("list 1</dev/null", 1, "Cannot write the output"),
    ],
)
def test_a_closed_or_unwritable_stream_is_no_crash(machine, line, status, message):
    machine.add("Use pnpm")
    shell = ["sh", "-c", f'"$0" {line}', COMMAND]
    done = subprocess.run(shell, env=machine.environment, cwd=machine.home, capture_output=True, text=True)
    assert (done.returncode, len(done.stderr.splitlines())) == (status, bool(message))
    assert message in done.stderr
