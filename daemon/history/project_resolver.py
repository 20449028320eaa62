"""Finding the project of each conversation, even when its directory no longer exists.

A checkout that still exists decides. Failing that, in order: the remote that the host recorded, the project that other
conversations or earlier runs found for the directory, OpenCode's project id, a repository above the directory, and
finally the directory itself.
"""

import asyncio
import os
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from enum import IntEnum
from functools import cache
from pathlib import Path

from msgspec import Struct

from reflectd.daemon.history.conversation import Conversation
from reflectd.daemon.history.project_identity import (
    ID_DIGITS,
    ProjectIdentity,
    from_remote,
    identify,
    limit_depth,
    main_checkout_of,
    worktrees_of,
)

CACHE_SECONDS = 60
CACHE_ENTRIES = 256


class IdSource(IntEnum):
    """What a project's id was derived from, least reliable first."""

    DIRECTORY = 0
    RECORDED_ID = 1
    RECORDED_REMOTE = 2
    CHECKOUT = 3


class Project(Struct, frozen=True):
    """A project as the store remembers it for a directory."""

    id: str
    name: str
    basis: IdSource
    root_commit: str | None = None
    root: str | None = None  # of a live checkout
    remote: str | None = None
    other_ids: tuple[str, ...] = ()
    outer: "Project | None" = None

    @classmethod
    def of(cls, identity: ProjectIdentity) -> "Project":
        basis = IdSource.CHECKOUT if identity.root_commit or identity.remote else IdSource.DIRECTORY
        root = str(identity.root) if identity.is_repository else None
        outer = cls.of(identity.outer) if identity.outer else None
        return cls(
            identity.id, identity.name, basis, identity.root_commit, root, identity.remote, identity.other_ids, outer
        )

    @property
    def ids(self) -> tuple[str, ...]:
        return self.id, *self.other_ids

    @property
    def superprojects(self) -> list["Project"]:
        return [self.outer, *self.outer.superprojects] if self.outer else []

    def continues(self, earlier: "Project") -> bool:
        """Whether this is the same project as `earlier`, which its directory belonged to before."""
        if self.root_commit and earlier.root_commit:
            return self.root_commit == earlier.root_commit
        if earlier.basis is IdSource.RECORDED_ID:
            return self.basis is IdSource.RECORDED_REMOTE or (self.root_commit or "").startswith(earlier.id)
        return earlier.basis is IdSource.DIRECTORY


class ProjectLocator:
    """Runs `identify` in a thread, and caches the result for a minute."""

    def __init__(self, home: Path, clock: Callable[[], float] = time.monotonic) -> None:
        self.home = home
        self._clock = clock
        self._cache: dict[str, tuple[float, ProjectIdentity]] = {}

    async def locate(self, directory: str, *, quick: bool = True) -> ProjectIdentity:
        cached = self._cache.get(directory)
        if cached and self._clock() < cached[0] and (quick or cached[1].root_commit):
            return cached[1]
        identity = await asyncio.to_thread(identify, directory, self.home, quick=quick)
        self._cache.pop(directory, None)
        # A plain folder costs no git call, and may become a repository at any moment.
        if identity.is_repository:
            self._cache[directory] = (self._clock() + CACHE_SECONDS, identity)
        if len(self._cache) > CACHE_ENTRIES:
            del self._cache[next(iter(self._cache))]
        return identity


class ProjectResolver:
    """Resolves a set of conversations together. The constructor runs git, so it blocks; `project` does not."""

    def __init__(self, conversations: Sequence[Conversation], remembered: Mapping[str, Project], home: Path) -> None:
        self._home = home
        self._home_and_above = {str(folder) for folder in (home, *home.parents)}
        locate = cache(lambda directory: identify(directory, home))
        directories = {conversation.directory for conversation in conversations}
        self._here = {directory: Project.of(locate(directory)) for directory in directories}
        self._live = {d for d in directories if os.path.isdir(d) and locate(d).is_repository}
        self._by_directory = {d: project for d, project in remembered.items() if project.basis > IdSource.DIRECTORY}
        self._by_id: dict[str, Project] = {}
        self._note_directories(conversations)
        self._note_ids(conversations)

    def project(self, conversation: Conversation) -> Project:
        directory = conversation.directory
        if directory in self._live:
            return self._here[directory]
        if conversation.remote:
            return _recorded(conversation.remote)
        recorded = self._by_directory.get(directory)
        if conversation.project_id and not (recorded and recorded.basis > IdSource.RECORDED_ID):
            return self._by_id[conversation.project_id[:ID_DIGITS]]
        if recorded is None and self._here[directory].basis is IdSource.DIRECTORY:
            path = Path(limit_depth(directory))
            folders = filter(None, (*path.parents, main_checkout_of(path, self._home)))
            above = (folder for folder in map(str, folders) if folder not in self._home_and_above)
            recorded = next(filter(None, map(self._by_directory.get, above)), None)
        return recorded or self._here[directory]

    def _note_directories(self, conversations: Sequence[Conversation]) -> None:
        for conversation in sorted(conversations, key=lambda conversation: conversation.updated_at):
            if conversation.directory in self._live:
                self._by_directory[conversation.directory] = self._here[conversation.directory]
            elif conversation.remote and conversation.directory:
                self._by_directory[conversation.directory] = _recorded(conversation.remote)
        for root, project in {each.root: each for each in self._by_directory.values() if each.root}.items():
            for worktree in worktrees_of(Path(root)):
                self._by_directory.setdefault(worktree, project)

    def _note_ids(self, conversations: Sequence[Conversation]) -> None:
        for project in sorted((*self._by_directory.values(), *self._here.values()), key=lambda project: project.basis):
            self._by_id[project.id] = project
            if project.root_commit:  # OpenCode before 1.2 used it even where there was a remote
                self._by_id[project.root_commit[:ID_DIGITS]] = project

        folders: dict[str, set[str]] = defaultdict(set)
        for conversation in conversations:
            if conversation.project_id:
                folders[conversation.project_id[:ID_DIGITS]] |= set(
                    filter(None, (conversation.directory, conversation.checkout))
                )
        for project_id, checkouts in folders.items():
            project = self._by_id[project_id] = self._recorded_id(project_id, sorted(checkouts))
            for directory in checkouts:
                if directory not in self._by_directory or self._by_directory[directory].basis is IdSource.RECORDED_ID:
                    self._by_directory[directory] = project

    def _recorded_id(self, project_id: str, directories: list[str]) -> Project:
        known = self._by_id.get(project_id)
        if known and known.basis > IdSource.RECORDED_ID:
            return known
        for recorded in map(self._by_directory.get, directories):
            if recorded and recorded.basis is IdSource.RECORDED_REMOTE:
                return recorded
        # The id is a hash. Second clones and worktrees tend to add to the project's name.
        paths = {Path(limit_depth(directory)) for directory in directories}
        names = [path.name for path in paths if path.name and paths.isdisjoint(path.parents)]
        name = min(sorted(names), key=len, default=project_id)
        return known or Project(project_id, name, IdSource.RECORDED_ID)


def _recorded(remote: str) -> Project:
    identity = from_remote(remote, Path())
    return Project(identity.id, identity.name, IdSource.RECORDED_REMOTE, remote=remote, other_ids=identity.other_ids)
