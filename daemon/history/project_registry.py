"""Registering projects in the store: their names, their directories, and which ids are the same repository.

Stored ids never change. When two turn out to be one project, one becomes an alias of the other.
"""

import asyncio
import os
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path

import msgspec

from reflectd.daemon.history.decoding import decoded
from reflectd.daemon.history.project_identity import identify, limit_depth
from reflectd.daemon.history.project_resolver import IdSource, Project
from reflectd.store.local.read_progress import ReadProgress
from reflectd.store.log.projects import Projects
from reflectd.store.store import Store

MAX_DIRECTORIES = 4  # checked for one project
_IS_OUTDATED = "directories.is_outdated"  # set by a migration


class ProjectRegistry:
    def __init__(self, store: Store, home: Path) -> None:
        self._store = store
        self._projects = store.projects
        self._home = home

    def remembered(self) -> dict[str, Project]:
        """For each known directory, the project that it last belonged to."""
        found = self._store.reading.directories().items()
        return {directory: project for directory, data in found if (project := decoded(data, Project))}

    def checkouts(self) -> defaultdict[str, dict[str, Project]]:
        """For each canonical id, its checkouts on this machine by their top directories."""
        found: defaultdict[str, dict[str, Project]] = defaultdict(dict)
        for directory, project in self.remembered().items():
            found[self._projects.canonical(project.id)][project.root or directory] = project
        return found

    def last_project_at(self, directory: str) -> Project | None:
        """The project that a directory last belonged to."""
        return decoded(self._store.reading.directory(directory), Project)

    def knows(self, project: Project) -> bool:
        return any(self._projects.is_named(self._projects.canonical(each)) for each in project.ids)

    def id_of(self, project: Project) -> str:
        """The project's canonical id, found by whichever of its ids the store knows."""
        found = list(map(self._projects.canonical, project.ids))
        return next(filter(self._projects.is_named, found), found[0])

    def is_registered(self, project: Project) -> bool:
        """Whether the store knows the project, and already treats all its ids as one."""
        return self.knows(project) and len(set(map(self._projects.canonical, project.ids))) == 1

    def enter(self, project: Project, directories: Iterable[str] = ()) -> str:
        """Register a project, its aliases and its directories. Returns its canonical id."""
        projects = self._projects
        changed = {each: earlier for each in directories if (earlier := self.last_project_at(each)) != project}
        former = [each.id for each in changed.values() if each and self._is_former(each, project)]
        with self._store.database.transaction():
            # Mark it local first. Otherwise a local project's new address would be written to the shared log.
            is_local = any(map(projects.is_local, (*project.ids, *former))) or self.is_new_in_local(project, changed)
            if is_local and not projects.is_local(project.id):
                projects.set_local(project.id, True)
            for other in project.other_ids:
                is_held = projects.is_named(projects.canonical(other))
                projects.alias(*((project.id, other) if is_held else (other, project.id)))
            for earlier_id in former:
                projects.alias(earlier_id, project.id)
            projects.register(projects.canonical(project.id), project.name)
            for directory in changed:
                self._store.reading.remember_directory(directory, msgspec.msgpack.encode(project))
        return projects.canonical(project.id)

    def _is_former(self, earlier: Project, project: Project) -> bool:
        """Whether `earlier` is this project under an old id, and so should become its alias."""
        if earlier.id == project.id or not project.continues(earlier):
            return False
        # A template's id, or a folder's, goes to the first repository that is made from it, and to no second one.
        target = self._projects.canonical(earlier.id)
        is_other_address = bool(earlier.remote) and self._projects.name(target).casefold() == earlier.name.casefold()
        return target in earlier.ids or is_other_address

    def is_new_in_local(self, project: Project, directories: Iterable[str]) -> bool:
        """Whether an unknown project lies in or beside a local one. It may be part of it, so it is local too."""
        if not (local := self._projects.local()) or self.knows(project):
            return False
        paths = [Path(limit_depth(directory)) for directory in directories]
        for directory, recorded in self.remembered().items():
            if self._projects.canonical(recorded.id) in local:
                top = Path(recorded.root or directory)
                is_inside = any(
                    path == top or (path.is_relative_to(top) and self.can_be_project(top)) for path in paths
                )
                is_beside = project.basis is IdSource.DIRECTORY and any(is_named_after(path, top) for path in paths)
                if is_inside or is_beside or (project.root_commit and project.root_commit == recorded.root_commit):
                    return True
        return any(self._projects.is_local(each.id) for each in project.superprojects)

    def can_be_project(self, folder: Path) -> bool:
        """Whether a folder can stand for one project. The home directory and the folders above it cannot."""
        return not self._home.is_relative_to(folder)

    def inside(self, project: str) -> set[str]:
        """The other projects that have a checkout within one of this one's directories."""
        checkouts = self.checkouts()
        tops = [top for top in map(Path, checkouts.pop(project, {})) if self.can_be_project(top)]
        return {
            other for other, found in checkouts.items() for each in found if any(map(Path(each).is_relative_to, tops))
        }

    async def bring_up_to_date(self, is_excluded: Callable[[Project, str], Awaitable[bool]]) -> None:
        """After an upgrade, identify all known directories again. Older releases knew fewer forms of remote."""
        if not self._store.key_values.get(_IS_OUTDATED, bool):
            return
        for directory, earlier in self.remembered().items():
            now = Project.of(await asyncio.to_thread(identify, directory, self._home))
            is_there = await asyncio.to_thread(os.path.isdir, directory)
            is_same = now.id == earlier.id or (
                now.continues(earlier) and (is_there or earlier.basis is IdSource.DIRECTORY)
            )
            if is_same and not await is_excluded(now, directory):
                self.enter(now, [directory])
        self._store.key_values.delete(_IS_OUTDATED)


def is_named_after(path: Path, checkout: Path) -> bool:
    """Whether `path` is named like a worktree of the checkout: `shop-fix` beside `shop`."""
    return any(str(path).startswith(f"{checkout}{joint}") for joint in "-_.")


class _ProjectId(msgspec.Struct):
    id: str


def known_directories(projects: Projects, reading: ReadProgress) -> dict[str, list[str]]:
    """A few directories of each project. Short ones come first, since they are usually the top of a checkout."""
    found: defaultdict[str, list[str]] = defaultdict(list)
    for directory, data in sorted(reading.directories().items(), key=lambda item: len(item[0])):
        if project := decoded(data, _ProjectId):
            found[projects.canonical(project.id)].append(directory)
    return {project: directories[:MAX_DIRECTORIES] for project, directories in found.items()}


def path_in(projects: Projects, reading: ReadProgress, project: str, directory: str) -> str:
    """A directory in which an agent worked, relative to its repository. Empty if that is not known."""
    path, canonical = Path(limit_depth(directory)), projects.canonical
    for folder in (*reversed(path.parents), path) if directory else ():
        recorded = decoded(reading.directory(str(folder)), Project)
        if recorded and canonical(recorded.id) == canonical(project):
            top = Path(recorded.root) if recorded.root and path.is_relative_to(recorded.root) else folder
            return "" if path == top else path.relative_to(top).as_posix()
    return ""
