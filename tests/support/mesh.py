"""Real stores in memory, joined through the sync core with no sockets. Every message moves when told to."""

import random
from collections import deque

from reflectd.store.days import DAY
from reflectd.store.log.identity import Identity
from reflectd.store.log.records import SINGLETON, Record
from reflectd.store.model.drafts import Draft
from reflectd.store.store import Store
from reflectd.sync.protocol import pairing
from reflectd.sync.protocol.group import Group
from reflectd.sync.protocol.invites import Invites
from reflectd.sync.protocol.session import Reconciled, Session

START = 1_800_000_000.0
MAX_STEPS = 100_000
LATER_KIND = 9  # kept and relayed but never parsed, which makes it quick to write in bulk


class Node:
    def __init__(self, name, identity=None, now=START):
        self.name = name
        self.now = now
        self.store = Store.open(None, identity or Identity(), lambda: self.now)
        self.log = self.store.log
        self.group = Group(self.log, name)
        self.invites = Invites()
        self.synced_at = {}

    def __repr__(self):
        return self.name

    @property
    def id(self):
        return self.log.identity.id

    @property
    def members(self):
        return {self.group.membership.name_of(member) for member in self.group.membership.members - {self.id}}

    def learn(self, title):
        return self.store.upserter.learn(Draft(title))

    def records(self):
        return [self.log.encoded(record_id) for record_id in self.log.ids()]

    def clone(self):
        """The same key and records in another store, as after copying a disk."""
        copy = Node(self.name, self.log.identity, self.now)
        copy.group.admit(self.records())
        return copy

    def leave(self):
        """The part of leaving that needs no connection; settle after `group.revoke(id)` to tell the others."""
        if not self.group.membership.is_revoked:
            self.group.revoke(self.id)
        self.group.replace_key(Identity())


class End:
    """One side of a connection. `inbox` holds what is on its way to it: reorder, repeat or drop at will."""

    def __init__(self, node, peer):
        self.node = node
        self.session = Session(node.group, peer.id)
        self.inbox = deque()
        self.events = []
        self.other = None
        self.messages_sent = self.bytes_sent = 0

    def send(self):
        """Put all that the session has to say on the wire."""
        while (data := self.session.next_message(self.node.now)) is not None:
            self.other.inbox.append(data)
            self.messages_sent += 1
            self.bytes_sent += len(data)
        while self.session.events:
            self.events.append(event := self.session.events.popleft())
            if isinstance(event, Reconciled):
                self.node.synced_at[self.session.peer] = event.began

    def deliver(self, position=0, repeat=False):
        """Take one message, leaving a copy behind if `repeat`."""
        data = self.inbox[position]
        if not repeat:
            del self.inbox[position]
        self.session.receive(data, self.node.now)
        while self.session.backlog:
            self.session.admit()
        self.send()


class Network:
    def __init__(self):
        self.ends = []
        self._moved_on_closed = 0

    @staticmethod
    def pair(inviter, joiner):
        code = inviter.invites.issue(inviter.id, inviter.now).code
        guest, host = pairing.Joiner(joiner.group, code), pairing.Inviter(inviter.group, inviter.invites)
        proposal = guest.consider(host.answer(guest.knock(inviter.group.device.certificate), inviter.now))
        guest.finish(proposal, host.answer(guest.accept(proposal), inviter.now))

    def connect(self, caller, callee):
        """Both ends. As over TLS, a caller that the callee has not heard of introduces itself first."""
        if caller.id not in callee.group.membership.linked:
            host = pairing.Inviter(callee.group, callee.invites)
            host.answer(pairing.introduction(caller.group, callee.id), callee.now)
        near, far = End(caller, callee), End(callee, caller)
        near.other, far.other = far, near
        self.ends += [near, far]
        near.send()
        far.send()
        return near, far

    def join(self, inviter, joiner):
        self.pair(inviter, joiner)
        return self.connect(joiner, inviter)

    def disconnect(self, one, other=None):
        """Cut one node from another, or from all. Messages on their way are lost."""
        for end in list(self.ends):
            if end.node is one and other in (None, end.other.node):
                self.cut(end)

    def cut(self, end):
        for side in (end, end.other):
            if side in self.ends:
                side.session.close()
                self._moved_on_closed += side.session.sent
                self.ends.remove(side)

    def step(self):
        """Deliver one message to each end that has one waiting. False if all is quiet."""
        for end in self.ends:
            end.send()
        busy = [end for end in self.ends if end.inbox]
        for end in busy:
            end.deliver()
        return bool(busy)

    def settle(self):
        """Run until quiet, then close the connections that either side has ended."""
        for _ in range(MAX_STEPS):
            if not self.step():
                for end in [end for end in self.ends if end.session.ended is not None]:
                    self.cut(end)
                return
        raise AssertionError("the network never went quiet")

    @property
    def records_moved(self):
        return self._moved_on_closed + sum(end.session.sent for end in self.ends)


def converged(*nodes):
    return len({node.log.digest() for node in nodes}) == 1


def fill(node, count, seed=0, size=8, days=50):
    noise = random.Random(seed)
    records = [
        Record.sign(node.log.identity, LATER_KIND, SINGLETON, noise.randbytes(size), noise.randrange(days * DAY))
        for _ in range(count)
    ]
    node.group.admit([record.encode() for record in records])
