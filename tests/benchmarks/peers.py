"""Measurements between real daemons on a private Ethernet, for the sync benchmarks."""

import json
import shutil
import socket
import subprocess
import tempfile
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from reflectd.cli.client.rpc import request
from reflectd.store.db.database import Database
from reflectd.store.log.records import Kind
from tests.benchmarks.table import Gap
from tests.support.machines import eventually
from tests.support.namespaces import Ethernet, why_unavailable

PATIENCE_S = 900
VERDICT_PATIENCE_S = 20  # less than the time between the stream's keep-alives
PAUSE_S = 0.5  # so that each measurement finds the daemons at rest


@contextmanager
def ethernet(work):
    if reason := why_unavailable():
        raise Gap(f"a private network {reason}")
    with tempfile.TemporaryDirectory(dir=work, prefix="net") as root, Ethernet(Path(root)) as network:
        yield network


class Peer:
    """A running daemon, called over its socket so that no command's start-up is timed."""

    def __init__(self, network, name, store=None, mdns=False):
        self.host = network.host(name, sync={"mdns": mdns})
        for file in ("reflectd.db", "device.key") if store else ():
            shutil.copy(store / file, self.host.data)
        self.start()

    def start(self):
        self.host.run("policy")
        self._socket = self.host.json("status")["socket"]

    def call(self, operation, **arguments):
        return request(operation, arguments, PATIENCE_S, socket=self._socket)

    def rate(self, lesson, session):
        assert self.call("lessons/rate", lesson=lesson, useful=True, session=session)["recorded"]

    def digest(self):
        return self.call("status/show")["digest"]

    def connected(self):
        return sum(peer["connected"] for peer in self.call("devices/peers"))

    def reader(self):
        return closing(Database.open_reader(self.host.data / "reflectd.db"))

    def some_lessons(self, count):
        with self.reader() as database:
            return database.column("SELECT id FROM lessons ORDER BY id LIMIT ?", count)

    def traffic(self):
        """Bytes that its interface has sent and received, with every header."""
        shown = subprocess.check_output([*self.host.prefix, "ip", "-json", "-statistics", "link", "show", "eth0"])
        counts = json.loads(shown)[0]["stats64"]
        return counts["rx"]["bytes"] + counts["tx"]["bytes"]

    def cpu_seconds(self):
        return sum(int(task.read_text().split()[0]) for task in self._process().glob("task/*/schedstat")) / 1e9

    def peak_megabytes(self):
        return status_megabytes(self._process(), "VmHWM")

    def _process(self):
        """Its folder in /proc. The id that the daemon knows itself by is valid only inside its namespace."""
        inner, network = str(self.call("process/hello")["pid"]), Path(self.host.namespace.path).readlink()
        for process in Path("/proc").glob("[0-9]*"):
            try:
                if (process / "ns/net").readlink() == network and _status(process, "NSpid")[-1] == inner:
                    return process
            except OSError:
                continue
        raise AssertionError(f"the daemon of {self.host.name} has gone")

    @contextmanager
    def listening(self):
        """Gives a function that waits for the next verdict, which the daemon announces once it is committed."""
        with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as stream:
            connection.settimeout(VERDICT_PATIENCE_S)
            connection.connect(self._socket)
            connection.sendall(b"GET /events HTTP/1.0\r\nHost: localhost\r\n\r\n")
            assert b" 200 " in stream.readline()
            yield lambda: next(line for line in stream if b"LessonRated" in line)


def _status(process, field):
    return (process / "status").read_text().partition(f"{field}:")[2].partition("\n")[0].split()


def status_megabytes(process, field):
    return int(_status(process, field)[0]) / 1024


def level(*peers):
    return len({peer.digest() for peer in peers}) == 1


@dataclass(frozen=True)
class FirstSync:
    lessons_s: float
    events_by_then: int
    events: int
    is_searchable: bool
    whole_s: float
    cpu_s: float
    megabytes: float
    peak_megabytes: float


def first_sync(source, newcomer):
    """From the join until the newcomer holds every lesson, and until it holds everything."""
    with source.reader() as theirs:
        lessons = theirs.value("SELECT count(*) FROM lessons")
        newest, title = theirs.row(
            """SELECT id, content ->> 'title' FROM lessons JOIN lesson_content USING (number)
               WHERE project ISNULL ORDER BY number DESC LIMIT 1"""
        )
        last_usage = theirs.value("SELECT max(id) FROM records WHERE kind = ?", Kind.USAGE)
    invitation = source.call("devices/invite")
    traffic, cpu = newcomer.traffic(), newcomer.cpu_seconds()
    with newcomer.reader() as ours, ThreadPoolExecutor() as pool:
        started = time.perf_counter()
        joining = pool.submit(
            newcomer.call, "devices/join", code=invitation["code"], address=invitation["addresses"][0]
        )
        eventually(lambda: ours.value("SELECT max(rowid) FROM lessons") == lessons, PATIENCE_S, longest_pause=0.02)
        lessons_s = time.perf_counter() - started
        found = [lesson["id"] for lesson in newcomer.call("lessons/search", text=title)]
        early_events = ours.value("SELECT count(*) FROM events")
        # Records arrive in the order of their ids, and asking for a digest would slow the daemon down.
        eventually(lambda: ours.value("SELECT 1 FROM records WHERE id = ?", last_usage), PATIENCE_S)
        eventually(lambda: level(source, newcomer), PATIENCE_S)
        eventually(lambda: not ours.value("SELECT 1 FROM lessons WHERE as_of ISNULL LIMIT 1"), PATIENCE_S)
        whole_s = time.perf_counter() - started
        assert joining.result()["joined"]
        events = ours.value("SELECT count(*) FROM events")
    megabytes = (newcomer.traffic() - traffic) / 1e6
    cpu_s = newcomer.cpu_seconds() - cpu
    return FirstSync(
        lessons_s, early_events, events, newest in found, whole_s, cpu_s, megabytes, newcomer.peak_megabytes()
    )


def verdict_delays(author, others, lessons):
    """Seconds from asking for each verdict until the last of the others has it."""
    delays = []
    with ExitStack() as stack, ThreadPoolExecutor(1) as pool:
        waits = [stack.enter_context(other.listening()) for other in others]
        for lesson in lessons:
            time.sleep(PAUSE_S)
            started = time.perf_counter()
            rating = pool.submit(author.rate, lesson, session=uuid.uuid4().hex)
            for wait in waits:
                assert lesson.encode() in wait()
            delays.append(time.perf_counter() - started)
            rating.result()
    return delays


def reconnection_bytes(staying, leaving, lessons):
    """On the wire, when `leaving` comes back after each of the lessons got a verdict."""
    leaving.host.run("down")
    for lesson in lessons:
        staying.rate(lesson, session=uuid.uuid4().hex)
    before = staying.traffic()
    leaving.start()
    eventually(lambda: leaving.connected() and level(staying, leaving), PATIENCE_S)
    time.sleep(PAUSE_S)
    return staying.traffic() - before
