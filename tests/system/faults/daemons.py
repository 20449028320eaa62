"""Daemons that are cheap to start and to ask, and a look at the files that they leave."""

import os
import shutil
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress

import apsw

from reflectd.cli.client.rpc import DaemonDown, request
from reflectd.config.errors import ReflectdError
from reflectd.store.log.identity import Identity
from reflectd.store.store import Store
from tests.support.machines import Machine, eventually
from tests.support.stores import projections

IS_LONG = bool(os.environ.get("TEST_FAULTS_LONG"))


class Daemon(Machine):
    def __init__(self, root, name, fork_server, **settings):
        super().__init__(root, name, **settings)
        self.configure(sync={"mdns": False})
        self.fork_server = fork_server

    @property
    def database(self):
        return self.data / "reflectd.db"

    @property
    def socket(self):
        program = "from reflectd.config.socket_path import socket_path; print(socket_path(), end='')"
        if "_socket" not in vars(self):
            self._socket = subprocess.check_output([sys.executable, "-c", program], env=self.environment, text=True)
        return self._socket

    def spawn(self, later_migrations=()):
        command = [self.command, "serve", "--background"]
        return self.fork_server.start(command, env=self.environment, cwd="/", later_migrations=later_migrations).pid

    def start(self, later_migrations=()):
        self.spawn(later_migrations)
        eventually(self._answers, 60)
        return self

    def _answers(self):
        with suppress(DaemonDown, ReflectdError):
            return self.ask("process/hello")

    def ask(self, operation, /, **arguments):
        return request(operation, arguments, 120, socket=self.socket)

    def write(self, title):
        return self.ask("lessons/add", title=title, everywhere=True)["id"]

    def lessons(self):
        return {lesson["title"]: lesson for lesson in self.ask("lessons/listing", every_status=True)}

    def value(self, sql):
        """From the live database. None while it cannot be read."""
        with suppress(apsw.Error), closing(apsw.Connection(str(self.database), apsw.SQLITE_OPEN_READONLY)) as reader:
            return reader.execute(sql).get

    @contextmanager
    def remains(self):
        """A copy of the files of a daemon that is down, so that the next one still has to recover them itself."""
        copy = self.home / f"remains-{time.monotonic_ns()}"
        copy.mkdir()
        for file in self.data.glob("reflectd.db*"):
            shutil.copy(file, copy)
        yield copy / "reflectd.db"
        shutil.rmtree(copy)

    def check_remains(self):
        with self.remains() as database:
            check_sound(database)


def check_sound(database):
    """SQLite finds no fault, and the projections are what the records give."""
    with closing(Store.open(database, Identity())) as store:
        assert store.database.value("PRAGMA integrity_check") == "ok"
        live = projections(store)
        store.projection.rebuild()
        assert projections(store) == live
