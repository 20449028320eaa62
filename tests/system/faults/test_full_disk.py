"""All of reflectd's files on a small tmpfs, in a mount namespace that ends with the test."""

import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from reflectd.store.model.drafts import Draft
from tests.support.clients import call_tool, post
from tests.support.hooks import recorded, socket_of
from tests.support.machines import Machine
from tests.support.stores import Clock, new_store
from tests.system.faults.daemons import check_sound


@pytest.fixture
def machine(tmp_path):
    if not (shutil.which("unshare") and shutil.which("nsenter")):
        pytest.skip("needs unshare and nsenter (Linux with util-linux)")
    machine = Machine(tmp_path, "laptop", sync={"mdns": False})
    script = 'mount -n -t tmpfs -o size=6m,mode=700 small "$0" && echo ready && read line'
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(["unshare", "--mount", "sh", "-c", script, machine.data], text=True, **pipes) as holder:
        if not holder.stdout.readline():
            pytest.skip(f"needs the privilege to mount a tmpfs: {holder.stderr.read().strip()}")
        machine.prefix = ["nsenter", f"--mount=/proc/{holder.pid}/ns/mnt"]
        socket = socket_of(machine)
        # The way in from outside, by a path that is short enough for a socket.
        inside = os.open(f"/proc/{holder.pid}/root{machine.data}", os.O_RDONLY)
        outside, machine.data = machine.data, Path(f"/proc/self/fd/{inside}")
        machine.known_socket = str(socket).replace(str(outside), str(machine.data))
        machine.configure()
        try:
            yield machine
        finally:
            machine.kill()
            os.close(inside)


def fill(machine):
    filler = machine.data / "filler"
    with filler.open("wb", buffering=0) as file, suppress(OSError):
        while True:
            file.write(bytes(4096))
    return filler


def told(machine, event, **changes):
    """Asked over the socket, since the hook command gives up after a fixed time."""
    event = recorded("claude-code", event, cwd=str(machine.home), **changes)
    return post(machine, "/hook/claude-code", event)[1]["hookSpecificOutput"]["additionalContext"]


def test_writes_are_refused_reads_answer_and_room_is_all_it_takes(machine, tmp_path):
    lesson = machine.add("Install packages with pnpm")
    pid, filler = machine.pid, fill(machine)

    (app := machine.home / "app").mkdir()
    writes = (["add", "Use ruff", "--project", app], ["rate", lesson, "useful"], ["forget", lesson], ["lifecycle"])
    for write in (*writes, ["policy", "set", "useful_bonus", 1]):
        done = machine.run(*write, status=1)
        assert "Free some disk space" in done.stdout + done.stderr
    text, failed = call_tool(machine, "rate_lessons", useful=[lesson])
    assert failed and "Free some disk space" in text

    assert machine.titles() == ["Install packages with pnpm"]
    assert lesson in told(machine, "SessionStart")
    assert lesson in told(machine, "UserPromptSubmit", prompt="Install the packages with pnpm")
    assert lesson in call_tool(machine, "search_lessons", query="pnpm")[0]
    assert post(machine, "/match", {"query": "install packages with pnpm"})[1]["pointers"][0]["id"] == lesson
    assert "MB are free" in machine.run("doctor", status=1).stdout

    filler.unlink()
    assert machine.json("add", "Use ruff", "--project", app)["project"] == "app"
    assert machine.json("rate", lesson, "useful")["strength"] == 40
    assert (machine.titles(), machine.pid) == (["Install packages with pnpm", "Use ruff"], pid)
    machine.run("down")
    check_sound(Path(shutil.copy(machine.data / "reflectd.db", tmp_path / "after.db")))


def test_what_a_peer_wrote_meanwhile_arrives_once_there_is_room(machine, daemons):
    desktop = daemons("desktop").start()
    machine.pair_with(desktop)
    filler = fill(machine)
    desktop.write("Use pnpm")
    assert "disk is full" in machine.run("sync", status=1).stderr
    desktop.ask("data/backup", file=str(backup := desktop.home / "backup"))
    assert "Free some disk space" in machine.run("backup", "restore", backup, status=1).stderr
    filler.unlink()
    machine.run("sync")
    assert machine.titles() == ["Use pnpm"]


def test_a_start_on_a_full_disk_says_so_and_sets_nothing_aside(machine):
    machine.add("Use pnpm")
    machine.run("down")
    filler = fill(machine)
    assert "Free some disk space" in machine.run("list", status=1).stderr
    filler.unlink()
    assert machine.titles() == ["Use pnpm"]
    assert not list(machine.data.glob("*damaged*"))


def test_yesterdays_strengths_serve_while_todays_cannot_be_written():
    store = new_store(clock := Clock())
    lesson = store.upserter.learn(Draft("Use pnpm")).id
    clock.advance(days=1)
    store.database.connection.pragma("query_only", True)
    assert (store.strengths.settle(), store.lessons.find(lesson).strength) == (0, 30)
    store.database.connection.pragma("query_only", False)
    assert store.strengths.settle() == 1
