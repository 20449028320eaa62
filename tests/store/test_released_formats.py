import json
import shutil

import pytest

from reflectd.store.db.migrations import SCRIPTS
from tests.support.released import OWNER, READ_AT, RELEASED, facts
from tests.support.stores import new_store

every_format = pytest.mark.parametrize("sample", sorted(RELEASED.glob("*.db")), ids=lambda path: path.stem)


def expected(sample):
    return json.loads(sample.with_suffix(".json").read_text())


def schema(store):
    return sorted(store.database.rows("SELECT name, coalesce(sql, '') FROM sqlite_schema"))


def test_the_current_format_has_a_sample():
    assert (RELEASED / f"format-{len(SCRIPTS)}.db").exists(), "run `python -m tests.support.released`"


@every_format
def test_it_opens_whole_and_rebuilds_to_the_same(sample, tmp_path):
    store = new_store(lambda: READ_AT, shutil.copy(sample, tmp_path / "copy.db"), OWNER)
    assert facts(store) == expected(sample)
    store.projection.rebuild()
    assert facts(store) == expected(sample)


@every_format
def test_migrating_gives_the_schema_of_a_new_database(sample, tmp_path):
    """This fails if a released migration was edited."""
    assert schema(new_store(path=shutil.copy(sample, tmp_path / "copy.db"))) == schema(new_store())


@every_format
def test_a_daemon_serves_it(sample, machine):
    shutil.copy(sample, machine.data / "reflectd.db")
    OWNER.save(machine.data / "device.key")
    assert machine.titles("--all") == sorted(lesson["title"] for lesson in expected(sample)["lessons"])
    assert machine.json("search", "备份")[0]["title"] == "部署之前先备份"


def test_a_daemon_refuses_a_newer_one_untouched(machine):
    data = bytearray((RELEASED / "format-1.db").read_bytes())
    data[60:64] = (len(SCRIPTS) + 1).to_bytes(4)  # SQLite's user_version
    (machine.data / "reflectd.db").write_bytes(data)
    assert "Upgrade reflectd" in machine.run("list", status=1).stderr
    assert (machine.data / "reflectd.db").read_bytes() == data
