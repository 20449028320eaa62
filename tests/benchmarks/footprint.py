"""What the daemon costs to keep: memory after use, CPU at rest, and the store on disk."""

import time

from tests.benchmarks.dataset import LESSONS, years_of_use
from tests.benchmarks.subject import daemon, embedded_daemon
from tests.benchmarks.table import Row

CONVERSATIONS = 60
IDLE_S = 60  # two ticks of the scheduler
SETTLING_S = 5
MEGABYTES, MEGABYTES_WITH_EMBEDDINGS, MEGABYTES_ON_DISK, IDLE_SHARE = 130, 220, 150, 0.003


def rows(work):
    with daemon(work, years_of_use(work), embeddings=False) as subject:
        yield _memory("Resident memory", subject, MEGABYTES)
    with embedded_daemon(work, LESSONS) as subject:
        yield _memory("Resident memory with embeddings", subject, MEGABYTES_WITH_EMBEDDINGS)
        share = idle_share(subject)
    yield Row("Idle CPU", f"{share:.3%} of a core", f"{IDLE_SHARE:.1%}", share <= IDLE_SHARE)
    size = megabytes_on_disk(years_of_use(work))
    yield Row(
        "The store on disk, without vectors", f"{size:.0f} MB", f"{MEGABYTES_ON_DISK} MB", size <= MEGABYTES_ON_DISK
    )


def megabytes_after_use(subject):
    for _ in range(CONVERSATIONS):
        subject.converse()
    return subject.megabytes()


def _memory(name, subject, limit):
    held = megabytes_after_use(subject)
    return Row(name, f"{held:.0f} MB", f"{limit} MB", held <= limit)


def idle_share(subject):
    time.sleep(SETTLING_S)
    before = subject.cpu_seconds()
    time.sleep(IDLE_S)
    return (subject.cpu_seconds() - before) / IDLE_S


def megabytes_on_disk(store):
    return sum(file.stat().st_size for file in store.glob("reflectd.db*")) / 1e6
