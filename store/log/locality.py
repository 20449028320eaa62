"""Which log a write about a lesson goes to."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from reflectd.store.db.database import Database, as_array
from reflectd.store.log.projects import Projects


class Locality:
    def __init__(self, database: Database, projects: Projects) -> None:
        self._db = database
        self._projects = projects
        self.origin: str | None = None  # the project in which the present writes were learned
        self.is_confined = False  # whether they are all local

    @contextmanager
    def learning_in(self, project: str | None, *, is_local: bool = False) -> Iterator[None]:
        """A transaction. In a local project, all that it writes about lessons is local, about global ones too."""
        before = self.origin, self.is_confined
        self.origin = project or self.origin
        self.is_confined = self.is_confined or is_local or self._projects.is_local(project)
        try:
            with self._db.transaction():
                yield
        finally:
            self.origin, self.is_confined = before

    def keeps(self, lessons: Iterable[str]) -> bool:
        """Whether any of these lessons is local, or belongs to a local project."""
        sql = """SELECT 1 FROM json_each(?) CROSS JOIN lessons ON lessons.id = value LEFT JOIN aliases USING (project)
                 WHERE is_local OR coalesce(canonical, project) IN (SELECT value FROM json_each(?))"""
        return bool(self._db.value(sql, as_array(lessons), as_array(self._projects.local())))

    def is_local_write(self, lessons: Iterable[str], project: str | None = None) -> bool:
        """For a record that names these lessons and this project."""
        return self.is_confined or self._projects.is_local(project) or self.keeps(lessons)
