"""Reviewing at a terminal, and taking decisions back."""

import pytest

from reflectd.config.errors import ReflectdError
from tests.support.lessons import add, propose, statuses


def test_the_queue_is_stepped_through_with_single_keys(machine):
    for title, conversations in [("Skip me", 1), ("Reject me", 2), ("Accept me", 3)]:
        propose(machine, title, conversations)
    said = machine.at_terminal("review", answering=("[q] quit", "auars"))
    assert said.index("Accept me") < said.index("Reject me") < said.index("Skip me")
    assert "You made 2 decisions. 1 still waits" in said
    assert statuses(machine) == {"Accept me": "active", "Reject me": "rejected", "Skip me": "proposed"}


def test_the_queue_is_cleared_without_changing_what_agents_are_told_and_comes_back(machine):
    propose(machine, "Use yarn")
    add(machine, "Run the migrations before seeding")
    add(machine, "Always run migrations before seeding")
    machine.call("consolidation/run")
    before, questions = statuses(machine), machine.call("review/queue")
    assert "Cleared 2 questions" in machine.run("review", "reject", "--all").stdout
    assert (statuses(machine), machine.call("review/queue")) == (before | {"Use yarn": "rejected"}, [])

    machine.run("review", "undo")
    assert statuses(machine) == before
    assert [each["revision"] for each in machine.call("review/queue")] == [each["revision"] for each in questions]
    assert "nothing to undo" in machine.run("review", "undo", status=1).stderr
    assert "or --all" in machine.run("review", "reject", status=2).stderr


def test_undoing_overwrites_no_later_change_and_brings_back_nothing_forgotten(machine):
    changed, forgotten = add(machine, "Use yarn"), add(machine, "Use tabs")
    machine.call("bulk/retire", lessons=[changed, forgotten])
    machine.call("lessons/restore", lesson=changed)
    machine.call("data/forget", lessons=[forgotten])
    undone = machine.call("review/undo")
    assert undone["lessons"] == [] and "has been changed since" in undone["refusals"][0]
    assert statuses(machine) == {"Use yarn": "active"}
    with pytest.raises(ReflectdError, match="nothing to undo"):
        machine.call("review/undo")


def test_a_decision_that_changes_nothing_does_not_hide_the_one_before(machine):
    lesson = add(machine, "Use yarn")
    for _ in range(2):
        machine.call("review/decide", lessons=[lesson], accept=False)
    assert "Undone" in machine.run("review", "undo").stdout
    assert statuses(machine) == {"Use yarn": "active"}
