"""Opening a store. It only puts the parts together; each part has its own module."""

import time
from pathlib import Path

from reflectd.store.days import Clock
from reflectd.store.db.database import Database
from reflectd.store.db.key_value import KeyValueStore
from reflectd.store.lessons.editor import Editor
from reflectd.store.lessons.erasure import Erasure
from reflectd.store.lessons.naming import Naming
from reflectd.store.lessons.projector import LessonProjector
from reflectd.store.lessons.purging import Purging
from reflectd.store.lessons.queries import Lessons
from reflectd.store.lessons.ranking import Ranking
from reflectd.store.lessons.suggestions import Suggestions
from reflectd.store.lessons.upsert import LessonUpserter
from reflectd.store.lessons.withdrawal import Withdrawal
from reflectd.store.local.command_uses import CommandUses
from reflectd.store.local.deliveries import Deliveries
from reflectd.store.local.episodes import Episodes
from reflectd.store.local.error_log import ErrorLog
from reflectd.store.local.job_runs import JobRuns
from reflectd.store.local.machine import ThisMachine
from reflectd.store.local.patches import Patches
from reflectd.store.local.read_progress import ReadProgress
from reflectd.store.local.sightings import Sightings
from reflectd.store.local.spending import Spending
from reflectd.store.local.stops import Stops
from reflectd.store.log.identity import Identity
from reflectd.store.log.ledger import Ledger
from reflectd.store.log.locality import Locality
from reflectd.store.log.policy import PolicyDocument
from reflectd.store.log.projects import Projects
from reflectd.store.log.record_log import Logs, RecordLog, Signer
from reflectd.store.projection import Projection
from reflectd.store.search.full_text import TextSearch
from reflectd.store.search.graph import Graph
from reflectd.store.usage.recorder import Usage
from reflectd.store.usage.shared_candidates import SharedCandidates
from reflectd.store.usage.strength_cache import StrengthCache


class Store:
    def __init__(self, database: Database, identity: Identity, clock: Clock) -> None:
        self.database = database
        self.clock = clock
        self.key_values = key_values = KeyValueStore(database)
        self.runs = JobRuns(database, clock)
        self.episodes = Episodes(database, clock)
        self.sightings = Sightings(database)
        self.reading = ReadProgress(database)
        self.deliveries = Deliveries(database, clock)
        self.stops = Stops(database, clock)
        self.command_uses = CommandUses(database, clock)
        self.patches = Patches(database)
        self.errors = ErrorLog(database, clock)
        self.spending = Spending(database, key_values, clock)
        self.machine = ThisMachine(key_values)

        self.log = log = RecordLog(database, Signer(identity), clock)
        self.logs = logs = Logs(log, RecordLog(database, log.signer, clock, is_local=True))
        self.ledger = ledger = Ledger(database, logs)
        self.projects = projects = Projects(database, ledger)
        self.locality = locality = Locality(database, projects)
        self.withdrawal = Withdrawal(database, logs, ledger, projects)
        self.policy = policy = PolicyDocument(database, log, key_values)
        self.strengths = strengths = StrengthCache(database, policy, projects, clock)
        self.usage = usage = Usage(database, logs, projects, strengths, locality)
        self.lessons = lessons = Lessons(database, logs, projects, strengths)
        self.ranking = Ranking(database, projects, policy, key_values)
        self.graph = Graph(database)
        self.suggestions = Suggestions(database, ledger, locality)
        self.sharing = SharedCandidates(database)
        self.text = TextSearch(database)
        self.naming = naming = Naming(ledger, projects, lessons)
        self.editor = editor = Editor(database, logs, projects, lessons, usage, naming, locality)
        self.upserter = LessonUpserter(database, log, ledger, projects, lessons, usage, editor, naming, locality)
        index = LessonProjector(database, logs, ledger, strengths)
        self.erasure = erasure = Erasure(database, logs, ledger, projects, lessons, index, key_values, naming, editor)
        self.purging = purging = Purging(database, logs, ledger, policy, strengths, index)
        log.projector = logs.local.projector = self.projection = Projection(
            database, logs, ledger, projects, policy, strengths, index, usage, erasure, purging, key_values
        )

    @classmethod
    def open(cls, path: Path | None, identity: Identity, clock: Clock = time.time) -> "Store":
        """With no path, a store in memory."""
        return cls(Database.open(path), identity, clock)

    def close(self) -> None:
        self.database.close()
