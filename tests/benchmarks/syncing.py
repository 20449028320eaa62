"""Sync between two real daemons, beside Syncthing on the same private Ethernet."""

import time
from contextlib import closing
from statistics import median
from types import SimpleNamespace

from reflectd.store.log.identity import Identity
from reflectd.store.store import Store
from reflectd.sync.protocol import messages
from reflectd.sync.protocol.group import Group
from tests.benchmarks import syncthing
from tests.benchmarks.dataset import texts, years_of_use
from tests.benchmarks.peers import PAUSE_S, Peer, ethernet, first_sync, reconnection_bytes, verdict_delays
from tests.benchmarks.table import Row
from tests.support.machines import eventually
from tests.support.mesh import Network

LESSONS = 10_000
VERDICTS = 31
NEW_EVENTS = 100
SYNCTHING_LIMIT_S = 240


def rows(work):
    program, store = syncthing.program(work), years_of_use(work)
    with ethernet(work) as network:
        desk, laptop = Peer(network, "desk", store), Peer(network, "laptop")
        first = first_sync(desk, laptop)
        verdict_s = median(verdict_delays(desk, [laptop], desk.some_lessons(VERDICTS)))
        idle_bytes = reconnection_bytes(desk, laptop, [])
        busy_bytes = reconnection_bytes(desk, laptop, desk.some_lessons(NEW_EVENTS))
        trips = _round_trips(desk, laptop)
    yield _against_one_file(work, program, verdict_s)
    yield _against_many_files(work, program, store, first.lessons_s)
    yield Row(
        "Lessons usable before the events arrive",
        f"searched with {first.events_by_then:,} events there; all in {first.whole_s:.0f} s, {first.megabytes:.0f} MB",
        "usable",
        first.is_searchable and first.events_by_then < first.events,
    )
    yield Row(
        "Reconnecting with nothing new",
        f"round trips: {trips}; {idle_bytes / 1000:.1f} KB on the wire",
        "one round trip",
        trips == 1,
    )
    yield Row(
        f"Reconnecting with {NEW_EVENTS} new events",
        f"{busy_bytes / 1000:.1f} KB on the wire",
        "at most 50 KB",
        busy_bytes <= 50_000,
    )


def _against_one_file(work, program, verdict_s):
    with ethernet(work) as network:
        pair = _syncthing_pair(program, network)
        file_s = median(_file_delays(*pair))
    return Row(
        f"A verdict visible on a connected peer, p50, against Syncthing {pair[0].version}",
        f"{verdict_s * 1000:.1f} ms: {file_s / verdict_s:.1f}× faster than its {file_s * 1000:.1f} ms",
        "2× faster",
        file_s >= 2 * verdict_s,
    )


def _against_many_files(work, program, store, earlier_s):
    """Our few seconds depend far more on the machine's drift than its minutes do, so they are the median of three."""
    before_s = _lessons_seconds(work, store)
    with ethernet(work) as network:
        files_s, arrived = _first_sync_of_files(program, network)
    fastest_s, lessons_s, slowest_s = sorted([earlier_s, before_s, _lessons_seconds(work, store)])
    is_whole = arrived == LESSONS
    outcome = "" if is_whole else f", when it was stopped with {arrived:,} files"
    return Row(
        f"First sync of {LESSONS:,} lessons, against Syncthing",
        f"{lessons_s:.1f} s ({fastest_s:.1f} to {slowest_s:.1f}): "
        f"{files_s / lessons_s:.1f}× faster than its {files_s:.0f} s{outcome}",
        "20× faster",
        files_s >= 20 * lessons_s or (False if is_whole else None),
    )


def _lessons_seconds(work, store):
    with ethernet(work) as network:
        return first_sync(Peer(network, "desk", store), Peer(network, "laptop")).lessons_s


def _round_trips(*peers):
    """The most requests that either side makes. TLS hides them, so the daemons' stores are joined in this process."""
    for peer in peers:
        peer.host.run("down")
    nodes = [_node(peer.host) for peer in peers]
    with closing(nodes[0].store), closing(nodes[1].store):
        network = Network()
        ends = network.connect(*nodes)
        requests = [0, 0]
        while any(end.inbox for end in ends):
            for side, end in enumerate(ends):
                if end.inbox:
                    message = messages.decode(messages.FROM_PEER, end.inbox[0])
                    requests[side] += isinstance(message, messages.Ask | messages.Want)
                    end.deliver()
        assert all(node.synced_at for node in nodes)
    return max(requests)


def _node(host):
    store = Store.open(host.data / "reflectd.db", Identity.load_or_create(host.data / "device.key"))
    group = Group(store.log, host.name)
    return SimpleNamespace(store=store, group=group, id=group.device.id, now=time.time(), synced_at={})


def _syncthing_pair(program, network, files=()):
    """Connected, after the first has indexed its files."""
    one, other = (syncthing.Syncthing(program, network.host(f"host{n}"), f"192.168.7.{n}") for n in (1, 2))
    for number, (title, body) in enumerate(files):
        (one.folder / f"{number}.md").write_text(f"# {title}\n\n{body}\n")
    one.start(other)
    eventually(one.has_scanned, SYNCTHING_LIMIT_S)
    other.start(one)
    eventually(other.is_connected, SYNCTHING_LIMIT_S)
    return one, other


def _file_delays(one, other):
    eventually(other.has_scanned)
    for number, (_, body) in enumerate(texts(VERDICTS)):
        time.sleep(PAUSE_S)
        started = time.perf_counter()
        (one.folder / f"{number}.md").write_text(body)
        while not (other.folder / f"{number}.md").exists():
            assert time.perf_counter() - started < SYNCTHING_LIMIT_S
            time.sleep(0.001)
        yield time.perf_counter() - started


def _first_sync_of_files(program, network):
    _, other = _syncthing_pair(program, network, texts(LESSONS))
    started = time.perf_counter()
    while (arrived := other.file_count()) < LESSONS and time.perf_counter() - started < SYNCTHING_LIMIT_S:
        time.sleep(0.25)
    return time.perf_counter() - started, arrived
