"""Starts reflectd's processes by forking a Python that has already imported them.

Importing is nine tenths of what a command or a daemon's start costs, and the tests start thousands. A fork runs the
real entry point as a process of its own, with its own arguments, environment, directory, streams and exit status.
It cannot show what happens during the imports, so tests of that are marked `fresh_python` and do not come here.
"""

import atexit
import gc
import importlib
import json
import os
import pkgutil
import select
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from types import SimpleNamespace

LANG = "C.UTF-8"

_PACKAGES = ("reflectd.cli", "reflectd.daemon.api")
_MODULES = ("reflectd.daemon.main", "rich.console", "rich.progress")
# These start threads, which a fork lacks, or learn from the environment where to connect and whether to report.
_NEVER_IMPORTED = {"huggingface_hub", "numpy", "onnxruntime", "tokenizers"}
# Python reads these as it starts, or a library does as it is imported.
_READ_AT_START = ("PYTHON", "LC_", "SSL_", "TZ")


def can_fork(environment):
    """Whether a fork would behave as a new Python does in this environment."""
    return environment.get("LANG") == LANG and not any(name.startswith(_READ_AT_START) for name in environment)


class ForkServer:
    def __init__(self, address):
        self._address = address

    @classmethod
    @contextmanager
    def running(cls):
        with tempfile.TemporaryDirectory(dir="/tmp") as folder, socket.socket(socket.AF_UNIX) as listener:
            listener.bind(address := f"{folder}/socket")  # under /tmp, since a socket's path must be short
            listener.listen()
            command = [sys.executable, "-P", __file__, str(listener.fileno())]
            # So that a copy of the tree tests itself, not the checkout that is installed.
            environment = {"HOME": folder, "LANG": LANG, "PYTHONPATH": str(Path(__file__).parents[2])}
            with subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=[listener.fileno()], env=environment):
                listener.close()
                yield cls(address)

    def start(self, command, *, env, cwd, stdin=None, stdout=None, stderr=None, later_migrations=()):
        """`command` is reflectd's `sys.argv`. A stream is an open file, or else the null device."""
        order = {"argv": command, "environment": env, "cwd": cwd, "later_migrations": later_migrations}
        line = json.dumps(order, default=os.fspath).encode() + b"\n"
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(self._address)
        with open(os.devnull, "r+") as null:
            streams = [stream if hasattr(stream, "fileno") else null for stream in (stdin, stdout, stderr)]
            socket.send_fds(connection, [b"\n"], [stream.fileno() for stream in streams])
        connection.sendall(line)
        return Fork(connection)

    def run(self, command, *, input, timeout, env, cwd):
        """As `subprocess.run` with text captured."""
        with ExitStack() as stack:
            stdin, stdout, stderr = (stack.enter_context(tempfile.TemporaryFile("w+")) for _ in range(3))
            stdin.write(input)
            stdin.seek(0)
            fork = self.start(command, env=env, cwd=cwd, stdin=stdin, stdout=stdout, stderr=stderr)
            if (status := fork.poll(timeout)) is None:
                os.kill(fork.pid, signal.SIGKILL)
                raise subprocess.TimeoutExpired(command, timeout)
            stdout.seek(0)
            stderr.seek(0)
            return subprocess.CompletedProcess(command, status, stdout.read(), stderr.read())


class Fork:
    """The server sends a line with the process id, and later one with the exit status."""

    def __init__(self, connection):
        with connection:
            self._lines = connection.makefile("rb", buffering=0)
        self.pid, self._status = int(self._lines.readline()), None

    def poll(self, seconds=0):
        """The exit status, or None if it is still running after that long."""
        if self._status is None and select.select([self._lines], [], [], seconds)[0]:
            self._status = int(self._lines.readline())
        return self._status

    def __del__(self):
        self._lines.close()


def _import_everything():
    for package in map(importlib.import_module, _PACKAGES):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            if not module.name.endswith(("__main__", "model_download")):
                importlib.import_module(module.name)
    for name in _MODULES:
        importlib.import_module(name)
    assert _NEVER_IMPORTED.isdisjoint(sys.modules), f"import {_NEVER_IMPORTED} only in a fork"
    gc.freeze()  # or each fork's first collection would copy every page


def _fork_daemons_too(server):
    """A command that finds the daemon down runs `python -m reflectd.cli serve`."""
    from reflectd.cli import AS_MODULE, __path__
    from reflectd.cli.client import launcher

    def popen(command, *, start_new_session, **options):
        assert start_new_session and tuple(command[1 : 1 + len(AS_MODULE)]) == AS_MODULE
        if not can_fork(options["env"]):
            return subprocess.Popen(command, start_new_session=True, **options)
        return server.start([f"{__path__[0]}/__main__.py", *command[1 + len(AS_MODULE) :]], **options)

    launcher.subprocess = SimpleNamespace(**vars(subprocess) | {"Popen": popen})


def _serve(listener):
    """Returns only in a new fork, with the connection that asked for it. The server ends when its input does."""
    callers = {}

    def report_exits(*_):
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                with callers.pop(ended[0]) as connection:
                    _tell(connection, os.waitstatus_to_exitcode(ended[1]))

    signal.signal(signal.SIGCHLD, report_exits)
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        connection, _ = listener.accept()
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])  # until it is known whom to tell
        if not (pid := os.fork()):
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])
            for other in (listener, *callers.values()):
                other.close()
            return connection
        callers[pid] = connection
        _tell(connection, pid)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])
    sys.exit()


def _tell(connection, number):
    with suppress(OSError):  # a daemon outlives the command that started it
        connection.sendall(b"%d\n" % number)


def _take_order(connection):
    """Also makes the caller's three streams this process's own."""
    with connection, connection.makefile() as lines:
        for number, stream in enumerate(socket.recv_fds(connection, 1, 3)[1]):
            os.dup2(stream, number)
            os.close(stream)
        return json.loads(lines.readline())


def _run_reflectd(argv, environment, cwd, later_migrations):
    """Gives the exit status."""
    from reflectd.cli import entry
    from reflectd.store.db import migrations

    os.setsid()
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    reopen = partial(open, closefd=False, errors="surrogateescape", newline="\n")
    sys.stdin, sys.stdout = reopen(0), reopen(1, "w")
    sys.stderr = reopen(2, "w", buffering=1, errors="backslashreplace")
    sys.argv = argv
    migrations.SCRIPTS.extend(later_migrations)
    try:
        entry.main()
    except SystemExit as ending:
        return ending.code or 0
    return 0


def main():
    status = 1

    # Registered first, so it runs after threads have ended and all other handlers. It spares freeing every module.
    @atexit.register
    def leave():
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)

    listener = socket.socket(fileno=int(sys.argv[1]))
    _import_everything()
    _fork_daemons_too(ForkServer(listener.getsockname()))
    status = _run_reflectd(**_take_order(_serve(listener)))


if __name__ == "__main__":
    main()
