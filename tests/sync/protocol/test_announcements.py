from itertools import combinations

import pytest

from reflectd.store.days import DAY
from reflectd.store.log.records import RECORD_ID_BYTES
from reflectd.store.model.events import Action
from tests.support.mesh import Node, converged, fill


def full_mesh(net, size):
    nodes = [Node(f"n{number}") for number in range(size)]
    for other in nodes[1:]:
        net.join(nodes[0], other)
    net.settle()
    for pair in combinations(nodes[1:], 2):
        net.connect(*pair)
    net.settle()
    return nodes


def end_of(net, node, peer):
    return next(end for end in net.ends if (end.node, end.other.node) == (node, peer))


def stall(net, one, other):
    """Neither side knows that the link between them carries nothing. Gives its ends."""
    ends = [end_of(net, one, other), end_of(net, other, one)]
    for end in ends:
        net.ends.remove(end)
    return ends


@pytest.mark.parametrize("size", [3, 8])
def test_a_record_costs_a_full_mesh_one_message_for_each_peer(net, size):
    nodes = full_mesh(net, size)
    before = sum(end.messages_sent for end in net.ends)
    nodes[1].store.usage.mark_active(None)
    net.settle()
    assert converged(*nodes) and sum(end.messages_sent for end in net.ends) - before == size - 1


def test_what_was_held_back_is_told_once_the_author_loses_that_peer(net):
    author, relay, far = full_mesh(net, 3)
    near_end, _ = stall(net, author, far)
    author.learn("Use pnpm, never npm")
    net.settle()
    assert converged(author, relay) and not converged(relay, far)
    near_end.session.close()
    net.settle()
    assert converged(author, relay, far)


def test_what_was_held_back_is_told_once_the_author_has_gone(net):
    author, relay, far = full_mesh(net, 3)
    stall(net, author, far)
    author.learn("Use pnpm, never npm")
    net.settle()
    net.disconnect(author, relay)
    net.settle()
    assert converged(author, relay, far)


def test_a_revocation_is_never_held_back(net):
    author, _, far, target = full_mesh(net, 4)
    stall(net, author, far)
    stall(net, target, far)
    author.group.revoke(target.id)
    net.settle()
    assert target.id not in far.group.membership.members


@pytest.mark.parametrize("steps", range(6))
def test_a_round_is_complete_even_if_a_seal_is_held_back_in_the_middle(net, steps):
    author, relay, far = full_mesh(net, 3)
    stall(net, author, far)
    lesson = author.learn("Use pnpm, never npm").id
    for number in range(80):
        author.store.usage.record([(lesson, Action.RETRIEVE)], f"conversation {number}")
    net.settle()
    asking = end_of(net, far, relay)
    far.synced_at.clear()
    asking.session.compare()
    for _ in range(steps):
        if not far.synced_at:
            net.step()
    author.now += DAY
    author.store.usage.seal(*author.store.usage.unsealed_days())
    end_of(net, author, relay).send()
    end_of(net, relay, author).deliver()
    while not far.synced_at:
        assert net.step()
    assert len(far.store.lessons.uses(lesson)) == len(author.store.lessons.uses(lesson)) >= 80


def test_a_newcomer_neither_lists_nor_announces_its_first_sync_to_those_who_have_it(net):
    first, second = full_mesh(net, 2)
    fill(first, 3000)
    net.settle()
    newcomer = Node("newcomer")
    net.join(first, newcomer)
    while "n1" not in newcomer.members:
        assert net.step()
    ends = net.connect(newcomer, second)
    net.settle()
    assert converged(first, second, newcomer) and second.id in newcomer.synced_at
    assert sum(end.bytes_sent for end in ends) < 3000 * RECORD_ID_BYTES / 2


def test_a_device_that_is_far_behind_fetches_each_tombstone_from_one_peer(net):
    late, first, *others = full_mesh(net, 4)
    net.disconnect(late)
    for number in range(20):
        first.store.erasure.forget([first.learn(f"Lesson {number}").id])
    fill(first, 1500)
    net.settle()
    missing, moved = len(set(first.log.ids()) - set(late.log.ids())), net.records_moved
    _, far = net.connect(late, first)
    while not far.session.sent:
        net.step()
    net.ends.remove(slow := far.other)
    for other in others:
        net.connect(late, other)
    net.settle()
    net.ends.append(slow)
    net.settle()
    assert converged(late, first) and net.records_moved - moved == missing
