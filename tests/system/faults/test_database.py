"""The database is deleted, replaced, damaged or made read-only."""

import os
import shutil
import signal
import subprocess
from itertools import count, islice

import pytest

from reflectd.config.errors import ReflectdError
from tests.support.clients import attribute
from tests.support.machines import eventually
from tests.support.processes import living


def delete(database, _):
    database.unlink()


def delete_with_side_files(database, _):
    for file in database.parent.glob("reflectd.db*"):
        file.unlink()


def delete_the_log(database, _):
    os.unlink(f"{database}-wal")


def move_over(database, other):
    os.replace(other, database)


def copy_over(database, other):
    shutil.copyfile(other, database)


def touch(database, _):
    os.utime(database, (1, 1))


@pytest.mark.parametrize("mishap", [delete, delete_with_side_files, delete_the_log, move_over, copy_over, touch])
def test_no_write_is_lost_when_the_file_changes_under_the_daemon(daemons, mishap):
    daemon = daemons().start()
    daemon.write("In the backup")
    daemon.ask("data/backup", file=str(backup := daemon.home / "backup"))
    daemon.write("Before")
    mishap(daemon.database, backup)
    daemon.write("After")
    daemon.kill()
    daemon.check_remains()
    assert set(daemon.start().lessons()) == {"In the backup", "Before", "After"}
    [error] = daemon.ask("status/show")["latest_errors"]
    assert "while reflectd was running" in error
    assert not list(daemon.data.glob("*rescued*"))


def test_an_agents_verdict_is_not_acknowledged_into_a_deleted_file(daemons):
    daemon = daemons().start()
    lesson = daemon.write("Use pnpm")
    daemon.database.unlink()
    assert attribute(daemon, lesson, "judge_useful", "one")["recorded"] == 0
    assert daemon.lessons()["Use pnpm"]["strength"] == 30
    assert attribute(daemon, lesson, "judge_useful", "one")["recorded"] == 1


def test_an_older_copy_brings_back_nothing_that_was_forgotten(daemons):
    daemon = daemons().start()
    gone = daemon.write("Deploy with zanzibarctl")
    daemon.ask("data/backup", file=str(backup := daemon.home / "backup"))
    daemon.ask("data/forget", lessons=[gone])
    move_over(daemon.database, backup)
    assert daemon.lessons() == {}
    eventually(lambda: not daemon.files_holding("zanzibar"))


def test_a_paired_daemon_stays_paired(daemons):
    laptop, desktop = daemons("laptop").start(), daemons("desktop").start()
    desktop.pair_with(laptop)
    laptop.database.unlink()
    desktop.write("Use pnpm")
    eventually(lambda: "Use pnpm" in laptop.lessons(), 60)


def test_the_daemons_own_checkpoints_are_no_cause_for_alarm(daemons):
    daemon = daemons().start()
    size = daemon.database.stat().st_size
    numbers = count()
    while daemon.database.stat().st_size == size:
        daemon.write(f"Lesson {next(numbers)}")
    for number in islice(numbers, 20):
        lesson = daemon.write(f"Lesson {number}")
    assert daemon.ask("data/forget", lessons=[lesson])["scrubbed"]
    assert daemon.ask("status/show")["errors"] == 0


def test_removing_the_whole_directory_stops_the_daemon_and_nothing_comes_back(daemons):
    daemon = daemons()
    daemon.environment |= {"REFLECT_CONFIG": str(shutil.copy(daemon.data / "reflectd.toml", daemon.home))}
    daemon.start().write("Use pnpm")
    pid = daemon.pid
    for file in daemon.data.iterdir():
        if file.is_file():
            file.unlink()
    with pytest.raises((ReflectdError, OSError)):
        daemon.write("After")
    eventually(lambda: str(pid) not in living())
    assert not list(daemon.data.glob("reflectd.db*"))


def test_damage_that_is_found_while_running_is_repaired(daemons):
    daemon = daemons().start()
    lesson = daemon.write("Use pnpm")
    daemon.kill(signal.SIGTERM)
    page = daemon.value("SELECT rootpage FROM sqlite_schema WHERE name = 'events'")
    size = daemon.value("PRAGMA page_size")
    daemon.start()
    # As a failing disk does it: the file's times stay.
    before = daemon.database.stat()
    with daemon.database.open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xff" * size)
    os.utime(daemon.database, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(ReflectdError, match="is damaged, and is being set aside"):
        daemon.ask("lessons/rate", lesson=lesson, useful=True)
    assert daemon.ask("lessons/rate", lesson=lesson, useful=True)["strength"] == 40
    assert "reflectd.db.damaged-1" in daemon.ask("status/show")["latest_errors"][0]


@pytest.fixture
def without_privilege():
    """A prefix under which file modes hold even for root."""
    prefix = [] if os.getuid() else ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-all"]
    if prefix and (not shutil.which("setpriv") or subprocess.run([*prefix, "true"]).returncode):
        pytest.skip("root ignores file modes, and setpriv cannot drop that capability here")
    return prefix


@pytest.mark.parametrize("read_only", ["store/lessons.db", "store"])
def test_a_read_only_database_is_named_and_left_alone(daemons, without_privilege, read_only, tmp_path):
    database = tmp_path / "store" / "lessons.db"
    daemon = daemons(prefix=without_privilege, core={"lessons_db": str(database)}).start()
    daemon.write("Use pnpm")
    daemon.kill(signal.SIGTERM)
    before, mode = database.read_bytes(), (tmp_path / read_only).stat().st_mode
    (tmp_path / read_only).chmod(mode & 0o555)
    assert f"{tmp_path / read_only} is read-only" in daemon.run("list", status=1).stderr
    assert "is read-only" in daemon.run("doctor", status=1).stdout
    assert (list(database.parent.iterdir()), database.read_bytes()) == ([database], before)
    (tmp_path / read_only).chmod(mode)
    daemon.add("Use ruff")
    assert set(daemon.lessons()) == {"Use pnpm", "Use ruff"}
