import pytest

from tests.support.hooks import AILMENTS, impostor


def test_it_says_that_the_daemon_is_down_and_leaves_it_so(machine):
    assert machine.run("statusline").stdout == "reflectd ⚠ down\n"
    assert machine.pid is None


def test_it_counts_lessons_and_unacknowledged_errors_and_shows_a_pause(machine):
    machine.add("Use pnpm, never npm")
    assert machine.run("statusline").stdout == "reflectd 1 lesson\n"
    machine.run("errors", "append", "The nightly script failed")
    assert machine.run("statusline").stdout == "reflectd 1 lesson ⚠1\n"
    machine.run("errors", "ack")
    assert machine.run("statusline").stdout == "reflectd 1 lesson\n"
    machine.run("pause")
    assert machine.run("statusline").stdout == "reflectd 1 lesson, paused\n"


@pytest.mark.parametrize("ailment", ["frozen", "dripping", "binary", "an order to block"])
def test_an_unwell_daemon_gets_a_warning(machine, ailment):
    with impostor(machine, AILMENTS[ailment]):
        done = machine.run("statusline", "--unknown", deadline=True, LANG="C")
    assert done.stdout.startswith("reflectd ⚠ ") and done.stdout.count("\n") == 1 and not done.stderr
