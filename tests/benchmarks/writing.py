"""Each writing command at a usual size and at ten times that: its time, its memory, and how long `/match` waits."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from typing import NamedTuple

from tests.benchmarks.dataset import texts
from tests.benchmarks.peers import status_megabytes
from tests.benchmarks.serving import TIMES_IDLE, matching_until
from tests.benchmarks.subject import BUSIEST, PATIENCE_S, daemon, ms, p99, seconds
from tests.benchmarks.table import Row
from tests.support.exchange import write
from tests.support.history import START, Transcript
from tests.support.machines import eventually

USUAL = 500
MAX_GROWTH = 15


class Cost(NamedTuple):
    seconds: float
    megabytes: float  # by which the daemon's peak rose above its size beforehand
    wait: float
    idle: float


def rows(work):
    small, large = (dict(_costs(work, size)) for size in (USUAL, 10 * USUAL))
    for name, cost in large.items():
        growth, waited = cost.seconds / small[name].seconds, cost.wait / cost.idle
        measured = (
            f"{ms(small[name].seconds)} → {ms(cost.seconds)}; +{small[name].megabytes:.0f} → +{cost.megabytes:.0f} MB; "
            f"`/match` p99 {ms(cost.wait)}, {waited:.1f}× idle"
        )
        yield Row(name, measured, f"{MAX_GROWTH}×; {TIMES_IDLE}×", growth <= MAX_GROWTH and waited <= TIMES_IDLE)


def _costs(work, size):
    with daemon(work, None) as subject, daemon(work, None, name="desktop") as other:
        home, lessons = subject.machine.home, [{"title": title, "body": body} for title, body in texts(2 * size)]

        def file(name, rows):
            return write(home / name, "".join(json.dumps(row) + "\n" for row in rows))

        def cost(*command, on=subject):
            return _cost(on, command)

        own = file("own.jsonl", (each | {"project": BUSIEST} for each in lessons[:size]))
        spread = (each | {"project": f"p{n}", "status": "proposed"} for n, each in enumerate(lessons[size:]))
        cited = {
            "title": "Cited",
            "provenance": {"sources": [{"id": f"c{n}", "type": "conversation"} for n in range(2 * size)]},
        }
        yield "`import` into one project", cost("import", own)
        yield "`import`, a project for each lesson", cost("import", file("spread.jsonl", spread))
        yield "`import` of one lesson with its sources", cost("import", file("cited.jsonl", [cited]))
        for number, lesson in enumerate(lessons[:size]):
            Transcript(home, "/demo/old", at=START + 60 * number).person(lesson["body"]).agent(lesson["title"])
        yield "`run`", cost("run")
        yield "`review accept`", cost("review", "accept", *(each["id"] for each in subject.call("review/queue")))
        yield "`projects merge`", cost("projects", "merge", "old", BUSIEST)
        yield "`policy set`", cost("policy", "set", "useful_bonus", "12")
        yield "`consolidate`", cost("consolidate")
        yield "`lifecycle`", cost("lifecycle")
        yield "`export` as JSONL", cost("export", home / "out.jsonl")
        yield "`export` as Markdown", cost("export", home / "out", "--format", "markdown")
        yield "`backup`", cost("backup", home / "backup")
        yield "`backup restore`", cost("backup", "restore", home / "backup", on=other)
        yield "`doctor --rebuild`", cost("doctor", "--rebuild")
        yield "`forget --project`", cost("forget", "--project", BUSIEST, "--yes")


def _cost(subject, command):
    before, process = _idle(subject), Path(f"/proc/{subject.machine.pid}")
    (process / "clear_refs").write_text("5")  # the peak starts again from the present size
    size = subject.megabytes()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(seconds, subject.machine.run, *command, timeout=PATIENCE_S)
        waits = matching_until(subject, running.done)
    grown = max(status_megabytes(process, "VmHWM") - size, 0)
    return Cost(running.result(), grown, p99(waits), max(before, _idle(subject)))


def _idle(subject):
    # Asked seldom, since the embedder stands back for requests.
    eventually(lambda: not (time.sleep(1) or subject.pending()), PATIENCE_S)
    return median(seconds(subject.match) for _ in range(40))
