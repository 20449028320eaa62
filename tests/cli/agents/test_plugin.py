import contextlib
import json
import shutil
import subprocess
from pathlib import Path

import pytest

from reflectd.cli.setup.hosts.context import plugin_source
from reflectd.config.hosts import OPENCODE
from tests.support.exchange import lines, write
from tests.support.hooks import AILMENTS, impostor, saying, socket_of
from tests.support.machines import COMMAND, eventually

pytestmark = pytest.mark.skipif(not shutil.which("node"), reason="the plugin needs Node.js to run")
generations = pytest.mark.parametrize("generation", ["1", "2"])

DEPENDENCIES = "Add a dependency with the pnpm package manager"
DATABASE = "When the psql connection to the server is refused, start it with make db"
NOTES = json.dumps({"hookSpecificOutput": {"additionalContext": "notes"}}).encode()


def play(machine, generation, steps, agent="build", **environment):
    plugin = machine.home / "reflectd.mjs"
    plugin.write_text(plugin_source(OPENCODE, str(socket_of(machine)), [COMMAND]))
    command = ["node", Path(__file__).with_name("opencode.mjs"), plugin, generation, agent, *steps.split()]
    environment = machine.environment | {"REFLECT_MATCH_TIMEOUT_MS": "20000"} | environment
    return json.loads(subprocess.check_output(command, cwd=machine.home, env=environment, timeout=60))


def events(requests):
    return [json.loads(each.split(b"\r\n\r\n")[1]) for each in requests]


def names(requests):
    return [f"{each['hook_event_name']} {each.get('source', '')}".strip() for each in events(requests)]


def before_commands(machine, **output):
    """A stand-in that answers `output` before a command, and nothing to other events."""
    reply = json.dumps({"hookSpecificOutput": {"hookEventName": "PreToolUse", **output}}).encode()
    return answering(machine, lambda name, _: saying(reply if name == "PreToolUse" else b""))


@contextlib.contextmanager
def answering(machine, choose):
    """A stand-in whose answer is chosen by the event's name, and by how many such events have come."""

    def answer(connection, stopping):
        seen = [each["hook_event_name"] for each in events(requests)]
        choose(seen[-1], seen.count(seen[-1]))(connection, stopping)

    with impostor(machine, answer) as requests:
        yield requests


@generations
def test_notes_are_stored_with_their_prompt_and_come_again_after_a_compaction(machine, generation):
    machine.add(DEPENDENCIES)
    first = play(machine, generation, "prompt request title prompt request end")
    assert [each.count(DEPENDENCIES) for each in first] == [0, 1, 0, 0, 1, 0]
    resumed = play(machine, generation, "prompt request compact request prompt request compact succeed succeed")
    assert resumed[1] == first[1]
    assert [each.count(DEPENDENCIES) for each in resumed[3:]] == [0, 0, 1, 0, 1, 0]


@generations
def test_a_failed_command_is_followed_by_its_fix(machine, generation):
    # These fill the opening notes, so that the fix can only arrive by matching.
    rules = ({"title": f"{n} {'keep functions short ' * 40}", "pinned": True} for n in range(12))
    machine.run("import", write(machine.home / "rules.jsonl", lines({"title": DATABASE}, *rules)))
    assert [DATABASE in each for each in play(machine, generation, "succeed fail fail")] == [False, True, False]


def test_opencode_1_announces_calls(machine):
    with impostor(machine, saying(NOTES)) as requests:
        play(machine, "1", "prompt rate compact end", REFLECT_PROJECT="shop")
    assert names(requests) == ["SessionStart startup", "UserPromptSubmit", "PreToolUse", "PreCompact", "SessionEnd"]
    assert {each["project"] for each in events(requests)} == {"shop"}


def test_a_summary_that_opencode_2_does_not_use_is_no_compaction(machine):
    with impostor(machine, saying(NOTES)) as requests:
        play(machine, "2", "prompt summarise prompt")
    assert names(requests) == ["SessionStart startup", "UserPromptSubmit", "UserPromptSubmit"]


@generations
@pytest.mark.parametrize(("agent", "agent_id"), [("build", None), ("general", "ses_1")])
def test_a_subagent_is_named_as_one(machine, generation, agent, agent_id):
    with impostor(machine, saying(NOTES)) as requests:
        play(machine, generation, "prompt succeed", agent)
    assert {(each["agent_type"], each.get("agent_id")) for each in events(requests)} == {(agent, agent_id)}


@generations
def test_a_denial_stops_the_command_which_is_then_not_reported(machine, generation):
    with before_commands(machine, permissionDecision="deny", permissionDecisionReason="Use make db.") as requests:
        assert play(machine, generation, "fail") == ["thrown: Use make db."]
    (event,) = events(requests)
    assert (event["tool_name"], event["tool_input"]) == ("Bash", {"command": "psql -c 'select 1'"})


@generations
def test_a_warning_follows_the_output(machine, generation):
    with before_commands(machine, additionalContext="Use make db."):
        assert play(machine, generation, "succeed fail") == ["Use make db."] * 2


@generations
@pytest.mark.parametrize(
    "output",
    [
        {"permissionDecision": "deny"},
        {"permissionDecision": "deny", "permissionDecisionReason": ""},
        {"permissionDecision": "deny", "permissionDecisionReason": ["No."]},
        {"permissionDecision": "deny", "permissionDecisionReason": "No.", "hookEventName": "Stop"},
        {"permissionDecision": "ask", "permissionDecisionReason": "No."},
        {"permissionDecision": "allow", "updatedInput": {"command": "true"}},
    ],
)
def test_nothing_else_stops_or_changes_a_command(machine, generation, output):
    with before_commands(machine, **output) as requests:
        assert play(machine, generation, "succeed") == [""]
    assert events(requests)[-1]["tool_input"] == {"command": "psql -c 'select 1'"}


@generations
@pytest.mark.parametrize(
    "how", [{"agent": "reflect-worker"}, {"REFLECTD_WORKER": "1"}, {"REFLECT_PLUGIN_DISABLED": "1"}]
)
def test_it_stays_out_of_workers_and_when_disabled(machine, generation, how):
    with impostor(machine, saying(NOTES)) as requests:
        assert not any(play(machine, generation, "prompt request fail compact end", **how))
    assert requests == []


@generations
@pytest.mark.parametrize("ailment", AILMENTS)
def test_it_fails_open(machine, generation, ailment):
    with impostor(machine, AILMENTS[ailment]):
        assert not any(play(machine, generation, "prompt request fail", REFLECT_MATCH_TIMEOUT_MS="100"))


@pytest.mark.parametrize("ailment", ["frozen", "hanging up", "an error page"])
def test_a_start_is_sent_until_it_is_answered_and_does_not_hold_back_the_prompt(machine, ailment):
    def choose(name, count):
        return AILMENTS[ailment] if (name, count) == ("SessionStart", 1) else saying(b"")

    with answering(machine, choose) as requests:
        play(machine, "2", "prompt prompt prompt", REFLECT_MATCH_TIMEOUT_MS="2000")
    assert names(requests) == ["SessionStart startup", "UserPromptSubmit"] * 2 + ["UserPromptSubmit"]


@generations
def test_a_compaction_that_the_daemon_missed_is_told_at_the_next_start(machine, generation):
    with answering(
        machine, lambda name, _: AILMENTS["hanging up"] if name == "PreCompact" else saying(b"")
    ) as requests:
        play(machine, generation, "compact prompt")
    assert names(requests) == ["PreCompact", "SessionStart compact", "UserPromptSubmit"]


def test_the_time_that_opencode_is_busy_does_not_count(machine):
    with impostor(machine, saying(NOTES)):
        assert play(machine, "2", "promptWhileBusy request", REFLECT_MATCH_TIMEOUT_MS="1000")[1] == "notes\n\nnotes"


def test_it_starts_an_absent_daemon(machine):
    assert not any(play(machine, "2", "prompt request"))
    eventually(lambda: machine.pid and not (machine.data / "autostart").exists())


@generations
@pytest.mark.parametrize("token", ["REFLECT_MCP_TOKEN", "REFLECT_MCP_WORKER_TOKEN"])
def test_a_url_and_either_token_mean_the_port(machines, generation, token):
    desk, container = machines("desk", http={"enabled": True}, core={"mcp_port": 0}), machines("container")
    desk.add(DEPENDENCIES)
    port = desk.json("status")["http"]
    tokens = dict(line.split("=") for line in Path(port["tokens"]).read_text().split())
    url = {"REFLECT_HUB_URL": f"{port['url']}/mcp"}
    for _ in ("new", "resumed in another process"):
        given = play(container, generation, "prompt request prompt request", **url, **{token: tokens[token]})
        assert [each.count(DEPENDENCIES) for each in given] == [0, 1, 0, 1]
    (container.home / "history.json").unlink()
    assert not any(play(container, generation, "prompt request fail", **url, **{token: "wrong"}))
    assert container.pid is None
