"""Moving a project out of the shared log, on a device that has never had a peer.

Such a device has shared nothing yet, so its person can still keep a project local when pairing for the first time.
"""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from msgspec.structs import replace

from reflectd.store.db.database import Database, as_array
from reflectd.store.log.ledger import Ledger, read_entries
from reflectd.store.log.projects import Projects
from reflectd.store.log.record_log import Logs
from reflectd.store.log.records import Kind, Record
from reflectd.store.model import crdt, ids
from reflectd.store.model.events import Action, document_day, read_usage
from reflectd.store.usage.recorder import write_usage

# A project's id, or a lesson's, in the JSON of a creation or an edit. Those changes are not compressed.
_NAMED = re.compile(rb'"([0-9a-f]{16}|[0-9a-f]{32})"')


@dataclass(frozen=True)
class Withdrawal:
    _db: Database
    _logs: Logs
    _ledger: Ledger
    _projects: Projects

    def run(self, projects: Collection[str]) -> None:
        spellings = {each for project in projects for each in self._projects.spellings(project)}
        shared = self._logs.shared
        with self._db.transaction():
            families = self._families(spellings)
            moved = [each for each in shared.of_kind(Kind.LESSON) if _family_of(each) in families]
            moved += [each for each in shared.of_kind(Kind.LEDGER) if _is_about(each, spellings, families)]
            moved += [each for each in shared.of_kind(Kind.USAGE) if self._split(each, spellings, families)]
            shared.move_to(self._logs.local, moved)
            self._ledger.project_log(is_local=False)

    def _families(self, spellings: set[str]) -> set[str]:
        """The lessons that name these projects or were learned there, and those that name any of them in turn."""
        naming: defaultdict[str, set[str]] = defaultdict(set)
        for record in self._logs.shared.of_kind(Kind.LESSON):
            for name in _NAMED.findall(record.change):
                naming[ids.family(name.decode())].add(_family_of(record))
        learned = self._db.column(
            """SELECT lower(hex(lesson)) FROM events WHERE action = ?2 AND (
                   lower(hex(project)) IN (SELECT value FROM json_each(?1)) OR (project = x'' AND conversation IN (
                       SELECT conversation_key FROM episodes WHERE project IN (SELECT value FROM json_each(?1)))))""",
            *(as_array(spellings), Action.LEARNED),
        )
        found = set(map(ids.family, learned))
        waiting = [*spellings, *found]
        while waiting:
            fresh = naming[waiting.pop()] - found
            found |= fresh
            waiting += fresh
        return found

    def _split(self, record: Record, spellings: set[str], families: set[str]) -> bool:
        """Whether it must move. If so, what it says of other things is first written anew to the shared log."""
        events, active = read_usage(crdt.read_standalone(record.change))
        others = [
            replace(event, project=b"") if event.project.hex() in spellings else event
            for event in events
            if ids.family(event.lesson.hex()) not in families
        ]
        if others == events and spellings.isdisjoint(active):
            return False
        if (days := {"" if project in spellings else project for project in active}) or others:
            write_usage(self._logs.shared, document_day(record.header.document), others, days)
        return True


def _family_of(record: Record) -> str:
    return ids.family(record.header.document.hex())


def _is_about(record: Record, spellings: set[str], families: set[str]) -> bool:
    """A record that is also about other things holds only tombstones, which must stay where they are."""
    return all(
        not spellings.isdisjoint((entry.subject, entry.value))
        or not families.isdisjoint((ids.family(entry.subject), entry.subject[ids.FAMILY_DIGITS :]))
        for entry in read_entries(record)
    )
