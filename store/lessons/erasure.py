"""Forgetting: the tombstone, and removing a lesson's text from everything on this device."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

import msgspec

from reflectd.store.db.database import Database, as_array
from reflectd.store.db.key_value import KeyValueStore
from reflectd.store.lessons.editor import Editor
from reflectd.store.lessons.naming import Naming
from reflectd.store.lessons.projector import LessonProjector
from reflectd.store.lessons.purging import carry
from reflectd.store.lessons.queries import Lesson, Lessons
from reflectd.store.lessons.upsert import CONVERSATION
from reflectd.store.log.ledger import Entry, Ledger, Topic
from reflectd.store.log.projects import Projects
from reflectd.store.log.record_log import Logs, RecordLog
from reflectd.store.log.records import Kind
from reflectd.store.model import crdt, ids
from reflectd.store.model.drafts import Source
from reflectd.store.model.events import Action
from reflectd.store.model.lesson_document import read_content
from reflectd.store.model.validation import MAX_AHEAD_S

# Shorter texts, such as a title of one word, occur in episodes that have nothing to do with the lesson.
MIN_TRACEABLE_CHARS = 8
PER_STEP = 20
# With fewer texts than this, looking for each is quicker than splitting an episode into words.
MIN_INDEXED = 16

# Each query gives a row's number, its text, and the number of the row to delete from the table named beside it.
_PLACES = (
    ("SELECT id, text, id FROM episodes WHERE id > ? ORDER BY id LIMIT ?", "episodes"),
    ("SELECT id, detail, episode FROM sightings WHERE id > ? ORDER BY id LIMIT ?", "episodes"),
    ("SELECT number, message || context, number FROM errors WHERE number > ? ORDER BY number LIMIT ?", "errors"),
)

_SCRUB = "erasure.scrub_pending"


class _Texts:
    """Each is filed under one of its inner words, which a text that quotes it must have as a word too."""

    def __init__(self, is_indexed: bool) -> None:
        self._is_indexed = is_indexed
        self._by_word: defaultdict[str, list[str]] = defaultdict(list)
        self._others: list[str] = []
        self._uses: Counter[str] = Counter()

    def add(self, texts: Sequence[str]) -> None:
        for text in texts:
            inner = text.split()[1:-1] if self._is_indexed else []
            self._uses.update(set(inner))
            rarest = min(inner, key=lambda word: (self._uses[word], -len(word)), default="")
            (self._by_word[rarest] if rarest else self._others).append(text)

    def are_quoted_in(self, text: str) -> bool:
        words = self._by_word.keys() & text.split() if self._by_word else ()
        return any(each in text for texts in (self._others, *map(self._by_word.__getitem__, words)) for each in texts)


class Mentions:
    """Deletes the episodes and errors that quote a forgotten lesson.

    That means reading them all, so the texts wait in a table and one pass serves any number of lessons.
    """

    def __init__(self, database: Database) -> None:
        self._db = database

    def note(self, texts: Iterable[str]) -> None:
        traceable = [(text,) for text in texts if len(text) >= MIN_TRACEABLE_CHARS]
        self._db.run_many("INSERT INTO erased_texts (text) VALUES (?)", traceable)

    def erase(self) -> Iterator[None]:
        """Yields after each small step. Stopping early loses nothing."""
        waiting = self._db.column("SELECT id FROM erased_texts")
        steps = [as_array(waiting[start : start + PER_STEP]) for start in range(0, len(waiting), PER_STEP)]
        texts = _Texts(len(waiting) >= MIN_INDEXED)
        for step in steps:
            for text in self._db.column(
                "SELECT text FROM erased_texts WHERE id IN (SELECT value FROM json_each(?))", step
            ):
                # A sighting is JSON, and holds words in another form than its episode does, such as a rule's title.
                texts.add(list({text, msgspec.json.encode(text).decode()[1:-1]}))
            yield
        for query, table in _PLACES if waiting else ():
            last = 0
            while rows := self._db.rows(query, last, PER_STEP):
                last = rows[-1][0]
                self._delete(table, as_array(owner for _, text, owner in rows if texts.are_quoted_in(text)))
                yield
        for step in steps:
            self._delete("erased_texts", step)
            yield

    def _delete(self, table: str, rows: str) -> None:
        if rows != "[]":
            self._db.run(f"DELETE FROM {table} WHERE rowid IN (SELECT value FROM json_each(?))", rows)


class Erasure:
    def __init__(
        self,
        database: Database,
        logs: Logs,
        ledger: Ledger,
        projects: Projects,
        lessons: Lessons,
        index: LessonProjector,
        key_values: KeyValueStore,
        naming: Naming,
        editor: Editor,
    ) -> None:
        self._db = database
        self._logs = logs
        self._clock = logs.shared.clock
        self._ledger = ledger
        self._projects = projects
        self._lessons = lessons
        self._index = index
        self._key_values = key_values
        self._naming = naming
        self._editor = editor
        self.mentions = Mentions(database)

    def forget(self, lessons: Iterable[str]) -> list[str]:
        """Erase these lessons, and those merged into them, on every device and for good. Gives their ids."""
        doomed = self.with_merged(lessons)
        held = self._lessons.many(doomed)
        shared = {entry for lesson in held for entry in self._shared_tombstones(lesson)}
        local = {entry for lesson in held if self._has_local_part(lesson) for entry in self._tombstones(lesson)}
        with self._db.transaction():
            # A tombstone erases a whole family, on the first release too.
            renamed = {lesson: ids.adopted_id(lesson) for lesson in self.bystanders(doomed)}
            for old, new in renamed.items():
                carry(self._logs, old, self._logs.changes_by_log(old), new)
            self._ledger.write(sorted(shared), is_local=False)
            self._ledger.write(sorted(local - shared), is_local=True)
            for family in set(map(ids.family, renamed)):
                for lesson in self._db.column("SELECT id FROM lessons WHERE points_to = ?", family):
                    self._editor.follow(lesson, renamed)
        return doomed

    def with_merged(self, lessons: Iterable[str]) -> list[str]:
        """All that forgetting these erases: they, their twins, and whatever is merged into any of them."""
        found = dict.fromkeys(lessons)
        waiting = list(found)
        while waiting:
            held = self._lessons.find(waiting.pop())
            strangers = {each.id for each in self._naming.strangers(held)}
            for name in self._names(held):
                sql = """SELECT id FROM lessons WHERE id BETWEEN ? AND ? OR (points_to = ? AND survivor != id
                         AND survivor = (SELECT survivor FROM lessons WHERE id = ?))"""
                related = self._db.column(sql, *ids.family_range(name), ids.family(name), name)
                fresh = [lesson for lesson in related if lesson not in found and lesson not in strangers]
                # What the other devices hold is not erased there because of a copy or a merge that only this one has.
                fresh = [each.id for each in self._lessons.many(fresh) if each.is_local or not held.is_local]
                waiting += fresh
                found.update(dict.fromkeys(fresh))
        return list(found)

    def bystanders(self, doomed: Sequence[str]) -> list[str]:
        """The lessons that only share a family with these. Forgetting keeps them under new ids."""
        families = {ids.family(lesson): lesson for lesson in doomed}
        kin = {each.id for lesson in families.values() for each in self._lessons.of_family(lesson)}
        return sorted(kin.difference(doomed))

    def _names(self, held: Lesson) -> list[str]:
        """Its id, and those of its present text, which an edit or an alias may have made different."""
        return [held.id, *self._naming.ids_of(held.project, held.title, held.body, only=held.only)]

    def _tombstones(self, held: Lesson) -> list[Entry]:
        return [
            *(Entry(Topic.FORGET, ids.family(name)) for name in self._names(held)),
            *(Entry(Topic.SOURCE, conversation.hex()) for conversation in self._conversations(held.id)),
            *_against(held.content.sources),
        ]

    def _shared_tombstones(self, held: Lesson) -> list[Entry]:
        """Made only of what the other devices hold."""
        if not self._has_local_part(held):
            return self._tombstones(held)
        changes, _ = self._logs.changes_by_log(held.id)
        content = read_content(crdt.read(changes))
        return [Entry(Topic.FORGET, ids.family(held.id)), *_against(content.sources)] if content else []

    def _has_local_part(self, held: Lesson) -> bool:
        return self._projects.is_local(held.project) or bool(self._logs.changes_by_log(held.id)[1])

    def _conversations(self, lesson: str) -> list[bytes]:
        lowest, highest = map(bytes.fromhex, ids.family_range(lesson))
        sql = "SELECT DISTINCT conversation FROM events WHERE lesson BETWEEN ? AND ? AND action = ?"
        return self._db.column(sql, lowest, highest, Action.LEARNED)

    def erase_episodes(self, project: str, limit: int = -1) -> int:
        """Of a whole project, on this device. Gives their number."""
        sql = """DELETE FROM episodes WHERE id IN (
                     SELECT id FROM episodes WHERE project IN (SELECT value FROM json_each(?)) LIMIT ?)"""
        with self._db.transaction():
            self._want_scrub()
            return self._db.run(sql, as_array(self._projects.spellings(project)), limit)

    def blocks(self, conversation: str, at: float) -> bool:
        """Whether what was said there at that time is evidence of a forgotten lesson."""
        key = ids.conversation_key(conversation)
        local = self._db.value("SELECT until FROM erased_sources WHERE conversation = ?", key)
        times = (local, self._ledger.written_at(Topic.SOURCE, key.hex()))
        is_undated = at > self._clock() + MAX_AHEAD_S
        return any(until is not None and (is_undated or at <= until) for until in times)

    def apply(self, entries: Iterable[Entry], logs: Sequence[RecordLog]) -> None:
        """Carry out tombstones in these logs, whichever device wrote them."""
        families = set()
        for entry in entries:
            if entry.topic == Topic.FORGET:
                families.add(entry.subject)
                self._erase_family(entry.subject, logs)
            elif entry.topic == Topic.SOURCE:
                self._db.run("DELETE FROM episodes WHERE conversation_key = unhex(?)", entry.subject)
                self._want_scrub()
        self._index.relink(families)

    def _erase_family(self, family: str, logs: Sequence[RecordLog]) -> None:
        # The forgetting device may not have known of the conversations in which this one saw the lesson.
        for conversation in self._conversations(family):
            sql = "INSERT INTO erased_sources VALUES (?1, ?2) ON CONFLICT DO UPDATE SET until = max(until, ?2)"
            self._db.run(sql, conversation, self._clock())
            self._db.run("DELETE FROM episodes WHERE conversation_key = ?", conversation)
        lowest, highest = map(bytes.fromhex, ids.family_range(family))
        sql = "SELECT DISTINCT document FROM both_logs WHERE document BETWEEN ? AND ? AND kind = ?"
        for document in self._db.column(sql, lowest, highest, Kind.LESSON):
            self._erase_mentions(document.hex())
            self._index.erase(document.hex(), logs)
        self._want_scrub()

    def _erase_mentions(self, lesson: str) -> None:
        inits, edits = self._lessons.history(lesson)
        texts = {text for init in inits for text in (init.draft.title, init.draft.body)}
        texts |= {str(edit.values.get(field, "")) for edit in edits for field in ("title", "body")}
        # Not `get`, which would work out a strength for a group that is half erased.
        for held in self._lessons.many([lesson]):
            texts |= {source.quote for source in held.content.sources}
        self._db.run("DELETE FROM episodes WHERE id IN (SELECT episode FROM sightings WHERE lesson = ?)", lesson)
        self.mentions.note(texts)

    def _want_scrub(self) -> None:
        self._key_values.set(_SCRUB, (self.pending_scrub() or 0) + 1)

    def pending_scrub(self) -> int | None:
        """A ticket for `finish_scrub`, while erased text may still be in episodes, copies or the write-ahead log."""
        return self._key_values.get(_SCRUB, int)

    def finish_scrub(self, ticket: int) -> bool:
        """Empty the write-ahead log, once the copies are clean. False if a reader is in the way."""
        if not self._db.empty_log():
            return False
        if self.pending_scrub() == ticket:
            self._key_values.delete(_SCRUB)
        return True


def _against(sources: Sequence[Source]) -> list[Entry]:
    # An import records only its first source as an event, so the conversations are named here too.
    return [
        *(Entry(Topic.SOURCE, ids.conversation_key(each.id).hex()) for each in sources if each.type == CONVERSATION),
        *(Entry(Topic.QUOTE, ids.text_key(each.id, each.quote)) for each in sources if each.quote),
    ]
