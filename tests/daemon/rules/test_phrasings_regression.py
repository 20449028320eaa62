"""A regression test on everyday talk, which was in view when the rules were written. All of it is model-written."""

import json
from pathlib import Path

from reflectd.daemon.rules.cues import cue_strength
from tests.support.learning import rules_in

CASES = [json.loads(line) for line in (Path(__file__).parents[2] / "fixtures/phrasings.jsonl").read_text().splitlines()]


def states(case):
    return {state for state, _ in rules_in(case["person"])}


def share(outcomes):
    return sum(outcomes) / len(outcomes)


def test_nearly_all_that_becomes_active_is_durable():
    assert share([case["durable"] for case in CASES if "active" in states(case)]) >= 0.95


def test_most_durable_lessons_are_found_or_have_the_agent_asked():
    assert share([bool(states(case) or cue_strength(case["person"])) for case in CASES if case["durable"]]) >= 0.8


def test_little_task_talk_reaches_the_review_queue():
    assert share([bool(states(case)) for case in CASES if not case["durable"]]) <= 0.1
