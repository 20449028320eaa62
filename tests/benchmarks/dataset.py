"""A store after three years of heavy use, written by the product's own code and kept between runs."""

import fcntl
import json
import os
import random
import shutil
import time
from contextlib import closing, contextmanager
from itertools import accumulate
from pathlib import Path
from unittest.mock import patch

from reflectd.store.days import DAY, day_of
from reflectd.store.log.identity import Identity
from reflectd.store.log.records import Kind
from reflectd.store.model import crdt, ids
from reflectd.store.model.drafts import BY_PERSON, Draft, Source
from reflectd.store.model.events import Action, Event, day_document, usage_values
from reflectd.store.store import Store
from tests.benchmarks.table import Gap

TEXTS = os.environ.get("BENCH_TEXTS")
LESSONS = 10_000
DAYS = 3 * 365
PROJECTS = {ids.text_key("project", f"project-{number}"): f"project-{number}" for number in range(40)}
GLOBAL_SHARE = 0.3
BY_PERSON_SHARE = 0.2
# What one conversation does, as the action and size of each record: opening notes, then prompts, a search and verdicts.
CONVERSATION = (
    (Action.INJECT, 15),
    *[(Action.INJECT, 3)] * 5,
    (Action.RETRIEVE, 5),
    (Action.USEFUL, 2),
    (Action.NOT_USEFUL, 1),
)


def _lines(name):
    path = Path(TEXTS or "", f"{name}.jsonl")
    if not (TEXTS and path.exists()):
        raise Gap(f"set BENCH_TEXTS to a folder with {path.name}, as docs/performance.md describes")
    return [json.loads(line) for line in path.read_text().splitlines()]


def prompts():
    return [each["query"] for each in _lines("queries")]


def texts(count, seed=0):
    """Distinct (title, body) pairs. Each has some lines of one page of the corpus, and a line of another."""
    chance = random.Random(seed)
    pages = [(page["title"].partition(":")[0], page["body"].splitlines() or [""]) for page in _lines("corpus")]
    made = {}
    while len(made) < count:
        (subject, lines), (other, more) = chance.sample(pages, 2)
        first, *rest = chance.sample(lines, min(len(lines), 3))
        title = f"{subject} with {other}: {first.partition(': `')[0]}"[:120]
        made[title] = "\n".join([first, *rest, chance.choice(more)])
    return list(made.items())


@contextmanager
def cached(folder):
    """Gives a folder to fill, which becomes `folder` once it is whole; or None, if that exists."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if folder.exists():
            yield None
            return
        partial = Path(f"{folder}.partial")
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(0o700)
        yield partial
        partial.rename(folder)


def years_of_use(work, lessons=LESSONS, events=1_000_000):
    """A directory with reflectd.db and device.key, and no vectors. Copy it before use.

    Lessons beyond the first 10,000 have no events.
    """
    folder = work / f"years-{lessons}-{events}"
    with cached(folder) as partial:
        if partial and lessons > LESSONS:
            shutil.copytree(years_of_use(work, LESSONS, events), partial, dirs_exist_ok=True)
            _Years(partial).add(texts(lessons)[LESSONS:])
        elif partial:
            _Years(partial).live(lessons, events)
    return folder


def _share(wordings, day):
    return wordings[len(wordings) * day // DAYS : len(wordings) * (day + 1) // DAYS]


def _skip(*_):
    pass


class _Years:
    def __init__(self, folder):
        self.chance = random.Random(0)
        self.first_day = day_of(time.time()) - DAYS
        self.now = self.first_day * DAY
        identity = Identity.load_or_create(folder / "device.key")
        self.store = Store.open(folder / "reflectd.db", identity, lambda: self.now)
        self.held = {project: [] for project in (None, *PROJECTS)}
        self.popularity = list(accumulate(1 / rank for rank in range(1, len(PROJECTS) + 1)))
        self.events = 0

    def live(self, lessons, events):
        wordings = texts(lessons)
        with closing(self.store) as store:
            store.database.connection.pragma("cache_size", -200_000)
            # Nothing is archived, so that matching has every lesson to search.
            store.policy.set({"archive_threshold": 0.0})
            for project, name in PROJECTS.items():
                store.projects.register(project, name)
            for passed in range(DAYS):
                self.now = (self.first_day + passed + 0.5) * DAY
                with store.database.transaction(), patch.object(store.strengths, "outdate_project", _skip):
                    for title, body in _share(wordings, passed):
                        self._learn(title, body)
                    self._work_until(events * (passed + 1) // DAYS)
            self.now = time.time()
            store.strengths.settle()

    def add(self, wordings):
        # Or a lesson would be born on the store's latest day, as a guard against a slow clock.
        with closing(self.store) as store, patch.object(store.upserter, "_birth_day", day_of):
            store.database.connection.pragma("cache_size", -200_000)
            for passed in range(DAYS):
                self.now = (self.first_day + passed + 0.5) * DAY
                with store.database.transaction():
                    for title, body in _share(wordings, passed):
                        self._learn(title, body, "file")
            self.now = time.time()
            store.strengths.settle()

    def _project(self):
        return self.chance.choices(list(PROJECTS), cum_weights=self.popularity)[0]

    def _learn(self, title, body, source_type="conversation"):
        project = None if self.chance.random() < GLOBAL_SHARE else self._project()
        if self.chance.random() < BY_PERSON_SHARE:
            draft = Draft(title, body, project, method=BY_PERSON)
        else:
            source = Source(source_type, self.chance.randbytes(16).hex(), body.partition("\n")[0])
            draft = Draft(title, body, project, method="model", confidence=0.8, sources=(source,))
            self.events += 1
        self.held[project].append(bytes.fromhex(self.store.upserter.learn(draft).id))

    def _work_until(self, events):
        store, day = self.store, day_of(self.now)
        # The small records need no projection of their own: the one that seals them holds the same events.
        with patch.object(type(store.log.projector), "project", _skip):
            while self.events < events and any(self.held.values()):
                project = self._project()
                for batch, active in self._conversation(project):
                    change = crdt.standalone_change(usage_values(batch, active))
                    store.log.append(Kind.USAGE, day_document(day), change)
                    self.events += len(batch)
        with patch.object(store.strengths, "outdate", _skip):
            store.usage.seal(day)

    def _conversation(self, project):
        key, seen = self.chance.randbytes(8), set()
        yield [], [project]
        for action, size in CONVERSATION:
            picked = {(lesson, action) for _ in range(size) if (lesson := self._lesson(project))} - seen
            seen |= picked
            if picked:
                yield [Event(lesson, action, key, bytes.fromhex(project)) for lesson, _ in picked], []

    def _lesson(self, project):
        """Mostly a recent one."""
        held = self.held[None if self.chance.random() < GLOBAL_SHARE else project]
        return held[-1 - int(len(held) * self.chance.random() ** 2)] if held else None
