"""What the first run of this release does with a store that the first release wrote."""

import shutil

import apsw

from reflectd.daemon.history.conversation import ReadCursor
from reflectd.daemon.hosts import registry
from tests.support.history import START, Transcript
from tests.support.released import OWNER, RELEASED

STAT = ("git show HEAD --no-stat", "fatal: unrecognized argument: --no-stat", 128)


def upgraded(machine, *transcripts):
    """The sample of format 1, in which these have been read."""
    shutil.copy(RELEASED / "format-1.db", machine.data / "reflectd.db")
    OWNER.save(machine.data / "device.key")
    read = [each for transcript in transcripts for each in registry.survey(str(transcript.path))]
    keys = [(entry.key,) for each in read for entry in registry.read(each, ReadCursor())]
    database = apsw.Connection(str(machine.data / "reflectd.db"))
    database.executemany("INSERT INTO seen_turns VALUES (?)", keys)
    database.close()


def strengths(machine):
    return {each["title"]: each["strength"] for each in machine.json("list", "--all") if each["project"] == "app"}


def test_reading_again_is_offered_and_counts_nothing_twice(machine):
    upgraded(machine, *(Transcript(machine.home, at=START + 60 * n).command(*STAT) for n in range(2)))
    assert "reflectd run --again" in machine.run("run").stdout
    assert (machine.json("status")["reread_advised"], strengths(machine)) == (True, {})
    for _ in range(2):
        assert "--again" not in machine.run("run", "--again").stdout
        assert strengths(machine) == {"Never pass --no-stat to `git show`": 40}
    database = apsw.Connection(str(machine.data / "reflectd.db"), flags=apsw.SQLITE_OPEN_READONLY)
    # The sample's own episode has no transcript, and stays.
    assert database.execute("SELECT count(*) FROM episodes").get == 3


def test_the_old_rules_proposals_leave_the_queue_and_stay_in_the_store(machine):
    upgraded(machine)
    assert "Proposed" in machine.titles("--all")
    assert "Proposed" not in [each["title"] for each in machine.json("review")]
    assert machine.json("status")["review"] == len(machine.json("review"))


def test_reading_again_does_not_take_a_fork_for_another_conversation(machine):
    original = Transcript(machine.home).person("Never edit the lock file by hand.").command(*STAT)
    machine.run("run")
    original.fork(machine.home).person("Now paint the logo.")
    machine.run("run")
    machine.run("run", "--again")
    assert strengths(machine) == {"Never edit the lock file by hand": 30}
