import json

import pytest

from reflectd.daemon.matching import semantic
from reflectd.store.model.drafts import Draft
from reflectd.store.search.vectors import Vectors
from tests.support.matching import rig, until
from tests.support.stores import deliver, new_store

TOKEN = "ghp_" + "aB3dE6gH9jK2" * 3


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(semantic, "RETRY_PAUSE_S", 0.01)
    monkeypatch.setattr(semantic, "RETRY_UNASKED_S", 0.05)


def errors(store):
    return store.database.rows("SELECT message, count FROM errors")


def stored(store):
    return store.database.value("SELECT count(data) FROM vectors")


async def test_new_synced_and_edited_lessons_are_matched_by_meaning_at_once(store, tmp_path, server):
    peer = new_store()
    peer.upserter.learn(Draft("Call doctor"))
    async with rig(store, tmp_path, embed_url=server.url) as running:
        lesson = store.upserter.learn(Draft("Wash car")).id
        assert await running.titles("automobile", is_patient=True) == ["Wash car"]
        deliver(peer, store)
        assert await running.titles("physician", is_patient=True) == ["Call doctor"]
        store.editor.edit(lesson, title="Repair roof")
        assert await running.titles("automobile", is_patient=True) == []
        assert await running.titles("mend", is_patient=True) == ["Repair roof"]


async def test_a_stuck_backfill_holds_up_no_match(store, tmp_path, server):
    store.upserter.learn(Draft("Wash car"))
    async with rig(store, tmp_path, embed_url=server.url) as running:
        await running.embedded()
        server.hangs_on = lambda texts: "Prefer pnpm" in texts
        store.upserter.learn(Draft("Prefer pnpm"))
        assert await running.titles("automobile") == ["Wash car"]
        assert await running.titles("install with pnpm") == ["Prefer pnpm"]
        assert running.status()["pending"] == 1


async def test_the_nearest_of_many_lessons_survives_a_restart_and_a_rebuild(store, tmp_path, server):
    ids = [store.upserter.learn(Draft(f"Topic t{number} u{number}")).id for number in range(60)]
    store.editor.edit(ids[30], title="Wash car")

    async def texts_embedded(**core):
        server.requests.clear()
        async with rig(store, tmp_path, embed_url=server.url, embed_refresh_batch=7, **core) as running:
            await running.embedded()
            assert (await running.titles("automobile", is_patient=True))[0] == "Wash car"
        assert max(len(request["input"]) for request in server.requests) <= 7
        return sum(text.startswith("Topic") for text in server.texts)

    assert await texts_embedded() == 59
    assert await texts_embedded() == 0
    assert await texts_embedded(embed_model="another") == 59
    store.projection.rebuild()
    assert await texts_embedded(embed_model="another") == 59


def test_vectors_go_with_their_lesson_and_are_never_given_to_another_text(store):
    vectors = Vectors(store.database)
    edited, forgotten = (store.upserter.learn(Draft(title)).id for title in ("One", "Two"))
    batch = [(lesson, b"x") for lesson in vectors.pending(2)]
    assert len(vectors.save(batch)) == stored(store) == 2
    store.erasure.forget([forgotten])
    assert stored(store) == 1
    store.editor.edit(edited, body="changed")
    store.upserter.learn(Draft("Takes the number of Two"))
    assert (vectors.save(batch), stored(store), vectors.count_pending()) == ([], 0, 2)


def reply(*vectors):
    return 200, json.dumps({"data": [{"embedding": vector} for vector in vectors]}).encode()


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        (None, "no answer"),
        ((503, b""), "status 503"),
        ((500, b""), "status 500"),
        ((200, b"<html>"), "did not answer with embeddings"),
        (reply(), "one vector"),
        (reply([1, 2]), "embed_dim"),
        (reply([0] * 384), "zero"),
    ],
)
async def test_a_broken_embedder_gives_one_error_and_keywords_until_it_recovers(store, tmp_path, server, fault, said):
    store.upserter.learn(Draft("Wash car"))
    async with rig(store, tmp_path, embed_url=server.url) as running:
        await running.embedded()
        server.fault, server.hangs_on = lambda texts: fault, lambda texts: fault is None
        for _ in range(3):
            match = await running.matcher.match("wash car", None)
            assert (match.degraded, [pointer.score for pointer in match.pointers]) == (True, [None])
        store.upserter.learn(Draft("Call doctor"))
        assert running.status() == {"mode": "keyword", "pending": 1}
        [finding] = await running.registry.checks[0]()
        assert not finding.ok
        [(message, count)] = errors(store)
        assert (said in message, count) == (True, 1)

        server.fault = lambda texts: None
        server.released.set()
        await until(lambda: running.status() == {"mode": "embedding", "pending": 0})
        assert await running.titles("physician", is_patient=True) == ["Call doctor"]


async def test_a_lesson_that_the_embedder_refuses_holds_up_no_other(store, tmp_path, server):
    server.fault = lambda texts: "Prefer pnpm" in texts and (400, b"")
    for title in ("Wash car", "Prefer pnpm", "Call doctor"):
        store.upserter.learn(Draft(title))
    async with rig(store, tmp_path, embed_url=server.url) as running:
        await running.embedded()
        assert await running.titles("automobile", is_patient=True) == ["Wash car"]
        assert await running.titles("pnpm") == ["Prefer pnpm"]
    assert ["refused a lesson" in message for message, _ in errors(store)] == [True]


@pytest.mark.parametrize("path", ["", "/v1/", "/v1/embeddings"])
async def test_the_server_gets_its_model_its_key_and_no_secret(store, tmp_path, server, path, monkeypatch):
    monkeypatch.setenv("REFLECTD_EMBED_API_KEY", "sesame")
    async with rig(store, tmp_path, embed_url=server.url + path, embed_model="m", match_query_max_chars=30) as running:
        await running.titles(f"deploy with {TOKEN}", is_patient=True)
    [request] = server.requests
    assert (request["path"], request["model"], request["key"]) == ("/v1/embeddings", "m", "Bearer sesame")
    assert request["input"][0].startswith("deploy with ")
    assert TOKEN[:10] not in request["input"][0]


async def test_a_bad_address_or_model_is_named(store, tmp_path):
    for name in ("tokenizer.json", "model.onnx"):
        (tmp_path / name).write_text("rubbish")
    for core, said in (({"embed_url": "localhost"}, "embed_url"), ({"embed_model_dir": str(tmp_path)}, "--force")):
        async with rig(store, tmp_path, **core) as running:
            [finding] = await running.registry.checks[0]()
            assert (finding.ok, said in finding.remedy, running.status()["mode"]) == (False, True, "keyword")
