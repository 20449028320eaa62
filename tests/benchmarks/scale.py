"""What grows with the store: each figure at 10,000 lessons and at 100,000, both with a million events."""

import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from tests.benchmarks.dataset import LESSONS, PROJECTS, years_of_use
from tests.benchmarks.footprint import megabytes_after_use, megabytes_on_disk
from tests.benchmarks.serving import at_rest, matching_until
from tests.benchmarks.subject import BUSIEST, embedded_daemon, ms, seconds
from tests.benchmarks.table import Row

GROWTH = 10
REPEATS = 5


def rows(work):
    small, large = (dict(figures(work, lessons)) for lessons in (LESSONS, LESSONS * GROWTH))
    for name, before in small.items():
        shown = (lambda size: f"{size:,.0f} MB") if name.startswith(("Resident", "The store")) else ms
        after = large[name]
        measured = f"{shown(before)} → {shown(after)}: {after / before:.1f}×"
        yield Row(f"{name}, at 10,000 → 100,000 lessons", measured, f"at most {GROWTH}×", after <= GROWTH * before)


def figures(work, lessons):
    with embedded_daemon(work, lessons) as subject:
        yield "Starting the daemon", subject.start_s
        yield "`/match` p50", at_rest(work, subject)[0]
        yield "A command after the day's first work in a project", median(_after_first_work(subject))
        yield from _everyday(subject)
        yield "Resident memory with embeddings", megabytes_after_use(subject)
        yield from _bulk(subject)
    yield "The store on disk, without vectors", megabytes_on_disk(years_of_use(work, lessons))


def _after_first_work(subject):
    for project in list(PROJECTS.values())[:REPEATS]:
        subject.hook("SessionStart", f"first-{project}", project)
        yield seconds(subject.call, "projects/listing")


def _everyday(subject):
    lesson = subject.call("lessons/search", text="archive")[0]["id"]
    for name, action in {
        "A conversation's opening notes": lambda session: subject.hook("SessionStart", session, BUSIEST),
        "A verdict": lambda session: subject.call("lessons/rate", lesson=lesson, useful=True, session=session),
        "`search`": lambda _: subject.call("lessons/search", text="list the files of an archive"),
        "`stats`": lambda _: subject.call("stats/show"),
    }.items():
        yield name, median(seconds(action, f"talk{number}") for number in range(REPEATS))
    waits = []
    for number in range(REPEATS):
        subject.call("lessons/rate", lesson=lesson, useful=True, session=f"again{number}")
        waits.append(seconds(subject.call, "status/show"))
    yield "`status` after a write, in the daemon", median(waits)


def _bulk(subject):
    """Jobs that touch every lesson, and the longest that a prompt waits during any of them."""

    def change_policy():
        subject.call("policy/change", key="decay_per_day", value="0.5")
        subject.call("projects/listing")

    waits = []
    for name, job in {
        "Every strength, after a change of policy": change_policy,
        "`lifecycle`": lambda: subject.call("lifecycle/run"),
        "`list --json`": lambda: subject.machine.run("list", "--json"),
    }.items():
        time.sleep(1)
        with ThreadPoolExecutor() as pool:
            running = pool.submit(seconds, job)
            waits += matching_until(subject, running.done)
        yield name, running.result()
    yield "The slowest `/match` during those three", max(waits)
