"""A real repository and the patch operations over a real store, in this process.

`python -m tests.support.patches DIRECTORY OPERATION PATCH` reads numbers. For each N, a fork runs the operation and
is killed before its Nth lasting step; its exit status is printed.
"""

import asyncio
import contextlib
import itertools
import os
import signal
import sys
from contextlib import AsyncExitStack
from pathlib import Path

from reflectd.config.paths import Paths
from reflectd.config.settings import Reflection, Settings
from reflectd.daemon.history.project_identity import identify
from reflectd.daemon.history.project_resolver import ProjectLocator
from reflectd.daemon.lessons.project_scope import ProjectLookup
from reflectd.daemon.patches.merging import ProbeFailed
from reflectd.daemon.runtime.error_reporting import ErrorReporter
from reflectd.daemon.runtime.event_bus import EventBus
from reflectd.daemon.wiring import patches
from reflectd.daemon.wiring.context import Registry, Services
from reflectd.store.local.patches import Patches
from reflectd.store.model.drafts import Draft
from reflectd.store.model.events import Action
from tests.support.history import git
from tests.support.stores import new_store

RULES = b"# Webshop\n\nBe brief.\n"


def repository(directory, files=None, remote="webshop"):
    directory.mkdir(parents=True)
    for name, data in {"README.md": b"A shop.\n", **({"AGENTS.md": RULES} if files is None else files)}.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(data)
    git(directory, "init")
    git(directory, "remote", "add", "origin", f"git@example.com:team/{remote}.git")
    git(directory, "add", ".")
    git(directory, "commit", "-m", "Start")
    return directory


def tree(directory):
    """Every name, mode and byte below a directory, `.git` included."""
    return {
        str(path.relative_to(directory)): (path.lstat().st_mode, path.is_file() and path.read_bytes())
        for path in directory.rglob("*")
    }


def shell(script):
    return ("sh", "-c", script)


class Shop:
    def __init__(self, directory):
        self.directory = directory
        self.root, self.data = directory / "webshop", directory / "data"
        self.agents = self.root / "AGENTS.md"
        self.store = new_store(path=self.data / "reflectd.db")
        self.bus = EventBus(self.store.clock)

    def start(self, model=None, **reflection):
        """As the daemon does when it starts, or takes up new settings."""
        paths = Paths(self.directory, *[self.data] * 5)
        scopes = ProjectLookup(self.store, ProjectLocator(self.directory), ())
        settings, failures = Settings(reflection=Reflection(**reflection)), ErrorReporter(self.store)
        self.registry = Registry(AsyncExitStack())
        patches.attach(
            Services(paths, settings, self.store, failures, self.bus, None, scopes, None, None, None, None, None),
            self.registry,
            model,
        )
        [self.patches] = self.registry.operations
        return self

    def lesson(self, title="Use pnpm, not npm", body="", *, core=False, root=None):
        project = identify(str(root or self.root), self.directory)
        self.store.projects.register(project.id, project.name)
        lesson = self.store.upserter.learn(Draft(title, body, project.id)).id
        for number in range(5 if core else 0):
            self.store.usage.record([(lesson, Action.USEFUL)], f"conversation {number}", project.id)
        return lesson

    async def propose(self, *lessons, **options):
        return await self.patches.propose(lessons, **{"cwd": str(self.root), **options})

    async def ready(self, title="Use pnpm, not npm", body=""):
        patch = await self.propose(self.lesson(title, body))
        assert patch["state"] == "ready", patch
        return patch["id"]

    async def merged(self, title="Use pnpm, not npm", body=""):
        return (await self.patches.approve(await self.ready(title, body)))["id"]

    def state(self, patch):
        return self.patches.show(patch)["state"]

    def edit(self, old, new):
        assert old in self.agents.read_text()
        self.agents.write_text(self.agents.read_text().replace(old, new))

    async def forget(self, lesson):
        self.store.erasure.forget([lesson])
        for eraser in self.registry.erasers:
            await eraser()

    def files_holding(self, text):
        return [name for name, (_, data) in tree(self.data / "patches").items() if data and text.encode() in data]


def _die_at(step, directory):
    steps = itertools.count(1)

    def count():
        if next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    def audit(event, arguments):
        is_lasting = event in ("os.rename", "os.remove", "os.rmdir", "os.chmod")
        is_ours = is_lasting and (isinstance(arguments[0], int) or os.path.lexists(arguments[0]))
        if is_ours or (event == "subprocess.Popen" and arguments[2] == directory / "webshop"):
            count()

    def save(*arguments, original=Patches.save):
        count()
        saved = original(*arguments)
        count()
        return saved

    Patches.save = save
    sys.addaudithook(audit)


async def _run_until_killed(directory, operation, patch, step):
    shop = Shop(Path(directory)).start(probe_command=shell("test ! -e ../broken"))
    _die_at(int(step), Path(directory))
    with contextlib.suppress(ProbeFailed):
        await getattr(shop.patches, operation)(patch)


if __name__ == "__main__":
    for line in sys.stdin:
        if not os.fork():
            asyncio.run(_run_until_killed(*sys.argv[1:], line))
            os._exit(0)
        print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
