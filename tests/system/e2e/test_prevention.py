"""Stops and their proof, through the real command and a real daemon."""

import json
import time

import pytest

from tests.support.clients import call_tool, post
from tests.support.exchange import lines, write
from tests.support.history import START, Transcript, git, repository
from tests.support.hooks import AILMENTS, impostor, recorded, saying

STAT = ("git show HEAD --no-stat", "fatal: unrecognized argument: --no-stat", 128)
TITLE = "Never pass --no-stat to `git show`"


@pytest.fixture
def app(machine):
    return repository(machine.home / "app", "git@example.com:acme/app.git")


def told(machine, directory, name, session="s", host="claude-code", **fields):
    event = {"hook_event_name": name, "session_id": session, "cwd": str(directory), **fields}
    return (post(machine, f"/hook/{host}", event)[1] or {}).get("hookSpecificOutput", {})


def reason(machine, directory, line, session="s"):
    said = told(machine, directory, "PreToolUse", session, tool_name="Bash", tool_input={"command": line})
    return said.get("permissionDecisionReason", "")


def counts(machine, *options):
    impact = machine.json("impact", *options)
    return impact["stopped"], impact["heeded"], impact["overridden"]


def before_command(host, line):
    return json.dumps(
        recorded(host, "PostToolUse" if host == "codex" else "PreToolUse")
        | {"hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {"command": line}}
    )


@pytest.mark.parametrize("host", ["claude-code", "codex"])
def test_the_hook_denies_once_in_the_hosts_own_form(machine, host):
    lesson = machine.add("The lock file is pnpm's", "--global", "--stops", "npm install", "--stops", "yarn")
    assert machine.json("show", lesson)["stops"] == ["npm install", "yarn"]
    event = before_command(host, "cd web && npm install zod")
    # On a busy machine the hook may give up, and that stop is taken back.
    printed = next(filter(None, (machine.run("hook", host, stdin=event).stdout for _ in range(20))))
    [output] = json.loads(printed).values()
    assert output.keys() == {"hookEventName", "permissionDecision", "permissionDecisionReason"}
    assert output["permissionDecision"] == "deny" and lesson in output["permissionDecisionReason"]
    assert machine.run("hook", host, stdin=event).stdout == ""


@pytest.mark.parametrize(
    "said",
    [
        {"permissionDecision": "deny", "permissionDecisionReason": "Because"},
        {"permissionDecision": "deny"},
        {"permissionDecision": "allow", "updatedInput": {"command": "true"}},
        "frozen",
        "binary",
    ],
    ids=str,
)
def test_a_daemon_that_is_unwell_neither_stops_nor_approves(machine, said):
    whole = {"hookSpecificOutput": {"hookEventName": "PreToolUse", **said}} if isinstance(said, dict) else None
    with impostor(machine, saying(json.dumps(whole).encode()) if whole else AILMENTS[said]):
        event = before_command("claude-code", "npm install")
        assert machine.run("hook", "claude-code", stdin=event, deadline=said == "frozen").stdout == ""


def test_a_stop_and_its_outcome_count_once_whether_seen_live_or_in_the_transcript(machine, app):
    for number in range(2):
        Transcript(machine.home, app, at=START + 60 * number).command(*STAT)
    said = machine.run("up", "--offline", "--yes").stdout
    assert "1 mistake was repeated 1 time" in said
    [lesson] = machine.json("list")

    watched, unwatched = (Transcript(machine.home, app, at=time.time()) for _ in range(2))
    denial = reason(machine, app, STAT[0], watched.id)
    assert TITLE in denial and not reason(machine, app, "git show HEAD", watched.id)
    for transcript, later in ((watched, ("git show HEAD",)), (unwatched, STAT)):
        transcript.start(STAT[0])
        result = {"type": "tool_result", "tool_use_id": transcript.call_id, "is_error": True}
        transcript.row("user", [result | {"content": f"PreToolUse:Bash hook error: {denial}"}]).command(*later)
    unwatched.fork(machine.home)
    for again in ([], ["--again"]):
        machine.run("run", *again)
        assert counts(machine) == (2, 1, 1)
    assert machine.titles("--all") == [TITLE]
    impact = machine.json("impact")
    [repeat] = impact["repeats"]
    assert (repeat["what"], repeat["conversations"], repeat["lesson"]) == (TITLE, 3, lesson["id"])
    assert (repeat["proposal"], repeat["project"], repeat["first_day"]) == (None, "app", "2026-03-02")
    assert [(day["repeated"], day["stopped"]) for day in impact["by_day"]] == [(1, 0), (1, 2)]
    assert "2 commands stopped: 1 heeded, 1 run anyway" in machine.run("status").stdout
    machine.add("Unrelated", "--project", other := repository(machine.home / "other"))
    assert counts(machine, "--project", other) == (0, 0, 0) and counts(machine, "--days", "2") == (2, 1, 1)

    shown = machine.run("show", lesson["id"]).stdout
    assert "git show --no-stat  armed" in shown and "failed, failed, failed" in shown
    assert "Claude Code conversation" in shown and watched.path.parent.name in shown
    assert f"cd {app} && claude --resume " in shown


def test_a_mistake_that_recurs_despite_its_lesson_counts_once(machine, app):
    for number in range(2):
        Transcript(machine.home, app, at=START + 60 * number).command(*STAT).person("Always sign off your commits.")
    machine.run("run")
    failure = {"tool_name": "Bash", "tool_input": {"command": STAT[0]}, "error": STAT[1]}
    briefed, late, read_only = (Transcript(machine.home, app, at=time.time() + 30) for _ in range(3))
    for each in (briefed, read_only):
        assert TITLE in told(machine, app, "SessionStart", each.id)["additionalContext"]
    for each in (briefed, late):
        told(machine, app, "PostToolUseFailure", each.id, **failure)
        told(machine, app, "UserPromptSubmit", each.id, prompt="Always sign off your commits.")
    for each in (briefed, late, read_only):
        each.command(*STAT).person("Always sign off your commits.")
        each.at += 10
    machine.run("run")
    effects = {each["title"]: each["recurred"] for each in machine.json("impact")["lessons"]}
    assert effects == {TITLE: 2, "Sign off your commits": 2}


def test_what_recurs_without_a_lesson_is_shown(machine, app):
    for number in range(2):
        talk = Transcript(machine.home, app, at=START + 60 * number)
        talk.command("shipctl deploy", "error: the fleet is locked", 1).command("shipctl deploy --force", "Done")
    machine.run("run")
    [repeat] = machine.json("impact")["repeats"]
    assert repeat["lesson"] is None and "with no active lesson" in machine.run("impact").stdout


@pytest.mark.parametrize("host", ["claude-code", "codex"])
def test_a_subagent_gets_the_opening_notes_that_its_parent_had(machine, app, host):
    lesson = machine.add("Use pnpm")
    assert lesson in told(machine, app, "SessionStart", host=host)["additionalContext"]
    said = told(machine, app, "SubagentStart", host=host, agent_id="a1", agent_type="Explore")
    assert said["hookEventName"] == "SubagentStart" and lesson in said["additionalContext"]


def test_a_pause_stops_reading_notes_and_stops_and_outlasts_a_restart(machine, app):
    machine.add("Use pnpm, never npm")
    Transcript(machine.home, app).person("Always sign off your commits.")
    assert "such as 30m" in machine.run("pause", "--for", "soon", status=2).stderr
    assert machine.json("pause", "--for", "1h 30m")["until"]
    machine.run("down")
    assert not reason(machine, app, "npm i") and not told(machine, app, "SessionStart")
    assert not told(machine, app, "UserPromptSubmit", prompt="From now on use bun, never yarn.")
    assert post(machine, "/match", {"query": "use pnpm never npm"})[1]["pointers"] == []
    assert call_tool(machine, "search_lessons", query="pnpm")[1]
    assert "reflectd resume" in machine.run("run", status=1).stderr and "Paused" in machine.run("status").stdout
    machine.run("resume")
    machine.run("run")
    assert reason(machine, app, "npm i") and machine.titles() == ["Sign off your commits", "Use pnpm, never npm"]


def test_stops_are_checked_and_only_suggested_by_an_import_or_an_agent(machine, app):
    assert "one command" in machine.run("add", "X", "--global", "--stops", "a && b", status=1).stderr
    row = {"title": "Use pnpm, never npm", "stops": ["npm install"], "provenance": {"method": "person"}}
    machine.run("import", write(machine.home / "in.jsonl", lines(row)))
    call_tool(machine, "add_lesson", directory=app, title="Install with uv", stops=["pip install"])
    assert sorted(each["stops"] for each in machine.json("list")) == [["npm install"], ["pip install"]]
    assert not reason(machine, app, "npm install; pip install x")


def test_a_lesson_whose_script_has_gone_is_withheld_until_it_is_accepted(machine, app):
    write(app / "scripts/seed.sh", "true")
    git(app, "add", ".")
    Transcript(machine.home, app).person("Always run scripts/seed.sh before the tests.")
    machine.run("run")
    assert told(machine, app, "SessionStart", "before") and machine.json("review") == []
    (app / "scripts/seed.sh").unlink()
    assert not told(machine, app, "SessionStart", "after")
    [question] = machine.json("review")
    assert (question["review"], question["missing"]) == ("missing_file", "scripts/seed.sh")
    machine.run("review", "accept", question["id"])
    assert told(machine, app, "SessionStart", "accepted") and machine.json("review") == []
