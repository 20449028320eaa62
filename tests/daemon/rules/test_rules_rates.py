"""The rules' aims, held on everyday talk. The cases and their labels are model-written."""

import json
from pathlib import Path

from reflectd.daemon.rules import extract
from tests.support.turns import agent, command, person

CASES = [json.loads(line) for line in (Path(__file__).parents[2] / "fixtures/phrasings.jsonl").read_text().splitlines()]


def states(case):
    if "failed" in case:
        turns = [command(case["failed"], case["output"], 1), command(case["worked"])]
    else:
        turns = [person(case["person"]) if "person" in case else agent(case["agent"])]
    return {found.state for found in extract(turns)}


def share(outcomes):
    return sum(outcomes) / len(outcomes)


def test_nearly_all_that_becomes_active_is_durable():
    assert share([case["durable"] for case in CASES if "active" in states(case)]) >= 0.95


def test_most_durable_lessons_are_found():
    assert share([bool(states(case)) for case in CASES if case["durable"]]) >= 0.8


def test_little_task_talk_reaches_the_review_queue():
    assert share([bool(states(case)) for case in CASES if not case["durable"]]) <= 0.2
