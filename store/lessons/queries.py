"""Reading lessons. Every read is local and uses projections only, except a lesson's history."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

from reflectd.config.errors import ReflectdError
from reflectd.store.db.database import Database, as_array
from reflectd.store.lessons.projector import CONTENT
from reflectd.store.log.projects import Projects
from reflectd.store.log.record_log import Logs
from reflectd.store.model import crdt, ids
from reflectd.store.model.drafts import BY_RULES, Only
from reflectd.store.model.events import Action
from reflectd.store.model.lesson_document import Content, Edit, Init, read_edits, read_inits
from reflectd.store.usage.strength_cache import GROUP_IDS, LIVE, Status, StrengthCache

SHORT_ID = 8

_SELECT = """
    SELECT id, content, coalesce(canonical, project), status, strength, survivor, superseded_by, is_local
    FROM lessons JOIN lesson_content USING (number) LEFT JOIN aliases USING (project)"""
_STRONGEST_FIRST = "ORDER BY strength DESC, created DESC, id"


class UnknownLesson(ReflectdError):
    """No lesson, or more than one, has that id."""


@dataclass(frozen=True, slots=True)
class Lesson:
    id: str
    content: Content
    project: str | None  # canonical
    status: Status
    strength: float
    survivor: str  # itself, unless it is merged
    superseded_by: str | None
    is_local: bool = False  # no other machine has it

    @property
    def title(self) -> str:
        return self.content.title

    @property
    def body(self) -> str:
        return self.content.body

    @property
    def only(self) -> Only:
        return self.content.only

    @property
    def is_live(self) -> bool:
        return self.status in LIVE

    def says(self, title: str, body: str) -> bool:
        return all(
            ids.meaning_of(own) == ids.meaning_of(given) for own, given in ((self.title, title), (self.body, body))
        )


@dataclass(frozen=True, slots=True)
class Use:
    day: int
    action: Action
    device: str  # the start of its id
    project: str | None


class Lessons:
    def __init__(self, database: Database, logs: Logs, projects: Projects, strengths: StrengthCache) -> None:
        self._db = database
        self._logs = logs
        self._projects = projects
        self._strengths = strengths

    def _select(self, clause: str, *parameters: Any) -> list[Lesson]:
        rows = self._db.rows(f"{_SELECT} {clause}", *parameters)
        return [
            Lesson(lesson, CONTENT.decode(content), project, status, strength, survivor, successor, bool(is_local))
            for lesson, content, project, status, strength, survivor, successor, is_local in rows
        ]

    def get(self, lesson: str) -> Lesson | None:
        self._strengths.settle_one(lesson)
        return next(iter(self._select("WHERE id = ?", lesson)), None)

    def find(self, prefix: str) -> Lesson:
        """By its id, or any unambiguous start of it."""
        start = prefix.strip().lower()
        sql = "SELECT id FROM lessons WHERE id >= ?1 AND id < ?1 || 'g' ORDER BY id LIMIT 6"
        found = self._db.column(sql, start) if start else []
        if len(found) > 1:
            examples = ", ".join(lesson[: len(start) + 6] for lesson in found[:5])
            raise UnknownLesson(f"Several lessons start with {prefix!r}, such as {examples}. Give more of the id.")
        if not found or (lesson := self.get(found[0])) is None:
            raise UnknownLesson(f"No lesson has the id {prefix!r}. `reflectd list --all` shows every id.")
        return lesson

    def many(self, lessons: Iterable[str]) -> list[Lesson]:
        """In the given order, without those that do not exist."""
        wanted = list(lessons)
        clause = "WHERE id IN (SELECT value FROM json_each(?))"
        found = {lesson.id: lesson for lesson in self._select(clause, as_array(wanted))}
        return [found[lesson] for lesson in wanted if lesson in found]

    def ids(
        self,
        statuses: Collection[Status] | None = None,
        project: str | None = None,
        *,
        only_global: bool = False,
        limit: int = -1,
    ) -> list[str]:
        """Strongest first. With no project, those of every project and the global ones."""
        tests, parameters = ["true"], []
        if statuses is not None:
            tests.append("status IN (SELECT value FROM json_each(?))")
            parameters.append(as_array(statuses))
        if project is not None:
            tests.append("project IN (SELECT value FROM json_each(?))")
            parameters.append(as_array(self._projects.spellings(project)))
        if only_global:
            tests.append("project ISNULL")
        sql = f"SELECT id FROM lessons WHERE {' AND '.join(tests)} {_STRONGEST_FIRST} LIMIT ?"
        return self._db.column(sql, *parameters, limit)

    def awaiting_review(self, project: str | None = None) -> list[str]:
        """The proposals, strongest first. The first release's rules guessed a lot, and gave no reason for a hold."""
        is_guess = f"content ->> 'method' = '{BY_RULES}' AND content ->> 'hold' ISNULL AND NOT touched"
        sql = f"""SELECT id FROM lessons JOIN lesson_content USING (number) LEFT JOIN aliases USING (project)
                  WHERE status = 'proposed' AND NOT ({is_guess}) AND (?1 ISNULL OR coalesce(canonical, project) = ?1)"""
        return self._db.column(f"{sql} {_STRONGEST_FIRST}", project and self._projects.canonical(project))

    def by_project(self, lessons: Iterable[str]) -> list[str]:
        """These ids in order, with those of each project together."""
        sql = "SELECT id FROM lessons WHERE id IN (SELECT value FROM json_each(?)) ORDER BY project, id"
        return self._db.column(sql, as_array(lessons))

    def titled(self, project: str | None, title: str) -> list[Lesson]:
        """The lessons of that project, or the global ones, with this title. Oldest first."""
        alike = self._in_project(project, "title_key", ids.text_key(title))
        return [lesson for lesson in alike if lesson.says(title, lesson.body)]

    def worded(self, project: str | None, title: str, body: str) -> list[Lesson]:
        """The same, for those whose whole text is now this."""
        alike = self._in_project(project, "text_key", ids.text_key(title, body))
        return [lesson for lesson in alike if lesson.says(title, body)]

    def of_family(self, lesson: str) -> list[Lesson]:
        return self._select("WHERE id BETWEEN ? AND ? ORDER BY id", *ids.family_range(lesson))

    def _in_project(self, project: str | None, column: str, key: str) -> list[Lesson]:
        clause = f"WHERE {column} = ? AND coalesce(canonical, project) IS ? ORDER BY created, id"
        return self._select(clause, key, project and self._projects.canonical(project))

    def triggered_by(self, project: str, signature: str) -> list[Lesson]:
        """The lessons of that project about this failure. Oldest first."""
        clause = """WHERE coalesce(canonical, project) = ?1 AND instr(content, '"triggers"') AND EXISTS (
                        SELECT 1 FROM json_each(content, '$.triggers') WHERE value ->> 'signature' = ?2)
                    ORDER BY created, id"""
        return self._select(clause, self._projects.canonical(project), signature)

    def taught_by(self, conversations: Iterable[str]) -> list[Lesson]:
        """Newest first."""
        keys = as_array(ids.conversation_key(conversation).hex() for conversation in conversations)
        clause = f"""WHERE id IN (SELECT lower(hex(lesson)) FROM events WHERE action = {Action.LEARNED:d}
                                  AND conversation IN (SELECT unhex(value) FROM json_each(?))) ORDER BY created DESC"""
        return self._select(clause, keys)

    def conversation_count(self, survivor: str) -> int:
        """In how many conversations it was learned."""
        sql = f"SELECT count(DISTINCT conversation) FROM events WHERE lesson IN ({GROUP_IDS}) AND action = ?2"
        return int(self._db.value(sql, survivor, Action.LEARNED))

    def conversation_counts(self, survivors: Iterable[str]) -> dict[str, int]:
        """The same for many, without those that were learned in none."""
        sql = """SELECT survivor, count(DISTINCT conversation) FROM lessons CROSS JOIN events ON lesson = unhex(id)
                 WHERE survivor IN (SELECT value FROM json_each(?)) AND action = ? GROUP BY 1"""
        return dict(self._db.rows(sql, as_array(survivors), Action.LEARNED))

    def last_learned(self, survivor: str) -> int:
        """The day of the latest such conversation."""
        sql = f"SELECT max(day) FROM events WHERE lesson IN ({GROUP_IDS}) AND action = ?2"
        return int(self._db.value(sql, survivor, Action.LEARNED) or 0)

    def with_possible_triggers(self) -> list[str]:
        sql = """SELECT id FROM lessons JOIN lesson_content USING (number)
                 WHERE is_stated OR instr(content, '"triggers":') OR instr(content, '"stops":')"""
        return self._db.column(sql)

    def short_id(self, lesson: str) -> str:
        """The whole id, if another begins as it does."""
        sql = "SELECT count(*) FROM (SELECT 1 FROM lessons WHERE id >= ?1 AND id < ?1 || 'g' LIMIT 2)"
        return lesson if self._db.value(sql, lesson[:SHORT_ID]) > 1 else lesson[:SHORT_ID]

    def merged_into(self, survivor: str) -> list[Lesson]:
        return self._select("WHERE survivor = ?1 AND id != ?1 ORDER BY created, id", survivor)

    def superseded_by(self, lesson: str) -> list[Lesson]:
        return self._select(
            "WHERE points_to = ? AND superseded_by = ? ORDER BY created, id", ids.family(lesson), lesson
        )

    def superseded_unasked(self) -> list[Lesson]:
        """What the person wrote or said, and a later lesson has replaced without their decision."""
        clause = (
            "WHERE status = 'superseded' AND content ->> 'is_stated' AND content ->> 'is_superseded_by_person' ISNULL"
        )
        return self._select(f"{clause} {_STRONGEST_FIRST}")

    def limited_to(self, folders: Iterable[str]) -> list[Lesson]:
        """The live lessons, of any project, that hold only under one of these paths."""
        clause = "WHERE only_path IN (SELECT value FROM json_each(?)) AND +status IN ('active', 'core')"
        return self._select(f"{clause} {_STRONGEST_FIRST}", as_array(folders))

    def any_has_path(self) -> bool:
        return bool(self._db.value("SELECT 1 FROM lessons WHERE only_path NOTNULL LIMIT 1"))

    def scoped_count(self) -> int:
        sql = "SELECT count(*) FROM lessons WHERE status IN ('active', 'core') AND is_scoped AND NOT is_local"
        return int(self._db.value(sql))

    def local_ids(self) -> set[str]:
        return set(self._db.column("SELECT id FROM lessons WHERE is_local"))

    def clashing(self) -> list[Lesson]:
        """Those in which one field was edited differently on two devices."""
        return self._select(f"WHERE clashing AND status != 'rejected' {_STRONGEST_FIRST}")

    def counts(self) -> dict[Status, int]:
        return dict(self._db.rows("SELECT status, count(*) FROM lessons GROUP BY status"))

    def live_counts_by_project(self) -> dict[str | None, int]:
        sql = """SELECT coalesce(canonical, project), count(*) FROM lessons LEFT JOIN aliases USING (project)
                 WHERE status IN ('active', 'core') GROUP BY 1"""
        return dict(self._db.rows(sql))

    def uses(self, survivor: str) -> list[Use]:
        """The events that count for a lesson, oldest first."""
        rows = self._db.rows(
            f"""SELECT action, conversation, day, device, project FROM events
                WHERE lesson IN ({GROUP_IDS}) AND action <= ?2 ORDER BY day, device, project, action""",
            *(survivor, max(Action)),
        )
        first: dict[tuple[int, bytes], Use] = {}
        for action, conversation, day, device, project in rows:
            first.setdefault((action, conversation), Use(day, Action(action), device.hex(), project.hex() or None))
        return list(first.values())

    def document(self, lesson: str) -> crdt.Values:
        return crdt.read(self._logs.changes(lesson))

    def history(self, lesson: str) -> tuple[list[Init], list[Edit]]:
        """Each creation and each edit, oldest first."""
        document = self.document(lesson)
        return (
            sorted(read_inits(document), key=lambda init: init.created),
            sorted(read_edits(document).values(), key=lambda edit: edit.at),
        )
