"""Which project a request is about: the one that it names, else the repository that it came from."""

import asyncio
import os
from collections.abc import Sequence

from reflectd.config.errors import ReflectdError
from reflectd.daemon.history.project_identity import ID_DIGITS, Locator, ProjectIdentity
from reflectd.store.log.projects import Projects

OPENCODE_ID_DIGITS = 40  # its project ids are reflectd's, at greater length


class Scopes:
    def __init__(self, projects: Projects, locator: Locator, disabled: Sequence[str]) -> None:
        self._projects = projects
        self._locator = locator
        self._disabled = disabled

    async def resolve(self, project: str | None, cwd: str = "", *, register: bool = False) -> str | None:
        """A canonical project id, or None outside a repository. `register` is for callers that will write."""
        if project:
            return await self._named(project, cwd, register)
        if not cwd:
            return None
        identity = await self._locator.locate(cwd)
        return self._adopt(identity, register) if identity.is_repository else None

    async def working_in(self, directory: str, *, register: bool = False) -> str | None:
        """The project of an agent's directory. Unlike a command's, it may be a plain folder that has lessons."""
        if not directory:
            return None
        identity = await self._locator.locate(directory)
        is_project = register or identity.is_repository or self._projects.is_named(identity.id)
        return self._adopt(identity, register) if is_project else None

    async def reported(self, project: str, *, register: bool = False) -> str | None:
        """The project that a plugin or a file names. An unknown name is no error there; an ambiguous one is."""
        if not project or project.startswith(("/", "~")):
            return await self.working_in(os.path.expanduser(project), register=register)  # noqa: ASYNC240 (no I/O)
        if found := self._projects.find(project):
            return found
        if len(project) == OPENCODE_ID_DIGITS and (found := self._projects.find(project[:ID_DIGITS])):
            return found
        return self._projects.by_name_alone(project) if register else None

    async def _named(self, project: str, cwd: str, register: bool) -> str:
        is_path = "/" in project or project in (".", "..", "~")
        if not is_path and (known := self._projects.find(project)):
            return known
        directory = os.path.join(cwd, os.path.expanduser(project))  # noqa: ASYNC240 (no I/O)
        if os.path.isabs(directory):
            identity = await self._locator.locate(directory)
            # A deleted folder keeps its lessons, but a mistyped name must not stand for the repository around it.
            is_deleted_folder = not identity.is_repository and self._projects.is_named(identity.id)
            if is_deleted_folder or await asyncio.to_thread(os.path.isdir, directory):
                return self._adopt(identity, register)
        if cwd and (here := await self._locator.locate(cwd)).is_repository and project in (here.name, here.id):
            return self._adopt(here, register)
        raise ReflectdError(
            f"{project!r} is neither a known project nor a directory. See `reflectd projects`, or give its path."
        )

    def _adopt(self, identity: ProjectIdentity, register: bool) -> str:
        if register:
            self._projects.register(identity.id, identity.name)
        return self._projects.canonical(identity.id)

    async def hidden(self) -> set[str]:
        """The projects of `core.disabled_projects`."""
        found: set[str] = set()
        for name in self._disabled:
            if "/" in name:
                identity = await self._locator.locate(os.path.expanduser(name))  # noqa: ASYNC240 (no I/O)
                found.add(self._projects.canonical(identity.id))
            else:
                found.update(self._projects.matching(name))
        return found
