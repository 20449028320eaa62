"""How sync grows: with ten times the lessons, and with twenty daemons in a full mesh."""

import time
from statistics import median

from tests.benchmarks.dataset import years_of_use
from tests.benchmarks.peers import (
    PATIENCE_S,
    PAUSE_S,
    Peer,
    ethernet,
    first_sync,
    level,
    reconnection_bytes,
    verdict_delays,
)
from tests.benchmarks.table import Row
from tests.support.machines import eventually

LESSONS = (10_000, 100_000)
DAEMONS = (5, 20)
MESH_STORE = (300, 3_000)  # lessons and events
VERDICTS = 21
IDLE_S = 15
SLACK = 1.5  # for noise, and for the logarithm in every index


def rows(work):
    yield from _mesh(work)
    yield from _lessons(work)


def _growth(name, values, unit, needed):
    """`needed` is the factor by which the job itself grows."""
    small, large = values
    return Row(
        name,
        f"{small:,.1f} {unit}, then {large:,.1f} {unit}: {large / small:.1f}×",
        f"at most {SLACK * needed:.1f}×",
        large <= SLACK * needed * small,
    )


def _lessons(work):
    measured = []
    for lessons in LESSONS:
        store = years_of_use(work, lessons)
        with ethernet(work) as network:
            desk, laptop = Peer(network, "desk", store), Peer(network, "laptop")
            first = first_sync(desk, laptop)
            verdict_ms = 1000 * median(verdict_delays(desk, [laptop], desk.some_lessons(VERDICTS)))
            kilobytes = reconnection_bytes(desk, laptop, desk.some_lessons(100)) / 1000
        measured.append((first.lessons_s, first.peak_megabytes, verdict_ms, kilobytes))
    seconds, megabytes, verdict_ms, kilobytes = zip(*measured, strict=True)
    sizes = f"{LESSONS[0]:,}, then {LESSONS[1]:,} lessons"
    yield _growth(f"First sync of the lessons; {sizes}", seconds, "s", LESSONS[1] / LESSONS[0])
    yield _growth(f"Peak memory of the newcomer; {sizes}", megabytes, "MB", 1)
    yield _growth(f"A verdict visible on a peer, p50; {sizes}", verdict_ms, "ms", 1)
    yield _growth(f"Reconnecting with 100 new events; {sizes}", kilobytes, "KB", 1)


def _mesh(work):
    store = years_of_use(work, *MESH_STORE)
    with ethernet(work) as network:
        peers = [Peer(network, "host1", store, mdns=True)]
        measured = []
        for size in DAEMONS:
            while len(peers) < size:
                join_kilobytes = _join(Peer(network, f"host{len(peers) + 1}", mdns=True), peers) / 1000
            measured.append((join_kilobytes, *_verdict_costs(peers), *_idle_costs(peers)))
    joining, delay_ms, kilobytes, idle_bytes, idle_cpu, megabytes = zip(*measured, strict=True)
    sizes = f"{DAEMONS[0]}, then {DAEMONS[1]} daemons"
    peers_each = (DAEMONS[1] - 1) / (DAEMONS[0] - 1)
    yield _growth(f"Traffic of the last to join; {sizes}", joining, "KB", 1)
    yield _growth(f"A verdict visible on every peer, p50; {sizes}", delay_ms, "ms", peers_each)
    yield _growth(f"Traffic of the whole mesh for a verdict, above idle; {sizes}", kilobytes, "KB", peers_each)
    yield _growth(f"Idle traffic of a daemon; {sizes}", idle_bytes, "B/s", peers_each)
    yield _growth(f"Idle CPU of a daemon; {sizes}", idle_cpu, "ms/s", peers_each)
    yield _growth(f"Peak memory of a daemon; {sizes}", megabytes, "MB", 1)


def _join(newcomer, peers):
    """Gives the newcomer's traffic until it is level and connected to all."""
    before = newcomer.traffic()
    invitation = peers[-1].call("devices/invite")
    newcomer.call("devices/join", code=invitation["code"], address=invitation["addresses"][0])
    peers.append(newcomer)
    eventually(lambda: newcomer.connected() == len(peers) - 1 and level(*peers), PATIENCE_S)
    return newcomer.traffic() - before


def _verdict_costs(peers):
    author, *others = peers
    before, began = _traffic(peers), time.monotonic()
    delays = verdict_delays(author, others, author.some_lessons(VERDICTS))
    time.sleep(PAUSE_S)
    after, seconds = _traffic(peers), time.monotonic() - began
    time.sleep(IDLE_S)
    idle_rate = (_traffic(peers) - after) / (time.monotonic() - began - seconds)
    kilobytes = (after - before - idle_rate * seconds) / VERDICTS / 1000
    return 1000 * median(delays), kilobytes, 2 * idle_rate / len(peers)


def _traffic(peers):
    # Each byte is counted where it is sent and where it arrives.
    return sum(peer.traffic() for peer in peers) / 2


def _idle_costs(peers):
    before = [peer.cpu_seconds() for peer in peers]
    time.sleep(IDLE_S)
    used = [peer.cpu_seconds() - earlier for peer, earlier in zip(peers, before, strict=True)]
    return 1000 * median(used) / IDLE_S, median(peer.peak_megabytes() for peer in peers)
