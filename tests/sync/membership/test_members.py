import itertools
import random

import msgspec
import pytest

from reflectd.config.errors import ReflectdError
from reflectd.store.log.records import Kind
from reflectd.sync.membership.members import Membership
from reflectd.sync.membership.statements import BadStatement, Link, Statement, signature_for
from tests.support.mesh import Node, converged


@pytest.fixture
def chain(net, nodes):
    """a - b - c - d"""
    for inviter, joiner in itertools.pairwise(nodes):
        net.join(inviter, joiner)
    net.settle()
    return nodes


def test_everyone_on_a_chain_is_a_member(chain):
    assert [node.members for node in chain] == [set("bcd"), set("acd"), set("abd"), set("abc")]


def test_the_order_of_statements_makes_no_difference(net, chain):
    a, b, _, d = chain
    a.group.revoke(b.id)
    a.group.revoke(d.id)
    statements = list(a.group.membership.statements.values())
    for seed in range(20):
        random.Random(seed).shuffle(statements)
        assert Membership(a.id, statements).members == a.group.membership.members == {a.id, chain[2].id}


def test_devices_introduced_by_a_revoked_one_stay_and_so_does_what_it_wrote(net, chain):
    a, b, c, d = chain
    b.learn("Written by the introducer")
    net.settle()
    a.group.revoke(b.id)
    net.settle()
    late = Node("late")
    net.join(a, late)
    net.connect(a, c)
    net.settle()
    assert a.members == {"c", "d", "late"} and converged(a, c, d, late)
    assert late.log.count_by_author(b.id)[Kind.LESSON] == 1


def test_a_link_that_the_revoker_did_not_know_is_void(net, chain):
    a, b, _, _ = chain
    net.disconnect(b)
    thief = Node("thief")
    net.join(b, thief)
    net.settle()
    a.group.revoke(b.id)
    before = a.log.digest()
    near, _ = net.connect(thief, a)
    net.settle()
    assert "thief" not in a.members and a.log.digest() == before and near.session.ended


def test_a_record_from_a_device_whose_introducer_is_then_revoked_stays_everywhere(net, nodes):
    a, b, c, d = nodes
    net.join(a, b)
    net.join(a, c)
    net.settle()
    net.disconnect(a)
    net.connect(b, c)
    net.join(b, d)
    d.learn("Written by the newcomer")
    net.settle()
    a.group.revoke(b.id)
    net.connect(a, c)
    net.settle()
    assert a.members == {"c"} and c.members == {"a"} and converged(a, c)
    assert a.log.count_by_author(d.id)[Kind.LESSON] == 1


def test_two_devices_that_revoke_each_other_both_leave(net, chain):
    a, b, c, _ = chain
    for node in chain:
        net.disconnect(node)
    a.group.revoke(b.id)
    b.group.revoke(a.id)
    c.group.admit(a.records() + b.records())
    assert c.members == {"d"}


def test_an_outsiders_revocation_does_not_count(chain):
    a, b, _, _ = chain
    outsider = Node("outsider")
    outsider.group.revoke(b.id)
    a.group.publish(outsider.group.membership.statements.values())
    assert "b" in a.members


def test_a_link_needs_both_signatures(nodes):
    a, b, c, _ = nodes
    link = Link(a.group.device, b.group.device)
    own, other = signature_for(link, a.log.identity), signature_for(link, c.log.identity)
    for signatures in ([], [own], [own, own], [own, other]):
        with pytest.raises(BadStatement):
            Statement.of(link, *signatures)


@pytest.mark.parametrize("body", [["future", 1], ["link", [b"no certificate", "x"], [b"", "y"]], 7])
def test_a_statement_that_is_not_understood_is_relayed_and_has_no_effect(net, chain, body):
    statement = msgspec.msgpack.encode((msgspec.msgpack.encode(body), []))
    chain[0].log.append_values(Kind.MEMBERSHIP, {"statement/x": statement, "other": 1})
    net.settle()
    assert converged(*chain) and chain[3].members == set("abc")


def test_leaving_from_the_middle_keeps_the_others_together(net, chain):
    a, b, c, d = chain
    b.group.revoke(b.id)
    net.settle()
    b.leave()
    net.connect(a, c)
    net.settle()
    assert (a.members, b.members) == ({"c", "d"}, set()) and converged(a, c, d)


def test_a_former_group_gains_nothing_in_the_next(net, chain):
    a, b, _, _ = chain
    net.disconnect(b)
    b.leave()
    work = Node("work")
    net.join(work, b)
    net.settle()
    assert work.members == {"b"} and converged(b, work)
    a.group.revoke(work.id)
    work.group.admit(a.records())
    assert not work.group.membership.is_revoked


def test_a_device_is_found_by_name_or_id_and_never_by_guess(net, nodes):
    a, b, _, _ = nodes
    twin = Node("b")
    net.pair(a, b)
    assert a.group.find("B").id == a.group.find(b.id.hex()[:10]).id == b.id
    net.pair(a, twin)
    for wanted, complaint in [
        ("b", "could mean"),
        ("a", "is this device"),
        ("nobody", "No paired device"),
        ("", "No paired device"),
    ]:
        with pytest.raises(ReflectdError, match=complaint):
            a.group.find(wanted)
