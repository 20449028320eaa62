"""Machines on a private Ethernet, each in Linux namespaces of its own.

The namespaces have no names and no link to this machine's network, so tests cannot collide. Each is held by a
process that ends when its pipe closes, and takes all that runs inside along: even a killed test leaves nothing.
"""

import functools
import shlex
import shutil
import subprocess

from tests.support.machines import Machine

_UNSHARE = ["unshare", "--net", "--pid", "--fork", "--kill-child"]
_FILTER = "inet faults input"


@functools.cache
def why_unavailable():
    """None if this process can make networks."""
    if missing := [tool for tool in ("unshare", "nsenter", "ip", "ss", "tc", "nft") if not shutil.which(tool)]:
        return f"needs {', '.join(missing)} (Linux with util-linux, iproute2 and nftables)"
    trial = "ip link add br0 type bridge && ip link add one type veth peer name two && nft add table inet faults"
    done = subprocess.run([*_UNSHARE, "sh", "-c", trial], capture_output=True, text=True)
    return f"needs the privilege to make network namespaces: {done.stderr.strip()}" if done.returncode else None


class Namespace:
    def __init__(self):
        # As process 1, bash also reaps the daemons that detach.
        holder = [*_UNSHARE, "bash", "--norc", "-c", "echo ready; read"]
        self._holder = subprocess.Popen(holder, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._holder.stdout.readline() == b"ready\n"
        self.path = f"/proc/{self._holder.pid}/ns/net"
        self.prefix = ["nsenter", f"--net={self.path}", f"--pid=/proc/{self._holder.pid}/ns/pid_for_children"]
        self.run("ip link set lo up")

    def run(self, *commands):
        for command in commands:
            done = subprocess.run([*self.prefix, *shlex.split(command)], capture_output=True, text=True, timeout=30)
            assert done.returncode == 0, f"{command}: {done.stderr}"

    def close(self):
        self._holder.communicate()


class Host(Machine):
    """A machine with one interface, `eth0`, and the default sync settings but for its name."""

    def __init__(self, root, name, namespace, mac, **settings):
        super().__init__(root, name, namespace.prefix)
        self.namespace, self.mac = namespace, mac
        self.settings["sync"] = {"name": name}
        self.configure(**settings)
        namespace.run("nft add table inet faults", f"nft add chain {_FILTER} {{ type filter hook input priority 0; }}")

    @property
    def pid(self):
        raise NotImplementedError("the daemon's id would name another process outside its namespace")

    def connections(self):
        """The two ends of each established TCP connection."""
        listed = subprocess.check_output([*self.prefix, "ss", "-Htn", "state", "established"], text=True)
        return {tuple(line.split()[2:4]) for line in listed.splitlines()}

    def set_address(self, address):
        """In place of any other; None leaves it offline."""
        self.namespace.run("ip address flush dev eth0 scope global")
        if address:
            ending = "/64 nodad" if ":" in address else "/24"
            self.namespace.run(f"ip address add {address}{ending} dev eth0")

    def set_link(self, state):
        self.namespace.run(f"ip link set eth0 {state}")

    def drop(self, match):
        """On arrival, so that the sender gets no error, as when a network loses packets."""
        self.namespace.run(f"nft add rule {_FILTER} {match} drop")

    def drop_nothing(self):
        self.namespace.run(f"nft flush chain {_FILTER}")


class Ethernet:
    """A switch, and the hosts that are plugged into it."""

    def __init__(self, root):
        self._root = root
        self._hosts = []
        self._namespaces = []

    def __enter__(self):
        self._switch = self._namespace()
        self._switch.run("ip link add br0 up type bridge mcast_snooping 0")
        return self

    def __exit__(self, *_):
        for namespace in self._namespaces:
            namespace.close()

    def _namespace(self):
        self._namespaces.append(Namespace())
        return self._namespaces[-1]

    def host(self, name, **settings):
        """The first is at 192.168.7.1, the second at 192.168.7.2, and so on."""
        number, namespace = len(self._hosts) + 1, self._namespace()
        mac = f"02:00:00:00:00:{number:02x}"
        self._switch.run(
            f"ip link add port{number} type veth peer name eth0 address {mac} netns {namespace.path}",
            f"ip link set port{number} master br0 up",
        )
        host = Host(self._root, name, namespace, mac, **settings)
        host.set_link("up")
        host.set_address(f"192.168.7.{number}")
        self._hosts.append(host)
        return host

    def separate(self, host, *others):
        for other in others:
            host.drop(f"ether saddr {other.mac}")
            other.drop(f"ether saddr {host.mac}")

    def heal(self):
        for host in self._hosts:
            host.drop_nothing()
