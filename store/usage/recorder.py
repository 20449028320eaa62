"""Recording what agents did with lessons, and sealing each finished day."""

from collections.abc import Iterable, Sequence

from reflectd.store.days import day_of
from reflectd.store.db.database import Database, as_array
from reflectd.store.log.locality import Locality
from reflectd.store.log.projects import Projects
from reflectd.store.log.record_log import Logs, RecordLog
from reflectd.store.log.records import FORMAT_VERSION, Kind, Record
from reflectd.store.model import crdt, ids
from reflectd.store.model.events import REVIVING, Action, Event, day_document, document_day, read_usage, usage_values
from reflectd.store.usage.strength_cache import GROUP_IDS, StrengthCache

DEVICE_PREFIX_BYTES = 4
# A busier day is sealed into several records, so that a peer takes in each within milliseconds.
SEALED_BYTES = 64_000
MAX_EVENTS_PER_RECORD = 2000


def write_usage(
    log: RecordLog, day: int, events: Iterable[Event], active: Iterable[str], replaces: Iterable[bytes] = ()
) -> None:
    log.append(Kind.USAGE, day_document(day), crdt.standalone_change(usage_values(events, active)), replaces)


class Usage:
    def __init__(
        self, database: Database, logs: Logs, projects: Projects, strengths: StrengthCache, locality: Locality
    ) -> None:
        self._db = database
        self._logs = logs
        self._log = logs.shared
        self._projects = projects
        self._locality = locality
        self._strengths = strengths

    def record(
        self,
        uses: Iterable[tuple[str, Action]],
        conversation: str | None,
        project: str | None = None,
        day: int | None = None,
    ) -> int:
        """Record (lesson, action) pairs, and say how many were new. Unknown lessons and repeats are skipped."""
        today = day_of(self._log.clock())
        day = today if day is None else min(day, today)
        key = ids.conversation_key(conversation or self.stand_in(day))
        fresh: dict[tuple[str, Action], str] = {}
        for lesson, action in uses:
            survivor = self._db.value("SELECT survivor FROM lessons WHERE id = ?", lesson)
            if survivor and not self._is_recorded(survivor, action, key, today):
                # Under the id that was used, so that undoing a merge gives each lesson its own events back.
                fresh.setdefault((survivor, action), lesson)
        may_be_local = self._locality.keeps([*fresh.values(), *(survivor for survivor, _ in fresh)])
        # A shared lesson's event tells the other devices nothing of a local project.
        places = ("" if self._projects.is_local(project) else project or ""), project or ""
        events: tuple[list[Event], list[Event]] = [], []
        for (survivor, action), lesson in fresh.items():
            is_local = may_be_local and self._locality.keeps([lesson, survivor])
            events[is_local].append(Event(bytes.fromhex(lesson), action, key, bytes.fromhex(places[is_local])))
        with self._db.transaction():
            for log, own in zip(self._logs, events, strict=True):
                for start in range(0, len(own), MAX_EVENTS_PER_RECORD):
                    write_usage(log, day, own[start : start + MAX_EVENTS_PER_RECORD], ())
        return len(fresh)

    def stand_in(self, day: int) -> str:
        """The conversation of whatever happens on this device on that day without one."""
        return f"{self._log.identity.id.hex()}/{day}"

    def _is_recorded(self, survivor: str, action: Action, conversation: bytes, today: int) -> bool:
        # One that a fast clock put in the future is still waiting, so it must not block today's.
        sql = f"""SELECT 1 FROM events
                  WHERE lesson IN ({GROUP_IDS}) AND action = ?2 AND conversation = ?3 AND day <= ?4"""
        return bool(self._db.value(sql, survivor, action, conversation, today))

    def actions_in(self, lesson: str, conversation: str) -> set[Action]:
        """What that conversation is known to have done with a surviving lesson."""
        sql = f"""SELECT action FROM events WHERE lesson IN ({GROUP_IDS})
                  AND action IN (SELECT value FROM json_each(?2)) AND conversation = ?3"""
        return set(map(Action, self._db.column(sql, lesson, as_array(Action), ids.conversation_key(conversation))))

    def working_days_after(self, projects: Sequence[str], day: int) -> int:
        sql = """SELECT count(DISTINCT day) FROM active_days
                 WHERE project IN (SELECT value FROM json_each(?)) AND day > ? AND day <= ?"""
        return int(self._db.value(sql, as_array(projects), day, day_of(self._log.clock())))

    def mark_active(self, project: str | None, day: int | None = None) -> None:
        """An agent worked in the project on that day, which therefore counts towards decay."""
        today = day_of(self._log.clock())
        day = today if day is None else max(min(day, today), 0)
        sql = "SELECT 1 FROM active_days WHERE project = ? AND day = ? AND device = ?"
        if not self._db.value(sql, project or "", day, self._log.identity.id[:DEVICE_PREFIX_BYTES]):
            is_local = self._projects.is_local(project)
            with self._db.transaction():
                write_usage(self._logs.of(is_local), day, (), [project or ""])
                if is_local:
                    self.mark_active(None, day)  # global lessons decay alike on every device

    def unsealed_days(self) -> list[int]:
        """Finished days of which this device still holds several small records of its own."""
        sql = """SELECT document FROM {} WHERE id >= ?1 AND id < ?2 AND author = ?3 AND document < ?4
                 AND length(data) < ?5 GROUP BY document HAVING count(*) > 1"""
        found = self._db.column(
            " UNION ".join(sql.format(log.table) for log in self._logs),
            *(bytes([Kind.USAGE]), bytes([Kind.USAGE + 1]), self._log.identity.id),
            *(day_document(day_of(self._log.clock())), SEALED_BYTES // 2),
        )
        return list(map(document_day, found))

    def seal(self, day: int, limit: int = -1) -> int:
        """In each log, replace up to `limit` of this device's small records of a day with one. Gives their number."""
        return sum(self._seal(log, day, limit) for log in self._logs)

    def _seal(self, log: RecordLog, day: int, limit: int) -> int:
        sql = f"""SELECT data FROM {log.table} WHERE document = ? AND kind = ? AND author = ? AND length(data) < ?
                  ORDER BY length(data) LIMIT ?"""
        small = self._db.column(sql, day_document(day), Kind.USAGE, log.identity.id, SEALED_BYTES // 2, limit)
        sealed = 0
        group: list[Record] = []
        size = 0
        for data in small:
            if (record := Record.decode(data)).header.version == FORMAT_VERSION:
                group.append(record)
                size += len(data)
            # Signatures and headers fall away, which leaves about a quarter of the bytes.
            if size > 4 * SEALED_BYTES:
                sealed, group, size = sealed + self._replace(log, day, group), [], 0
        return sealed + self._replace(log, day, group)

    def _replace(self, log: RecordLog, day: int, records: Sequence[Record]) -> int:
        contents = [read_usage(crdt.read_standalone(record.change)) for record in records]
        events = {event for batch, _ in contents for event in batch}
        active = {project for _, projects in contents for project in projects}
        if len(records) < 2 or not (events or active):
            return 0
        replaced = {old for record in records for old in (record.id, *record.header.replaces)}
        write_usage(log, day, events, active, sorted(replaced))
        return len(records)

    def project(self, records: Iterable[Record]) -> None:
        touched: set[bytes] = set()
        revived: set[bytes] = set()
        is_old_news = True
        for record in records:
            # Sealed days come by the hundred, and each would have the same lessons worked out again.
            is_old_news = is_old_news and bool(record.header.replaces)
            day, device = document_day(record.header.document), record.header.author[:DEVICE_PREFIX_BYTES]
            events, active = read_usage(crdt.read_standalone(record.change))
            self._db.run_many(
                """INSERT INTO events VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
                   SET day = excluded.day, device = excluded.device, project = excluded.project
                   WHERE (excluded.day, excluded.device, excluded.project) < (day, device, project)""",
                [(event.lesson, event.action, event.conversation, day, device, event.project) for event in events],
            )
            touched.update(event.lesson for event in events)
            revived.update(event.lesson for event in events if event.action in REVIVING)
            for project in active:
                self._project_activity(project, day, device)
        self._strengths.outdate(self._strengths.survivors_of(lesson.hex() for lesson in touched), is_old_news)
        if revived:
            self._db.run(
                "DELETE FROM archived_sightings WHERE lesson IN (SELECT value FROM json_each(?))",
                as_array(self._strengths.survivors_of(lesson.hex() for lesson in revived)),
            )

    def _project_activity(self, project: str, day: int, device: bytes) -> None:
        if not self._db.value("SELECT 1 FROM active_days WHERE project = ? AND day = ?", project, day):
            self._strengths.outdate_project(project, day)
        self._db.run("INSERT OR IGNORE INTO active_days VALUES (?, ?, ?)", project, day, device)
