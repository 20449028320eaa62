"""Who belongs, as a pure function of a set of statements.

Three circles around a device, each inside the next:

- members: reachable over valid links, less the revoked. They may connect.
- linked: reachable over any links. Their revocations count.
- authors: reachable over any links and adoptions. Their records are admissible.

Order and time play no part, so members that hold the same statements agree.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from reflectd.sync.membership.devices import Device
from reflectd.sync.membership.statements import Adoption, Link, Naming, Revocation, Statement, signers_of

_Edge = tuple[bytes, bytes, Statement]
# For each device reached, the one before it and the statement between them.
_Routes = dict[bytes, tuple[bytes, Statement] | None]


class Membership:
    def __init__(self, own_id: bytes, statements: Iterable[Statement]) -> None:
        self.own_id = own_id
        self.statements = {each.id: each for each in sorted(statements, key=lambda each: each.id)}
        links: list[_Edge] = []
        adoptions: list[_Edge] = []
        for statement in self.statements.values():
            if isinstance(claim := statement.claim, Link):
                one, other = claim.ends
                links += [(one, other, statement), (other, one, statement)]
            elif isinstance(claim, Adoption):
                adoptions.append((claim.signer.id, claim.former.id, statement))

        self.linked = frozenset(_reach(own_id, links))
        self.revocations = {
            statement: claim
            for statement in self.statements.values()
            if isinstance(claim := statement.claim, Revocation) and claim.signer.id in self.linked
        }
        self.revoked = {claim.target: claim for claim in self.revocations.values()}
        self._valid_links = [edge for edge in links if self._is_kept(edge)]
        self._routes = _reach(own_id, self._valid_links)
        self.members = frozenset(self._routes.keys() - self.revoked.keys())
        reached = _reach(own_id, links + adoptions)
        described = _describe(self.statements.values())
        self.authors = {device_id: device for device_id, device in described.items() if device_id in reached}

    def _is_kept(self, edge: _Edge) -> bool:
        *ends, link = edge
        return all(link.id in claim.keep for claim in self.revocations.values() if claim.target in ends)

    def including(self, statements: Iterable[Statement]) -> "Membership":
        return Membership(self.own_id, [*self.statements.values(), *statements])

    @property
    def is_revoked(self) -> bool:
        return self.own_id in self.revoked

    @property
    def others(self) -> list[Device]:
        """The members besides this device, by name."""
        found = [self.authors[member] for member in self.members - {self.own_id}]
        return sorted(found, key=lambda device: (device.name, device.id))

    def is_peer(self, device_id: bytes) -> bool:
        """Whether this device exchanges records with that one."""
        return device_id in self.members and device_id != self.own_id and not self.is_revoked

    def links_of(self, device_id: bytes) -> dict[bytes, bytes]:
        """The ids of its valid links, each with the device at the other end."""
        return {link.id: end for start, end, link in self._valid_links if start == device_id}

    def chain_from(self, member: bytes) -> list[Statement]:
        """The shortest chain of valid links from that member to this device."""
        chain = []
        while step := self._routes.get(member):
            member, link = step
            chain.append(link)
        return chain

    def name_of(self, device_id: bytes) -> str:
        device = self.authors.get(device_id)
        return device.name if device else device_id.hex()[:8]

    def why_not_peer(self, device_id: bytes) -> str:
        """In words that read the same on both devices."""
        for suspect in (device_id, self.own_id):
            if revocation := self.revoked.get(suspect):
                name = self.name_of(suspect)
                if revocation.signer.id == suspect:
                    return f"{name} has left the group."
                return (
                    f"{name} was revoked by {revocation.signer.name}. "
                    f"To pair it again, run `reflectd leave` on {name}, then join with a new code."
                )
        if device_id == self.own_id:
            return "A device does not sync with a copy of itself. Delete device.key on the copy, and pair it."
        pair = f"{self.name_of(device_id)} and {self.name_of(self.own_id)}"
        if device_id in self.linked:
            return f"{pair} were linked through a device that is now revoked. Pair them with `reflectd invite`."
        return f"{pair} are not paired. Pair them with `reflectd invite`."


def _reach(start: bytes, edges: Iterable[_Edge]) -> _Routes:
    leaving = defaultdict(list)
    for origin, end, statement in edges:
        leaving[origin].append((end, statement))
    routes: _Routes = {start: None}
    frontier = [start]
    for device_id in frontier:
        for end, statement in leaving[device_id]:
            if end not in routes:
                routes[end] = device_id, statement
                frontier.append(end)
    return routes


def _describe(statements: Iterable[Statement]) -> Mapping[bytes, Device]:
    """Each device as it last described itself; failing that, as its successor did."""
    ranked: list[tuple[int, Device]] = []
    for statement in statements:
        claim = statement.claim
        ranked += [(claim.serial if isinstance(claim, Naming) else 0, each) for each in signers_of(claim)]
        if isinstance(claim, Adoption):
            ranked.append((-1, claim.former))
    return {device.id: device for _, device in sorted(ranked, key=lambda pair: pair[0])}
