import pytest

from tests.support.namespaces import Ethernet, why_unavailable


@pytest.fixture
def ethernet(tmp_path):
    if reason := why_unavailable():
        pytest.skip(reason)
    with Ethernet(tmp_path) as made:
        yield made
