from collections import defaultdict

import pytest

from tests.system.faults.daemons import IS_LONG, Daemon


@pytest.fixture
def daemons(fork_server, tmp_path):
    """Starts daemons by name, and kills what is left of them afterwards."""
    made = []

    def make(name="laptop", **settings):
        made.append(Daemon(tmp_path, name, fork_server, **settings))
        return made[-1]

    yield make
    for daemon in made:
        daemon.kill()


@pytest.fixture
def landed(record_property):
    """Notes whether a kill found the work unfinished."""
    return lambda midway: record_property("midway", midway)


def pytest_terminal_summary(terminalreporter):
    kills = defaultdict(list)
    for report in terminalreporter.getreports("passed"):
        if (midway := dict(report.user_properties).get("midway")) is not None:
            kills[report.head_line.partition("[")[0]].append(midway)
    for name, found in sorted(kills.items()) if IS_LONG else ():
        terminalreporter.write_line(f"{name}: {len(found)} kills survived, {sum(found)} with the work unfinished")
