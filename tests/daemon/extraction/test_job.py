import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reflectd.daemon.extraction import chunking
from reflectd.daemon.history.conversation import Role, Turn
from reflectd.daemon.history.episode import parse
from reflectd.daemon.ingest.episodes import digest
from tests.support.extraction import NOTHING, lesson, lessons
from tests.support.scripted_model import DROP, HANG, OVERFLOW, cut_off, status
from tests.support.stores import LEDGER, learned
from tests.support.turns import followed

SAID = "We install with pnpm here."
FOUND = lessons(lesson("Install with pnpm", SAID))


def fill(bench, count, **options):
    for number in range(count):
        bench.episode(f"c{number}", f"{SAID} Task {number}.", **options)


def fill_projects(bench, count):
    """A conversation in each, so that each takes a call."""
    for number in range(count):
        bench.episode(f"c{number}", f"{SAID} Task {number}.", project=f"{number:016x}")


def tasks(bench):
    """Those that were new in each call."""
    new = (re.sub(r'(?s)earlier="true">.*?</conversation>', "", text) for text in bench.texts())
    return [list(map(int, re.findall(r"Task (\d+)", text))) for text in new]


async def test_a_call_covers_the_oldest_conversations_of_a_project_and_none_is_read_twice(benches):
    bench = await benches(max_sessions_per_run=2)
    fill(bench, 3)
    results = [await bench.extract() for _ in range(3)]
    assert tasks(bench) == [[0, 1], [2]]
    assert [(each.outcome, each.summary["waiting"]) for each in results] == [("nothing", left) for left in (1, 0, 0)]


@pytest.mark.parametrize("reply", ["Sure! Here you go.", "", cut_off(FOUND), {"lessons": "none"}, {"other": []}])
async def test_an_unusable_answer_fails_its_own_call_alone(bench, reply):
    fill_projects(bench, 2)
    result = await bench.extract(reply, FOUND)
    assert (result.outcome, result.summary["learned"], result.summary["waiting"]) == ("failed", 1, 1)
    assert "Conversation c1 will be tried again" in result.failures[0]


async def test_a_conversation_that_spoils_every_answer_is_found_out_and_sinks_no_other(bench):
    fill(bench, 20)
    bench.server.otherwise = lambda request: "rubbish" if 3 in tasks(bench)[-1] else NOTHING
    for _ in range(3):
        result = await bench.extract()
    assert (result.summary["waiting"], result.summary["set_aside"]) == (0, 1)


async def test_an_unattended_call_waits_for_company_for_up_to_a_day(bench):
    for number, hours in enumerate([0, 1, 1, 24]):
        bench.store.clock.advance(seconds=hours * 3600)
        bench.episode(f"c{number}", f"Task {number}.")
        await bench.extract(on_command=False)
    assert tasks(bench) == [[0], [1, 2, 3]]


async def test_three_failures_set_a_conversation_aside_until_it_is_retried(bench):
    fill(bench, 1)
    for _ in range(3):
        result = await bench.extract("rubbish")
    assert "--retry" in result.failures[0]
    idle = await bench.extract()
    assert (idle.outcome, idle.summary["set_aside"], len(bench.texts())) == ("nothing", 1, 3)
    assert (await bench.extract(FOUND, retry=True)).summary["learned"] == 1


async def test_a_rescan_retries_what_was_set_aside(bench):
    fill(bench, 1)
    for _ in range(3):
        await bench.extract("rubbish")
    bench.store.clock.advance(days=31)
    summary = (await bench.extract(FOUND)).summary
    assert (summary["learned"], summary["set_aside"]) == (1, 0)


async def test_an_unattended_run_lets_a_failed_conversation_rest(bench):
    fill(bench, 1)
    await bench.extract("rubbish")
    await bench.extract(on_command=False)
    assert len(bench.texts()) == 1
    bench.store.clock.advance(seconds=3600)
    assert (await bench.extract(FOUND, on_command=False)).outcome == "ok"


async def test_a_model_that_only_talks_rubbish_is_stopped_early(bench):
    fill_projects(bench, 20)
    bench.server.otherwise = "rubbish"
    assert ((await bench.extract()).summary["stopped"], len(bench.texts())) == ("bad_answers", 5)


@pytest.mark.parametrize("reply", [status(429, retry_after=30), status(500), DROP])
async def test_a_model_that_is_down_uses_up_no_retries(bench, reply):
    fill(bench, 2)
    for _ in range(8):
        result = await bench.extract(reply)
        assert (result.outcome, result.summary["stopped"]) == ("failed", "unavailable")
        bench.store.clock.advance(seconds=7200)
    assert (len(bench.texts()), result.summary["set_aside"]) == (8, 0)
    assert (await bench.extract()).summary["conversations"] == 2


async def test_a_conversation_that_brings_the_server_down_does_not_block_the_rest(bench):
    fill(bench, 2)
    bench.server.otherwise = lambda request: status(500) if "Task 0" in request.text else FOUND
    for _ in range(10):
        await bench.extract()
    assert list(bench.statuses()) == ["Install with pnpm"]


async def test_a_hang_ends_with_the_batch_and_keeps_what_was_done(benches):
    bench = await benches(run_timeout_s=2)
    fill_projects(bench, 3)
    result = await bench.extract(FOUND, HANG)
    assert (result.outcome, result.summary["stopped"], result.summary["learned"]) == ("failed", "timeout", 1)
    await bench.extract()
    assert tasks(bench) == [[2], [1], [1], [0]]


async def test_a_spent_budget_is_no_failure_and_the_rest_is_read_tomorrow(benches):
    bench = await benches(model={"daily_calls": 2})
    fill_projects(bench, 3)
    result = await bench.extract()
    assert (result.failures, result.summary["stopped"], result.summary["waiting"]) == ([], "budget", 1)
    bench.store.clock.advance(days=1)
    await bench.extract()
    assert tasks(bench) == [[2], [1], [0]]


async def test_an_episode_that_overflows_is_read_in_parts(bench):
    facts = [f"fact{number:03}" for number in range(600)]
    bench.episode("c1", f"{' '.join(facts)} {SAID}")
    read = []

    def answer(request):
        if len(request.text) > 2000:
            return OVERFLOW
        read.extend(re.findall(r"fact\d+", request.text))
        return FOUND if SAID in request.text else NOTHING

    bench.server.otherwise = answer
    result = await bench.extract()
    assert (result.outcome, result.summary["episodes"], read) == ("ok", 1, facts)
    assert bench.statuses() == {"Install with pnpm": "active"}


async def test_an_overflow_that_splitting_cannot_cure_fails(bench):
    bench.store.upserter.learn(learned("Keep words short"))
    bench.episode("c1", "words " * 1000)
    bench.server.otherwise = OVERFLOW
    assert (await bench.extract()).outcome == "failed"
    assert len(bench.texts()) < 8


@given(
    st.lists(st.tuples(st.sampled_from([Role.PERSON, Role.AGENT]), st.text("ab [pe]|\n", max_size=400)), max_size=6),
    st.integers(20, 300),
)
def test_parts_lose_nothing_and_keep_each_speaker(said, limit):
    def spoken(text):
        return [(each.speaker, letter) for each in parse(text) for letter in each.text if letter.isalpha()]

    for each in digest(followed(Turn(role, text, 0) for role, text in said)):
        found, start = [], 0
        while start < len(each.text):
            text, start = chunking.part(each.text, start, limit)
            found += spoken(text)
        assert found == spoken(each.text)


async def test_rescans_keep_to_their_interval_and_quota(benches):
    bench = await benches(rescan_quota=2)
    fill(bench, 3)
    await bench.extract()
    counts = []
    for days in (29, 2, 0, 1, 1):
        bench.store.clock.advance(days=days)
        counts.append((await bench.extract()).summary["conversations"])
    assert counts == [0, 2, 0, 1, 0]


async def test_a_rescan_adds_what_was_missed_but_no_reoccurrence_or_paraphrase(bench):
    other = bench.store.upserter.learn(learned("Keep the pnpm store", conversation="other")).id
    bench.episode("c1", f"{SAID} Deploys need the VPN.")
    await bench.extract(FOUND)
    bench.store.clock.advance(days=31)
    result = await bench.extract(
        lessons(
            lesson("Prefer the faster package manager", SAID),
            lesson("Keep the pnpm store", "Deploys need the VPN", action="seen_again", target=other),
            lesson("Connect to the VPN to deploy", "Deploys need the VPN"),
        )
    )
    assert [result.summary[key] for key in ("learned", "reoccurrences", "refused")] == [1, 0, {"duplicate": 2}]


async def test_a_project_that_was_excluded_later_is_not_sent(benches):
    bench = await benches(excluded=("Ledger",))
    fill(bench, 1)
    bench.episode("private", "Task 7", project=LEDGER)
    await bench.extract()
    await bench.reflect({"insights": []})
    assert len(bench.texts()) == 2
    assert "Task 7" not in "".join(bench.texts())
