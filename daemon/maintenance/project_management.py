"""What `reflectd projects` does: keeping a project on this machine, sharing it again, and merging two."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from reflectd.config.errors import ReflectdError
from reflectd.config.files import write_atomically
from reflectd.config.replies.jobs import UnreadJson
from reflectd.daemon.history.project_identity import ProjectIdentity
from reflectd.daemon.ingest.pipeline import IngestPipeline
from reflectd.daemon.lessons.project_scope import ProjectLookup
from reflectd.daemon.runtime.pacing import in_steps
from reflectd.store.log.projects import Projects
from reflectd.store.model.ids import is_project_id
from reflectd.store.store import Store

LESSONS_PER_STEP = 5


class LocalProjects:
    """The ids of local projects are kept in a file as well as in the store.

    A lost store is refilled from history, and would otherwise share those projects' lessons.
    """

    def __init__(self, store: Store, file: Path, was_ever_paired: Callable[[], bool]) -> None:
        self._store = store
        self._file = file
        self._was_ever_paired = was_ever_paired
        self._saved: set[str] = set()

    def load(self) -> None:
        """Mark the projects in the file as local. Call this before anything is written to the store."""
        try:
            with suppress(FileNotFoundError):
                self._saved = msgspec.json.decode(self._file.read_bytes(), type=set[str])
        except (OSError, msgspec.DecodeError) as error:
            raise ReflectdError(
                f"Cannot read {self._file}, which lists the local projects: {error}. Delete it, then check them with "
                "`reflectd projects`."
            ) from error
        for project in self._saved:
            if not self._store.projects.is_local(project):
                self._store.projects.set_local(project, True)

    async def save(self) -> None:
        projects = self._store.projects
        self._write({each for project in projects.local() for each in projects.spellings(project)})

    def _write(self, projects: set[str]) -> None:
        if projects != self._saved:
            write_atomically(self._file, msgspec.json.encode(sorted(projects)), mode=0o600)
            self._saved = projects

    def keep(self, projects: Collection[str]) -> None:
        """Make these projects local. On a device that was never paired, their existing lessons become local too."""
        store = self._store
        self._write(self._saved.union(*map(store.projects.spellings, projects)))
        with store.database.transaction():
            for project in projects:
                store.projects.set_local(project, True)
            self.withdraw()

    def withdraw(self) -> None:
        """Move local projects' records out of the shared log, unless this device was ever paired.

        This is also called just before pairing, since an alias may have joined a shared project to a local one.
        """
        if (local := self._store.projects.local()) and not self._was_ever_paired():
            self._store.withdrawal.run(local)

    def share(self, project: str) -> None:
        self._write(self._saved.difference(self._store.projects.spellings(project)))
        if self._store.projects.is_local(project):
            self._store.projects.set_local(project, False)


@dataclass(frozen=True)
class KeptLocal:
    """The result of making a project local."""

    project: str
    nested: list[str]  # the projects inside it that became local with it
    global_lessons: list[str]  # that became local, since they have evidence from it
    is_name_shared: bool  # other machines already have the project's name
    lessons_shared: int  # how many of its lessons they already have


@dataclass(frozen=True)
class ProjectManager:
    _store: Store
    _lookup: ProjectLookup
    _local: LocalProjects

    async def keep_local(self, project: str, cwd: str, name: str) -> KeptLocal:
        """Make a project local. With `name`, `project` is the id of one whose history has not been read yet."""
        store, registry = self._store, self._lookup.registry
        found = project if name and is_project_id(project) else await self._lookup.find(project, cwd)
        checkout = None
        if isinstance(found, ProjectIdentity):
            await self._lookup.workplace(str(found.root))  # it may be a known project with a new remote
            checkout = await self._lookup.in_full(str(found.root))
        owner = registry.id_of(checkout) if checkout else store.projects.canonical(str(found))
        local_before = store.lessons.local_ids()
        with store.database.transaction():
            store.projects.set_local(owner, True)
            if isinstance(found, ProjectIdentity) and checkout:
                owner = registry.enter(checkout, [str(found.root)])
            elif name:
                store.projects.register(owner, name)
            nested = sorted(registry.inside(owner) - store.projects.local())
            self._local.keep([owner, *nested])
        local = store.lessons.local_ids()
        lessons = {lesson for each in (owner, *nested) for lesson in store.lessons.ids(project=each)}
        return KeptLocal(
            owner,
            nested,
            global_lessons=sorted((local - local_before).intersection(store.lessons.ids(only_global=True))),
            is_name_shared=any(map(store.projects.is_shared, (owner, *nested))),
            lessons_shared=len(lessons - local),
        )

    async def share(self, project: str, cwd: str, with_lessons: bool) -> tuple[str, int]:
        """Returns the project's id, and how many of its lessons were local."""
        store, owner = self._store, await self._lookup.resolve(project, cwd)
        if not (owner and store.projects.is_named(owner)):
            raise ReflectdError(f"{project!r} is not a local project. See `reflectd projects`.")
        self._local.share(owner)
        local = store.lessons.local_ids()
        kept = [each for each in store.lessons.ids(["active", "core", "proposed"], owner) if each in local]
        async for step in in_steps(kept if with_lessons else [], LESSONS_PER_STEP):
            for lesson in store.lessons.many(step):
                store.editor.share(lesson.id)
        return owner, len(kept)

    async def merge(self, source: str, target: str, cwd: str) -> str:
        """Make `source` an alias of `target`, and merge the lessons that both have. Returns the id of `target`."""
        old, new = [await self._lookup.resolve(name, cwd, register=True) for name in (source, target)]
        if not (source and target and old and new) or old == new:
            raise ReflectdError(f"{source!r} and {target!r} are not two different projects. See `reflectd projects`.")
        self._store.projects.alias(old, new)
        if self._store.projects.is_local(new):
            self._local.keep([new])
        async for step in in_steps(self._store.lessons.ids(["active", "core", "archived"], new), LESSONS_PER_STEP):
            with self._store.database.transaction():
                self._merge_duplicates(new, step)
        return new

    def _merge_duplicates(self, project: str, some: Sequence[str]) -> None:
        lessons = self._store.lessons
        for lesson in lessons.many(some):
            equals = [
                other
                for other in lessons.worded(project, lesson.title, lesson.body)
                if other.is_live and other.only == lesson.only
            ]
            if equals and equals[0].id != lesson.id:
                self._store.editor.merge(lesson.id, equals[0].id)


async def projects_to_share(projects: Projects, pipeline: IngestPipeline) -> list[str]:
    """The names that a newly paired machine would get, including projects whose history has not been read yet."""
    unread: list[UnreadJson] = []
    with suppress(ReflectdError):  # `run` reports a source that cannot be read
        unread = await pipeline.waiting()
    names = {project.id: project.name for project in projects.all()}
    for (project, name), _ in Counter((each["project_id"], each["project"]) for each in unread).most_common():
        names.setdefault(projects.canonical(project), name)
    return [name for project, name in names.items() if not projects.is_local(project)]
