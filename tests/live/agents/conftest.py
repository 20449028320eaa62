import pytest

from tests.live.agents.runner import Workstation


@pytest.fixture
def desk(tmp_path):
    machine = Workstation(tmp_path, "desk")
    yield machine
    machine.run("down")
