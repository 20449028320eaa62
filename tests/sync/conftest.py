import pytest

from tests.support.mesh import Network, Node


@pytest.fixture
def net():
    return Network()


@pytest.fixture
def nodes():
    return [Node(name) for name in "abcd"]
