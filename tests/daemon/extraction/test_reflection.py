import asyncio
import re

import pytest

from tests.support.scripted_model import OVERFLOW, status
from tests.support.stores import LEDGER, WEBSHOP, learned

NONE = {"insights": []}
TITLE = "Check the database container first"


def fill(bench, count, projects=(WEBSHOP,)):
    for number in range(count):
        bench.episode(
            f"c{number}", f"The database was down in task {number}.", project=projects[number % len(projects)]
        )


def insight(*episodes, title=TITLE, quote="The database was down", **fields):
    return {"insights": [{"title": title, "evidence": [{"episode": n, "quote": quote} for n in episodes], **fields}]}


async def test_each_window_is_the_latest_not_yet_reflected_on(bench):
    fill(bench, 13)
    results = [await bench.reflect(NONE, window=window) for window in (10, 2, 10, 10)]
    windows = [list(map(int, re.findall(r"task (\d+)", text))) for text in bench.texts()]
    assert windows == [list(range(3, 13)), [1, 2], [0]]
    assert {each.outcome for each in results} == {"nothing"}


@pytest.mark.parametrize(("confidence", "kept", "importance"), [(0.8, 0.8, 0.8), (None, None, 0.6), (7, None, 0.6)])
async def test_an_insight_cites_only_what_supports_it(bench, confidence, kept, importance):
    fill(bench, 4)
    answer = insight(1, 3, 9, confidence=confidence)
    answer["insights"][0]["evidence"].append({"episode": 2, "quote": "never said there"})
    await bench.reflect(answer)
    [stored] = bench.lessons()
    content = stored.content
    assert (stored.status, stored.project, content.category) == ("active", WEBSHOP, "insights")
    assert (content.method, content.confidence, content.importance) == ("reflection", kept, importance)
    assert {source.id for source in content.sources} == {"c0", "c2"}


@pytest.mark.parametrize(
    ("answer", "reason"),
    [(insight(), "invented_quote"), (insight(1, quote="made up words"), "invented_quote"), (insight(0), "unknown_id")],
)
async def test_an_insight_without_evidence_is_refused(bench, answer, reason):
    fill(bench, 2)
    assert ((await bench.reflect(answer)).summary["refused"], bench.lessons()) == ({reason: 1}, [])


@pytest.mark.parametrize(
    ("answer", "project"),
    [(insight(1, 2), None), (insight(1), WEBSHOP), (insight(1, 3, title="Skip the database tests"), WEBSHOP)],
    ids=["two projects", "one episode", "a bypass"],
)
async def test_an_insight_that_overreaches_is_only_proposed(bench, answer, project):
    fill(bench, 3, (WEBSHOP, LEDGER))
    await bench.reflect(answer)
    assert [(each.status, each.project) for each in bench.lessons()] == [("proposed", project)]


async def test_an_insight_found_again_is_one_lesson_and_a_known_lesson_is_no_insight(bench):
    bench.store.upserter.learn(learned("Start the database", conversation="c0", project=WEBSHOP))
    fill(bench, 6)
    await bench.reflect(insight(1, 2), window=2)
    again = await bench.reflect(insight(1, 2, title="First check the database containers"), window=2)
    known = await bench.reflect(insight(1, 2, title="Always start the database"), window=2)
    assert (again.summary["reoccurrences"], known.summary["refused"], len(bench.lessons())) == (1, {"duplicate": 1}, 2)


@pytest.mark.parametrize("reply", ["rubbish", status(500)])
async def test_a_failure_is_not_nothing_and_keeps_the_window(bench, reply):
    fill(bench, 2)
    assert (await bench.reflect(reply)).outcome == "failed"
    assert (await bench.reflect(insight(1, 2))).outcome == "ok"


async def test_the_schedule_pays_for_one_bad_reflection_a_day(bench):
    fill(bench, 2)
    bench.server.otherwise = "rubbish"
    assert [(await bench.reflect(on_command=False)).outcome for _ in range(2)] == ["failed", "failed"]
    assert len(bench.texts()) == 1


async def test_an_overflow_condenses_the_window_to_the_persons_words(bench):
    for number in range(3):
        bench.episode(f"c{number}", "The database was down.", agent="filler " * 400, output="noise " * 90)
    bench.server.otherwise = lambda request: OVERFLOW if len(request.text) > 2000 else insight(1, 2, 3)
    assert (await bench.reflect()).summary["learned"] == 1
    assert bench.texts()[-1].count("The database was down") == 3


async def test_forgetting_an_insight_erases_its_episodes_alone(bench):
    fill(bench, 3)
    await bench.reflect(insight(1, 2))
    bench.store.erasure.forget([bench.lessons()[0].id])
    assert [episode.conversation for episode in bench.store.episodes.after(0, 9)] == ["c2"]
    assert bench.store.database.value("SELECT count(*) FROM episode_progress") == 1


async def test_a_forget_during_the_call_drops_the_answer(bench):
    held, loop = bench.store.upserter.learn(learned("Mind the zebra", conversation="c0")).id, asyncio.get_running_loop()
    fill(bench, 3)

    async def forget():
        bench.store.erasure.forget([held])

    def answer(_):
        asyncio.run_coroutine_threadsafe(forget(), loop).result()
        return insight(2, 3)

    assert ((await bench.reflect(answer)).summary["refused"], bench.lessons()) == ({"forgotten": 1}, [])
