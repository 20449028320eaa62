import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import apsw
import pytest

from reflectd.daemon.runtime.pacing import wait_for_checkpoint
from reflectd.store.db import file_guard as anchoring
from reflectd.store.db.database import Database

PAGES = 20


@pytest.fixture
def disk(monkeypatch):
    """While this event is cleared, a checkpoint in the background waits, as it would for a slow disk."""
    ready = threading.Event()
    ready.set()

    class Waiting(ThreadPoolExecutor):
        def submit(self, work):
            return super().submit(lambda: ready.wait() and work())

    monkeypatch.setattr("reflectd.store.db.file_guard.ThreadPoolExecutor", Waiting)
    return ready


@pytest.fixture
def database(disk, tmp_path, monkeypatch):
    monkeypatch.setattr(anchoring, "CHECKPOINT_PAGES", PAGES)
    monkeypatch.setattr(anchoring, "MAX_LOG_PAGES", 2 * PAGES)
    database = Database.open(tmp_path / "reflectd.db")
    database.run("CREATE TABLE filler (data)")
    assert database.empty_log()
    file_guard = database.file_guard()
    yield database
    file_guard.stop()
    database.close()


def write(database, pages=1):
    database.run("INSERT INTO filler VALUES (zeroblob(?))", pages * 4096)


def log_pages(database):
    return database.path.with_name("reflectd.db-wal").stat().st_size // 4096


def test_a_writer_that_never_pauses_keeps_the_log_short_and_the_anchor_holding(database):
    for _ in range(30 * PAGES):
        write(database)
        assert database.file_guard().holds()
    assert log_pages(database) < 3 * PAGES
    assert database.empty_log() and log_pages(database) == 0
    assert database.value("SELECT count(*) FROM filler") == 30 * PAGES and database.damage() is None


async def test_a_commit_does_not_wait_for_the_checkpoint_but_a_bulk_writer_does(database, disk):
    file_guard = database.file_guard()
    disk.clear()
    before = database.path.stat().st_size
    write(database, PAGES)
    write(database)
    assert database.path.stat().st_size == before
    disk.set()
    await wait_for_checkpoint(file_guard)
    assert database.path.stat().st_size > before + PAGES * 4096 and file_guard.holds()


@pytest.mark.parametrize("put", [shutil.move, shutil.copyfile])
def test_a_file_put_in_place_before_a_checkpoint_is_noticed_and_left_alone(database, disk, tmp_path, put):
    file_guard = database.file_guard()
    other = shutil.copy(database.path, tmp_path / "other.db")
    content = other.read_bytes()
    disk.clear()
    write(database, PAGES)
    put(other, database.path)
    os.utime(database.path, (0, 0))  # the file system's clock may not have ticked
    disk.set()
    file_guard.finish_copying()
    assert not file_guard.holds() and database.path.read_bytes() == content


def test_every_connection_that_checkpoints_asks_macos_for_a_full_flush(tmp_path):
    earlier = apsw.connections()
    database = Database.open(tmp_path / "reflectd.db")
    guard = database.file_guard()
    connections = [each for each in apsw.connections() if each not in earlier]
    assert [each.pragma("checkpoint_fullfsync") for each in connections] == [1, 1]
    guard.stop()
    database.close()
