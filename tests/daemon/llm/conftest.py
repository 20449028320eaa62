import pytest

from tests.support.scripted_model import ScriptedModel
from tests.support.stores import Clock, new_store


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def store(clock):
    return new_store(clock)


@pytest.fixture
def server():
    with ScriptedModel(otherwise={"colour": "teal"}) as scripted:
        yield scripted
