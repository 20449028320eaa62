"""Forks a real daemon for each line of input, so that hundreds of starts pay for the imports once."""

import json
import os
import signal
import sys

from reflectd.config.paths import Paths
from reflectd.daemon.main import serve
from reflectd.store.db import migrations


def become_daemon(environment, later_migrations):
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    null = os.open(os.devnull, os.O_RDWR)
    os.dup2(null, 0)
    os.dup2(null, 1)
    os.environ.clear()
    os.environ.update(environment)
    migrations.SCRIPTS.extend(later_migrations)
    serve(Paths.from_environment(), log_to_stderr=False)


def main():
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # leaves no zombies
    for line in sys.stdin:
        if pid := os.fork():
            print(pid, flush=True)
        else:
            become_daemon(**json.loads(line))
            os._exit(0)


if __name__ == "__main__":
    main()
