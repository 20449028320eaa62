"""Devices with disks and clocks that can go wrong, on a network that can be healed."""

import secrets
from collections import Counter
from dataclasses import dataclass, field
from functools import cache
from itertools import combinations, pairwise

import apsw
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from reflectd.config.errors import ReflectdError
from reflectd.store.days import DAY, day_of
from reflectd.store.db.database import Database
from reflectd.store.log.identity import Identity
from reflectd.store.store import Store
from reflectd.sync.protocol.group import Group
from reflectd.sync.protocol.invites import Invites
from reflectd.sync.protocol.session import SyncProblem
from tests.support.mesh import START, Network, Node

MAX_DEVICES = 5
MAX_HEALING_ROUNDS = 10


def identity_of(seed):
    return Identity(Ed25519PrivateKey.from_private_bytes(seed))


@dataclass(frozen=True)
class Disk:
    """A whole database, with what the model knows to be on it."""

    image: bytes
    forgot: frozenset = frozenset()
    sightings: Counter = field(default_factory=Counter)


class Replica(Node):
    def __init__(self, cluster, name, identity, disk):
        self.cluster, self.name = cluster, name
        self.skew = 0
        self.invites = Invites()
        self.synced_at = {}
        self.backup = disk
        self.boot(disk, identity)

    @property
    def now(self):
        return self.cluster.time + self.skew

    @property
    def today(self):
        return day_of(self.now)

    def boot(self, disk, identity):
        connection = apsw.Connection(":memory:")
        connection.deserialize("main", disk.image)
        self.store = Store(Database(connection), identity, lambda: self.now)
        self.log = self.store.log
        self.group = Group(self.log, self.name)
        self.forgot, self.sightings = disk.forgot, disk.sightings.copy()

    def disk(self):
        return Disk(self.store.database.connection.serialize("main"), self.forgot, self.sightings.copy())

    def is_peer(self, other):
        return self.group.membership.is_peer(other.id)

    def lifecycle(self):
        """The daily job. Gives how many records it sealed, and the ids that it purged."""
        sealed = sum(map(self.store.usage.seal, self.store.usage.unsealed_days()))
        synced_at = {peer.id.hex(): self.synced_at.get(peer.id) for peer in self.group.membership.others}
        return sealed, self.store.purging.run(synced_at)


@cache
def _paired(size):
    """The keys and disks of devices that paired in a chain, so that most know each other only by relay."""
    nodes = [Node(f"device{number}", identity_of(bytes([number + 1]) * 32)) for number in range(size)]
    network = Network()
    for inviter, joiner in pairwise(nodes):
        network.join(inviter, joiner)
    nodes[0].store.policy.set({"purge_ttl_days": 0})
    network.settle()
    return [(node.name, node.log.identity, Disk(node.store.database.connection.serialize("main"))) for node in nodes]


@cache
def _blank_disk():
    return Disk(Database.open(None).connection.serialize("main"))


def prepare():
    """Build the starting disks, which would otherwise use up the first schedule's random numbers."""
    for size in range(3, MAX_DEVICES + 1):
        _paired(size)


class Cluster(Network):
    def __init__(self, size):
        super().__init__()
        self.time = START
        self.nodes = [Replica(self, *device) for device in _paired(size)]

    def pass_days(self, days):
        self.time += days * DAY

    def add(self, original=None):
        """A new device, or a copy of the disk and key of another."""
        if original:
            node = Replica(self, original.name, original.log.identity, original.disk())
        else:
            node = Replica(self, f"device{len(self.nodes)}", identity_of(secrets.token_bytes(32)), _blank_disk())
        self.nodes.append(node)
        return node

    def cut(self, end):
        # A session survives a record that it cannot store, which would hide a crash in a projection.
        for event in (*end.events, *end.other.events):
            assert not isinstance(event, SyncProblem) or "no link leads" in event.problem, event.problem
        super().cut(end)

    def isolate_all(self):
        while self.ends:
            self.cut(self.ends[0])

    def dial(self, caller, callee):
        """A fresh connection; none where a real call would be refused."""
        self.disconnect(caller, callee)
        if not caller.is_peer(callee):
            return ()
        try:
            return self.connect(caller, callee)
        except ReflectdError:
            return ()

    def exchange(self, one, other):
        """Sync these two while every other connection stands still. True if they end up equal."""
        ends = self.dial(one, other)
        while busy := [end for end in ends if end.inbox]:
            for end in busy:
                end.deliver()
        self.disconnect(one, other)
        return one.log.digest() == other.log.digest()

    def restart(self, node, disk=None):
        """From an older disk, the statements come back as they do from the roster file."""
        statements, device = node.group.membership.statements.values(), node.group.device
        self.disconnect(node)
        node.boot(disk or node.disk(), node.log.identity)
        node.group.publish(statements)
        node.group.adopt(device)

    def link(self, inviter, joiner):
        """Pair them, a revoked one under a new key. False if there is no need."""
        for node in (inviter, joiner):
            if node.id in {*inviter.group.membership.revoked, *joiner.group.membership.revoked}:
                self.disconnect(node)
                node.group.replace_key(identity_of(secrets.token_bytes(32)))
        if inviter.id == joiner.id or (joiner.is_peer(inviter) and inviter.is_peer(joiner)):
            return False
        self.pair(inviter, joiner)
        return True

    def heal(self):
        """Set the clocks right, pair again whoever is out, and let the connections run until quiet."""
        for node in self.nodes:
            node.skew = 0
        self.settle()
        for _ in range(MAX_HEALING_ROUNDS):
            self.isolate_all()
            for one, other in combinations(self.nodes, 2):
                self.link(one, other)
            self.connect_all()
            self.settle()
            if len({frozenset(node.group.membership.members) for node in self.nodes}) == 1 and all(
                node.id in self.nodes[0].group.membership.members for node in self.nodes
            ):
                return
        raise AssertionError("the devices never agreed on who belongs")

    def connect_all(self):
        """A tree, so that records must be relayed. Copies of one device cannot talk to each other."""
        first = self.nodes[0]
        second = next(node for node in self.nodes if node.id != first.id)
        for node in self.nodes[1:]:
            self.dial(node, second if node.id == first.id else first)
