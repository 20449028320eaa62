"""Both sides of a conversation with a device that has shown no certificate, with no socket and no clock.

    joiner                                inviter
    checks the inviter's key against the code
    Knock(secret, device)           ->    WAITING: checks the secret
                                    <-    Offer(device, others)       OFFERED
    the person confirms, if need be
    Accept(signature)               ->    uses up the code, stores the link
    stores the link                 <-    Welcome(signature)          DONE

A member that the inviter has not heard of sends Introduction(chain) instead, and gets Welcome. The inviter answers
anything that it refuses with Bye. Nothing changes on either side before Accept.
"""

from dataclasses import dataclass
from enum import Enum, auto

from reflectd.config.errors import ReflectdError
from reflectd.store.log.identity import key_id
from reflectd.sync.membership.devices import Device, public_key_of
from reflectd.sync.membership.statements import BadStatement, Link, Statement, signature_for
from reflectd.sync.protocol import messages
from reflectd.sync.protocol.group import Group
from reflectd.sync.protocol.invites import Code, Invites
from reflectd.sync.protocol.messages import (
    MAX_CHAIN,
    MAX_DEVICES,
    Accept,
    Bye,
    Introduction,
    Knock,
    Offer,
    ProtocolError,
    Welcome,
)


class State(Enum):
    WAITING = auto()
    OFFERED = auto()
    DONE = auto()


def check_not_revoked(group: Group, device_id: bytes) -> None:
    membership = group.membership
    if membership.is_revoked or device_id in membership.revoked:
        raise ReflectdError(membership.why_not_peer(device_id))


class Inviter:
    def __init__(self, group: Group, invites: Invites) -> None:
        self._group = group
        self._invites = invites
        self._knock: Knock | None = None
        self.state = State.WAITING

    def answer(self, data: bytes, now: float) -> bytes:
        state, self.state = self.state, State.DONE
        try:
            messages.check_protocol(data, self._group.device.name, "the joining device")
            return messages.encode(self._step(state, messages.decode(messages.FROM_STRANGER, data), now))
        except (ProtocolError, BadStatement) as error:
            return messages.encode(Bye(messages.reason(f"The request was refused: {error}.")))
        except ReflectdError as error:
            return messages.encode(Bye(messages.reason(str(error))))

    def _step(self, state: State, message: messages.StrangerMessage, now: float) -> Offer | Welcome:
        match state, message:
            case State.WAITING, Knock() as knock:
                return self._offer(knock, now)
            case State.OFFERED, Accept(signature) if self._knock:
                return self._link(self._knock, signature, now)
            case State.WAITING, Introduction(_, device_id, chain):
                self._group.accept_introduction(device_id, chain)
                return Welcome()
        raise ProtocolError(f"{type(message).__name__} came out of turn")

    def _offer(self, knock: Knock, now: float) -> Offer:
        self._invites.check(knock.secret, knock.device.id, now)
        check_not_revoked(self._group, knock.device.id)
        self._knock, self.state = knock, State.OFFERED
        others = [(device.id, device.name) for device in self._group.membership.others]
        return Offer(self._group.device, others[:MAX_DEVICES])

    def _link(self, knock: Knock, theirs: bytes, now: float) -> Welcome:
        # Checked again: another device may have used the code since the offer.
        invite = self._invites.check(knock.secret, knock.device.id, now)
        check_not_revoked(self._group, knock.device.id)
        link = Link(self._group.device, knock.device)
        own = signature_for(link, self._group.log.identity)
        self._group.publish([Statement.of(link, own, theirs)])
        invite.used_by = knock.device.id
        return Welcome(own)


@dataclass(frozen=True)
class Proposal:
    """What joining would do."""

    inviter: Device
    ours: list[tuple[bytes, str]]  # each side's devices, by id and name
    theirs: list[tuple[bytes, str]]

    @property
    def merges_groups(self) -> bool:
        return len(self.ours) > 1 and len(self.theirs) > 1


class Joiner:
    """Call `knock`, `consider`, `accept` and `finish` in turn; stopping before `accept` changes nothing."""

    def __init__(self, group: Group, code: Code) -> None:
        if code.is_from(group.device.id):
            raise ReflectdError("That code is this device's own. Run `reflectd join` on the other device.")
        check_not_revoked(group, group.device.id)
        self._group = group
        self._code = code

    def is_inviter(self, certificate: bytes) -> bool:
        try:
            return self._code.is_from(key_id(public_key_of(certificate)))
        except ValueError:
            return False

    def knock(self, certificate: bytes) -> bytes:
        """`certificate` is the one that the inviter proved on this very connection."""
        if not self.is_inviter(certificate):
            raise ReflectdError("The device that answered did not make that code. Check the code and address.")
        return messages.encode(Knock(messages.PROTOCOL, self._code.secret, self._group.device))

    def consider(self, data: bytes) -> Proposal:
        offer = read_answer(data)
        if not isinstance(offer, Offer) or not self._code.is_from(offer.device.id):
            raise ProtocolError("The inviting device made no valid offer. Run `reflectd invite` there again.")
        inviter, own, membership = offer.device, self._group.device, self._group.membership
        check_not_revoked(self._group, inviter.id)
        if membership.is_peer(inviter.id) and own.id in dict(offer.others):
            raise ReflectdError(f"This device is already paired with {inviter.name}. See `reflectd peers`.")
        ours = [(device.id, device.name) for device in (own, *membership.others)]
        return Proposal(inviter, ours, [(inviter.id, inviter.name), *offer.others])

    def accept(self, proposal: Proposal) -> bytes:
        link = Link(proposal.inviter, self._group.device)
        return messages.encode(Accept(signature_for(link, self._group.log.identity)))

    def finish(self, proposal: Proposal, data: bytes) -> None:
        welcome = read_answer(data)
        if not isinstance(welcome, Welcome):
            raise ProtocolError("The inviting device did not sign the link. Run `reflectd join` again.")
        link = Link(proposal.inviter, self._group.device)
        own = signature_for(link, self._group.log.identity)
        self._group.publish([Statement.of(link, welcome.signature, own)])


def introduction(group: Group, member: bytes) -> bytes:
    """What to show a member that has not heard of this device."""
    chain = [link.encoded for link in group.membership.chain_from(member)]
    return messages.encode(Introduction(messages.PROTOCOL, group.device.id, chain[:MAX_CHAIN]))


def read_answer(data: bytes) -> Offer | Welcome:
    """Raises the inviter's refusal."""
    answer = messages.decode(messages.FROM_HOST, data)
    if isinstance(answer, Bye):
        raise ReflectdError(answer.reason)
    return answer
