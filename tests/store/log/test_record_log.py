import dataclasses

import apsw
import pytest

from reflectd.config.errors import ReflectdError
from reflectd.store.days import day_of
from reflectd.store.log.records import MAX_RECORD_BYTES, SINGLETON, Kind, Record
from reflectd.store.model import crdt
from reflectd.store.model.drafts import Draft
from reflectd.store.model.events import Action
from tests.support.stores import START, WEBSHOP, converge, deliver, learned, new_store, projections, view


def trusting(store):
    return {store.log.identity.id: store.log.identity.public_key}.get


def test_an_altered_record_is_refused_and_the_rest_are_taken():
    a, b = new_store(), new_store()
    a.upserter.learn(Draft("Use pnpm"))
    [record] = a.log.of_kind(Kind.LESSON)
    altered = dataclasses.replace(record, change=record.change.replace(b"pnpm", b"yarn"))
    batch = [altered.encode(), b"rubbish", bytes(MAX_RECORD_BYTES + 1), record.encode()]
    admission = b.log.admit(batch, trusting(a))
    assert len(admission.refused) == 3
    assert [lesson.title for lesson in view(b).values()] == ["Use pnpm"]


def test_a_strangers_record_changes_nothing():
    stranger, store = new_store(), new_store()
    stranger.upserter.learn(Draft("Use pnpm"))
    admission = store.log.admit(map(stranger.log.encoded, stranger.log.ids()), trusting(store))
    assert (len(admission.unknown_author), store.log.ids()) == (1, [])


def test_a_change_waits_for_its_dependency():
    a, b = new_store(), new_store()
    lesson = a.upserter.learn(Draft("Use yarn")).id
    a.editor.edit(lesson, title="Use npm")
    a.editor.edit(lesson, title="Use pnpm")
    created, first, second = sorted(a.log.of_kind(Kind.LESSON), key=lambda record: record.time)
    seen = []
    for record in (second, created, first):
        b.log.admit([record.encode()], trusting(a))
        seen.append([lesson.title for lesson in view(b).values()])
    assert seen == [[], ["Use yarn"], ["Use pnpm"]]


@pytest.mark.parametrize("kind", [*Kind, 99])
@pytest.mark.parametrize("version", [1, 2])
def test_what_is_signed_but_not_understood_is_kept_and_stalls_nothing(kind, version):
    a, b = new_store(), new_store()
    lesson = a.upserter.learn(Draft("Use pnpm")).id
    [sound] = a.log.of_kind(Kind.LESSON)
    wrong_types = crdt.next_change([sound.change], {"title": 5, "init/x": "{", "state": "?", "batch/x": b"?"})
    odd = [
        Record.sign(a.log.identity, kind, bytes.fromhex(lesson), change, START, version=version).encode()
        for change in (b"", b"rubbish", sound.change[:-9], sound.change[:-1] + b"\xff", wrong_types)
    ]
    assert len(b.log.admit([*odd, sound.encode()], trusting(a)).added) == 6
    assert view(b)[lesson].title == "Use pnpm"
    b.editor.edit(lesson, body="It is faster.")
    assert view(b)[lesson].body == "It is faster."


def test_a_record_is_not_stored_or_announced_without_its_projection():
    store, heard = new_store(), []
    store.log.subscribe(lambda records, origin: heard.extend(records))
    store.database.run("DROP TABLE lesson_content")
    with pytest.raises(apsw.SQLError):
        store.log.append(Kind.LESSON, SINGLETON, new_lesson_change())
    assert (store.log.ids(), heard) == ([], [])


def new_lesson_change():
    other = new_store()
    other.upserter.learn(Draft("Use pnpm"))
    return next(other.log.of_kind(Kind.LESSON)).change


def test_sealing_replaces_a_days_records_everywhere_and_keeps_every_event():
    a, b, behind = new_store(), new_store(), new_store()
    lesson = a.upserter.learn(Draft("Use pnpm")).id
    for session in "xyz":
        a.usage.record([(lesson, Action.USEFUL)], session)
    deliver(a, behind)
    assert a.usage.unsealed_days() == []
    a.clock.advance(days=1)
    assert [a.usage.seal(day) for day in a.usage.unsealed_days()] == [3]
    a.usage.record([(lesson, Action.USEFUL)], "late", day=day_of(START))
    assert [a.usage.seal(day) for day in a.usage.unsealed_days()] == [2]
    deliver(a, b)
    assert deliver(behind, b, a).added == []
    converge(a, b, behind)
    assert a.log.ids() == b.log.ids() == behind.log.ids()
    assert len(a.log.ids()) == 2
    assert view(b)[lesson].strength == 70


def test_a_busy_day_is_sealed_once_into_bounded_records():
    store = new_store()
    lessons = [store.upserter.learn(Draft(f"Lesson {number}")).id for number in range(3)]
    store.strengths.outdate = lambda survivors, can_wait: None
    for session in range(1500):
        store.usage.record([(lesson, Action.RETRIEVE) for lesson in lessons], str(session))
    store.clock.advance(days=1)
    before = projections(store)["events"]
    while days := store.usage.unsealed_days():
        assert store.usage.seal(days[0])
    assert len(list(store.log.of_kind(Kind.USAGE))) <= 3
    store.projection.rebuild()
    assert projections(store)["events"] == before


def test_a_device_cannot_replace_anothers_records():
    a, b = new_store(), new_store()
    a.usage.mark_active(WEBSHOP)
    [theirs] = a.log.ids()
    b.log.append(Kind.USAGE, SINGLETON, crdt.standalone_change({"active/": True}), [theirs])
    converge(a, b)
    assert a.log.has(theirs) and b.log.has(theirs)


def test_a_rebuild_repairs_the_projections():
    store = new_store()
    store.projects.register(WEBSHOP, "webshop")
    store.policy.set({"useful_bonus": 20})
    first, second = (store.upserter.learn(learned(title, project=WEBSHOP)).id for title in ("Use pnpm", "Pnpm only"))
    store.usage.record([(first, Action.USEFUL)], "s")
    store.editor.merge(first, second)
    before = projections(store)
    for table in ("events", "lesson_text", "policy", "ledger"):
        store.database.run(f"DELETE FROM {table}")
    store.projection.rebuild()
    assert projections(store) == before


@pytest.mark.parametrize(
    ("prepare", "complaint"),
    [
        ("CREATE TABLE lessons (title)", "not a reflectd database"),
        (f"PRAGMA application_id = {int.from_bytes(b'rfld')}; PRAGMA user_version = 999", "Upgrade reflectd"),
    ],
)
def test_a_foreign_or_newer_database_is_refused_untouched(tmp_path, prepare, complaint):
    path = tmp_path / "lessons.db"
    connection = apsw.Connection(str(path))
    connection.execute(prepare)
    connection.close()
    before = path.read_bytes()
    with pytest.raises(ReflectdError, match=complaint):
        new_store(path=path)
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (before, [path])
