from contextlib import closing

import pytest

from tests.support.embedding import EmbeddingServer
from tests.support.stores import new_store


@pytest.fixture
def store():
    with closing(new_store()) as opened:
        yield opened


@pytest.fixture
def server():
    with EmbeddingServer() as serving:
        yield serving
