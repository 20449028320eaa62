import pytest

from tests.support.hooks import AILMENTS, impostor
from tests.support.machines import eventually


def shows(machine, line):
    return eventually(lambda: machine.run("statusline").stdout == f"{line}\n")


def test_it_says_that_the_daemon_is_down_and_leaves_it_so(machine):
    assert shows(machine, "reflectd ⚠ down")
    assert machine.pid is None


def test_it_counts_lessons_and_unacknowledged_errors(machine):
    machine.add("Use pnpm, never npm")
    assert shows(machine, "reflectd 1 lesson")
    machine.run("errors", "append", "The nightly script failed")
    assert shows(machine, "reflectd 1 lesson ⚠1")
    machine.run("errors", "ack")
    assert shows(machine, "reflectd 1 lesson")


@pytest.mark.parametrize("ailment", ["frozen", "dripping", "binary", "an order to block"])
def test_an_unwell_daemon_gets_a_warning(machine, ailment):
    with impostor(machine, AILMENTS[ailment]):
        done = machine.run("statusline", "--unknown", LANG="C")
    assert done.stdout.startswith("reflectd ⚠ ") and done.stdout.count("\n") == 1 and not done.stderr
