import asyncio
import signal

import pytest

from reflectd.store.log.records import Kind, Record
from reflectd.store.model import crdt
from reflectd.store.model.drafts import Draft
from reflectd.store.model.lesson_document import read_content
from reflectd.sync.network import verifier
from reflectd.sync.protocol import session
from tests.support.loopback import Peer, converge, eventually
from tests.support.stores import new_store

PROJECT = "0123456789abcdef"


@pytest.fixture(autouse=True)
def workers(monkeypatch):
    """Each worker that was started. A batch has about fifteen lessons, and ten start a worker."""
    started, start = [], asyncio.create_subprocess_exec

    async def starting(*command, **options):
        started.append(await start(*command, **options))
        return started[-1]

    monkeypatch.setattr(asyncio, "create_subprocess_exec", starting)
    monkeypatch.setattr(verifier, "STARTING_RECORDS", 10)
    monkeypatch.setattr(verifier, "MIN_RECORDS", 1)
    monkeypatch.setattr(session, "MAX_BATCH_BYTES", 8_000)
    monkeypatch.setattr(verifier, "REPLY_TIMEOUT_S", 60)
    return started


@pytest.fixture
async def peers(tmp_path):
    """Not yet paired. The desk has sixty lessons, one of which was edited."""
    desk, laptop = await Peer(tmp_path / "desk").start(), await Peer(tmp_path / "laptop").start()
    for number in range(60):
        desk.learn(f"Lesson {number} about `make größe` and KeyError")
    desk.store.editor.edit(desk.store.database.value("SELECT id FROM lessons"), title="Edited")
    yield desk, laptop
    await desk.stop()
    await laptop.stop()


def projected(peer):
    sql = """SELECT id, content, strength, status, lesson_text.* FROM lessons JOIN lesson_content USING (number)
             JOIN lesson_text ON lesson_text.rowid = number ORDER BY id"""
    return peer.store.database.rows(sql), peer.store.database.rows("SELECT * FROM graph")


def lesson_records(count):
    store = new_store()
    for number in range(count):
        store.upserter.learn(Draft(f"Lesson {number}"))
    return store.log.identity, list(store.log.of_kind(Kind.LESSON))


async def passed(worker, batch):
    return {data: content async for _, part in worker.check(batch) for data, content in part.items()}


async def test_a_first_sync_leaves_most_signatures_to_the_worker_and_gives_the_same_lessons(
    peers, workers, monkeypatch
):
    desk, laptop = peers
    checked_here, is_signed_by = [], Record.is_signed_by
    monkeypatch.setattr(Record, "is_signed_by", lambda self, key: checked_here.append(self) or is_signed_by(self, key))
    await laptop.join(desk)
    await converge(desk, laptop)
    assert projected(laptop) == projected(desk)
    assert sum(record.header.kind == Kind.LESSON for record in checked_here) < 30
    await laptop.stop()
    assert workers and None not in [each.returncode for each in workers]


async def test_only_records_that_a_known_author_signed_pass():
    author, [first, *others] = lesson_records(10)
    altered = Record(first.id, first.header, first.header_bytes, others[0].change, first.signature)
    unreadable = Record.sign(author, Kind.LESSON, first.header.document, b"not a change", 0).encode()
    good = [record.encode() for record in others]
    worker = verifier.Verifier(lambda: [author.public_key])
    await passed(worker, good * 2)  # starts it
    found = await passed(worker, [altered.encode(), b"rubbish", lesson_records(1)[1][0].encode(), unreadable, *good])
    await worker.close()
    assert list(found) == [unreadable, *good] and found.pop(unreadable) is None
    assert len({content.title for content in found.values()}) == 9


async def test_the_worker_ends_when_idle_and_is_started_again_but_not_for_a_few_records(workers):
    author, lessons = lesson_records(10)
    worker, batch = verifier.Verifier(lambda: [author.public_key]), [record.encode() for record in lessons]
    assert (await passed(worker, batch[:9]), workers) == ({}, [])
    assert [len(await passed(worker, batch)) for _ in range(2)] == [0, 10]
    await eventually(lambda: workers[0].returncode == 0)
    assert [len(await passed(worker, batch)) for _ in range(2)] == [0, 10]
    await worker.close()
    assert workers[1].returncode is not None


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP, None], ids=["killed", "frozen", "cannot start"])
async def test_a_sync_is_whole_without_its_worker(peers, monkeypatch, caplog, number):
    desk, laptop = peers
    start = asyncio.create_subprocess_exec

    async def starting(*command, **options):
        process = await start(*(command if number else ["/no/python"]), **options)
        process.send_signal(number)
        return process

    monkeypatch.setattr(asyncio, "create_subprocess_exec", starting)
    monkeypatch.setattr(verifier, "REPLY_TIMEOUT_S", 0.1)
    await laptop.join(desk)
    await converge(desk, laptop)
    assert projected(laptop) == projected(desk)
    # One that has died unasked is simply started again.
    assert number == signal.SIGKILL or "worker that verifies records failed" in caplog.text


async def test_a_worker_that_dies_in_a_batch_has_vouched_only_for_what_it_answered(workers, caplog):
    author, lessons = lesson_records(10)
    worker, batch = verifier.Verifier(lambda: [author.public_key]), [record.encode() for record in lessons]
    await passed(worker, batch)
    workers[0].send_signal(signal.SIGSTOP)
    asyncio.get_running_loop().call_soon(workers[0].kill)
    assert await passed(worker, batch) == {} and "it ended" in caplog.text


async def test_an_edit_and_its_creation_in_one_batch_are_merged():
    desk, laptop = new_store(), new_store()
    desk.upserter.learn(Draft("Use npm"))
    desk.editor.edit(lesson := desk.database.value("SELECT id FROM lessons"), title="Use pnpm")
    keys = {desk.log.identity.id: desk.log.identity.public_key}
    batch = [record.encode() for record in desk.log.of_kind(Kind.LESSON)]
    worker = verifier.Verifier(lambda: list(keys.values()))
    await passed(worker, batch * 5)
    verified = await passed(worker, batch)
    await worker.close()
    assert [content.title for content in verified.values() if content] == ["Use npm"]
    laptop.log.admit(batch, keys.get, verified=verified)
    assert laptop.lessons.get(lesson).title == "Use pnpm"


def test_a_peers_copy_that_was_read_already_leaves_a_local_lesson_local():
    desk, laptop = new_store(), new_store()
    for store in (desk, laptop):
        store.projects.register(PROJECT, "shop")
    laptop.projects.set_local(PROJECT, True)
    for store in (desk, laptop):
        store.upserter.learn(Draft("Use pnpm", project=PROJECT))
    [record] = desk.log.of_kind(Kind.LESSON)
    verified = {record.encode(): read_content(crdt.read([record.change]))}
    assert laptop.log.admit(verified, lambda _: desk.log.identity.public_key, verified=verified).added
    assert laptop.database.column("SELECT is_local FROM lessons") == [1]
