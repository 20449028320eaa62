"""The project of each conversation, also where its directory is gone.

A live checkout decides. Failing that, in order: the remote that the host recorded, what other
conversations or earlier runs showed for the directory, OpenCode's project id, a repository above the
directory, and at last the directory itself.
"""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from enum import IntEnum
from functools import cache
from pathlib import Path

from msgspec import Struct

from reflectd.daemon.history.conversation import Conversation
from reflectd.daemon.history.discovery import expand
from reflectd.daemon.history.project_identity import ID_DIGITS, ProjectIdentity, bounded, from_remote, identify


class Basis(IntEnum):
    DIRECTORY = 0
    RECORDED_ID = 1
    RECORDED_REMOTE = 2
    CHECKOUT = 3


class Project(Struct, frozen=True):
    id: str
    name: str
    basis: Basis
    root_commit: str | None = None
    root: str | None = None  # of a live checkout

    def continues(self, earlier: "Project") -> bool:
        """Whether a directory that showed `earlier` and now shows this is still one project."""
        if self.root_commit and earlier.root_commit:
            return self.root_commit == earlier.root_commit
        if earlier.basis is Basis.RECORDED_ID:
            return self.basis is Basis.RECORDED_REMOTE or (self.root_commit or "").startswith(earlier.id)
        return earlier.basis is Basis.DIRECTORY


class ProjectResolver:
    """Building one runs git for every directory, so it blocks; its questions do not."""

    def __init__(
        self,
        conversations: Sequence[Conversation],
        remembered: Mapping[str, Project],
        home: Path,
        excluded: Sequence[str] = (),
    ) -> None:
        self._home_and_above = {str(folder) for folder in (home, *home.parents)}
        locate = cache(lambda directory: identify(directory, home))
        directories = {conversation.directory for conversation in conversations}
        self._here = {directory: _project(locate(directory)) for directory in directories}
        self._live = {d for d in directories if os.path.isdir(d) and locate(d).is_repository}
        self._shown = {d: project for d, project in remembered.items() if project.basis > Basis.DIRECTORY}
        self._by_id: dict[str, Project] = {}
        self._gather(conversations)

        paths = [str(expand(entry, home)) for entry in excluded if entry.startswith(("/", "~"))]
        self._excluded_folders = {Path(form) for path in paths for form in (path, os.path.realpath(path))}
        self._excluded = {entry.casefold() for entry in excluded}
        for path in paths:
            # A checkout stands for its clones too; a folder inside one only for itself.
            if locate(path).root in self._excluded_folders:
                self._excluded.add(self._shown.get(path, locate(path)).id)

    def project(self, conversation: Conversation) -> Project:
        directory = conversation.directory
        if directory in self._live:
            return self._here[directory]
        if conversation.remote:
            return _recorded(conversation.remote)
        shown = self._shown.get(directory)
        if conversation.project_id and not (shown and shown.basis > Basis.RECORDED_ID):
            return self._by_id[conversation.project_id[:ID_DIGITS]]
        if shown is None and self._here[directory].basis is Basis.DIRECTORY:
            above = (
                folder for folder in map(str, Path(bounded(directory)).parents) if folder not in self._home_and_above
            )
            shown = next(filter(None, map(self._shown.get, above)), None)
        return shown or self._here[directory]

    def excludes(self, conversation: Conversation, other_names: Iterable[str] = ()) -> bool:
        project, directory = self.project(conversation), Path(bounded(conversation.directory))
        names = {name.casefold() for name in (project.id, project.name, *other_names)}
        return bool(names & self._excluded) or any(map(directory.is_relative_to, self._excluded_folders))

    def _gather(self, conversations: Sequence[Conversation]) -> None:
        for conversation in sorted(conversations, key=lambda conversation: conversation.updated_at):
            if conversation.directory in self._live:
                self._shown[conversation.directory] = self._here[conversation.directory]
            elif conversation.remote and conversation.directory:
                self._shown[conversation.directory] = _recorded(conversation.remote)

        for project in sorted((*self._shown.values(), *self._here.values()), key=lambda project: project.basis):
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
                if directory not in self._shown or self._shown[directory].basis is Basis.RECORDED_ID:
                    self._shown[directory] = project

    def _recorded_id(self, project_id: str, directories: list[str]) -> Project:
        known = self._by_id.get(project_id)
        if known and known.basis > Basis.RECORDED_ID:
            return known
        for shown in map(self._shown.get, directories):
            if shown and shown.basis is Basis.RECORDED_REMOTE:
                return shown
        # The id is a hash. Second clones and worktrees tend to add to the project's name.
        paths = {Path(bounded(directory)) for directory in directories}
        names = [path.name for path in paths if path.name and paths.isdisjoint(path.parents)]
        name = min(sorted(names), key=len, default=project_id)
        return known or Project(project_id, name, Basis.RECORDED_ID)


def _project(identity: ProjectIdentity) -> Project:
    basis = Basis.CHECKOUT if identity.root_commit or identity.remote else Basis.DIRECTORY
    root = str(identity.root) if identity.is_repository else None
    return Project(identity.id, identity.name, basis, identity.root_commit, root)


def _recorded(remote: str) -> Project:
    identity = from_remote(remote, Path())
    return Project(identity.id, identity.name, Basis.RECORDED_REMOTE)
