"""Opening a store. It only puts the parts together; each part has its own module."""

import time
from pathlib import Path

from reflectd.store.database import Database
from reflectd.store.days import Clock
from reflectd.store.deliveries import Deliveries
from reflectd.store.editor import Editor
from reflectd.store.episodes import Episodes
from reflectd.store.erasure import Erasure
from reflectd.store.error_sink import ErrorSink
from reflectd.store.graph import Graph
from reflectd.store.identity import Identity
from reflectd.store.learning import Learning
from reflectd.store.ledger import Ledger
from reflectd.store.lesson_index import LessonIndex
from reflectd.store.lessons import Lessons
from reflectd.store.log import RecordLog
from reflectd.store.memo import Memo
from reflectd.store.patches import Patches
from reflectd.store.policy import PolicyDocument
from reflectd.store.projection import Projection
from reflectd.store.projects import Projects
from reflectd.store.purging import Purging
from reflectd.store.reading import Reading
from reflectd.store.runs import Runs
from reflectd.store.search import TextSearch
from reflectd.store.sharing import Sharing
from reflectd.store.spending import Spending
from reflectd.store.standings import Standings
from reflectd.store.suggestions import Suggestions
from reflectd.store.usage import Usage


class Store:
    def __init__(self, database: Database, identity: Identity, clock: Clock) -> None:
        self.database = database
        self.clock = clock
        self.memo = memo = Memo(database)
        self.runs = Runs(database, clock)
        self.episodes = Episodes(database, clock)
        self.reading = Reading(database)
        self.deliveries = Deliveries(database, clock)
        self.patches = Patches(database)
        self.errors = ErrorSink(database, clock)
        self.spending = Spending(database, memo, clock)

        self.log = log = RecordLog(database, identity, clock)
        self.ledger = ledger = Ledger(database, log)
        self.projects = projects = Projects(database, ledger)
        self.policy = policy = PolicyDocument(database, log, memo)
        self.standings = standings = Standings(database, policy, projects, clock)
        self.usage = usage = Usage(database, log, standings)
        self.lessons = lessons = Lessons(database, log, projects, standings)
        self.graph = Graph(database)
        self.suggestions = Suggestions(database, ledger)
        self.sharing = Sharing(database)
        self.text = TextSearch(database)
        self.editor = editor = Editor(database, log, lessons, usage)
        self.learning = Learning(database, log, ledger, projects, lessons, usage, editor)
        index = LessonIndex(database, log, ledger, standings)
        self.erasure = erasure = Erasure(database, log, ledger, projects, lessons, index, memo)
        self.purging = purging = Purging(database, log, ledger, policy, standings, index)
        log.projector = self.projection = Projection(
            database, log, ledger, projects, policy, standings, index, usage, erasure, purging
        )

    @classmethod
    def open(cls, path: Path | None, identity: Identity, clock: Clock = time.time) -> "Store":
        """With no path, a store in memory."""
        return cls(Database.open(path), identity, clock)

    def close(self) -> None:
        self.database.close()
