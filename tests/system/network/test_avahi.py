"""An independent mDNS implementation sees what reflectd announces."""

import shutil
import subprocess

import pytest

from tests.support.machines import eventually

TOOLS = ("avahi-browse", "avahi-daemon", "dbus-daemon")
pytestmark = pytest.mark.skipif(not all(map(shutil.which, TOOLS)), reason=f"needs {', '.join(TOOLS)}")

BUS = """<busconfig>
  <listen>unix:path=/run/bus</listen>
  <policy context="default">
    <allow user="*"/><allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/>
  </policy>
</busconfig>"""
AVAHI = "[server]\nuse-ipv6=no\n[wide-area]\nenable-wide-area=no\n[publish]\ndisable-publishing=yes\n"

# With an empty /run of their own, these cannot meet the machine's D-Bus or Avahi. They end with the namespace.
BROWSE = """
mount -n -t tmpfs none /run
dbus-daemon --config-file=bus.conf --fork --nosyslog
avahi-daemon --file=avahi.conf --no-drop-root --no-chroot --no-rlimits >&2 &
while :; do avahi-browse --resolve --parsable --terminate _reflectd._tcp >>seen || sleep 0.1; done
"""


def test_avahi_resolves_the_service_to_the_address_and_port_that_pair(ethernet):
    desk, observer = ethernet.host("desk"), ethernet.host("observer")
    invitation = desk.json("invite")
    seen = observer.home / "seen"
    for name, text in {"bus.conf": BUS, "avahi.conf": AVAHI, "seen": ""}.items():
        (observer.home / name).write_text(text)
    subprocess.run(
        [*observer.prefix, "unshare", "--mount", "setsid", "--fork", "sh", "-ec", BROWSE],
        cwd=observer.home,
        env=observer.environment | {"DBUS_SYSTEM_BUS_ADDRESS": "unix:path=/run/bus"},
        check=True,
    )

    resolved = eventually(lambda: [line for line in seen.read_text().split("\n")[:-1] if line.startswith("=")])
    *_, name, kind, _, _, address, port, text = resolved[0].split(";")
    assert (name, kind) == (f"{desk.json('status')['device']['id']}-4012", "_reflectd._tcp")
    assert (address, port, text) == ("192.168.7.1", "4012", '"v=1"')
    assert "desk" not in seen.read_text()
    assert observer.json("join", invitation["code"], "--address", f"{address}:{port}")["joined"]
