import random

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reflectd.store.days import DAY
from reflectd.store.log.identity import Identity
from reflectd.store.log.records import MAX_RECORD_BYTES, SINGLETON, Kind, Record
from reflectd.store.model.events import Action
from reflectd.sync.protocol import messages, reconciliation
from reflectd.sync.protocol.fetching import TURN_S
from reflectd.sync.protocol.session import COMPARE_EVERY_S, Session, SyncProblem
from tests.support.mesh import LATER_KIND, Network, Node, converged, fill


def rate(node, lesson, count):
    for number in range(count):
        node.store.usage.record([(lesson, Action.RETRIEVE)], f"conversation {node.name} {number}")


def troubles(end):
    return [event.problem for event in end.events if isinstance(event, SyncProblem)]


@pytest.fixture
def apart(net, nodes):
    """Two members that are level and not connected."""
    a, b, _, _ = nodes
    net.join(a, b)
    net.settle()
    net.disconnect(a)
    return a, b


@pytest.fixture
def behind(net, nodes):
    """A member that lacks 2,000 records which two others hold, and no connections."""
    a, b, c, _ = nodes
    net.join(a, b)
    net.join(a, c)
    net.settle()
    net.disconnect(c)
    fill(a, 2000)
    net.settle()
    net.disconnect(a)
    return c, a, b


def test_a_device_that_is_far_behind_fetches_each_record_from_one_peer(net, behind):
    late, *others = behind
    moved = net.records_moved
    for other in others:
        net.connect(late, other)
    net.settle()
    assert converged(*behind) and set(late.synced_at) >= {other.id for other in others}
    assert net.records_moved - moved == 2000


@pytest.mark.parametrize("is_cut", [True, False])
def test_a_peer_that_stops_answering_does_not_keep_records_from_coming_from_another(net, behind, is_cut):
    late, silent, other = behind
    near, far = net.connect(late, silent)
    while not near.session.received:
        net.step()
    net.ends.remove(far)
    net.connect(late, other)
    net.settle()
    assert not converged(late, other)
    if is_cut:
        net.cut(near)
    else:
        late.now += TURN_S
    net.settle()
    assert converged(late, other)


def test_reconnecting_with_nothing_new_is_one_round_trip(net, apart):
    a, b = apart
    fill(a, 500)
    net.connect(a, b)
    net.settle()
    net.disconnect(a)
    moved, a.now = net.records_moved, a.now + 60
    near, far = net.connect(a, b)
    for _ in ("Hello", "Ask"):
        far.deliver()
    while near.inbox:
        near.deliver()
    assert a.synced_at[b.id] == a.now
    net.settle()
    assert net.records_moved == moved and near.bytes_sent + far.bytes_sent < 200


def test_cost_follows_the_difference_not_the_history(net, apart):
    a, b = apart
    fill(a, 5000)
    net.connect(a, b)
    net.settle()
    net.disconnect(a)
    assert converged(a, b)
    moved = net.records_moved
    fill(a, 3, seed=1)
    fill(b, 2, seed=2)
    near, far = net.connect(a, b)
    net.settle()
    assert converged(a, b) and net.records_moved == moved + 5
    assert near.bytes_sent + far.bytes_sent < 5000 * 20 / 4


def test_a_first_sync_arrives_in_id_order(net, apart, monkeypatch):
    monkeypatch.setattr(reconciliation, "MAX_BATCH_RECORDS", 16)
    a, b = apart
    fill(a, 1500)
    rate(a, a.learn("Use pnpm, never npm").id, 5)
    arrived = []
    b.log.subscribe(lambda records, origin: arrived.extend(record.id for record in records))
    net.connect(a, b)
    net.settle()
    assert converged(a, b) and arrived == sorted(arrived)


def test_news_is_pushed_and_relayed_once_to_each(net, nodes):
    a, b, c, d = nodes
    for inviter, joiner in [(a, b), (b, c), (a, d)]:
        net.join(inviter, joiner)
    net.settle()
    net.connect(b, d)
    net.settle()
    moved = net.records_moved
    a.log.append(LATER_KIND, SINGLETON, b"news")
    net.settle()
    assert converged(*nodes) and net.records_moved == moved + 3


def test_much_news_is_sent_no_faster_than_the_peer_asks(net, apart):
    a, b = apart
    near, far = net.connect(a, b)
    net.settle()
    fill(a, 12, size=MAX_RECORD_BYTES - 200)
    largest = 0
    while net.step():
        largest = max(largest, sum(map(len, far.inbox)))
    assert converged(a, b) and largest <= 2 * messages.MAX_MESSAGE_BYTES and near.session.ended is None


@pytest.mark.parametrize("steps", range(8))
def test_a_round_is_complete_even_if_records_are_sealed_in_the_middle(net, apart, steps):
    a, b = apart
    lesson = a.learn("Use pnpm, never npm").id
    rate(a, lesson, 80)
    a.now += DAY
    b.synced_at.clear()
    net.connect(b, a)
    for _ in range(steps):
        if not b.synced_at:
            net.step()
    assert a.store.usage.seal(*a.store.usage.unsealed_days()) >= 80
    while not b.synced_at:
        assert net.step()
    assert len(b.store.lessons.uses(lesson)) == len(a.store.lessons.uses(lesson)) >= 80
    net.settle()
    assert converged(a, b)


@pytest.mark.parametrize("steps", range(5))
def test_a_lesson_forgotten_in_the_middle_of_a_round_ends_up_nowhere(net, apart, steps):
    a, b = apart
    lesson = a.learn("Use pnpm, never npm").id
    net.connect(a, b)
    for _ in range(steps):
        net.step()
    a.store.erasure.forget([lesson])
    net.settle()
    assert converged(a, b) and b.store.lessons.get(lesson) is None


def test_a_round_that_is_cut_short_does_not_count(net, apart):
    a, b = apart
    a.learn("Use pnpm, never npm")
    before, b.now = b.synced_at[a.id], b.now + 100
    began = b.now
    net.connect(a, b)
    for _ in range(3):
        net.step()
    assert b.synced_at[a.id] == before
    b.now += 50
    net.settle()
    assert b.synced_at[a.id] == began


@pytest.mark.parametrize("shift", [COMPARE_EVERY_S, -DAY])
def test_comparing_again_repairs_a_lost_push(net, apart, shift):
    a, b = apart
    near, far = net.connect(a, b)
    net.settle()
    a.learn("Use pnpm, never npm")
    near.send()
    far.inbox.clear()
    net.settle()
    assert not converged(a, b)
    b.now += shift
    net.settle()
    assert converged(a, b)


def test_a_comparison_on_request_ends_only_when_both_hold_everything(net, apart):
    a, b = apart
    fill(a, 700)
    near, _ = net.connect(a, b)
    ticket = near.session.compare()
    while near.session.outcome(ticket) is None:
        assert net.step()
    assert near.session.outcome(ticket) == "" and converged(a, b)


def test_an_altered_record_is_refused_and_stalls_nothing(net, apart):
    a, b = apart
    altered = a.log.append(LATER_KIND, SINGLETON, b"as signed")
    a.store.database.run(
        "UPDATE records SET data = ? WHERE id = ?", altered.encode().replace(b"as signed", b"rewritten"), altered.id
    )
    fill(a, 20)
    before, b.now = b.synced_at[a.id], b.now + 100
    near, far = net.connect(a, b)
    ticket = near.session.compare()
    net.settle()
    assert set(a.log.ids()) - set(b.log.ids()) == {altered.id} and len(b.log.ids()) == len(a.log.ids()) - 1
    assert "was altered" in troubles(far)[0] and "was altered" in near.session.outcome(ticket)
    assert b.synced_at[a.id] == before


def test_a_record_by_an_unlinked_author_is_refused_without_a_loop(net, apart):
    a, b = apart
    _, far = net.connect(a, b)
    net.settle()
    stranger = Identity()
    record = Record.sign(stranger, Kind.LESSON, SINGLETON, b"", a.now)
    a.log.admit([record.encode()], lambda author: stranger.public_key)
    net.settle()
    assert not b.log.has(record.id) and "no link leads" in troubles(far)[0]


def test_a_record_that_cannot_be_projected_costs_only_itself(net, apart, monkeypatch):
    a, b = apart
    poisoned, sound = a.learn("Use pnpm, never npm").id, a.learn("Run make test").id
    project = type(b.store.projection).project

    def fail_on_one(self, records, is_local):
        if any(record.header.document.hex() == poisoned for record in records):
            raise RuntimeError("a fault in the projection")
        project(self, records, is_local)

    monkeypatch.setattr(type(b.store.projection), "project", fail_on_one)
    _, far = net.connect(a, b)
    net.settle()
    assert b.store.lessons.get(sound) and "a fault in the projection" in troubles(far)[0]


def test_a_revocation_stops_records_that_are_already_received(net, apart):
    a, b = apart
    near, far = net.connect(a, b)
    net.settle()
    record = b.log.append(LATER_KIND, SINGLETON, b"too late")
    far.send()
    near.session.receive(near.inbox.popleft(), a.now)
    assert near.session.backlog
    a.group.revoke(b.id)
    near.session.admit()
    net.settle()
    assert not a.log.has(record.id) and b.group.membership.is_revoked


def test_a_stranger_is_told_only_that_it_is_not_paired(net, apart):
    a, stranger = apart[0], Node("stranger")
    _, far = net.connect(stranger, a)
    assert far.messages_sent == 1 and "not paired" in far.session.ended


def test_a_newer_protocol_is_refused_and_names_the_device_to_upgrade(net, apart):
    a, b = apart
    b.learn("Use pnpm, never npm")
    before = a.log.digest()
    near, far = net.connect(a, b)
    near.inbox[0] = msgspec.msgpack.encode(["hello", messages.PROTOCOL + 1, "anything"])
    net.settle()
    assert near.session.ended == far.session.ended and "Upgrade reflectd on a." in far.session.ended
    assert a.log.digest() == before


_fields = st.recursive(st.integers(0, 3) | st.binary(max_size=21) | st.text(max_size=3), st.lists, max_leaves=6)
_names = st.sampled_from([kind.__name__.lower() for kind in messages.SessionMessage.__args__])
_shaped = st.tuples(_names, st.lists(_fields, max_size=3)).map(lambda m: msgspec.msgpack.encode([m[0], *m[1]]))


@settings(max_examples=150, deadline=None)
@given(st.lists(_shaped | st.binary(), max_size=6))
def test_nonsense_from_a_member_never_raises_or_stores_anything(sent):
    net, a, b = Network(), Node("a"), Node("b")
    near, _ = net.join(a, b)
    near.deliver()
    before = b.log.digest()
    for data in sent:
        near.inbox.appendleft(data)
        near.deliver()
    assert b.log.digest() == before


@pytest.mark.parametrize("seed", range(10))
def test_messages_may_be_reordered_and_repeated(net, nodes, seed):
    noise = random.Random(seed)
    for place, node in enumerate(nodes):
        fill(node, 40, seed=place)
        if place:
            net.join(noise.choice(nodes[:place]), node)
    for end in net.ends:
        end.deliver()  # Hello, which must come first
    for step in range(300):
        if step % 30 == 0:
            noise.choice(nodes).learn(f"Lesson {step}")
        end = noise.choice(net.ends)
        end.send()
        if end.inbox:
            end.deliver(noise.randrange(len(end.inbox)), repeat=noise.random() < 0.2)
    net.settle()
    assert converged(*nodes) and len(net.ends) == 6


@pytest.mark.parametrize("is_connected_before", [True, False])
@pytest.mark.parametrize("others", [0, 200])
def test_a_slow_delivery_does_not_put_off_the_senders_revocation(net, nodes, is_connected_before, others):
    here, slow, relay, revoker = nodes
    for other in nodes[1:]:
        net.join(here, other)
        net.settle()
    net.disconnect(here)
    net.connect(relay, revoker)
    if is_connected_before:
        net.connect(here, relay)
    net.settle()
    fill(slow, 2000)
    near, far = net.connect(here, slow)
    while not near.session.received:
        net.step()
    net.ends.remove(far)
    fill(relay, others, seed=1)
    net.settle()
    revoker.group.revoke(slow.id)
    net.settle()
    if not is_connected_before:
        net.connect(here, relay)
        net.settle()
    assert slow.id not in here.group.membership.members and near.session.received < 2000


def test_a_session_that_waited_for_its_turn_is_woken(net, behind):
    late, first, second = behind
    near, _ = net.connect(late, first)
    while not near.session.received:
        net.step()
    woken = []
    waiting = Session(late.group, second.id, wake=lambda: woken.append(True))
    while waiting.next_message(late.now):
        pass
    assert waiting.awaits_turn and not woken
    near.session.close()
    assert woken
