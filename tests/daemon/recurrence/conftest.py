import pytest

from tests.support.learning import History


@pytest.fixture
def history():
    return History()
