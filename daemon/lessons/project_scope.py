"""Which project a request is about: the one that it names, else the repository that it came from."""

import asyncio
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from reflectd.config.errors import ReflectdError
from reflectd.daemon.history.exclusions import ExcludedProject, Exclusions
from reflectd.daemon.history.project_identity import ID_DIGITS, ProjectIdentity, real_path
from reflectd.daemon.history.project_registry import ProjectRegistry
from reflectd.daemon.history.project_resolver import IdSource, Project, ProjectLocator
from reflectd.daemon.hosts.events import HookContext, Remote
from reflectd.daemon.lessons.workplace import Workplace
from reflectd.store.store import Store

OPENCODE_ID_DIGITS = 40  # its project ids are reflectd's, at greater length


class ProjectLookup:
    """Finds the project of a command or an agent.

    Callers that will write pass `register=True`. That adds an unknown project to the store, and raises
    `ExcludedProject` for an excluded one.
    """

    def __init__(
        self, store: Store, locator: ProjectLocator, disabled: Sequence[str] = (), excluded: Sequence[str] = ()
    ) -> None:
        self._store = store
        self._projects = store.projects
        self._locator = locator
        self._disabled = disabled
        self.registry = ProjectRegistry(store, locator.home)
        self.exclusions = Exclusions(store, excluded, locator.home)

    async def resolve(self, project: str | None, cwd: str = "", *, register: bool = False) -> str | None:
        """For a command: a canonical project id, or None outside a repository."""
        found = await self.find(project, cwd)
        if isinstance(found, ProjectIdentity):
            named = real_path(os.path.join(cwd, os.path.expanduser(project or "")))  # noqa: ASYNC240 (no I/O)
            directory = named if Path(named).is_relative_to(found.root) else str(found.root)
            return self._checked(await self._in_checkout(found, directory, register), register, directory).project
        if register:
            await self.check_writable(found, "" if project else cwd)
        return found

    async def find(self, project: str | None, cwd: str = "") -> ProjectIdentity | str | None:
        """Like `resolve`, but without writing. Returns a known project's id, or a directory's identity."""
        if not project:
            here = await self._locator.locate(cwd) if cwd else None
            return here if here and here.is_repository else None
        is_path = "/" in project or project in (".", "..", "~")
        if not is_path and (known := self._projects.find(project)):
            return known
        directory = os.path.join(cwd, os.path.expanduser(project))  # noqa: ASYNC240 (no I/O)
        if os.path.isabs(directory):
            identity = await self._locator.locate(directory)
            # A deleted folder keeps its lessons, but a mistyped name must not stand for the repository around it.
            is_deleted_folder = not identity.is_repository and self._projects.is_named(identity.id)
            if is_deleted_folder or await asyncio.to_thread(os.path.isdir, directory):
                return identity
        if cwd and (here := await self._locator.locate(cwd)).is_repository and project in (here.name, here.id):
            return here
        raise ReflectdError(
            f"{project!r} is neither a known project nor a directory. See `reflectd projects`, or give its path."
        )

    async def check_writable(self, project: Project | str | None, directory: str = "") -> None:
        if await self.exclusions.covers(project, directory):
            name = project.name if isinstance(project, Project) else project and self._projects.name(project)
            raise ExcludedProject(name or directory)

    async def working_in(self, directory: str, *, register: bool = False) -> str | None:
        return (await self.workplace(directory, register=register)).project

    async def reported(self, project: str, *, register: bool = False) -> str | None:
        return (await self.workplace("", project, register=register)).project

    async def workplace(
        self, directory: str, project: str = "", remote: Remote | None = None, *, register: bool = False
    ) -> Workplace:
        """Where an agent works. Its project may also be a plain folder that has lessons, or one given by name."""
        if project.startswith(("/", "~")):
            directory, project = os.path.expanduser(project), ""  # noqa: ASYNC240 (no I/O)
        place = Workplace(self._store.machine)
        if identity := remote.checkout if remote else await self._locator.locate(directory) if directory else None:
            place = await self._in_checkout(identity, directory, register and not project, remote)
            is_project = register or identity.is_repository or self.registry.knows(Project.of(identity))
            place = replace(place, project=place.project if is_project else None, is_repository=identity.is_repository)
        if project:
            place = await self._named(project, place, register)
        return self._checked(place, register, project or directory)

    async def continued(self, context: HookContext, latest: HookContext | None) -> HookContext:
        """Keep a conversation in its local project when it moves from there into a folder that is no repository."""
        if not latest or context.project or not self._projects.local():
            return context
        if latest.directory == context.directory:
            return replace(context, project=latest.project)
        before = await self.workplace(latest.directory, latest.project, latest.remote)
        now = await self.workplace(context.directory, "", context.remote)
        is_outing = self._projects.is_local(before.project) and not now.is_repository
        return replace(context, project=before.project or "") if is_outing else context

    async def _named(self, project: str, place: Workplace, register: bool) -> Workplace:
        """Apply a project's name to the workplace. An unknown name is no error here; an ambiguous one is."""
        found = self._projects.find(project)
        if not found and len(project) == OPENCODE_ID_DIGITS:
            found = self._projects.find(project[:ID_DIGITS])
        if place.is_excluded or await self.exclusions.covers(found or Project("", project, IdSource.RECORDED_ID)):
            return replace(place, project=found, is_excluded=True)
        # In a local checkout the name is ignored, so that its lessons cannot leak into a shared project.
        if self._projects.is_local(place.project):
            return place
        return replace(place, project=found or (self._projects.by_name_alone(project) if register else None))

    @staticmethod
    def _checked(place: Workplace, register: bool, name: str) -> Workplace:
        if register and place.is_excluded:
            raise ExcludedProject(name)
        return place

    async def _in_checkout(
        self, identity: ProjectIdentity, directory: str, register: bool, remote: Remote | None = None
    ) -> Workplace:
        project, root = Project.of(identity), str(identity.root)
        is_excluded = await self.exclusions.covers(project, "" if remote else directory or root)
        if not is_excluded:
            await self._enter(project, [] if remote else [root], register)
        outer = tuple((self.registry.id_of(each), each.root or "") for each in project.superprojects)
        real = directory if remote or not directory else real_path(directory)
        return Workplace(
            self._store.machine,
            self.registry.id_of(project),
            real,
            root,
            outer,
            is_excluded,
            remote.os if remote else None,
        )

    async def _enter(self, project: Project, roots: list[str], register: bool) -> None:
        """Register the project if needed. A lookup that only reads still records a known project's new address."""
        registry = self.registry
        earlier = registry.last_project_at(roots[0]) if roots else None
        is_changed = bool(roots) and (earlier is None or earlier.ids != project.ids)
        if not is_changed and registry.is_registered(project):
            return
        is_wanted = register or registry.knows(project)
        if is_changed and project.remote and (is_wanted or earlier or self._projects.local()):
            # Its root commit tells a new remote from another repository.
            project = await self.in_full(roots[0])
        is_wanted = is_wanted or registry.is_new_in_local(project, roots)
        if is_wanted or (earlier and project.continues(earlier)):
            database = self._store.database
            with database.transaction() if register else database.bookkeeping():
                registry.enter(project, roots if is_changed else [])

    async def in_full(self, directory: str) -> Project:
        """The directory's project including its root commit, which is slow to find."""
        return Project.of(await self._locator.locate(directory, quick=False))

    async def hidden(self) -> set[str]:
        """The projects of `core.disabled_projects`."""
        found: set[str] = set()
        for name in self._disabled:
            if "/" in name:
                identity = await self._locator.locate(os.path.expanduser(name))  # noqa: ASYNC240 (no I/O)
                found.add(self.registry.id_of(Project.of(identity)))
            else:
                found.update(self._projects.matching(name))
        return found
