"""The machine, project and directory in which an agent works, and which lessons apply there."""

import posixpath
from collections.abc import Iterable
from dataclasses import dataclass

from reflectd.store.lessons.queries import Lesson
from reflectd.store.local.machine import ThisMachine
from reflectd.store.model.drafts import Only, is_under


@dataclass(frozen=True)
class Workplace:
    machine: ThisMachine
    project: str | None = None
    directory: str = ""
    root: str = ""  # of its checkout
    outer: tuple[tuple[str, str], ...] = ()  # each superproject, with its root
    is_excluded: bool = False
    remote_os: str | None = None  # if it is in a container, or otherwise not on this machine
    is_repository: bool = False

    @property
    def superprojects(self) -> list[str]:
        return [project for project, _ in self.outer]

    @property
    def own_directory(self) -> str:
        """The directory, or "" if it is not on this machine."""
        return "" if self.remote_os else self.directory

    @property
    def path(self) -> str:
        """Its directory, relative to the repository."""
        return self.relative(self.project, ".") or ""

    def owns(self, lesson: Lesson) -> bool:
        return lesson.project in (None, self.project, *self.superprojects)

    def suits(self, only: Only) -> bool:
        """Whether a scope allows this machine and operating system."""
        return only.os in ("", self.remote_os) and not only.machine if self.remote_os else self.machine.suits(only)

    def holds(self, lesson: Lesson, paths: Iterable[str] = (".",)) -> bool:
        """Whether the lesson's scope covers any of these paths, which are absolute or relative to `directory`."""
        only = lesson.only
        inside = (self.relative(lesson.project, path) for path in paths)
        return self.suits(only) and (not only.path or any(each and is_under(each, only.path) for each in inside))

    def relative(self, project: str | None, path: str) -> str | None:
        """The path relative to the root of that project's checkout, or None if it is outside."""
        root = dict(self.outer).get(project or "", self.root).rstrip("/")
        whole = posixpath.normpath(posixpath.join(self.directory, path))
        return whole[len(root) + 1 :] if self.root and self.directory and is_under(whole, root) else None

    def folders_around(self, paths: Iterable[str]) -> set[str]:
        """Every scope that would cover one of these paths."""
        found = filter(
            None, (self.relative(each, path) for each in (self.project, *self.superprojects) for path in paths)
        )
        return {
            "/".join(parts[:end]) for parts in (each.split("/") for each in found) for end in range(1, len(parts) + 1)
        }
