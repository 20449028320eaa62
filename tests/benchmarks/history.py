"""A real daemon reads a gigabyte of history from three hosts, beside merely parsing that history's JSON."""

import hashlib
import json
import os
import re
import tempfile
import time
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path
from statistics import mean, median
from typing import NamedTuple

import apsw

from reflectd.cli.client.rpc import request
from tests.benchmarks.dataset import cached
from tests.benchmarks.peers import PATIENCE_S, status_megabytes
from tests.benchmarks.table import Gap, Row
from tests.support.machines import Machine

TRANSCRIPTS = os.environ.get("BENCH_TRANSCRIPTS")
BYTES = 10**9
PROJECTS = 40
RUNS = 3
REPEATS = 21
CONSTANT = 1.1  # the most that memory may grow after the first tenth

# What differs between copies: the ends of UUIDs, OpenCode's session ids, dates and Unix milliseconds.
_FRESH = re.compile(
    rb"""-(?P<id>[0-9a-f]{12})" | "ses_(?P<name>\w{12})
       | "(?P<day>20\d\d-\d\d-\d\d)T | ":\ (?P<ms>1\d{12})\b""",
    re.VERBOSE,
)
_OPENCODE_TABLES = """
    CREATE TABLE session (id TEXT PRIMARY KEY, directory TEXT, time_created INTEGER, time_updated INTEGER);
    CREATE TABLE message (id TEXT PRIMARY KEY, session_id TEXT, time_created INTEGER, time_updated INTEGER, data TEXT);
    CREATE TABLE part (id TEXT PRIMARY KEY, message_id TEXT, session_id TEXT, data TEXT);
    CREATE INDEX message_by_session ON message (session_id, time_created, id);
    CREATE INDEX part_by_message ON part (message_id, id);
    CREATE INDEX part_by_session ON part (session_id);"""


def rows(work, size=BYTES):
    history = _history(work, size)
    files = [str(path) for path in history.rglob("*") if path.is_file()]
    _parse(files)  # so that both find the files in the page cache
    runs = sorted((_measure(work, history, files) for _ in range(RUNS)), key=lambda run: run.ratio)
    reader, read_s, parse_s, again_s, stat_s = middle = runs[RUNS // 2]
    early, late = max(reader.megabytes[: len(reader.megabytes) // 10 + 1]), max(reader.megabytes)
    yield Row(
        f"Reading {size / 1e9:g} GB of history without a model",
        f"{read_s:.1f} s for {reader.conversations:,} conversations; parsing {parse_s:.1f} s: "
        f"{middle.ratio:.1f}× ({runs[0].ratio:.1f} to {runs[-1].ratio:.1f})",
        "at most 4×",
        middle.ratio <= 4,
    )
    with tempfile.TemporaryDirectory(dir=work, prefix="history") as root:
        machine = _machine(root, _history(work, size // 10))
        try:
            tenth_s = _seconds(_Reader(machine).read_all)
        finally:
            machine.kill()
    yield Row(
        "Reading ten times the conversations",
        f"{read_s / tenth_s:.1f}× the time",
        "at most 15×",
        read_s <= 15 * tenth_s,
    )
    yield Row(
        "Peak memory while reading, daemon and workers",
        f"{early:.0f} MB after a tenth, {late:.0f} MB at the end",
        "constant",
        late <= CONSTANT * early,
    )
    yield Row(
        "Reading again with nothing changed",
        f"{again_s * 1000:.0f} ms; `stat` of {len(files):,} files {stat_s * 1000:.0f} ms: {again_s / stat_s:.1f}×",
        "at most 3×",
        again_s <= 3 * stat_s,
    )


class _Run(NamedTuple):
    reader: "_Reader"
    read_s: float
    parse_s: float
    again_s: float
    stat_s: float

    @property
    def ratio(self):
        return self.read_s / self.parse_s


def _measure(work, history, files):
    """One reading by a new daemon. Parsing is timed before and after it, since the machine's speed drifts."""
    parse_times = [_seconds(lambda: _parse(files))]
    with tempfile.TemporaryDirectory(dir=work, prefix="history") as root:
        machine = _machine(root, history)
        try:
            reader = _Reader(machine)
            read_s = _seconds(reader.read_all)
            timings = [(_seconds(reader.read_nothing), _seconds(lambda: _stat(history))) for _ in range(REPEATS)]
        finally:
            machine.kill()
    parse_times.append(_seconds(lambda: _parse(files)))
    return _Run(reader, read_s, mean(parse_times), *map(median, zip(*timings, strict=True)))


def _machine(root, history):
    machine = Machine(Path(root), "desk")
    places = {"CLAUDE_CONFIG_DIR": "claude", "CODEX_HOME": "codex", "OPENCODE_DB": "opencode.db"}
    machine.environment |= {variable: str(history / name) for variable, name in places.items()}
    return machine


class _Reader:
    def __init__(self, machine):
        machine.run("policy")
        status = machine.json("status")
        self._socket, self._daemon = status["socket"], Path(f"/proc/{status['pid']}")
        self.megabytes = []
        self.conversations = self._total = 0

    def read_all(self):
        self.conversations = self._run(self._note_memory)
        assert self.conversations == self._total, "some copies were taken for conversations that had been read"

    def read_nothing(self):
        assert self._run(None) == 0

    def _run(self, on_progress):
        report = request("learning/run", {}, PATIENCE_S, on_progress, self._socket)
        assert not report["failures"], report["failures"]
        return report["conversations"]

    def _note_memory(self, done, total):
        self._total = total
        if 0 < done < total:
            try:
                workers = (self._daemon / "task" / self._daemon.name / "children").read_text().split()
                processes = [self._daemon, *(Path("/proc", worker) for worker in workers)]
                self.megabytes.append(sum(status_megabytes(process, "VmHWM") for process in processes))
            except (OSError, IndexError):
                pass  # a worker has just ended


def _seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def _parse(files):
    for path in files:
        if path.endswith(".db"):
            with closing(apsw.Connection(path, flags=apsw.SQLITE_OPEN_READONLY)) as database:
                for (data,) in database.execute("SELECT data FROM message UNION ALL SELECT data FROM part"):
                    json.loads(data)
        else:
            with open(path, "rb", buffering=1 << 18) as file:
                for line in file:
                    json.loads(line)


def _stat(history):
    for folder, _, names in os.walk(history):
        for name in names:
            os.stat(os.path.join(folder, name))


def _history(work, size):
    """Copies of real conversations where their hosts keep them, each round of copies a day older than the last."""
    folder = work / f"history-{size}"
    with cached(folder) as partial:
        if partial:
            _write_history(partial, size)
    return folder


def _write_history(folder, size):
    paths = sorted(Path(TRANSCRIPTS).glob("*/*.json*")) if TRANSCRIPTS else []
    originals = {path: _FRESH.split(path.read_bytes()) for path in paths}
    if not originals:
        raise Gap("set BENCH_TRANSCRIPTS to a folder of transcripts, as docs/performance.md describes")
    written = age = 0
    with closing(apsw.Connection(str(folder / "opencode.db"))) as opencode, opencode:
        opencode.execute(_OPENCODE_TABLES)
        while written < size:
            age += 1
            for path, pieces in originals.items():
                copy = _copy(pieces, age)
                if path.parent.name == "opencode":
                    written += _insert(opencode, json.loads(copy))
                    continue
                day = date(2026, 1, 1) - timedelta(age)
                place = f"codex/sessions/{day:%Y/%m/%d}" if path.parent.name == "codex" else None
                target = folder / (place or f"claude/projects/project-{age % PROJECTS}") / f"{age}-{path.name}"
                target.parent.mkdir(parents=True, exist_ok=True)
                written += target.write_bytes(copy)


def _copy(pieces, age):
    """`pieces` is a text split by _FRESH: plain text, then one value for each of its groups, and so on."""

    def renamed(old):
        return hashlib.blake2b(b"%d%s" % (age, old), digest_size=6).hexdigest().encode()

    parts = [pieces[0]]
    for at in range(1, len(pieces), 5):
        uuid_end, name, day, ms, text = pieces[at : at + 5]
        if uuid_end:
            parts.append(b'-%s"' % renamed(uuid_end))
        elif name:
            parts.append(b'"ses_%s' % renamed(name))
        elif day:
            parts.append(f'"{date.fromisoformat(day.decode()) - timedelta(age)}T'.encode())
        else:
            parts.append(b'": %d' % (int(ms) - age * 86_400_000))
        parts.append(text)
    return b"".join(parts)


def _insert(database, export):
    """Store an `opencode export` as OpenCode does, and give the size of its JSON."""
    info, size = export["info"], 0
    session = info["id"]
    times = info["time"]["created"], info["time"]["updated"]
    database.execute("INSERT INTO session VALUES (?, ?, ?, ?)", (session, info["directory"], *times))
    for number, message in enumerate(export["messages"]):
        name, created = f"{session}-{number:05}", message["info"]["time"]["created"]
        data, *parts = map(json.dumps, [message["info"], *message["parts"]])
        database.execute("INSERT INTO message VALUES (?, ?, ?, ?, ?)", (name, session, created, created, data))
        rows = [(f"{name}-{at:05}", name, session, part) for at, part in enumerate(parts)]
        database.executemany("INSERT INTO part VALUES (?, ?, ?, ?)", rows)
        size += len(data) + sum(map(len, parts))
    return size
