import json
import shutil
import subprocess
from importlib.resources import files
from pathlib import Path

import pytest

from tests.support.hooks import AILMENTS, impostor, saying, socket_of
from tests.support.machines import COMMAND, eventually

pytestmark = pytest.mark.skipif(not shutil.which("node"), reason="the plugin needs Node.js to run")
generations = pytest.mark.parametrize("generation", ["1", "2"])

DEPENDENCIES = "Add a dependency with the pnpm package manager"
DATABASE = "When the psql connection to the server is refused, start it with make db"
NOTES = json.dumps({"hookSpecificOutput": {"additionalContext": "notes"}}).encode()


def play(machine, generation, steps, agent="build", **environment):
    source = files("reflectd.cli.agents").joinpath("reflectd.js").read_text()
    source = source.replace('"__REFLECTD_SOCKET__"', json.dumps(str(socket_of(machine))))
    plugin = machine.home / "reflectd.mjs"
    plugin.write_text(source.replace('"__REFLECTD_COMMAND__"', json.dumps([COMMAND])))
    command = ["node", Path(__file__).with_name("opencode.mjs"), plugin, generation, agent, *steps.split()]
    environment = machine.environment | {"REFLECT_MATCH_TIMEOUT_MS": "20000"} | environment
    return json.loads(subprocess.check_output(command, cwd=machine.home, env=environment, timeout=60))


def events(requests):
    return [json.loads(each.split(b"\r\n\r\n")[1]) for each in requests]


@generations
def test_notes_stay_for_every_request_and_outlast_compaction_and_resuming(machine, generation):
    machine.add(DEPENDENCIES)
    for _ in ("new", "resumed in another process"):
        given = play(machine, generation, "prompt request request prompt request compact request end")
        assert [each.count(DEPENDENCIES) for each in given] == [0, 1, 1, 0, 1, 0, 1, 0]


@generations
def test_a_failed_command_is_followed_by_its_fix(machine, generation):
    machine.add(DATABASE)
    assert [DATABASE in each for each in play(machine, generation, "succeed fail fail")] == [False, True, False]


def test_opencode_1_announces_calls_and_keeps_notes_out_of_titles(machine):
    with impostor(machine, saying(NOTES)) as requests:
        assert play(machine, "1", "prompt title request rate compact end", REFLECT_PROJECT="shop")[1] == ""
    names = ["SessionStart", "UserPromptSubmit", "PreToolUse", "PreCompact", "SessionEnd"]
    assert [(each["hook_event_name"], each["project"]) for each in events(requests)] == [(n, "shop") for n in names]


@generations
@pytest.mark.parametrize(
    "how", [{"agent": "reflect-worker"}, {"REFLECTD_WORKER": "1"}, {"REFLECT_PLUGIN_DISABLED": "1"}]
)
def test_it_stays_out_of_workers_and_when_disabled(machine, generation, how):
    with impostor(machine, saying(NOTES)) as requests:
        assert not any(play(machine, generation, "prompt request fail compact end", **how))
    assert requests == []


@pytest.mark.parametrize("ailment", AILMENTS)
def test_it_fails_open(machine, ailment):
    with impostor(machine, AILMENTS[ailment]):
        assert not any(play(machine, "2", "prompt request fail", REFLECT_MATCH_TIMEOUT_MS="100"))


def test_notes_that_miss_the_time_limit_go_with_a_later_request(machine):
    def answer_after_the_next_step(connection, stopping):
        eventually(lambda: any(b"PostToolUseFailure" in each for each in requests))
        saying(NOTES)(connection, stopping)

    with impostor(machine, answer_after_the_next_step) as requests:
        given = play(machine, "2", "prompt request fail requestUntilGiven", REFLECT_MATCH_TIMEOUT_MS="100")
    assert given[1] == "" and given[3].startswith("notes")


def test_it_starts_an_absent_daemon(machine):
    assert not any(play(machine, "2", "prompt request"))
    eventually(lambda: machine.pid and not (machine.data / "autostart").exists())


@pytest.mark.parametrize("token", ["REFLECT_MCP_TOKEN", "REFLECT_MCP_WORKER_TOKEN"])
def test_a_url_and_either_token_mean_the_port(machines, token):
    desk, container = machines("desk", http={"enabled": True}, core={"mcp_port": 0}), machines("container")
    desk.add(DEPENDENCIES)
    port = desk.json("status")["http"]
    tokens = dict(line.split("=") for line in Path(port["tokens"]).read_text().split())
    url = {"REFLECT_HUB_URL": f"{port['url']}/mcp"}
    given = play(container, "2", "prompt request prompt request", **url, **{token: tokens[token]})
    assert [each.count(DEPENDENCIES) for each in given] == [0, 1, 0, 1]
    assert not any(play(container, "2", "prompt request fail", **url, **{token: "wrong"}))
    assert container.pid is None
