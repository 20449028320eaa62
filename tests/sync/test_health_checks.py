import errno
import sys
from types import SimpleNamespace

import pytest

from reflectd.config.settings import Sync
from reflectd.sync.health_checks import diagnose
from reflectd.sync.network.addresses import Address, explain
from reflectd.sync.reports import PeerStatus


@pytest.mark.parametrize("platform", ["darwin", "linux"])
def test_no_route_on_a_mac_gets_a_way_around_local_network_privacy(monkeypatch, platform):
    monkeypatch.setattr(sys, "platform", platform)
    error = explain(Address("192.0.2.1", 4012), OSError(errno.EHOSTUNREACH, "No route to host"))
    network = SimpleNamespace(is_needed=False, problems={})
    found = diagnose(Sync(), network, [PeerStatus("ab", "desk", False, None, error, None)], None)[-1]
    assert not found.ok and ("`reflectd down; reflectd serve`" in found.remedy) == (platform == "darwin")
