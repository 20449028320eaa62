"""How long `/match` takes: at rest, beside mem0 and the model alone, and while the daemon is busy."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from statistics import median

from reflectd.config.settings import Core
from reflectd.store.db.database import Database
from tests.benchmarks import mem0_peer
from tests.benchmarks.dataset import LESSONS, prompts, years_of_use
from tests.benchmarks.subject import daemon, embedded_daemon, ms, p99, seconds
from tests.benchmarks.table import Gap, Row
from tests.benchmarks.vectors import embedder

WARM_UP = 20
MEM0_QUERIES = 60
BACKFILL_S = 20
PAUSE_S = 0.02  # between the prompts to a busy daemon
TIMES_FASTER_THAN_MEM0, TIMES_EMBEDDING, TIMES_IDLE = 10, 2, 10


def rows(work):
    with embedded_daemon(work, LESSONS) as source:
        idle, alone = at_rest(work, source)
        yield against_embedding("`/match` p50", idle, alone)
        yield _against_mem0(work, idle)
        yield _busy("a first sync", _during_first_sync(work, source), idle)
    yield _busy("a backfill of vectors", _during_backfill(work), idle)


def at_rest(work, subject):
    """The medians of `/match` and of the model alone. Each query is asked once, and the two take turns."""
    model, matching, embedding = embedder(work), [], []
    subject.call("lessons/search", text="rest")  # waits for the strengths that a daemon works out after its start
    for query in dict.fromkeys(prompts()):
        embedding.append(seconds(model._vector, query[: Core().match_query_max_chars]))
        matching.append(seconds(subject.match, query))
    assert not subject.match("Use the package manager")["degraded"]
    return median(matching[WARM_UP:]), median(embedding[WARM_UP:])


def against_embedding(name, idle, alone):
    measured = f"{ms(idle)}: {idle / alone:.1f}× the {ms(alone)} to embed the query"
    return Row(name, measured, f"at most {TIMES_EMBEDDING}×", idle <= TIMES_EMBEDDING * alone)


def _against_mem0(work, idle):
    name, target = f"`/match` p50 against mem0 {mem0_peer.VERSION}", f"{TIMES_FASTER_THAN_MEM0}× faster"
    queries = prompts()
    try:
        theirs = median(mem0_peer.search_seconds(work, queries[:: max(len(queries) // MEM0_QUERIES, 1)]))
    except Gap as reason:
        return Row.gap(name, reason, target)
    measured = f"{theirs / idle:.0f}× faster than its {ms(theirs)}"
    return Row(name, measured, target, theirs >= TIMES_FASTER_THAN_MEM0 * idle)


def _busy(during, times, idle):
    slow = p99(times)
    measured = f"{ms(slow)}: {slow / idle:.1f}× the idle p50; the slowest of {len(times):,} took {ms(max(times))}"
    return Row(f"`/match` p99 during {during}", measured, f"at most {TIMES_IDLE}×", slow <= TIMES_IDLE * idle)


def matching_until(subject, is_done):
    times = [seconds(subject.match)]
    while not is_done():
        time.sleep(PAUSE_S)
        times.append(seconds(subject.match))
    return times


def _during_first_sync(work, source):
    """On the newcomer, until it has every record and every strength. It embeds the lessons meanwhile."""
    with daemon(work, None, name="desktop") as newcomer, ThreadPoolExecutor() as pool:
        invitation = source.call("devices/invite")
        joining = pool.submit(
            newcomer.call, "devices/join", code=invitation["code"], address=invitation["addresses"][0]
        )
        with _reader(source) as theirs, _reader(newcomer) as ours:
            last = theirs.value("SELECT max(id) FROM records")
            sql = """SELECT 1 FROM records WHERE id = ? AND NOT EXISTS (SELECT 1 FROM lessons WHERE as_of ISNULL)"""
            times = matching_until(newcomer, lambda: ours.value(sql, last) or (joining.done() and joining.exception()))
        assert joining.result()["joined"]
    return times


def _reader(subject):
    return closing(Database.open_reader(subject.machine.data / "reflectd.db"))


def _during_backfill(work):
    with daemon(work, years_of_use(work)) as subject:
        end, before = time.monotonic() + BACKFILL_S, subject.pending()
        times = matching_until(subject, lambda: time.monotonic() > end)
        assert 0 < subject.pending() < before, "the backfill must be under way throughout"
    return times
