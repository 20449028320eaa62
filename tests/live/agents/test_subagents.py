"""Subagents of the four real agents. Run by `make test-agents`."""

import json

import pytest

from tests.live.agents.more_steps import AGENTS, converse, is_subagents
from tests.live.agents.test_real_agents import HOSTS, Workstation

pytestmark = [pytest.mark.skipif(not AGENTS, reason="run by `make test-agents`"), pytest.mark.timeout(600)]


@pytest.fixture
def desk(tmp_path):
    machine = Workstation(tmp_path, "desk")
    yield machine
    machine.run("down")


@pytest.mark.parametrize("host", HOSTS)
def test_a_subagent_gets_the_opening_notes_and_its_task_teaches_nothing(desk, host):
    lesson, task = "Spell in British English", "From now on use yarn, never npm."
    desk.add(lesson)
    _, requests = converse(desk, host, ["Have a look around.", {"delegate": task}, {"say": "Looked."}])
    first = next(each["body"] for each in requests if each["main"] and is_subagents(each["body"], task))
    assert "Have a look around." not in json.dumps(first)
    assert json.dumps(first).count(lesson) == 1
    desk.run("run")
    assert desk.titles() == [lesson]
