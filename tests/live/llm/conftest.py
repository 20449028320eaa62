import os

import ifaddr
import pytest


@pytest.fixture(autouse=True)
def network_of_their_own():
    """These tests run real agents and look at well-known ports, which must not be this machine's."""
    if not os.environ.get("TEST_MODEL"):
        pytest.skip("run by `make test-model`")
    assert [adapter.name for adapter in ifaddr.get_adapters() if adapter.ips] == ["lo"]
