"""The daemon goes on serving when its socket, its settings or its database change under it."""

import os
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from reflectd.config.errors import ReflectdError
from tests.support.clients import call_tool
from tests.support.exchange import lines, write
from tests.support.extraction import NOTHING
from tests.support.history import Transcript
from tests.support.hooks import injected
from tests.support.machines import eventually
from tests.support.scripted_model import HANG, ScriptedModel


def test_a_removed_socket_comes_back(daemons):
    daemon = daemons().start()
    pid = daemon.pid
    for command in ("list", "doctor", "down"):
        shutil.rmtree(os.path.dirname(daemon.socket))
        assert daemon.pid == pid
        assert "ot running" not in daemon.run(command).stdout
    assert daemon.pid is None


def test_a_shell_with_another_state_directory_finds_the_daemon(machine):
    machine.environment |= {"XDG_DATA_HOME": str(machine.home), "XDG_CONFIG_HOME": str(machine.home)}
    del machine.environment["REFLECTD_HOME"]
    machine.add("Use pnpm")
    other = {"XDG_STATE_HOME": str(machine.home / "other")}
    assert machine.json("status", **other)["pid"] == machine.pid
    assert "Use pnpm" in injected(machine, "claude-code", "SessionStart", other)
    assert machine.json("down", **other)["stopped"]


def test_a_daemon_that_cannot_be_reached_is_named_at_once(daemons):
    daemon = daemons().start()
    os.kill(daemon.pid, signal.SIGSTOP)
    os.unlink(daemon.socket)
    with ThreadPoolExecutor() as pool:
        said = list(pool.map(lambda command: daemon.run(command, status=1), ["list", "down", "doctor", "up"]))
    assert all(f"`kill {daemon.pid}`" in each.stdout + each.stderr for each in said)
    daemon.kill()


def test_new_settings_wait_for_a_running_import(daemons):
    daemon = daemons().start()
    path = write(daemon.home / "many.jsonl", lines(*({"title": f"Lesson {n}"} for n in range(1200))))
    with ThreadPoolExecutor() as pool:
        importing = pool.submit(daemon.ask, "exchange/bring", path=str(path))
        eventually(lambda: daemon.value("SELECT count(*) FROM lessons"))
        daemon.configure(sync={"name": "renamed"})
        assert "has finished" in daemon.ask("status/show")["warnings"][0]
        daemon.write("Meanwhile")
        assert importing.result()["imported"] == 1200
    assert daemon.ask("status/show")["device"]["name"] == "renamed"


def test_a_change_of_model_stops_a_running_call_and_says_so(daemons):
    with ScriptedModel(otherwise=HANG) as server, ThreadPoolExecutor() as pool:
        daemon = daemons(model=server.settings).start()
        Transcript(daemon.home).person("The staging box only answers over the VPN.")
        running = pool.submit(daemon.run, "run", status=1)
        eventually(lambda: server.requests)
        daemon.configure(model={"url": "", "name": ""})
        daemon.run("policy")
        assert "A change of settings or a pause stopped this" in running.result().stderr


@pytest.mark.parametrize("place", ["a directory", "under a file", "not a database"])
def test_an_unusable_database_setting_leaves_the_last_good_one(daemons, place):
    daemon = daemons().start()
    pid, file = daemon.pid, write(daemon.home / "notes.txt", "My notes, which are no database. " * 50)
    daemon.write("Use pnpm")
    path = {"a directory": daemon.home, "under a file": file / "x.db", "not a database": file}[place]
    daemon.configure(core={"lessons_db": str(path)})
    with pytest.raises(ReflectdError, match="the earlier ones stay"):
        daemon.write("Use bun")
    assert "the earlier ones stay" in daemon.run("doctor", status=1).stdout
    assert "Use pnpm" in injected(daemon, "claude-code", "SessionStart")
    daemon.configure(core={"lessons_db": ""})
    assert (set(daemon.lessons()), daemon.pid) == ({"Use pnpm"}, pid)


def destroy_the_database(daemon):
    daemon.ask("data/backup", file=str(write(daemon.data / "backups" / "000001-2026-01-01.db", "")))
    daemon.run("down")
    daemon.database.write_bytes(b"\xff" * 8192)
    daemon.start()


def test_after_a_recovery_a_verdict_without_a_conversation_counts_once(daemons):
    daemon = daemons().start()
    lesson = daemon.write("Use pnpm")
    call_tool(daemon, "rate_lessons", conversation="", useful=[lesson])
    call = {"type": "tool_use", "id": "t", "name": "mcp__reflect__rate_lessons", "input": {"useful": [lesson]}}
    Transcript(daemon.home, at=time.time() - 5).person("Add a package.").row("assistant", [call])
    destroy_the_database(daemon)
    for again in ([], ["--again"]):
        daemon.run("run", *again)
        assert daemon.lessons()["Use pnpm"]["strength"] == 40
    Transcript(daemon.home, at=time.time() - 3).person("Add another.").row("assistant", [call | {"id": "u"}])
    daemon.run("run")
    assert daemon.lessons()["Use pnpm"]["strength"] == 50


def test_after_a_recovery_the_days_budget_is_still_spent(daemons):
    with ScriptedModel(otherwise=NOTHING) as server:
        daemon = daemons(model=server.settings | {"daily_calls": 1}).start()
        Transcript(daemon.home).person("The staging box only answers over the VPN.")
        daemon.run("run")
        destroy_the_database(daemon)
        daemon.run("run", status=None)
        assert len(server.requests) == 1
