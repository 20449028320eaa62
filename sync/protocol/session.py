"""One connection between two members, as a state machine with no socket and no clock.

Its driver feeds it messages with `receive`, calls `admit` until the backlog is empty, sends whatever
`next_message` gives as fast as the peer takes it, and reads `events`.

- Each side has one request open at a time and asks again only after admitting the answer. That is the
  back-pressure; messages are built only when they can be sent.
- News goes out before any answer. A record that is sealed or erased during a round is therefore made up for
  before the round can end, and a finished round means: all that the peer held when it began is admitted.
- Of a device's sessions, one at a time fetches in bulk. The others meanwhile fetch only what is urgent or little.
- Membership is checked at every step, so a revocation takes effect in the middle of a batch.
"""

from collections import deque
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

from reflectd.config.errors import ReflectdError
from reflectd.store.log.record_log import NONE_VERIFIED, Verified
from reflectd.store.log.records import Kind
from reflectd.sync.protocol import messages
from reflectd.sync.protocol.announcements import MAX_PUSHED, Announcer
from reflectd.sync.protocol.fetching import AFTER_URGENT_IDS, Wanted
from reflectd.sync.protocol.group import Group
from reflectd.sync.protocol.messages import (
    MAX_BATCH_BYTES,
    MAX_BATCH_RECORDS,
    MAX_CHAIN,
    Ask,
    Bye,
    Compare,
    Compared,
    Gossip,
    Have,
    Hello,
    Message,
    ProtocolError,
    Push,
    Reach,
    Records,
    Summary,
    Want,
)
from reflectd.sync.protocol.reconciliation import Search, is_whole, summarise

COMPARE_EVERY_S = 300
MAX_QUEUED_IDS = 500_000  # beyond this, starting afresh is cheaper than catching up


@dataclass(frozen=True)
class Greeted:
    skew: float  # seconds by which the peer's clock is ahead
    port: int
    features: int


@dataclass(frozen=True)
class Reconciled:
    began: float


@dataclass(frozen=True)
class SyncProblem:
    """Some records did not get through. The session goes on."""

    problem: str


Event = Greeted | Gossip | Reconciled | SyncProblem


@dataclass
class _Round:
    search: Search
    began: float
    authors: int  # how many were known when it began
    own_ticket: int
    peer_ticket: int
    problem: str = ""


class Session:
    def __init__(self, group: Group, peer: bytes, port: int = 0, wake: Callable[[], None] = lambda: None) -> None:
        """`wake` is called when there may be something to send that `receive` did not cause."""
        self.peer = peer
        self.events: deque[Event] = deque()
        self.ended: str | None = None  # why, once either side has said Bye
        self.was_refused = False  # whether it was the peer that said it
        self.received = 0  # records that were new here
        self.sent = 0
        self.awaits_turn = False  # to fetch in bulk; its driver must ask for messages again now and then
        self._group, self._log = group, group.log
        self._port = port
        self._wake = wake
        self._hello_sent = self._greeted = False
        self._control: deque[Message] = deque()
        self._announcer = Announcer(group.log, group.audience, peer, wake)
        self._wanted = Wanted(group.log)  # fetched before the search goes on
        self._is_held_up = False  # it wants many, and another has the turn
        self._preview: Search | None = None  # of the urgent ids alone, made once while a round has to wait
        self._may_preview = True
        self._backlog: deque[bytes] = deque()
        self._unplaced: list[bytes] = []  # membership records whose author a later slice may introduce
        self._their_request: Ask | Want | None = None
        self._request: Ask | Want | None = None
        self._serial = self._their_serial = 0
        self._round: _Round | None = None
        self._last_began: float | None = None  # None when a round is due
        self._own_ticket = self._peer_ticket = self._answered_ticket = 0
        self._pulled = self._pushed = Compared(0, "")  # the last round of this side, and of the peer

    def close(self) -> None:
        self._announcer.close()
        self._group.fetching.give_up(self)

    def compare(self) -> int:
        """Start a round on both sides. Gives the ticket for `outcome`."""
        self._own_ticket += 1
        self._last_began = None
        self.tell(Compare(self._own_ticket))
        return self._own_ticket

    def outcome(self, ticket: int) -> str | None:
        """None until both rounds have ended; then what went wrong, which is empty if nothing did."""
        if min(self._pulled.ticket, self._pushed.ticket) < ticket:
            return None
        return self._pulled.problem or self._pushed.problem

    def tell(self, message: Compare | Gossip) -> None:
        if self.ended is None:
            self._control.append(message)
            self._wake()

    def _end(self, reason: str, revocations: Iterable[bytes] = ()) -> None:
        self.ended = reason
        self._announcer.hang_up()
        self._backlog.clear()
        self._control = deque([Bye(messages.reason(reason), list(islice(revocations, MAX_CHAIN)))])

    def _is_open(self) -> bool:
        membership = self._group.membership
        if self.ended is None and not membership.is_peer(self.peer):
            ends = (self.peer, membership.own_id)
            proofs = sorted(membership.revocations.items(), key=lambda item: item[1].target not in ends)
            self._end(membership.why_not_peer(self.peer), (statement.encoded for statement, _ in proofs))
        elif self.ended is None and len(self._announcer) + len(self._wanted) > MAX_QUEUED_IDS:
            self._end(f"More than {MAX_QUEUED_IDS} records were waiting, so the connection starts afresh.")
        return self.ended is None

    @property
    def _peer_name(self) -> str:
        return self._group.membership.name_of(self.peer)

    # Incoming.

    def receive(self, data: bytes, now: float) -> None:
        if not self._is_open():
            return
        try:
            if not self._greeted:
                messages.check_protocol(data, self._group.device.name, self._peer_name)
            self._handle(messages.decode(messages.FROM_PEER, data), now)
        except ProtocolError as error:
            self._end(f"{self._peer_name} sent {error}. Run the same release of reflectd on both devices.")
        except ReflectdError as error:
            self._end(str(error))

    def _handle(self, message: messages.SessionMessage, now: float) -> None:
        match message:
            case Bye(reason, revocations):
                self.ended, self.was_refused = reason, True
                self._announcer.hang_up()
                self._backlog.clear()
                self._control.clear()
                self._group.accept_revocations(revocations)
            case Hello(_, time_ms, port, features):
                self._greeted = True
                self._announcer.open()
                self.events.append(Greeted(time_ms / 1000 - now, port, features))
            case _ if not self._greeted:
                raise ProtocolError(f"{type(message).__name__} before Hello")
            case Ask() | Want():
                self._take_request(message)
            case Summary() | Records():
                self._take_answer(message)
            case Push(records):
                self._backlog += records
            case Have(ids):
                self._wanted.add(ids)
            case Reach():
                self._announcer.hear(message)
            case Compare(ticket):
                self._peer_ticket, self._last_began = max(ticket, self._peer_ticket), None
            case Compared():
                self._pushed = max(self._pushed, message, key=lambda each: each.ticket)
            case Gossip():
                self.events.append(message)

    def _take_request(self, request: Ask | Want) -> None:
        if request.serial > self._their_serial:
            self._their_request, self._their_serial = request, request.serial

    def _take_answer(self, answer: Summary | Records) -> None:
        request = self._request
        if request is None or answer.serial != request.serial:
            return
        self._request = None
        search = self._preview or (self._round and self._round.search)
        if isinstance(answer, Summary) and isinstance(request, Ask) and search:
            search.learn(answer.ids, answer.spans)
        elif isinstance(answer, Records) and isinstance(request, Want):
            self._backlog += answer.records
            self._wanted.put_back(request.ids[answer.covered :])
        else:
            raise ProtocolError(f"{type(answer).__name__} in answer to {type(request).__name__}")

    @property
    def backlog(self) -> Collection[bytes]:
        """The records that were received and are not yet admitted."""
        return self._backlog

    def admit(self, limit: int = MAX_BATCH_RECORDS, verified: Verified = NONE_VERIFIED) -> None:
        """Store up to `limit` of the records received."""
        if not self._is_open():
            return
        batch = [self._backlog.popleft() for _ in range(min(limit, len(self._backlog)))]
        admission = self._group.admit(self._unplaced + batch, self._announcer, verified)
        strays = admission.unknown_author
        self._unplaced = [each.encode() for each in strays if each.header.kind == Kind.MEMBERSHIP][:MAX_CHAIN]
        self.received += len(admission.added)
        if admission.refused:
            self._note_problem(admission.refused[0])
        if strays and self._round:
            self._round.problem = f"no link leads to its author, {strays[0].header.author.hex()}"
        elif strays:
            self._last_began = None

    def _note_problem(self, problem: str) -> None:
        if self._round:
            self._round.problem = problem
        else:
            self._report(problem)

    def _report(self, problem: str) -> str:
        text = messages.reason(f"{self._group.device.name} refused a record from {self._peer_name}: {problem}.")
        self.events.append(SyncProblem(text))
        return text

    # Outgoing.

    def next_message(self, now: float) -> bytes | None:
        message = self._choose(now)
        return None if message is None else messages.encode(message)

    def _choose(self, now: float) -> Message | None:
        if self._is_open():
            if not self._hello_sent:
                self._hello_sent = True
                return Hello(messages.PROTOCOL, int(now * 1000), self._port, messages.FEATURES)
            if not self._control and (message := self._tell_news() or self._answer() or self._ask(now)):
                return message
        else:
            self._group.fetching.give_up(self)
        return self._control.popleft() if self._control else None

    def _tell_news(self) -> Reach | Push | Have | None:
        match self._their_request:
            case Ask(_, [span]) if is_whole(span):
                self._announcer.round_begins()
            case Ask() | Want():
                self._announcer.round_goes_on()
        return self._announcer.next_message(self._load)

    def _answer(self) -> Summary | Records | None:
        request, self._their_request = self._their_request, None
        if isinstance(request, Ask):
            return Summary(request.serial, *summarise(self._log, request.spans))
        if isinstance(request, Want):
            return Records(request.serial, *self._load(request.ids))
        return None

    def _load(self, ids: Sequence[bytes]) -> tuple[int, list[bytes]]:
        records: list[bytes] = []
        covered = size = 0
        while covered < len(ids) and size < MAX_BATCH_BYTES:
            if (data := self._log.encoded(ids[covered])) is not None:
                records.append(data)
                size += len(data)
            covered += 1
        self.sent += len(records)
        return covered, records

    def _ask(self, now: float) -> Ask | Want | None:
        if self._request is not None or self._backlog:
            return None
        serial = self._serial + 1
        request = self._urgent_request(serial) or self._ordinary_request(serial, now)
        if request is None:
            self._group.fetching.give_up(self)
            if self.awaits_turn and self._may_preview and self._group.fetching.has_delivered:
                self._preview, self._may_preview = Search(self._log, AFTER_URGENT_IDS), False
            request = self._urgent_request(serial)
        if request:
            self._request, self._serial = request, serial
        return request

    def _urgent_request(self, serial: int) -> Ask | Want | None:
        if self._preview:
            self._wanted.add(self._preview.take_ids())
        if ids := self._wanted.take(urgent=True):
            return Want(serial, ids)
        if self._preview and (spans := self._preview.take_spans()):
            return Ask(serial, spans)
        self._preview = None
        return None

    def _ordinary_request(self, serial: int, now: float) -> Ask | Want | None:
        while not self._is_held_up or self._is_turn_free(now):
            # Comparing in the middle of another's delivery would list all that is about to arrive.
            if self._round is None and self._is_due(now) and self._is_turn_free(now):
                self._last_began, self._may_preview = now, True
                authors = len(self._group.membership.authors)
                self._round = _Round(Search(self._log), now, authors, self._own_ticket, self._peer_ticket)
            ids = self._wanted.take(urgent=False) or (self._round.search.take_ids() if self._round else [])
            is_bulk = len(ids) > MAX_PUSHED
            self._is_held_up = is_bulk and not self._is_turn_free(now)
            if self._is_held_up:
                self._wanted.put_back(ids)
            elif ids:
                if is_bulk:
                    self._group.fetching.take(self, now)
                return Want(serial, ids)
            elif self._round is None:
                break
            elif spans := self._round.search.take_spans():
                return Ask(serial, spans)
            else:
                self._finish(self._round)
        return None

    def _is_turn_free(self, now: float) -> bool:
        self.awaits_turn = not self._group.fetching.is_free(self, now, self._wake)
        return not self.awaits_turn

    def _is_due(self, now: float) -> bool:
        return self._last_began is None or abs(now - self._last_began) >= COMPARE_EVERY_S

    def _finish(self, done: _Round) -> None:
        self._round, self._unplaced = None, []
        if done.problem and len(self._group.membership.authors) > done.authors:
            self._last_began = None  # the link that was missing may have come since
            return
        problem = self._report(done.problem) if done.problem else ""
        if not problem:
            self.events.append(Reconciled(done.began))
        self._pulled = Compared(done.own_ticket, problem)
        if done.peer_ticket > self._answered_ticket:
            self._answered_ticket = done.peer_ticket
            self._control.append(Compared(done.peer_ticket, problem))
