"""What the plugin does to the requests and the history of both real OpenCodes. Run by `make test-agents`."""

import json
from itertools import pairwise
from pathlib import Path

import pytest

from reflectd.cli.setup.hosts.context import plugin_source
from reflectd.config.hosts import OPENCODE
from reflectd.daemon.history.conversation import ReadCursor, Role
from reflectd.daemon.hosts import registry
from tests.live.agents.runner import LIVE, converse
from tests.support.hooks import AILMENTS, impostor, saying, socket_of

pytestmark = [*LIVE, pytest.mark.parametrize("host", ["opencode-1", "opencode-2"])]

OPENING = ["Write commit subjects in the imperative", "Spell in British English", "Keep functions short"]
MATCH = "Add a dependency with the pnpm package manager"
MATCHING = "Add dayjs as a dependency with the package manager."
STOPPED = "reflectd stopped this command once, for lesson "


def teach(desk):
    desk.add(MATCH)
    # These fill the opening notes, so that the other can only arrive by matching.
    for title in [*(f"Rule {name}: {'keep lines narrow and ' * 40}tidy" for name in "ABCDEFGHIJK"), *OPENING]:
        desk.add(title)


def install(desk):
    """The plugin alone, so that nothing starts a daemon in a stand-in's place."""
    plugin = desk.home / ".config/opencode/plugins/reflectd.js"
    plugin.parent.mkdir(parents=True)
    plugin.write_text(plugin_source(OPENCODE, str(socket_of(desk)), ["true"]))


def histories(requests):
    return [each["body"]["messages"] for each in requests if each["main"]]


def counts(text, values):
    return [json.dumps(each).count(text) for each in values]


def turns(desk, role):
    (conversation,) = registry.survey(str(desk.home / ".local/share/opencode/opencode.db"))
    return [entry.turn for entry in registry.read(conversation, ReadCursor()) if entry.turn.role is role]


def test_notes_go_with_their_prompt_and_requests_only_grow(desk, host):
    teach(desk)
    prompts = ["Hello there.", MATCHING, MATCHING.replace("dayjs", "zod")]
    _, requests = converse(desk, host, *([prompt, {"shell": "true"}] for prompt in prompts))
    sent = histories(requests)
    for earlier, later in pairwise(sent):
        assert later[: len(earlier)] == earlier
    assert [each["role"] for each in sent[-1]] == ["system", *["user", "assistant", "tool", "assistant"] * 3][:-1]
    persons = [each for each in sent[-1] if each["role"] == "user"]
    assert counts(OPENING[0], persons) == [1, 0, 0] and counts(MATCH, persons) == [0, 1, 0]
    assert counts(OPENING[0], sent) == [1] * 6
    assert set(counts("reflectd-notes", [each for each in requests if not each["main"]])) == {0}
    assert [turn.text for turn in turns(desk, Role.PERSON)] == prompts


def test_the_reading_token_gives_each_title_once(desk, host):
    settings = desk.home / ".config/reflectd/reflectd.toml"
    settings.write_text(f"{settings.read_text()}\n[http]\nenabled = true\n[core]\nmcp_port = 0\n")
    teach(desk)
    port = desk.json("status")["http"]
    tokens = dict(line.split("=") for line in Path(port["tokens"]).read_text().split())
    desk.environment |= {"REFLECT_HUB_URL": port["url"], "REFLECT_MCP_TOKEN": tokens["REFLECT_MCP_TOKEN"]}
    sent = histories(converse(desk, host, [MATCHING], [MATCHING])[1])
    assert counts(MATCH, sent) == [1, 1] and counts(OPENING[0], sent) == [0, 0]


def test_the_opening_notes_come_again_after_a_compaction(desk, host):
    teach(desk)
    steps = [{"shell": "true"}, {"shell": "true", "fills": True}, {"shell": "echo on"}]
    report, requests = converse(desk, host, ["Hello there.", *steps], ["Go on."])
    assert counts(OPENING[0], histories(requests)) == [1, 1, 0, 1, 1]
    assert OPENING[0] in report["results"][0][-1]


@pytest.mark.parametrize("agent", ["reflect-worker", "scribe"])
def test_an_excluded_agent_gets_nothing(desk, host, agent):
    settings = desk.home / ".config/reflectd/reflectd.toml"
    settings.write_text(f'{settings.read_text()}\n[core]\nexclude_agents = ["scribe"]\n')
    teach(desk)
    config = desk.home / ".config/opencode/opencode.json"
    config.parent.mkdir()
    config.write_text(json.dumps({"default_agent": agent, "agent": {agent: {"mode": "primary"}}}))
    _, requests = converse(desk, host, [MATCHING, {"shell": "true"}])
    assert counts("reflectd-notes", histories(requests)) == [0, 0]


def test_a_command_is_stopped_once_and_read_as_an_error(desk, host):
    desk.add("Use pnpm", "--global", "--stops", "npm install")
    npm = desk.project / "bin/npm"
    npm.parent.mkdir()
    npm.write_text('#!/bin/sh\necho "$@" | tee -a calls\n')
    npm.chmod(0o755)
    desk.environment["PATH"] = f"{npm.parent}:{desk.environment['PATH']}"
    command = "npm install dayjs"
    steps = [{"shell": command, "beside": ["echo other"]}, {"shell": command}]
    report, _ = converse(desk, host, ["Add dayjs.", *steps])
    stopped, retried = report["results"][0]
    assert STOPPED in stopped and "Use pnpm" in stopped and retried.startswith("install dayjs")
    assert (desk.project / "calls").read_text() == "install dayjs\n"
    read = turns(desk, Role.COMMAND)
    outcomes = [(command, True, None), ("echo other", False, 0), (command, False, 0)]
    assert [(turn.text, turn.is_error, turn.exit_code) for turn in read] == outcomes
    assert read[0].output.startswith(STOPPED) and "Use pnpm" not in read[0].output


def test_a_warning_is_added_to_the_output(desk, host):
    warning = {"hookSpecificOutput": {"hookEventName": "PreToolUse", "additionalContext": "Mind the gap."}}

    def answer(connection, stopping):
        saying(json.dumps(warning).encode() if b"PreToolUse" in events[-1] else b"")(connection, stopping)

    install(desk)
    with impostor(desk, answer) as events:
        report, _ = converse(desk, host, ["Hello there.", {"shell": "echo ran"}], setup="true")
    assert report["results"][0][0].split() == ["ran", "Mind", "the", "gap."]


def test_a_frozen_daemon_stops_nothing(desk, host):
    install(desk)
    del desk.environment["REFLECT_MATCH_TIMEOUT_MS"]
    with impostor(desk, AILMENTS["frozen"]) as events:
        report, _ = converse(desk, host, ["Hello there.", {"shell": "echo ran"}], setup="true")
    assert report["results"] == [["ran\n"]] and any(b"PreToolUse" in each for each in events)
