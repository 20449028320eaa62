import asyncio
import shutil
import signal
import subprocess
import sys

import apsw
import pytest

from reflectd.config.errors import ReflectdError
from reflectd.config.settings import Core, Settings, Sources
from reflectd.daemon.history.project_identity import identify
from reflectd.daemon.ingest import worker, worker_pool
from reflectd.daemon.ingest.pipeline import IDLE_SECONDS, IngestPipeline
from reflectd.store.days import DAY, day_of
from reflectd.store.log.identity import Identity
from reflectd.store.model import validation
from reflectd.store.store import Store
from tests.support.history import HOST_SETS, START, Transcript, expected, git, install, repository
from tests.support.learning import no_embedder

PNPM = "no, we use pnpm here. Never npm."
NPM = "no, we use npm here. Never pnpm."
TESTS = "python3 -m unittest discover -s tests"
IMPORT_ERROR = "ModuleNotFoundError: No module named 'ledger'"


class Machine:
    def __init__(self, tmp_path):
        self.home = tmp_path / "home"
        self.now = START + 365 * DAY
        self.store = Store.open(tmp_path / "lessons.db", Identity(), lambda: self.now)
        self.configure()

    def configure(self, exclude_projects=(), **core):
        settings = Settings(core=Core(**core), sources=Sources(exclude_projects))
        self.learner = IngestPipeline(self.store, settings, {"HOME": str(self.home)}, no_embedder)

    def transcript(self, *arguments, **options):
        return Transcript(self.home, *arguments, **options)

    async def run(self, *paths, **options):
        return await self.learner.run(paths, **options)

    def lessons(self):
        return [lesson.content for lesson in self.store.lessons.many(self.store.lessons.ids(("active", "core")))]

    def episodes(self):
        return self.store.episodes.after(0, limit=1000)


@pytest.fixture
def machine(tmp_path):
    machine = Machine(tmp_path)
    yield machine
    machine.store.close()


@pytest.fixture
def workers(monkeypatch):
    """The worker processes that were started."""
    started = []
    spawn = asyncio.create_subprocess_exec

    async def recording(*command, **options):
        process = await spawn(*command, **options)
        if worker.__name__ in command:
            started.append(process)
        return process

    monkeypatch.setattr(asyncio, "create_subprocess_exec", recording)
    return started


@pytest.fixture
def two_workers(monkeypatch, workers):
    monkeypatch.setattr(worker_pool, "SECOND_WORKER_FROM", 2)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: {0, 1}, raising=False)
    return workers


@pytest.mark.parametrize("host_set", HOST_SETS)
async def test_recorded_history_is_learned_once(host_set, machine, workers):
    install(host_set, machine.home)
    conversations = expected(host_set)
    waiting = await machine.learner.waiting()
    assert {c["id"]: (c["parent"], c["user_turns"]) for c in waiting} == {
        c["id"]: (c["parent"], c["user_turns"]) for c in conversations
    }

    report = await machine.run()
    assert (report.conversations, report.skipped_lines, report.failures) == (len(conversations), 0, [])
    learned = repr(machine.store.lessons.many(report.learned + report.proposed))
    for word in ("pnpm", "PYTHONPATH", "LEDGER_ENV", "Conventional Commits"):
        if any(word in (c["lesson"] or "") for c in conversations):
            assert word in learned
    for forbidden in (text for c in conversations for text in c["must_not_appear_in_lessons"]):
        assert forbidden not in learned
    assert "FAKE-not-a-real-password" not in repr(machine.episodes())
    sources = {source.id for lesson in machine.lessons() for source in lesson.sources}
    assert sources <= {c["id"] for c in conversations if not c["parent"]}

    changes = machine.store.database.connection.total_changes()
    workers.clear()
    assert (await machine.run()).conversations == 0
    assert await machine.learner.waiting() == []
    assert machine.store.database.connection.total_changes() == changes
    assert workers == []


async def test_another_conversation_is_a_reoccurrence_but_a_resume_is_not(machine):
    first = machine.transcript().person(PNPM)
    assert len((await machine.run()).learned) == 1
    first.person(PNPM)
    assert (await machine.run()).reoccurrences == 0
    second = machine.transcript(at=START + 100).person(PNPM)
    report = await machine.run()
    assert (report.learned, report.reoccurrences) == ([], 1)
    (lesson,) = machine.lessons()
    assert {source.id for source in lesson.sources} == {first.id, second.id}


@pytest.mark.parametrize("fork_first", [False, True])
async def test_a_forks_copied_rows_are_not_new_evidence(fork_first, machine):
    original = machine.transcript().person(PNPM)
    fork = original.fork(machine.home).command(TESTS, IMPORT_ERROR, 1).command(f"PYTHONPATH=src {TESTS}")
    for transcript in (fork, original) if fork_first else (original, fork):
        await machine.run(transcript.path)
    assert [len(lesson.sources) for lesson in machine.lessons()] == [1, 1]
    assert sum(PNPM in episode.text for episode in machine.episodes()) == 1


async def test_an_opencode_upgrade_or_fork_repeats_no_evidence(machine):
    install("opencode-1.19.5", machine.home)
    await machine.run()
    before = machine.lessons()
    database = apsw.Connection(str(install("opencode-2.2.5-upgraded-from-1", machine.home) / "opencode.db"))
    database.execute("""
        INSERT INTO session_v2 (id, project_id, fork_session_id, slug, directory, version, time_created, time_updated)
        SELECT id || 'f', project_id, id, slug, directory, version, time_created, time_updated FROM session_v2
        WHERE parent_id IS NULL;
        INSERT INTO session_message
        SELECT id || 'f', session_id || 'f', type, seq, time_created, time_updated, data FROM session_message""")
    database.close()
    report = await machine.run()
    assert (report.conversations, report.reoccurrences) == (1, 0)  # the one turn that the upgrade added
    assert machine.lessons() == before


@pytest.mark.parametrize("turns_before", [0, worker.PIECE_TURNS - 1])
@pytest.mark.parametrize("cut", ["between the commands", "inside the fix"])
async def test_a_failure_in_one_run_meets_its_fix_in_the_next(cut, turns_before, machine):
    transcript = machine.transcript()
    for number in range(turns_before):
        transcript.agent(f"Step {number}.")
    transcript.command(TESTS, IMPORT_ERROR, 1)
    if cut == "inside the fix":
        transcript.start(f"PYTHONPATH=src {TESTS}")
    assert (await machine.run()).learned == []
    if cut != "inside the fix":
        transcript.start(f"PYTHONPATH=src {TESTS}")
    transcript.finish("OK")
    await machine.run()
    assert ["PYTHONPATH=src" in lesson.title for lesson in machine.lessons()] == [True]


@pytest.mark.parametrize("order", ["012", "021", "102", "120", "201", "210"])
async def test_the_latest_statement_wins_in_any_order_of_reading(order, machine):
    said = [machine.transcript(at=START + day * DAY).person(text) for day, text in enumerate((PNPM, NPM, PNPM))]
    for index in order:
        await machine.run(said[int(index)].path)
    assert [lesson.title for lesson in machine.lessons()] == ["Use pnpm, never npm"]


async def test_a_change_of_mind_inside_one_conversation_is_followed(machine):
    transcript = machine.transcript()
    for text, title in [(PNPM, "Use pnpm, never npm"), (NPM, "Use npm, never pnpm"), (PNPM, "Use pnpm, never npm")]:
        transcript.person(text)
        await machine.run()
        assert [lesson.title for lesson in machine.lessons()] == [title]


async def test_an_excluded_agent_and_its_descendants_are_never_read(machine):
    parent = machine.transcript().append(b'{"type": "agent-setting", "agentSetting": "reflect-worker"}\n')
    parent.person(PNPM)
    await machine.run()
    machine.transcript(parent=parent).command(TESTS, IMPORT_ERROR, 1).command(f"PYTHONPATH=src {TESTS}")
    machine.transcript(parent=machine.transcript(), agent="reflect-worker").agent("Working.")
    assert (await machine.run()).conversations == 0
    machine.configure(exclude_agents=())
    assert (await machine.run()).conversations == 3


@pytest.mark.parametrize("entry", ["shop", "~/shop", "{id}"])
async def test_an_excluded_project_is_not_read_in_any_clone(entry, machine):
    for folder in ("shop", "second-clone"):
        machine.transcript(repository(machine.home / folder, "git@example.com:acme/shop.git")).person(PNPM)
    other = machine.transcript(machine.home / "shop-2").person(NPM)
    machine.configure(exclude_projects=(entry.format(id=identify(str(machine.home / "shop"), machine.home).id),))
    assert [conversation["id"] for conversation in await machine.learner.waiting()] == [other.id]
    await machine.run()
    assert [episode.conversation for episode in machine.episodes()] == [other.id]


async def test_a_new_remote_keeps_the_project_and_a_deleted_checkout_too(machine):
    checkout = repository(machine.home / "shop", "git@example.com:acme/shop.git")
    machine.transcript(checkout).person(PNPM)
    await machine.run()
    git(checkout, "remote", "set-url", "origin", "git@example.com:acme/store.git")
    machine.transcript(checkout).person(PNPM)
    assert (await machine.run()).reoccurrences == 1
    shutil.rmtree(checkout)
    machine.transcript(checkout / "src").person(PNPM)
    assert (await machine.run()).reoccurrences == 1


async def test_a_busy_conversation_waits_until_it_is_quiet_or_a_day_old(machine):
    transcript = machine.transcript().person("Hello.")
    read = []
    for silence in (60, IDLE_SECONDS):
        machine.now = transcript.at + silence
        read.append((await machine.run(idle_only=True)).conversations)
    for busy_for in (DAY / 2, DAY / 2):
        machine.now = transcript.at = machine.now + busy_for
        transcript.person("And again.")
        read.append((await machine.run(idle_only=True)).conversations)
    assert read == [0, 1, 0, 1]


async def test_a_capped_run_reads_the_newest_and_leaves_the_rest_waiting(machine):
    install("opencode-2.2.5", machine.home)
    machine.configure(max_sessions_per_run=4)
    waiting = await machine.learner.waiting()
    assert waiting[0]["id"] == expected("opencode-2.2.5")[-1]["id"]
    steps = []
    report = await machine.run(progress=lambda *step: steps.append(step))
    assert (report.conversations, report.waiting) == (4, 5)
    assert steps == [(done, 4) for done in range(5)]
    assert await machine.learner.waiting() == waiting[4:]


async def test_bad_sources_are_named_and_the_others_are_read(machine, tmp_path):
    good = machine.transcript().person("Hello.").append(b"garbage\n")
    (tmp_path / "notes.txt").write_text("Buy milk.\n")
    (tmp_path / "cut.db").write_bytes((install("opencode-2.2.5", tmp_path) / "opencode.db").read_bytes()[:5000])
    bad = [tmp_path / "missing", tmp_path / "notes.txt", tmp_path / "cut.db"]
    for conversations, skipped in [(1, 1), (0, 0)]:
        report = await machine.run(*bad, good.path)
        assert (report.conversations, report.skipped_lines) == (conversations, skipped)
        assert [str(path) in failure for path, failure in zip(bad, report.failures, strict=True)] == [True] * 3
    with pytest.raises(ReflectdError, match="missing does not exist"):
        await machine.learner.waiting(bad)


async def test_a_lesson_that_the_store_refuses_does_not_hold_up_the_rest(machine, monkeypatch):
    monkeypatch.setattr(validation, "MAX_TITLE_CHARS", len("Use pnpm, never npm"))
    transcript = machine.transcript().command(TESTS, IMPORT_ERROR, 1).command(f"PYTHONPATH=src {TESTS}").person(PNPM)
    report = await machine.run()
    assert len(report.learned) == 1
    assert [transcript.id in failure for failure in report.failures] == [True]


@pytest.mark.parametrize("directory", ["", "/", "C:\\Users\\dev\\app", "/tmp/a\0b", "/" + "x" * 5000], ids=range(5))
async def test_any_recorded_directory_gives_a_project(directory, machine):
    transcript = machine.transcript().person(PNPM, cwd=directory)
    report = await machine.run(transcript.path)
    assert (len(report.learned), report.failures) == (1, [])


async def test_with_no_history_a_run_finds_nothing_and_does_not_fail(machine):
    report = await machine.run()
    assert (report.conversations, report.failures) == (0, [])
    assert machine.home / ".claude" / "projects" in [place.path for place in machine.learner.places()]


async def test_the_days_with_turns_count_as_active(machine):
    transcript = machine.transcript().person("Hello.")
    transcript.at += 2 * DAY
    transcript.person("Back again.")
    await machine.run()
    days = machine.store.database.column("SELECT DISTINCT day FROM active_days ORDER BY day")
    assert days == [day_of(START), day_of(START) + 2]


async def test_a_dead_worker_costs_one_conversation_until_the_next_run(machine, workers):
    machine.transcript().person("One.")
    machine.transcript().person("Two.")
    report = await machine.run(progress=lambda done, _: done == 0 and workers[0].kill())
    assert (report.conversations, len(report.failures)) == (1, 1)
    assert (await machine.run()).conversations == 1
    assert all(process.returncode is not None for process in workers)


async def test_a_cancelled_run_ends_its_worker_and_loses_nothing(machine, workers):
    machine.transcript().person(PNPM)
    machine.transcript().person(PNPM)
    run = asyncio.create_task(machine.run(progress=lambda done, _: done == 1 and run.cancel()))
    with pytest.raises(asyncio.CancelledError):
        await run
    assert workers[0].returncode is not None
    assert (await machine.run()).conversations == 1
    assert [len(lesson.sources) for lesson in machine.lessons()] == [2]


async def test_two_workers_store_in_order_and_give_shared_turns_to_the_first(machine, two_workers):
    original = machine.transcript()
    for number in range(2 * worker.PIECE_TURNS):
        original.agent(f"Step {number}.")
    original.person(PNPM)
    # The quick one holds only the last turn of the slow one, which is newer and so comes first.
    quick = machine.transcript()
    quick.append(original.path.read_bytes().splitlines(True)[-1].replace(original.id.encode(), quick.id.encode()))
    quick.person("Go on.")
    older = [machine.transcript(at=START - day * DAY).person("Hello.") for day in range(1, 2 * worker_pool.MAX_OPEN)]
    report = await machine.run()
    assert (len(two_workers), report.failures, report.reoccurrences) == (2, [], 0)
    stored = list(dict.fromkeys(episode.conversation for episode in machine.episodes()))
    assert stored == [transcript.id for transcript in (original, quick, *older)]
    assert [episode.conversation for episode in machine.episodes() if PNPM in episode.text] == [original.id]


async def test_one_of_two_workers_may_die_and_the_run_be_cancelled(machine, two_workers):
    total = 3 * worker_pool.MAX_OPEN
    said = [machine.transcript(at=START - day * DAY).person(PNPM) for day in range(total)]

    def disturb(done, _):
        if done == 2:
            two_workers[1].kill()
        elif done == total // 2:
            run.cancel()

    run = asyncio.create_task(machine.run(progress=disturb))
    with pytest.raises(asyncio.CancelledError):
        await run
    assert all(process.returncode is not None for process in two_workers)
    assert (await machine.run()).failures == []
    assert sorted(episode.conversation for episode in machine.episodes()) == sorted(each.id for each in said)


def test_the_worker_ends_when_its_daemon_is_killed():
    # The worker shares pipes with this test, so only the death of its parent can end it.
    script = (
        "import os, subprocess, sys;"
        f"subprocess.Popen([sys.executable, '-m', '{worker.__name__}', str(os.getpid())]);"
        "print(flush=True); os.kill(os.getpid(), 9)"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as daemon:
        assert daemon.stdout.read() == b"\n"  # returns once the worker has closed the pipe too
    assert daemon.returncode == -signal.SIGKILL


async def test_a_forgotten_lesson_is_not_learned_from_the_same_conversation_again(machine):
    transcript = machine.transcript().person(PNPM)
    (lesson,) = (await machine.run()).learned
    machine.store.erasure.forget([lesson])
    # New row ids make the old words look new.
    transcript.path.write_bytes(transcript.path.read_bytes().replace(b'"uuid": "', b'"uuid": "0'))
    await machine.run()
    assert (machine.lessons(), machine.episodes()) == ([], [])


async def test_episodes_expire_after_half_a_year(machine):
    machine.transcript().person("Hello.")
    await machine.run()
    assert machine.store.episodes.expire(machine.now + 179 * DAY) == 0
    assert machine.store.episodes.expire(machine.now + 181 * DAY) == 1
    assert machine.episodes() == []
