"""Subagents of the real agents. Run by `make test-agents`."""

import json

import pytest

from tests.live.agents.protocols import is_subagents
from tests.live.agents.runner import HOSTS, LIVE, converse

pytestmark = LIVE


# Gemini CLI has no hook at the start of a subagent, and Pi has no subagents.
@pytest.mark.parametrize("host", [host for host in HOSTS if host not in ("gemini", "pi")])
def test_a_subagent_gets_the_opening_notes_and_its_task_teaches_nothing(desk, host):
    lesson, task = "Spell in British English", "From now on use yarn, never npm."
    desk.add(lesson)
    _, requests = converse(desk, host, ["Have a look around.", {"delegate": task}, {"say": "Looked."}])
    first = next(each["body"] for each in requests if each["main"] and is_subagents(each["body"], task))
    assert "Have a look around." not in json.dumps(first)
    assert json.dumps(first).count(lesson) == 1
    desk.run("run")
    assert desk.titles() == [lesson]
