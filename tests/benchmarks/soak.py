"""Whether memory stays flat under a quarter of an hour of conversations, edits and commands."""

import time
from statistics import median

from tests.benchmarks.dataset import LESSONS, texts
from tests.benchmarks.footprint import MEGABYTES_WITH_EMBEDDINGS
from tests.benchmarks.subject import embedded_daemon
from tests.benchmarks.table import Row

MINUTES = 15
PAUSE_S = 0.4
CONVERSATIONS_PER_EDIT = 20
FLAT = 0.03  # of the memory, from the second fifth of the time to the last; caches fill during the first


def rows(work, minutes=MINUTES):
    samples, wordings = [], iter(texts(LESSONS, seed=1))
    with embedded_daemon(work, LESSONS) as subject:
        end = time.monotonic() + minutes * 60
        while time.monotonic() < end:
            subject.converse()
            if len(samples) % CONVERSATIONS_PER_EDIT == 0:
                _tend(subject, *next(wordings))
            samples.append(subject.megabytes())
            time.sleep(PAUSE_S)
        assert not subject.call("status/show")["latest_errors"]
    fifth = len(samples) // 5
    early, late = median(samples[fifth : 2 * fifth]), median(samples[-fifth:])
    yield Row(
        f"Resident memory over {minutes} minutes",
        f"{early:.0f} MB early, {late:.0f} MB late, at most {max(samples):.0f} MB; {len(samples):,} conversations",
        f"growth within {FLAT:.0%}, and {MEGABYTES_WITH_EMBEDDINGS} MB",
        late <= early * (1 + FLAT) and max(samples) <= MEGABYTES_WITH_EMBEDDINGS,
    )


def _tend(subject, title, body):
    lesson = subject.call("lessons/add", title=title, everywhere=True)
    subject.call("lessons/edit", lesson=lesson["id"], body=body)
    subject.call("status/show")
    subject.call("stats/show")
