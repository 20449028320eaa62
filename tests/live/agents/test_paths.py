"""Lessons that hold under one path, in the real agents. Run by `make test-agents`."""

import json

import pytest

from tests.live.agents.runner import HOSTS, LIVE, converse

pytestmark = LIVE


@pytest.mark.parametrize("host", HOSTS)
def test_a_lesson_arrives_when_the_agent_first_uses_a_file_under_its_path(desk, host):
    lesson = "Name files in snake_case"
    files = [desk.project / "packages" / package / "app.py" for package in ("web", "api")]
    for file in files:
        file.parent.mkdir(parents=True)
        file.write_text("print()\n")
    desk.add(lesson, "--project", desk.project, "--only-path", "packages/api")
    _, requests = converse(desk, host, ["Have a look.", *({"read": str(file)} for file in files), {"say": "Done."}])
    assert [json.dumps(each["body"]).count(lesson) for each in requests if each["main"]] == [0, 0, 1]
