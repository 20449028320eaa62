import os

import pytest
from hypothesis import settings

from reflectd.config.telemetry import silence_telemetry
from tests.support.fork_server import ForkServer
from tests.support.machines import Machine

silence_telemetry()

# Speed belongs in the benchmarks.
settings.register_profile("reflectd", deadline=None)
settings.load_profile("reflectd")

_AGENT_VARIABLES = (
    *("XDG_", "REFLECT", "GIT_", "ANTHROPIC", "OPENAI"),
    *("CLAUDE", "CODEX", "OPENCODE", "COPILOT", "GEMINI", "PI_", "CURSOR"),
)

_SLOWEST_FIRST = ("network", "convergence", "e2e/test_first_release", "browser", "faults", "e2e")


def pytest_collection_modifyitems(items):
    """A run that ended with long tests would leave all workers but one idle."""
    places = [f"tests/system/{place}" for place in _SLOWEST_FIRST]
    items.sort(key=lambda item: [not item.nodeid.startswith(place) for place in places])


@pytest.fixture(autouse=True)
def scratch_home(tmp_path_factory, monkeypatch):
    """No test can reach the real agents' folders, even by accident."""
    for name in [name for name in os.environ if name.startswith(_AGENT_VARIABLES)]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path_factory.mktemp("home")))


@pytest.fixture(scope="session")
def fork_server():
    with ForkServer.running() as server:
        yield server


@pytest.fixture
def machines(tmp_path, request):
    """Makes machines by name, and stops their daemons afterwards."""
    made = []

    def make(name="laptop", **settings):
        made.append(Machine(tmp_path, name, **settings))
        if not request.node.get_closest_marker("fresh_python"):
            made[-1].fork_server = request.getfixturevalue("fork_server")
        return made[-1]

    yield make
    for machine in made:
        machine.stop()


@pytest.fixture
def machine(machines):
    return machines()
