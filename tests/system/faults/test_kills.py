"""SIGKILL in the middle of each kind of work. A seed picks how far the work gets, and then a short delay."""

import os
import random
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import count

import apsw
import pytest

from reflectd.cli.client.rpc import DaemonDown
from reflectd.config import lock
from reflectd.config.errors import ReflectdError
from reflectd.store.days import DAY
from reflectd.store.db import migrations
from reflectd.store.log.identity import Identity
from reflectd.store.model.drafts import Draft
from reflectd.store.model.events import Action
from tests.support.extraction import lesson, lessons
from tests.support.history import START, Transcript
from tests.support.machines import eventually
from tests.support.scripted_model import ScriptedModel
from tests.support.stores import Clock, new_store
from tests.system.faults.daemons import IS_LONG

pytestmark = pytest.mark.parametrize("seed", range(40 if IS_LONG else 2))

LESSONS, DAYS, VERDICTS_A_DAY = 20, 40, 15
VERDICTS = DAYS * VERDICTS_A_DAY
RECORDS = "SELECT count(*) FROM records"
EVENTS = "SELECT count(*) FROM events"


@pytest.fixture
def kill_during(seed):
    chance = random.Random(seed)

    def kill(daemon, work, progress, steps, pid=None):
        """`progress()` rises to `steps` as `work` runs."""
        pid, wanted = pid or daemon.pid, chance.randrange(max(steps * 9 // 10, 1)) + 1
        with ThreadPoolExecutor(1) as pool:
            working = pool.submit(work)
            try:
                deadline = time.monotonic() + 120
                while progress() < wanted:
                    assert time.monotonic() < deadline, working.done() and working.result()
                    time.sleep(0.001)
                time.sleep(chance.uniform(0, 0.003))
            finally:
                os.kill(pid, signal.SIGKILL)
            with suppress(ReflectdError, DaemonDown):
                working.result()
        eventually(lambda: not lock.is_held(daemon.data / "daemon.lock"))

    return kill


@pytest.fixture(scope="module")
def past(tmp_path_factory):
    """The key and the database of a device with days of verdicts that are not sealed yet."""
    folder = tmp_path_factory.mktemp("past")
    clock = Clock(time.time() - (DAYS + 1) * DAY)
    with closing(new_store(clock, folder / "reflectd.db", Identity.load_or_create(folder / "device.key"))) as store:
        ids = [store.upserter.learn(Draft(f"Lesson {number}")).id for number in range(LESSONS)]
        for number in range(VERDICTS):
            store.usage.record([(ids[number % LESSONS], Action.USEFUL)], f"conversation {number}")
            clock.advance(days=number % VERDICTS_A_DAY == VERDICTS_A_DAY - 1)
    return folder


def with_past(daemon, past):
    for file in past.iterdir():
        shutil.copy(file, daemon.data)
    return daemon


def value_in(daemon, sql):
    with daemon.remains() as database, closing(apsw.Connection(str(database))) as connection:
        return connection.execute(sql).get


def test_while_writing(daemons, kill_during, landed):
    daemon = daemons().start()
    acknowledged = []

    def write():
        for number in count():
            added = daemon.write(f"Lesson {number}")
            acknowledged.append((number, "title", f"Lesson {number}"))
            daemon.ask("lessons/edit", lesson=added, body="Edited")
            acknowledged.append((number, "body", "Edited"))
            daemon.ask("lessons/rate", lesson=added, useful=True, session="one")
            acknowledged.append((number, "strength", 40))

    kill_during(daemon, write, lambda: len(acknowledged), 150)
    landed(midway=True)
    daemon.check_remains()
    held = daemon.start().lessons()
    assert [(number, key, held[f"Lesson {number}"][key]) for number, key, _ in acknowledged] == acknowledged


def test_while_syncing(daemons, kill_during, landed, past, seed):
    source, target = with_past(daemons("source"), past).start(), daemons("target").start()
    target.write("Only on the target")
    invitation = source.ask("devices/invite")
    victim = (target, source)[seed % 2]

    def join():
        target.ask("devices/join", code=invitation["code"], address=invitation["addresses"][0], confirmed=True)

    # Records arrive in a few large batches, so the moment is counted from the link, which comes before them all.
    linked = []

    def progress():
        if not linked and target.ask("devices/peers"):
            linked.append(time.monotonic())
        return (time.monotonic() - linked[0]) * 1000 if linked else 0

    kill_during(victim, join, progress, 100)
    landed(midway=value_in(target, EVENTS) < VERDICTS if victim is target else target.value(EVENTS) < VERDICTS)
    victim.check_remains()
    victim.start()

    def agree():
        victim.ask("devices/sync")
        return source.ask("status/show")["digest"] == target.ask("status/show")["digest"]

    eventually(agree, 90)
    for daemon in (source, target):
        assert (len(daemon.lessons()), daemon.value(EVENTS)) == (LESSONS + 1, VERDICTS)


TOOLS = [
    "pnpm",
    "ruff",
    "bazel",
    "podman",
    "helm",
    "terraform",
    "poetry",
    "cmake",
    "gradle",
    "nextest",
    "biome",
    "just",
]


def answer(request):
    tool = request.text.partition("only works with ")[2].partition(".")[0]
    return lessons(lesson(f"Staging needs {tool}", f"Staging only works with {tool}."))


def with_history(daemon):
    for number, tool in enumerate(TOOLS):
        transcript = Transcript(daemon.home, f"/home/dev/projects/app{number}", at=START + 60 * number)
        transcript.person(f"From now on always use {tool} for builds.").agent("I will.")
        transcript.person(f"Staging only works with {tool}.")
    return daemon


def test_while_extracting(daemons, kill_during, landed, seed):
    """Even seeds stop the rules, and odd ones the model."""
    with ScriptedModel(otherwise=answer) as server:
        daemon = with_history(daemons(model=server.settings)).start()
        operation, already = ("learning/extract", len(TOOLS)) if seed % 2 else ("learning/run", 0)
        if already:
            daemon.ask("learning/run")
        learned = "SELECT count(*) FROM lessons"
        kill_during(daemon, lambda: daemon.ask(operation), lambda: (daemon.value(learned) or 0) - already, len(TOOLS))
        landed(midway=value_in(daemon, learned) < already + len(TOOLS))
        daemon.check_remains()
        daemon.start().ask("learning/run")
        daemon.ask("learning/extract")
    held = daemon.lessons().values()
    assert [sum(tool in each["title"] for each in held) for tool in TOOLS] == [2] * len(TOOLS)
    assert {len(each["provenance"]["sources"]) for each in held} == {1}
    assert daemon.value(EVENTS) == len(held)
    assert len(server.requests) <= len(TOOLS) + 1


def test_while_sealing(daemons, kill_during, landed, past):
    daemon = with_past(daemons(), past).start()
    before, records, saved = daemon.lessons(), daemon.value(RECORDS), VERDICTS - DAYS
    kill_during(
        daemon, lambda: daemon.ask("lifecycle/run"), lambda: records - (daemon.value(RECORDS) or records), saved
    )
    landed(midway=value_in(daemon, RECORDS) > records - saved)
    daemon.check_remains()
    daemon.start().ask("lifecycle/run")
    assert (daemon.lessons(), daemon.value(EVENTS), daemon.value(RECORDS)) == (before, VERDICTS, records - saved)


# Each takes the records away and puts them back, so half of one would lose them or leave a table behind.
LATER_MIGRATIONS = [
    """CREATE TABLE moving AS SELECT * FROM records; DELETE FROM records;
       INSERT INTO records SELECT * FROM moving; DROP TABLE moving;
       CREATE TABLE IF NOT EXISTS migrated (filler); INSERT INTO migrated VALUES (zeroblob(100000));"""
] * 30


def test_while_migrating(daemons, kill_during, landed, past, monkeypatch):
    daemon, released = with_past(daemons(), past), len(migrations.SCRIPTS)
    version = "PRAGMA user_version"

    def progress():
        return (daemon.value(version) or released) - released

    kill_during(daemon, lambda: None, progress, len(LATER_MIGRATIONS), pid=daemon.spawn(LATER_MIGRATIONS))
    done = value_in(daemon, version) - released
    landed(midway=done < len(LATER_MIGRATIONS))
    assert value_in(daemon, "SELECT count(*) FROM migrated") == done
    monkeypatch.setattr(migrations, "SCRIPTS", migrations.SCRIPTS + LATER_MIGRATIONS[:done])
    daemon.check_remains()
    assert len(daemon.start(LATER_MIGRATIONS).lessons()) == LESSONS
    assert daemon.value("SELECT count(*) FROM migrated") == len(LATER_MIGRATIONS)
    assert daemon.value(EVENTS) == VERDICTS
