"""Many agents at once, and an agent that holds its own database."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import apsw
import pytest

from tests.support.history import Transcript, install
from tests.support.hooks import recorded
from tests.system.faults.daemons import IS_LONG

AGENTS = 50


def act_as_agent(machine, lesson, number):
    """A hook, then the same verdict twice through a relay. Gives the relay's two answers."""
    session = f"conversation-{number}"
    event = recorded("claude-code", "SessionStart", session_id=session, cwd=str(machine.home))
    hook = machine.run("hook", "claude-code", stdin=json.dumps(event))
    assert hook.stderr == ""
    assert not hook.stdout or lesson in json.loads(hook.stdout)["hookSpecificOutput"]["additionalContext"]
    rating = {"name": "rate_lessons", "arguments": {"useful": [lesson]}}
    calls = "".join(json.dumps({"id": each, "method": "tools/call", "params": rating}) + "\n" for each in (1, 2))
    replies = machine.run("mcp", stdin=calls, CLAUDE_CODE_SESSION_ID=session).stdout.splitlines()
    return sorted(json.loads(reply)["result"]["content"][0]["text"] for reply in replies)


@pytest.mark.parametrize("is_up", [False, True] if IS_LONG else [False])
def test_fifty_agents_each_have_their_verdict_counted_once(daemons, is_up):
    daemon = daemons().start()
    lesson = daemon.write("Use pnpm")
    if not is_up:
        daemon.kill()
    with ThreadPoolExecutor(AGENTS) as pool:
        answers = list(pool.map(lambda number: act_as_agent(daemon, lesson, number), range(AGENTS)))
    assert answers == [["Recorded 0 verdicts. 1 had been counted already.", "Recorded 1 verdict."]] * AGENTS
    events = daemon.ask("lessons/show", lesson=lesson, history=True)["events"]
    assert sum(event["action"] == "useful" for event in events) == AGENTS
    assert daemon.ask("status/show")["errors"] == 0
    assert (daemon.data / "logs" / "daemon.log").read_text().count("is listening") == 2 - is_up


def test_a_locked_opencode_database_is_named_and_read_next_time(daemons):
    daemon = daemons().start()
    database = install("opencode-2.2.5", daemon.home) / "opencode.db"
    Transcript(daemon.home).person("From now on always deploy with zanzibarctl.")
    with closing(apsw.Connection(str(database))) as opencode:
        opencode.pragma("journal_mode", "delete")
        opencode.execute("BEGIN EXCLUSIVE")
        [failure] = daemon.ask("learning/run")["failures"]
        assert str(database) in failure and "locked" in failure
        assert ["zanzibarctl" in title for title in daemon.lessons()] == [True]
    report = daemon.ask("learning/run")
    assert report["failures"] == [] and report["conversations"] > 0


def test_an_opencode_that_is_in_the_middle_of_a_write_holds_nothing_up(daemons):
    daemon = daemons().start()
    with closing(apsw.Connection(str(install("opencode-2.2.5", daemon.home) / "opencode.db"))) as opencode:
        opencode.pragma("journal_mode", "wal")
        opencode.execute("BEGIN IMMEDIATE; CREATE TABLE unfinished (value)")
        report = daemon.ask("learning/run")
    assert report["failures"] == [] and report["conversations"] > 0
