"""Deciding what `sources.exclude_projects` covers. Nothing is read from an excluded project or stored for it."""

import asyncio
import os
import time
from collections.abc import Sequence
from pathlib import Path

from reflectd.config.errors import ReflectdError
from reflectd.config.paths import expand_home
from reflectd.daemon.history.project_identity import identify, limit_depth, real_path
from reflectd.daemon.history.project_registry import ProjectRegistry
from reflectd.daemon.history.project_resolver import CACHE_SECONDS, IdSource, Project
from reflectd.store.store import Store


class ExcludedProject(ReflectdError):
    def __init__(self, name: str) -> None:
        super().__init__(
            f"Nothing was stored: sources.exclude_projects covers {name}. To keep its lessons on this machine alone, "
            "run `reflectd projects local` on it and remove it from that setting."
        )


class Exclusions:
    """`entries` are project names, ids or folders. The checkouts found in those folders are cached for a minute."""

    def __init__(self, store: Store, entries: Sequence[str], home: Path) -> None:
        self._projects = store.projects
        self._registry = ProjectRegistry(store, home)
        self.home = home
        self.entries = entries
        self.names = {entry.strip().casefold() for entry in entries}
        self._paths = [expand_home(entry.strip(), home) for entry in entries if entry.strip().startswith(("/", "~"))]
        self.folders = tuple({form for path in self._paths for form in (str(path), os.path.realpath(path))})
        self._checkouts: dict[bool, tuple[float, set[str]]] = {}

    async def covers(self, project: Project | str | None, directory: str = "") -> bool:
        """Whether the project or the directory is excluded.

        Without a directory, a project is covered if any checkout of it is in an excluded folder.
        """
        if not self.entries:
            return False
        if self._holds(directory) or (directory and self._holds(real_path(directory))):
            return True
        if not project:
            return False
        projects = self._projects
        own = Project(project, projects.name(project), IdSource.RECORDED_ID) if isinstance(project, str) else project
        # The directory's earlier project counts too. Otherwise changing the remote would lift an exclusion by name.
        earlier = self._registry.last_project_at(own.root or directory)
        nested = [own, *own.superprojects, *([earlier] if earlier else [])]
        ids = {spelling for each in nested for name in each.ids for spelling in projects.spellings(name)}
        names = {name.casefold() for name in (*ids, *map(projects.name, ids), *(each.name for each in nested))}
        names.update(folder.casefold() for folder in self._folder_names(own, directory))
        return bool(names & self.names or ids & await self._checkout_ids(with_inner=not directory))

    def _folder_names(self, project: Project, directory: str) -> list[str]:
        """The folder names that can exclude a project: its checkout's, or those above a plain directory."""
        if project.root or project.basis is not IdSource.DIRECTORY:
            return [Path(each.root).name for each in (project, *project.superprojects) if each.root]
        return [each.name for each in Path(limit_depth(directory)).parents if self._registry.can_be_project(each)]

    def _holds(self, directory: str) -> bool:
        return bool(directory) and any(map(Path(limit_depth(directory)).is_relative_to, self.folders))

    async def _checkout_ids(self, with_inner: bool) -> set[str]:
        until, found = self._checkouts.get(with_inner, (0, set()))
        if time.monotonic() >= until and self._paths:
            found = await asyncio.to_thread(self._find_checkouts, self._registry.remembered(), with_inner)
            self._checkouts[with_inner] = time.monotonic() + CACHE_SECONDS, found
        return found

    def _find_checkouts(self, remembered: dict[str, Project], with_inner: bool) -> set[str]:
        """The ids of the projects checked out in excluded folders, so that their other clones are excluded too.

        Excluding a folder inside a checkout does not exclude the project.
        """
        inner = [
            git.parent for path in self._paths for at in ("*/.git", "*/*/.git") if with_inner for git in path.glob(at)
        ]
        live = (identify(str(path), self.home, quick=True) for path in (*self._paths, *inner))
        found = [Project.of(each) for each in live if self._holds(str(each.root))]
        for directory, recorded in remembered.items():
            top = recorded.root or directory
            if top in self.folders or (with_inner and self._holds(top)):
                found.append(recorded)
        return {name for project in found for name in project.ids}
