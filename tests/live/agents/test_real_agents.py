"""The real agents, connected by a plain `reflectd setup`, against a scripted model. Run by `make test-agents`."""

import json
import os
import signal
from itertools import pairwise

import pytest

from tests.live.agents.runner import HOSTS, LIVE, Workstation, converse
from tests.support.exchange import write
from tests.support.machines import eventually

REFUSING_PSQL = "#!/bin/sh\necho 'psql: error: connection to server on port 5432 refused' >&2\nexit 2\n"

pytestmark = LIVE


@pytest.fixture
def pair(tmp_path):
    desk, laptop = Workstation(tmp_path, "desk"), Workstation(tmp_path, "laptop")
    laptop.pair_with(desk)
    yield desk, laptop
    for machine in (desk, laptop):
        machine.run("down")


@pytest.mark.parametrize("host", HOSTS)
def test_lessons_reach_the_model_and_its_verdict_reaches_the_other_machine(pair, host):
    desk, laptop = pair
    advice = "Add a dependency with the pnpm package manager"
    fix = "When the psql connection to the server is refused, start it with make db"
    lesson = desk.add(advice)
    desk.add(fix)
    # These fill the opening notes, so that the other two can only arrive by matching.
    strongest = [f"Rule {name}: {'keep functions short and ' * 35}spell well" for name in "ABCDEFGHIJK"]
    for title in strongest:
        desk.add(title)
    (desk.project / "psql").write_text(REFUSING_PSQL)
    (desk.project / "psql").chmod(0o755)
    report, requests = desk.converse(
        host,
        [
            "Add dayjs as a dependency with the package manager.",
            {"shell": "./psql shop"},
            {"mcp": "rate_lessons", "args": {"useful": [lesson]}},
            {"say": "Added."},
        ],
        ["Now add zod as a dependency with the package manager."],
    )
    # The last request is from another process, which resumed the conversation.
    for title in (advice, *strongest[-3:]):
        assert [request.count(title) for request in requests] == [1] * len(requests), title
    assert [request.count(fix) for request in requests[:2]] == [0, 1]
    eventually(lambda: laptop.json("show", lesson)["strength"] == 40)

    # The verdict was filed under the agent's own conversation, so reporting it again changes nothing.
    desk.run("rate", lesson, "useful", "--session", report["session"])
    desk.run("run")
    desk.run("sync")
    assert laptop.json("show", lesson)["strength"] == 40
    assert laptop.titles() == sorted([advice, fix, *strongest])
    assert desk.json("status")["errors"] == 0


@pytest.mark.parametrize(("teacher", "pupil"), list(pairwise([*HOSTS, HOSTS[0]])))
def test_a_correction_typed_in_one_agent_is_injected_in_another(pair, teacher, pupil):
    desk, laptop = pair
    desk.converse(
        teacher,
        ["Add dayjs as a dependency.", {"shell": "echo npm install dayjs"}, {"say": "Added it with npm."}],
        ["No, never use npm in this repo. Always use pnpm to add dependencies."],
    )
    # Nothing asks for a run: the end of the conversation has it read.
    learned = eventually(lambda: [each for each in laptop.json("list") if "pnpm" in each["title"]], 90)
    _, requests = laptop.converse(pupil, ["Add zod as a dependency."])
    assert learned[0]["id"][:8] in requests[0] and "pnpm" in requests[0]


@pytest.mark.parametrize("host", HOSTS)
def test_a_rule_is_learned_at_its_prompt_and_a_correction_through_the_agent(pair, host):
    desk, laptop = pair
    rule, helpers = "Use pnpm, never npm", "Look for a helper in utils before you add one"
    report, requests = desk.converse(
        host,
        ["From now on use pnpm, never npm.", {"shell": "echo noted"}],
        [
            "hmm, why did you add a new helper? there is one in utils already",
            {"mcp": "add_lesson", "args": {"title": helpers, "body": "", "quote": "there is one in utils already"}},
            {"mcp": "add_lesson", "args": {"title": "Mirror the data", "body": "", "quote": "mirror the data nightly"}},
        ],
    )
    # Within the first turn, so no transcript can have been read for it. A slow daemon answers at the next event.
    assert "reflectd review reject" in requests[1]
    assert "as `quote`" not in requests[0] and "as `quote`" in requests[-1]
    assert ["(active)" in str(result) for result in report["results"][1]] == [True, False]
    eventually(lambda: laptop.titles() == [helpers, rule])
    desk.run("run")
    assert {each["title"]: each["strength"] for each in desk.json("list")} == {rule: 30, helpers: 30}


@pytest.mark.parametrize("host", HOSTS)
def test_the_agent_is_asked_once_it_has_got_round_a_failure(pair, host):
    desk, _ = pair
    _, requests = desk.converse(host, ["List the notes.", {"shell": "lsx notes"}, {"shell": "ls"}, {"say": "Listed."}])
    assert ["got round a failed command" in request for request in requests] == [False, False, True]


@pytest.mark.parametrize(("teacher", "pupil"), list(pairwise([*HOSTS, HOSTS[0]])))
def test_a_command_that_kept_failing_in_one_agent_is_stopped_once_in_another(pair, teacher, pupil):
    desk, laptop = pair
    mistake = {"shell": "git log --no-such-option"}
    for prompt in ("What changed last week?", "Who wrote the checkout form?"):
        desk.converse(teacher, [prompt, mistake, {"say": "That did not work."}])
    desk.run("run")
    [lesson] = eventually(lambda: laptop.json("list"))
    desk.run("sync")

    report, requests = laptop.converse(pupil, ["Summarise the history.", mistake, mistake, {"say": "Done."}])
    stopped, retried = map(str, report["results"][0])
    assert "unrecognized argument" in retried and "reflectd stopped" not in retried
    assert f"reflectd stopped this command once, for lesson {lesson['id'][:8]}" in stopped
    assert lesson["title"] in stopped and "run the same command again" in requests[1]

    # The transcript alone tells the same, and a stop is no failure to learn from.
    laptop.run("run")
    reader = Workstation(laptop.home.parent, "reader")
    try:
        reader.pair_with(laptop)
        reader.run("run", *{each["path"] for each in laptop.json("show", lesson["id"])["transcripts"].values()})
        for machine in (laptop, reader):
            impact = machine.json("impact")
            assert (impact["stopped"], impact["overridden"], machine.titles("--all")) == (1, 1, [lesson["title"]])
    finally:
        reader.run("down")


@pytest.mark.parametrize("host", ["copilot", "gemini", "pi"])
def test_a_frozen_daemon_stops_nothing(desk, host):
    converse(desk, host, ["Hello there."])
    del desk.environment["REFLECT_MATCH_TIMEOUT_MS"]
    os.kill(desk.pid, signal.SIGSTOP)
    try:
        report, _ = converse(desk, host, ["Hello again.", {"shell": "echo ran$((1 + 1))"}], setup="true")
    finally:
        os.kill(desk.pid, signal.SIGCONT)
    assert "ran2" in report["results"][0][0]


def test_copilot_handles_an_event_once_beside_a_repositorys_claude_code_hooks(desk):
    desk.add("Use pnpm", "--global", "--stops", "git stash")
    hook = [{"hooks": [{"type": "command", "command": "tee -a borrowed.log | reflectd hook claude-code"}]}]
    names = ("SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse")
    write(desk.project / ".claude/settings.json", json.dumps({"hooks": dict.fromkeys(names, hook)}))
    desk.environment["COPILOT_ALLOW_ALL"] = "true"  # trusts the repository's hooks
    stash = {"shell": "git stash"}
    report, requests = desk.converse("copilot", ["From now on use tabs, never spaces.", stash, stash])
    assert all(name in (desk.project / "borrowed.log").read_text() for name in names)
    assert ["reflectd stopped" in result for result in report["results"][0]] == [True, False]
    assert (requests[0].count("Use pnpm"), requests[-1].count("reflectd review reject")) == (1, 1)
    impact = desk.json("impact")
    assert (impact["stopped"], impact["overridden"]) == (1, 1)
