"""Projects as the store knows them: an id, a name, the project that each was merged into, and whether it is local."""

from collections.abc import Iterable
from dataclasses import dataclass

from reflectd.config.errors import ReflectdError
from reflectd.store.db.database import Database, as_array
from reflectd.store.log.ledger import Entry, Ledger, Topic
from reflectd.store.model.ids import text_key
from reflectd.store.model.redirects import Pointer, chain_end, without_cycles
from reflectd.store.model.validation import short_name

MIN_ID_PREFIX = 4
_TICK_S = 0.002  # more than the resolution of a record's time


class AmbiguousProject(ReflectdError):
    """Several projects have that name, or an id that starts so."""


@dataclass(frozen=True)
class Project:
    id: str
    name: str
    aliases: tuple[str, ...]


class Projects:
    def __init__(self, database: Database, ledger: Ledger) -> None:
        self._db = database
        self._ledger = ledger

    def register(self, project: str, name: str) -> None:
        """Name a project, unless some device already has."""
        name = short_name(name)
        # One that was known by its name alone is about to become this one.
        is_local = self.is_local(project) or _stand_in(name) in self.local()
        self._name(project, name, is_local)

    def _name(self, project: str, name: str, is_local: bool) -> None:
        if self._ledger.written_at(Topic.PROJECT, project, only_shared=not is_local) is None:
            self._ledger.write([Entry(Topic.PROJECT, project, name)], is_local=is_local)

    def is_named(self, project: str) -> bool:
        return self._ledger.written_at(Topic.PROJECT, project) is not None

    def is_shared(self, project: str) -> bool:
        """Whether the shared log names it."""
        return any(self._ledger.written_at(Topic.PROJECT, each, only_shared=True) for each in self.spellings(project))

    def by_name_alone(self, name: str) -> str:
        """A project of which only the name is known. It becomes the first real one to have that name."""
        name = short_name(name)
        self._name(_stand_in(name), name, any(map(self.is_local, self.matching(name))))
        return self.canonical(_stand_in(name))

    def alias(self, old: str, new: str) -> None:
        """From now on, and for all history, `old` is the project `new`. If either is local, so is the whole."""
        old, new = self.canonical(old), self.canonical(new)
        if old != new:
            self._ledger.write([Entry(Topic.ALIAS, old, new)], is_local=self.is_local(old) or self.is_local(new))

    def local(self) -> set[str]:
        """The canonical ids of the projects whose records go to the local log."""
        sql = """SELECT coalesce(canonical, subject) FROM local_ledger LEFT JOIN aliases ON project = subject
                 WHERE kind = ? AND value != ''"""
        return set(self._db.column(sql, Topic.LOCAL))

    def is_local(self, project: str | None) -> bool:
        return bool(project and (local := self.local()) and self.canonical(project) in local)

    def set_local(self, project: str, is_local: bool) -> None:
        """For what is written from now on."""
        spellings = self.spellings(project)
        # The latest entry stands, and the clock may have been set back since the last.
        last = max(self._ledger.written_at(Topic.LOCAL, each) or 0 for each in spellings)
        with self._db.transaction():
            entries = [Entry(Topic.LOCAL, each, "yes" if is_local else "") for each in spellings]
            self._ledger.write(entries, is_local=True, not_before=last + _TICK_S)
            if not is_local:
                self._publish(spellings)

    def _publish(self, spellings: list[str]) -> None:
        """The names and aliases that were written while the project was local."""
        sql = """SELECT kind, subject, value FROM local_ledger AS own
                 WHERE kind IN (?, ?) AND subject IN (SELECT value FROM json_each(?))
                 AND NOT EXISTS (SELECT 1 FROM ledger WHERE (kind, subject) = (own.kind, own.subject)) ORDER BY at"""
        for row in self._db.rows(sql, Topic.PROJECT, Topic.ALIAS, as_array(spellings)):
            self._ledger.write([Entry(*row)], is_local=False)

    def canonical(self, project: str) -> str:
        return self._db.value("SELECT canonical FROM aliases WHERE project = ?", project) or project

    def spellings(self, project: str) -> list[str]:
        """Every id of the project, its canonical one first."""
        canonical = self.canonical(project)
        others = self._db.column("SELECT project FROM aliases WHERE canonical = ? ORDER BY 1", canonical)
        return [canonical, *others]

    def name(self, project: str) -> str:
        return self._own_name(self.canonical(project)) or project

    def _own_name(self, project: str) -> str:
        sql = "SELECT value FROM both_ledgers WHERE kind = ? AND subject = ?"
        return self._db.value(sql, Topic.PROJECT, project) or ""

    def all(self) -> list[Project]:
        found = [
            Project(project, name, tuple(self.spellings(project)[1:]))
            for project, name in self._names()
            if self.canonical(project) == project
        ]
        return sorted(found, key=lambda project: (project.name.casefold(), project.id))

    def matching(self, wanted: str) -> list[str]:
        """The canonical ids of the projects with this name, else with an id that starts so."""
        alike = self._db.column("SELECT project FROM project_names WHERE key = ?", _stand_in(wanted))
        names, folded = [(project, self._own_name(project)) for project in alike], wanted.casefold()
        by_start = "SELECT project FROM project_names WHERE project >= ?1 AND project < ?1 || 'g'"
        found = (
            [project for project, name in names if name == wanted]
            or [project for project, name in names if name.casefold() == folded]
            or (self._db.column(by_start, folded) if len(wanted) >= MIN_ID_PREFIX else [])
        )
        return sorted(set(map(self.canonical, found)))

    def find(self, wanted: str) -> str | None:
        found = self.matching(wanted)
        if len(found) > 1:
            raise AmbiguousProject(
                f"{wanted!r} names {len(found)} projects: {', '.join(found)}. Give one of these ids, or a directory."
            )
        return found[0] if found else None

    def _names(self) -> list[tuple[str, str]]:
        sql = "SELECT subject, value FROM both_ledgers WHERE kind = ? GROUP BY subject"
        return self._db.rows(sql, Topic.PROJECT)

    def project_names(self, projects: Iterable[str]) -> bool:
        """After the ledger has named these. Whether that may have joined a stand-in to a real project."""
        keys = {project: _stand_in(self._own_name(project)) for project in projects}
        is_renamed = any(
            self._db.value("SELECT key != ? FROM project_names WHERE project = ?", key, project)
            for project, key in keys.items()
        )
        self._db.run_many("REPLACE INTO project_names VALUES (?, ?)", keys.items())
        sql = "SELECT count(*) > 1 AND max(project = key) FROM project_names WHERE key = ?"
        return is_renamed or any(self._db.value(sql, key) for key in keys.values())

    def project_all(self) -> None:
        self.project_names(project for project, _ in self._names())
        self.project_aliases()

    def project_aliases(self) -> bool:
        """Whether any changed."""
        sql = "SELECT subject, at, value FROM both_ledgers WHERE kind = ? ORDER BY at DESC, subject"
        named = self._db.rows(sql, Topic.PROJECT)
        stand_ins = {project for project, _, name in named if project == _stand_in(name)}
        pointers = {
            _stand_in(name): Pointer(0, project)
            for project, _, name in named
            if project not in stand_ins and _stand_in(name) in stand_ins
        }
        pointers |= {project: Pointer(at, target) for project, at, target in self._db.rows(sql, Topic.ALIAS)[::-1]}
        targets = without_cycles(pointers)
        aliases = {old: chain_end(targets, old) for old in targets}
        if aliases == dict(self._db.rows("SELECT project, canonical FROM aliases")):
            return False
        self._db.run("DELETE FROM aliases")
        self._db.run_many("INSERT INTO aliases VALUES (?, ?)", aliases.items())
        return True


def _stand_in(name: str) -> str:
    return text_key("project", name)
