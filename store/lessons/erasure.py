"""Forgetting: the tombstone, and removing a lesson's text from everything on this device."""

from collections.abc import Iterable

import msgspec

from reflectd.store.db.database import Database, as_array
from reflectd.store.db.key_value import KeyValueStore
from reflectd.store.lessons.projector import LessonProjector
from reflectd.store.lessons.queries import Lessons
from reflectd.store.log.ledger import Entry, Ledger, Topic
from reflectd.store.log.projects import Projects
from reflectd.store.log.record_log import RecordLog
from reflectd.store.log.records import Kind
from reflectd.store.model import ids
from reflectd.store.model.events import Action

_SCRUB = "erasure.scrub_pending"
# Shorter texts, such as a title of one word, occur in episodes that have nothing to do with the lesson.
MIN_TRACEABLE_CHARS = 8


class Erasure:
    def __init__(
        self,
        database: Database,
        log: RecordLog,
        ledger: Ledger,
        projects: Projects,
        lessons: Lessons,
        index: LessonProjector,
        memo: KeyValueStore,
    ) -> None:
        self._db = database
        self._log = log
        self._ledger = ledger
        self._projects = projects
        self._lessons = lessons
        self._index = index
        self._memo = memo

    def forget(self, lessons: Iterable[str]) -> list[str]:
        """Erase these lessons, and those merged into them, on every device and for good. Gives their ids."""
        doomed = self.with_merged(lessons)
        entries = {entry for lesson in doomed for entry in self._tombstones(lesson)}
        self._ledger.write(sorted(entries))
        return doomed

    def with_merged(self, lessons: Iterable[str]) -> list[str]:
        """All that forgetting these erases: they, their twins, and whatever is merged into any of them."""
        found = dict.fromkeys(lessons)
        waiting = list(found)
        while waiting:
            for name in self._names(waiting.pop()):
                sql = "SELECT id FROM lessons WHERE id BETWEEN ? AND ? OR (points_to = ? AND survivor != id)"
                related = self._db.column(sql, *ids.family_range(name), ids.family(name))
                waiting += [lesson for lesson in related if lesson not in found]
                found.update(dict.fromkeys(related))
        return list(found)

    def _names(self, lesson: str) -> list[str]:
        """Its id, and those of its present text, which an edit or an alias may have made different."""
        held = self._lessons.find(lesson)
        projects: list[str | None] = [*self._projects.spellings(held.project)] if held.project else [None]
        return [held.id, *(ids.lesson_id(project, held.title, held.body) for project in projects)]

    def _tombstones(self, lesson: str) -> list[Entry]:
        held = self._lessons.find(lesson)
        quoted = [source for source in held.content.sources if source.quote]
        return [
            *(Entry(Topic.FORGET, ids.family(name)) for name in self._names(lesson)),
            *(Entry(Topic.SOURCE, conversation.hex()) for conversation in self._conversations(lesson)),
            *(Entry(Topic.QUOTE, ids.text_key(source.id, source.quote)) for source in quoted),
        ]

    def _conversations(self, lesson: str) -> list[bytes]:
        lowest, highest = map(bytes.fromhex, ids.family_range(lesson))
        sql = "SELECT DISTINCT conversation FROM events WHERE lesson BETWEEN ? AND ? AND action = ?"
        return self._db.column(sql, lowest, highest, Action.LEARNED)

    def erase_episodes(self, project: str) -> None:
        """Of a whole project, on this device."""
        sql = "DELETE FROM episodes WHERE project IN (SELECT value FROM json_each(?))"
        self._db.run(sql, as_array(self._projects.spellings(project)))
        self._want_scrub()

    def blocks(self, conversation: str, at: float) -> bool:
        """Whether what was said there at that time is evidence of a forgotten lesson."""
        key = ids.conversation_key(conversation)
        local = self._db.value("SELECT until FROM erased_sources WHERE conversation = ?", key)
        times = (local, self._ledger.written_at(Topic.SOURCE, key.hex()))
        return any(until is not None and at <= until for until in times)

    def apply(self, entries: Iterable[Entry]) -> None:
        """Carry out tombstones, whichever device wrote them."""
        families = set()
        for entry in entries:
            if entry.topic == Topic.FORGET:
                families.add(entry.subject)
                self._erase_family(entry.subject)
            elif entry.topic == Topic.SOURCE:
                self._db.run("DELETE FROM episodes WHERE conversation_key = unhex(?)", entry.subject)
                self._want_scrub()
        self._index.relink(families)

    def _erase_family(self, family: str) -> None:
        # The forgetting device may not have known of the conversations in which this one saw the lesson.
        for conversation in self._conversations(family):
            sql = "INSERT INTO erased_sources VALUES (?1, ?2) ON CONFLICT DO UPDATE SET until = max(until, ?2)"
            self._db.run(sql, conversation, self._log.clock())
            self._db.run("DELETE FROM episodes WHERE conversation_key = ?", conversation)
        lowest, highest = map(bytes.fromhex, ids.family_range(family))
        sql = "SELECT DISTINCT document FROM records WHERE document BETWEEN ? AND ? AND kind = ?"
        for document in self._db.column(sql, lowest, highest, Kind.LESSON):
            self._erase_mentions(document.hex())
            self._log.erase_document(Kind.LESSON, document)
            self._index.drop(document.hex())
        self._want_scrub()

    def _erase_mentions(self, lesson: str) -> None:
        inits, edits = self._lessons.history(lesson)
        texts = {text for init in inits for text in (init.draft.title, init.draft.body)}
        texts |= {str(edit.values.get(field, "")) for edit in edits for field in ("title", "body")}
        # Not `get`, which would work out a strength for a group that is half erased.
        for held in self._lessons.many([lesson]):
            texts |= {source.quote for source in held.content.sources}
        self._db.run("DELETE FROM episodes WHERE id IN (SELECT episode FROM sightings WHERE lesson = ?)", lesson)
        for text in (text for text in texts if len(text) >= MIN_TRACEABLE_CHARS):
            # A sighting holds words in another form than its episode does, such as a rule's title.
            quoted = msgspec.json.encode(text).decode()[1:-1]
            self._db.run(
                "DELETE FROM episodes WHERE id IN (SELECT episode FROM sightings WHERE instr(detail, ?))", quoted
            )
            self._db.run("DELETE FROM episodes WHERE instr(text, ?)", text)
            self._db.run("DELETE FROM errors WHERE instr(message || context, ?)", text)

    def _want_scrub(self) -> None:
        self._memo.set(_SCRUB, (self.pending_scrub() or 0) + 1)

    def pending_scrub(self) -> int | None:
        """A ticket for `finish_scrub`, while erased text may still be in the write-ahead log or in copies."""
        return self._memo.get(_SCRUB, int)

    def finish_scrub(self, ticket: int) -> bool:
        """Empty the write-ahead log, once the copies are clean. False if a reader is in the way."""
        if not self._db.empty_log():
            return False
        if self.pending_scrub() == ticket:
            self._memo.delete(_SCRUB)
        return True
