import json
import shutil
from pathlib import Path

import apsw
import pytest

from reflectd.config import lock
from reflectd.config.hosts import HOSTS
from tests.support.history import Transcript
from tests.support.service_managers import provide


def contents(root):
    """Without the fake service manager's notes."""
    found = (path for path in root.rglob("*") if "fake" not in path.parent.name)
    return {str(path.relative_to(root)): path.read_bytes() if path.is_file() else None for path in found}


def write(file, text="mine\n"):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)
    return file


@pytest.fixture
def newcomer(machines):
    """With the usual directories, no settings, and a home too long for the socket to be in it."""
    machine = machines("a-home-with-a-long-name-" * 3)
    shutil.rmtree(machine.data)
    del machine.environment["REFLECTD_HOME"]
    machine.data = machine.home / ".local/share/reflectd"
    return machine


def test_the_home_is_afterwards_as_it_was_before(newcomer):
    machine, home = newcomer, newcomer.home
    provide(machine, "systemctl", *(host.executable for host in HOSTS.values()))
    write(home / ".claude/settings.json", '{ "model": "opus" }\n')
    write(home / ".claude-work/CLAUDE.md")
    Transcript(home, home / "shop").person("always use pnpm, never npm")
    before = contents(home)
    machine.run("up", "--offline", "--yes")
    machine.run("setup", "--yes")
    machine.run("setup", "claude-code", "--yes", CLAUDE_CONFIG_DIR=str(home / ".claude-work"))
    machine.run("shared", "pin", machine.add("Sign commits"))
    machine.run("service", "install", https_proxy="http://127.0.0.1:9")
    socket = Path(machine.json("status")["socket"])
    write(home / ".config/reflectd/reflectd.toml", '[sources]\nexclude_projects = ["secret"]\n')
    write(home / ".cache/reflectd/models/Xenova--all-MiniLM-L6-v2/onnx/model.onnx")
    write(machine.data / "reflectd.db.damaged-1")
    write(machine.data / "backups/000001-2026-01-01.db")
    machine.kill()  # which leaves the socket and the database's side files
    installed = contents(home)
    assert any(name.endswith("SHARED.md") for name in installed) and not socket.is_relative_to(home)

    plan = machine.run("uninstall", "--data", status=1)
    assert "add --yes" in plan.stderr and contents(home).keys() == installed.keys()
    changed = [name for name, data in installed.items() if data not in (None, before.get(name))]
    assert [name for name in changed if f"~/{name}" not in plan.stdout and "/models/" not in name] == []

    assert machine.json("uninstall", "--data", "--yes")["kept"] == []
    assert contents(home) == before and not socket.parent.exists()
    machine.run("uninstall", "--data")
    assert contents(home) == before


def test_the_persons_files_in_reflectds_places_are_kept(machines):
    machine = machines(core={"lessons_db": "~/notes/lessons.db", "shared_path": "~/notes/SHARED.md"})
    names = (
        "todo.txt",
        "autostart/mail.desktop",
        "backups/2026.db",
        "logs/daemon.log.txt",
        "patches/fix.diff",
        "cache/models/mine/tokenizer.json",
    )
    for file in (*(machine.data / name for name in names), machine.home / "notes/lessons.db.txt"):
        write(file)
    shared = write(machine.home / "notes/SHARED.md")
    before = contents(machine.home)
    machine.run("shared", "pin", machine.add("Use pnpm"))
    assert "Use pnpm" in shared.read_text()
    assert "Erase all this?" in machine.at_terminal("uninstall", "--data", typed="n\n")
    assert machine.pid and "Use pnpm" in shared.read_text()
    assert "Kept ~/reflectd" in machine.at_terminal("uninstall", "--data", typed="y\n")
    assert contents(machine.home) == before


def test_another_programs_database_is_kept(machines):
    machine = machines(core={"lessons_db": "~/accounts.db"})
    apsw.Connection(str(machine.home / "accounts.db")).execute("CREATE TABLE accounts (name)").close()
    before = contents(machine.home)
    machine.run("uninstall", "--data", "--yes")
    assert contents(machine.home) == before


def test_without_data_the_lessons_stay_and_a_paired_device_is_told_how_to_be_revoked(machines):
    laptop, desk = machines(), machines("desk")
    laptop.add("Use pnpm")
    laptop.pair_with(desk)
    laptop.run("setup", "codex", "--yes")
    printed = laptop.run("uninstall", "--yes").stdout
    assert not lock.is_held(laptop.data / "daemon.lock") and not (laptop.home / ".codex").exists()
    assert laptop.titles() == ["Use pnpm"]
    assert "still trust this device" in printed
    desk.run("revoke", printed.split("reflectd revoke ")[1].split("`")[0], "--yes")
    desk.run("uninstall", "--data", "--yes")
    assert list(contents(desk.home)) == ["reflectd", "reflectd/reflectd.toml"]


@pytest.mark.parametrize("cause", ["a broken file", "an unknown folder"])
def test_the_store_stays_until_every_agent_is_disconnected(machines, cause):
    machine = machines(core={"shared_enabled": False})
    key = write(machine.data / "device.key")
    elsewhere = {"XDG_CONFIG_HOME": str(machine.home / "elsewhere")} if cause == "an unknown folder" else {}
    machine.run("setup", "opencode", "--yes", **elsewhere)
    [settings] = machine.home.rglob("opencode.json")
    text = settings.read_text()
    settings.write_text(text if elsewhere else text + "}")
    assert "opencode.json" in machine.run("uninstall", "--data", "--yes", status=1).stderr
    assert key.exists()
    settings.write_text(text)
    assert str(key) in json.loads(machine.run("uninstall", "--data", "--yes", "--json", **elsewhere).stdout)["erased"]
