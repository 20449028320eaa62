import shutil
import time

import pytest

from tests.support.history import Transcript
from tests.support.machines import eventually

RULE = "From now on always deploy with zanzibarctl."


def with_daily_backup(machine):
    machine.configure(schedule={"enabled": True})
    machine.run("list")
    eventually(lambda: list((machine.data / "backups").glob("*.db")))
    machine.configure(schedule={"enabled": False})


def test_forgotten_text_is_in_no_file_of_any_device_and_is_not_learned_again(machines):
    laptop, desktop = machines("laptop"), machines("desktop")
    for machine in (laptop, desktop):
        Transcript(machine.home).person(RULE).agent("I will use zanzibarctl.")
        machine.run("run")
        machine.add("Keep this one")
    desktop.pair_with(laptop)
    for machine in (laptop, desktop):
        with_daily_backup(machine)
        assert len(machine.files_holding("zanzibar")) >= 2
    desktop.run("down")

    laptop.run("forget", laptop.json("search", "zanzibarctl")[0]["id"])
    assert laptop.files_holding("zanzibar") == []
    desktop.run("sync")
    assert desktop.files_holding("zanzibar") == []
    for machine in (laptop, desktop):
        machine.run("run")
        assert (machine.titles("--all"), machine.files_holding("zanzibar")) == (["Keep this one"], [])


def test_forgetting_a_project_needs_yes(machine):
    (machine.home / "app").mkdir()
    machine.add("One", "--project", "app")
    machine.add("Two")
    assert "--yes" in machine.run("forget", "--project", "app", status=1).stderr
    assert len(machine.json("forget", "--project", "app", "--yes")["forgotten"]) == 1
    assert machine.titles() == ["Two"]
    assert "forgotten" in machine.run("add", "One", "--project", "app", status=1).stderr


def test_restoring_undoes_no_forget_or_edit_and_works_on_a_new_machine(machines):
    old, new = machines("old"), machines("new")
    kept, gone = old.add("Use yarn"), old.add("Secret plan")
    old.run("rate", kept, "useful")
    old.run("backup", "saved")
    old.run("edit", kept, "--title", "Use pnpm")
    old.run("forget", gone)
    assert old.json("backup", "restore", "saved")["added"] == 0
    assert old.titles() == ["Use pnpm"]

    old.run("backup", "saved")
    device = new.json("up", "--offline")["status"]["device"]
    new.run("backup", "restore", old.home / "saved")
    assert (new.json("list"), new.json("status")["device"]) == (old.json("list"), device)


def test_backup_overwrites_and_restores_nothing_but_a_backup(machine):
    machine.add("Use pnpm")
    (machine.home / "notes").write_text("mine " * 100)
    for target in ("notes", machine.data / "reflectd.db"):
        assert "left alone" in machine.run("backup", target, status=1).stderr
    assert "not a reflectd backup" in machine.run("backup", "restore", "notes", status=1).stderr
    assert (machine.home / "notes").read_text() == "mine " * 100


def overwrite_start(data):
    return b"\xff" * 200 + data[200:]


def overwrite_end(data):
    return data[:-4096] + b"\xff" * 4096


@pytest.mark.parametrize("damage", [overwrite_start, overwrite_end, lambda data: data[:5000], lambda data: b""])
def test_a_damaged_database_is_set_aside_and_refilled_from_a_backup(machine, damage):
    machine.add("Use pnpm")
    with_daily_backup(machine)
    machine.run("down")
    database = machine.data / "reflectd.db"
    database.write_bytes(damaged := damage(database.read_bytes()))
    assert machine.titles() == ["Use pnpm"]
    assert (machine.data / "reflectd.db.damaged-1").read_bytes() == damaged
    assert "reflectd.db.damaged-1" in machine.run("status").stdout


def test_what_is_still_readable_is_saved_even_without_a_backup(machine):
    machine.add("Use pnpm")
    machine.run("down")
    database = machine.data / "reflectd.db"
    database.write_bytes(overwrite_end(database.read_bytes()))
    assert "is damaged" in machine.run("doctor", status=1).stdout
    assert machine.titles() == ["Use pnpm"]


def test_a_destroyed_database_is_refilled_from_a_peer(machines):
    laptop, desktop = machines("laptop"), machines("desktop")
    laptop.add("Use pnpm")
    desktop.pair_with(laptop)
    laptop.run("down")
    (laptop.data / "reflectd.db").write_bytes(b"rubbish" * 1000)
    eventually(lambda: laptop.titles() == ["Use pnpm"])


def test_a_cloned_machine_corrupts_nothing(machines):
    laptop, desktop, clone = machines("laptop"), machines("desktop"), machines("clone")
    lesson = laptop.add("Use pnpm")
    laptop.pair_with(desktop)
    laptop.run("down")
    shutil.copytree(laptop.data, clone.data, dirs_exist_ok=True)
    for machine, field in ((clone, "--body"), (laptop, "--title")):
        machine.run("edit", lesson, field, f"From {machine.name}")
        machine.run("sync")
        machine.run("down")
    for machine in (desktop, laptop):
        [merged] = machine.json("list")
        assert (merged["title"], merged["body"]) == ("From laptop", "From clone")


def test_a_backup_is_replaced_only_by_one_that_holds_all_it_had(machines, tmp_path):
    old, new, file = machines("old"), machines("new"), tmp_path / "lessons.backup"
    gone = old.add("Use npm")
    old.add("Use pnpm")
    (tmp_path / "lessons.backup.partial").write_text("the person's own")
    old.run("backup", file)
    old.run("forget", gone)
    old.run("backup", file)
    saved = file.read_bytes()
    assert "backup restore" in new.run("backup", file, status=1).stderr
    assert file.read_bytes() == saved
    new.run("backup", "restore", file)
    new.add("Use bun")
    new.run("backup", file)
    old.run("backup", file, status=1)
    old.run("backup", file, "--force")
    assert (tmp_path / "lessons.backup.partial").read_text() == "the person's own"


def test_a_restore_names_what_it_would_erase_or_change_and_asks(machines, tmp_path):
    there, here, file = machines("there"), machines("here"), tmp_path / "lessons.backup"
    there.run("forget", there.add("Use pnpm"))
    there.add("Run the linter")
    there.run("policy", "set", "useful_bonus", "25")
    there.run("backup", file)
    lesson = here.add("Use pnpm")
    here.run("edit", lesson, "--title", "Use pnpm 9 for every install")

    said = here.run("backup", "restore", file, status=1).stderr
    assert all(each in said for each in ("Use pnpm 9 for every install", "useful_bonus from 10 to 25.", "--yes"))
    assert here.titles() == ["Use pnpm 9 for every install"]

    assert here.json("backup", "restore", file, "--only-add")["erased"] == []
    assert here.titles() == ["Run the linter", "Use pnpm 9 for every install"]
    assert here.json("policy")["useful_bonus"] == 10

    assert f"Erased {lesson[:8]}" in here.run("backup", "restore", file, "--yes").stdout
    assert (here.titles(), here.json("policy")["useful_bonus"]) == (["Run the linter"], 25)


@pytest.mark.parametrize("is_read_first", [True, False])
def test_a_transcript_dated_ahead_does_not_beat_a_correction(machine, is_read_first):
    ahead = Transcript(machine.home, at=time.time() + 365 * 86_400).person("From now on use npm, never pnpm.")
    if is_read_first:
        machine.run("run")
    Transcript(machine.home, at=time.time() - 3600).person("From now on use pnpm, never npm.")
    machine.run("run")
    machine.run("run", "--again")
    assert machine.titles() == ["Use pnpm, never npm"]
    machine.run("forget", *(each["id"] for each in machine.json("list", "--all")))
    ahead.person("Thanks.")
    machine.run("run", "--again")
    assert machine.files_holding("never pnpm") == []
