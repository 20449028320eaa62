"""The first release, taken from this repository's history, beside the present code."""

import subprocess
import sys
import venv
from pathlib import Path

import pytest

from reflectd.store.log.identity import Identity
from reflectd.store.log.records import SINGLETON, Kind
from reflectd.store.model import crdt
from reflectd.store.store import Store
from tests.support.exchange import lines, write
from tests.support.history import START, Transcript, repository
from tests.support.machines import COMMAND, eventually

COMMIT = "19316cd"
ROOT = Path(__file__).parents[3]
TOKEN = "ghp_" + "a1B2c3D4e5" * 4
STAT = ("git show HEAD --no-stat", "fatal: unrecognized argument: --no-stat", 128)


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """Its command, in an environment of its own that borrows this one's dependencies."""
    folder = tmp_path_factory.mktemp("released")
    archive = subprocess.run(["git", "-C", ROOT, "archive", "--prefix=source/", COMMIT], capture_output=True)
    if archive.returncode:
        pytest.skip(f"needs a clone whose history holds {COMMIT}")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    venv.create(folder / "venv", symlinks=True)
    [packages] = folder.glob("venv/lib/*/site-packages")
    dependencies = [place for place in sys.path if place.endswith("-packages")]
    (packages / "released.pth").write_text("\n".join([str(folder / "source"), *dependencies]))
    command = folder / "venv/bin/reflectd"
    command.write_text(f"#!{command.with_name('python')}\nfrom reflectd.cli.entry import main\nmain()\n")
    command.chmod(0o755)
    return str(command)


@pytest.fixture
def old(machines, released):
    machine = machines("old")
    machine.command = released
    assert "--again" not in machine.run("run", "--help").stdout
    return machine


def upgrade(machine):
    machine.run("down")
    machine.command = COMMAND


def shown(machine, like=None):
    """Every lesson, with only the keys that `like` has."""

    def narrowed(value, shape):
        if isinstance(shape, dict):
            return {key: narrowed(value[key], shape[key]) for key in shape}
        return list(map(narrowed, value, shape)) + value[len(shape) :] if isinstance(shape, list) else value

    lessons = sorted(machine.json("list", "--all"), key=lambda lesson: lesson["id"])
    return narrowed(lessons, like) if like else lessons


def converge(*machines):
    eventually(lambda: len({machine.json("status")["digest"] for machine in machines}) == 1, 60)


def test_its_store_backup_and_export_open_whole_and_what_it_got_wrong_can_be_mended(old, machines, tmp_path):
    Transcript(old.home).person("From now on always deploy with shipctl.").person(f"Log in with \x1b[31m{TOKEN}")
    old.run("run")
    old.run("rate", old.add("Use pnpm", "--global", "--tag", "js", "--body", "It is faster."), "useful")
    old.run("edit", leaked := old.add(f"Log in with \x1b[31m{TOKEN}"), "--title", "Log in first")
    old.add("x" * 989 + " PASSWORD=z")
    serial = [{"id": f"{n:032}", "title": f"Serial {n}", "project": "Shop"} for n in range(5)]
    old.run("import", write(tmp_path / "serial.jsonl", lines(*serial)))
    old.run("policy", "set", "useful_bonus", "12")
    old.run("backup", tmp_path / "backup")
    old.run("export", tmp_path / "export.jsonl")
    before, digest = shown(old), old.json("status")["digest"]

    upgrade(old)
    assert (shown(old, before), old.json("status")["digest"]) == (before, digest)
    assert len(old.titles("--project", "shop")) == 5
    restored, imported = machines("restored"), machines("imported")
    restored.run("backup", "restore", tmp_path / "backup")
    assert shown(restored, before) == before
    imported.run("import", tmp_path / "export.jsonl")
    assert imported.titles("--all") == old.titles("--all")

    remedies = [each["remedy"] for each in old.json("doctor", status=1)["findings"] if each["check"] == "secrets"]
    assert f"reflectd forget {leaked}`" in remedies[0] and "doctor --rebuild" in remedies[1]
    assert len(old.json("forget", leaked, serial[2]["id"])["renamed"]) == 4
    assert old.titles("--project", "shop") == [f"Serial {n}" for n in (0, 1, 3, 4)]
    old.run("doctor", "--rebuild")
    assert old.files_holding(TOKEN) == []


def test_until_its_daemon_is_replaced_commands_work_or_say_how_to_replace_it(old):
    old.add("Use pnpm")
    old.command = COMMAND
    for command in (
        ["status"],
        ["list"],
        ["search", "pnpm"],
        ["projects"],
        ["stats"],
        ["shared"],
        ["review"],
        ["doctor"],
    ):
        done = old.run(*command, status=None)
        assert done.returncode == 0 or "`reflectd up`" in done.stdout + done.stderr
    assert "Run `reflectd up` to replace it" in old.run("status", status=1).stderr
    old.run("down")
    assert "earlier release's format" in old.run("doctor", status=1).stdout
    old.run("up", "--offline", "--yes")
    assert old.titles() == ["Use pnpm"] and "earlier release" not in old.run("doctor", status=None).stdout


def test_it_pairs_and_converges_both_ways_and_relays_what_it_cannot_read(old, machines):
    first, last = (machines(name, sync={"mdns": False}) for name in ("first", "last"))
    for number in range(2):
        Transcript(first.home, at=START + 60 * number).command(*STAT)
    [learned] = (each["id"] for each in first.json("run")["examples"])
    first.run("edit", first.add("Use npm"), "--title", "Never use npm")
    first.add("Use npm")
    first.run("down")
    store = Store.open(first.data / "reflectd.db", Identity.load_or_create(first.data / "device.key"))
    store.log.append(max(Kind) + 1, SINGLETON, crdt.standalone_change({"of": "a later release"}))
    store.log.append_values(Kind.LEDGER, {"later/topic": "value"})
    store.close()

    old.pair_with(first)
    old.run("rate", old.add("Written by the first release"), "useful")
    old.run("edit", learned, "--body", "Edited by the first release.")
    first.run("review", "reject", learned)
    first.run("review", "undo")
    converge(first, old)
    assert shown(first, shown(old)) == shown(old) and old.json("show", learned)["status"] == "active"

    # From here on, whatever `first` wrote reaches `last` only through the first release.
    expected = shown(first)
    first.run("down")
    last.pair_with(old)
    converge(last, old)
    assert shown(last) == expected and len(expected) == 4
    assert last.json("show", learned)["provenance"]["sources"][0]["host"] == "claude-code"

    last.run("forget", learned)
    first.run("list")
    converge(first, old, last)
    assert first.titles() == old.titles() == ["Never use npm", "Use npm", "Written by the first release"]


def test_projects_of_a_released_store_are_joined_by_what_is_known_now(old):
    for name, remote in (("a", "git@github.com:Acme/shop.git"), ("b", "https://github.com/acme/shop")):
        Transcript(old.home, repository(old.home / name, remote)).person(f"Always use tool{name}.")
    for directory in ("/gone/cli", "/gone/cli/.worktrees/2"):
        Transcript(old.home, directory).person("Hello.")
    old.run("run")
    before = {each["id"] for each in old.json("projects")}
    upgrade(old)
    after = old.json("projects")
    assert len(before) == 4 and [each["name"] for each in after] == ["cli", "shop"]
    assert {name for each in after for name in (each["id"], *each["aliases"])} == before


def test_doctor_names_a_peer_that_cannot_honour_scopes_and_it_gets_nothing_local(old, machine):
    machine.pair_with(old)
    machine.run("projects", "local", secret := repository(machine.home / "zebrapay"))
    machine.add("Zebra", "--project", secret)
    assert "Too old" not in machine.run("doctor", status=None).stdout
    machine.add("Use gsed", "--global", "--only-os", "macos")
    machine.run("sync")
    assert "get every scoped lesson (1): old" in machine.run("doctor", status=1).stdout
    assert old.titles() == ["Use gsed"] and old.json("status")["digest"] == machine.json("status")["digest"]
