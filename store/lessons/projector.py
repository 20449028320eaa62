"""Projecting lesson documents into rows, and resolving the pointers between them."""

from collections.abc import Sequence
from functools import cache

import msgspec

from reflectd.store.db.database import Database
from reflectd.store.log.ledger import Ledger
from reflectd.store.log.record_log import Logs, RecordLog
from reflectd.store.log.records import Kind, Record
from reflectd.store.model import crdt, ids
from reflectd.store.model.drafts import BY_PERSON
from reflectd.store.model.lesson_document import Content, read_content, read_inits
from reflectd.store.model.redirects import Pointer, chain_end, without_cycles
from reflectd.store.search.graph import Graph
from reflectd.store.search.terms import indexed_text
from reflectd.store.usage.strength_cache import StrengthCache

CONTENT = msgspec.json.Decoder(Content)


@cache
def _upsert(inserted: tuple[str, ...], updated: tuple[str, ...]) -> str:
    return f"""INSERT INTO lessons (id, survivor, {", ".join(inserted)}) VALUES (?1, ?1{", ?" * len(inserted)})
               ON CONFLICT (id) DO UPDATE SET {", ".join(f"{column} = excluded.{column}" for column in updated)}
               RETURNING number"""


class LessonProjector:
    def __init__(self, database: Database, logs: Logs, ledger: Ledger, strengths: StrengthCache) -> None:
        self._db = database
        self._graph = Graph(database)
        self._logs = logs
        self._ledger = ledger
        self._strengths = strengths

    def project(self, lessons: set[str], new: Sequence[Record] = ()) -> None:
        """If a lesson's only record is among the `new` ones and has been read already, that content is used."""
        written: dict[int, Content] = {}
        standing = self._strengths.of_new_lesson()
        known = {record.header.document.hex(): record.content for record in new if record.content}
        for lesson in sorted(lessons):
            is_known = lesson in known and self._count_records(lesson) == 1
            content, is_local = (known[lesson], False) if is_known else self._read(lesson)
            if content is None:
                self._drop(lesson)
            else:
                written[self._write(lesson, content, is_local, standing)] = content
        self.relink(lessons)
        # Last and together: FTS5 writes out a segment whenever a statement with a trigger follows its insert.
        for number, content in sorted(written.items()):
            self._index_text(number, content)

    def _count_records(self, lesson: str) -> int:
        sql = "SELECT count(*) FROM both_logs WHERE document = unhex(?) AND kind = ?"
        return int(self._db.value(sql, lesson, Kind.LESSON))

    def _read(self, lesson: str) -> tuple[Content | None, bool]:
        """Its content, and whether it is local."""
        shared, local = self._logs.changes_by_log(lesson)
        document = crdt.read(shared + local)
        # A peer may learn the same lesson later. What was created here still stays here.
        return read_content(document), bool(local) and read_inits(document) != read_inits(crdt.read(shared))

    def _write(self, lesson: str, content: Content, is_local: bool, standing: dict[str, object]) -> int:
        target = content.merged_into or content.superseded_by
        own = {
            "project": content.project,
            "title_key": ids.text_key(content.title),
            "text_key": ids.text_key(content.title, content.body),
            "points_to": ids.family(target) or None,
            "mark": content.mark,
            "clashing": bool(content.clashes),
            "created": content.created,
            "born": content.born,
            "state": content.state,
            "by_person": content.method == BY_PERSON,
            "touched": content.touched,
            "is_stated": content.is_stated or content.mark == "pin",
            "is_local": is_local,
            "is_scoped": any(content.only),
            "only_path": content.only_path or None,
        }
        row = own | standing | {"status": content.state, "last_day": content.born}
        number: int = self._db.value(_upsert(tuple(row), tuple(own)), lesson, *row.values())
        self._graph.project(lesson, self._content(number), content)
        encoded = msgspec.json.encode(content).decode()
        self._db.run("INSERT OR REPLACE INTO lesson_content VALUES (?, ?)", number, encoded)
        self._db.run_many("INSERT OR IGNORE INTO carried VALUES (?, ?)", [(old, lesson) for old in content.carried])
        return number

    def _content(self, number: int) -> Content | None:
        encoded = self._db.value("SELECT content FROM lesson_content WHERE number = ?", number)
        return CONTENT.decode(encoded) if encoded else None

    def _index_text(self, number: int, content: Content) -> None:
        keywords = " ".join([*content.tags, *(entity.name for entity in content.entities if content.is_described)])
        text = tuple(map(indexed_text, (content.title, content.body, keywords)))
        # A secure delete is slow, so a new verdict or source must not cause one.
        if text != self._db.row("SELECT title, body, keywords FROM lesson_text WHERE rowid = ?", number):
            sql = "INSERT OR REPLACE INTO lesson_text (rowid, title, body, keywords) VALUES (?, ?, ?, ?)"
            self._db.run(sql, number, *text)

    def erase(self, lesson: str, logs: Sequence[RecordLog]) -> None:
        """Delete the lesson's records from these logs. The caller relinks afterwards."""
        for log in logs:
            log.erase_document(Kind.LESSON, bytes.fromhex(lesson))
        if self._logs.changes(lesson):
            self.project({lesson})
        else:
            self._drop(lesson)

    def _drop(self, lesson: str) -> None:
        # Its events stop counting for the survivor, to which no row leads once this one has gone.
        sql = "UPDATE lessons SET as_of = NULL WHERE survivor = (SELECT survivor FROM lessons WHERE id = ?)"
        self._db.run(sql, lesson)
        number = self._db.value("DELETE FROM lessons WHERE id = ? RETURNING number", lesson)
        if number is not None:
            self._strengths.revision += 1
            self._graph.project(lesson, self._content(number), None)
            self._db.run("DELETE FROM lesson_content WHERE number = ?", number)
            self._db.run("DELETE FROM lesson_text WHERE rowid = ?", number)
            self._db.run("DELETE FROM carried WHERE lesson = ?", lesson)
            for table in ("archived_sightings", "stops"):
                self._db.run(f"DELETE FROM {table} WHERE lesson = ?", lesson)
            self._db.run("UPDATE delivery_log SET trigger = NULL WHERE lesson = ? AND trigger NOTNULL", lesson)

    def relink(self, lessons: set[str]) -> None:
        """Work out who survives among these lessons and all that are, or just were, connected to them."""
        neighbours = self._connected(lessons)
        pointers: dict[str, Pointer] = {}
        merged: set[str] = set()
        for lesson in (lesson for lesson, points in neighbours.items() if points):
            sql = "SELECT content FROM lessons JOIN lesson_content USING (number) WHERE id = ?"
            content = CONTENT.decode(self._db.value(sql, lesson))
            target = self._ledger.current_generation(content.merged_into or content.superseded_by)
            # A pointer to a lesson that is erased, or has not arrived, is ignored.
            if target in neighbours:
                at = content.merged_at if content.merged_into else content.superseded_at
                pointers[lesson] = Pointer(at, target)
            if content.merged_into:
                merged.add(lesson)
        targets = without_cycles(pointers)
        merges = {lesson: target for lesson, target in targets.items() if lesson in merged}
        survivors = {lesson: chain_end(merges, lesson) for lesson in neighbours}
        successors = {lesson: survivors[target] for lesson, target in targets.items() if lesson not in merged}
        self._db.run_many(
            """UPDATE lessons SET survivor = ?1, superseded_by = ?2
               WHERE id = ?3 AND (survivor, superseded_by) IS NOT (?1, ?2)""",
            [(survivor, successors.get(lesson), lesson) for lesson, survivor in survivors.items()],
        )
        self._strengths.recompute(set(survivors.values()))

    def _connected(self, lessons: set[str]) -> dict[str, bool]:
        """Each connected lesson, and whether it has a pointer."""
        found: dict[str, bool] = {}
        families = set(map(ids.family, lessons))
        waiting = list(families)
        while waiting:
            family = waiting.pop()
            for lesson, points_to, survivor in self._db.rows(
                """SELECT id, points_to, survivor FROM lessons
                   WHERE id BETWEEN ?1 AND ?2 OR survivor BETWEEN ?1 AND ?2 OR points_to = ?3""",
                *(*ids.family_range(family), family),
            ):
                found[lesson] = points_to is not None
                linked = {ids.family(other) for other in (lesson, points_to, survivor) if other}
                waiting += linked - families
                families |= linked
        return found
