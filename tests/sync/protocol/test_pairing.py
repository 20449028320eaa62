import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reflectd.config.errors import ReflectdError
from reflectd.sync.network.addresses import Address
from reflectd.sync.protocol import messages
from reflectd.sync.protocol.invites import LIFETIME_S, MAX_TRIES, Code
from reflectd.sync.protocol.pairing import Inviter, Joiner, read_answer
from tests.support.mesh import Node


def offer(inviter, joiner, code):
    guest, host = Joiner(joiner.group, code), Inviter(inviter.group, inviter.invites)
    proposal = guest.consider(host.answer(guest.knock(inviter.group.device.certificate), inviter.now))
    return guest, host, proposal


def join(inviter, joiner, code):
    guest, host, proposal = offer(inviter, joiner, code)
    guest.finish(proposal, host.answer(guest.accept(proposal), inviter.now))


def refused(inviter, joiner, code, reason):
    before = inviter.log.digest(), joiner.log.digest()
    with pytest.raises(ReflectdError, match=reason):
        join(inviter, joiner, code)
    return (inviter.log.digest(), joiner.log.digest()) == before


def invite(node):
    return node.invites.issue(node.id, node.now).code


def test_a_code_works_once(nodes):
    a, b, c, _ = nodes
    code = invite(a)
    join(a, b, code)
    assert refused(a, c, code, "used already")
    assert refused(a, b, code, "already paired")


def test_of_two_joiners_with_one_code_only_the_first_to_accept_gets_in(nodes):
    a, b, c, _ = nodes
    code = invite(a)
    guest, host, proposal = offer(a, b, code)
    join(a, c, code)
    with pytest.raises(ReflectdError, match="used already"):
        guest.finish(proposal, host.answer(guest.accept(proposal), a.now))
    assert (a.members, b.members) == ({"c"}, set())


def test_a_joiner_that_missed_the_welcome_can_try_again(nodes):
    a, b, _, _ = nodes
    code = invite(a)
    guest, host, proposal = offer(a, b, code)
    host.answer(guest.accept(proposal), a.now)
    join(a, b, code)
    assert (a.members, b.members) == ({"b"}, {"a"})


@pytest.mark.parametrize("shift", [LIFETIME_S, -86400])
def test_a_code_expires_even_if_the_clock_is_set_back(nodes, shift):
    a, b, _, _ = nodes
    code = invite(a)
    a.now += shift
    assert refused(a, b, code, "expired") and not a.invites.any_open(a.now)


@pytest.mark.parametrize("wrong_tries", [MAX_TRIES - 1, MAX_TRIES])
def test_a_code_allows_five_tries(nodes, wrong_tries):
    a, b, _, _ = nodes
    code = invite(a)
    for _ in range(wrong_tries):
        assert refused(a, b, Code(code.key_prefix, b"wrong"), "code is wrong")
    if wrong_tries == MAX_TRIES:
        assert refused(a, b, code, "wrong tries")
    else:
        join(a, b, code)
        assert a.members == {"b"}


def test_the_secret_is_not_shown_to_another_key(nodes):
    a, b, c, _ = nodes
    with pytest.raises(ReflectdError, match="did not make that code"):
        Joiner(b.group, invite(a)).knock(c.group.device.certificate)


def test_a_device_cannot_join_itself(nodes):
    assert refused(nodes[0], nodes[0], invite(nodes[0]), "own")


def test_a_revoked_key_cannot_pair_in_either_direction(net, nodes):
    a, b, _, _ = nodes
    net.pair(a, b)
    a.group.revoke(b.id)
    assert refused(a, b, invite(a), "revoked by a") and refused(b, a, invite(b), "revoked by a")


def test_a_bad_signature_neither_links_nor_uses_up_the_code(nodes):
    a, b, _, _ = nodes
    code = invite(a)
    _, host, _ = offer(a, b, code)
    with pytest.raises(ReflectdError, match="signatures"):
        read_answer(host.answer(messages.encode(messages.Accept(bytes(64))), a.now))
    assert not a.members and a.invites.any_open(a.now)


def test_a_newer_protocol_is_refused_by_name_whatever_follows(nodes):
    a = nodes[0]
    with pytest.raises(ReflectdError, match=r"protocol 2 .* Upgrade reflectd on a\."):
        read_answer(Inviter(a.group, a.invites).answer(msgspec.msgpack.encode(["knock", 2, {"new": 1}]), a.now))


_values = st.recursive(st.integers(0, 2) | st.binary(max_size=20) | st.text(max_size=4), st.lists)
_shaped = st.tuples(st.sampled_from(["knock", "accept", "introduction"]), st.lists(_values, max_size=4))
_host = Node("host")


@given(st.binary() | _shaped.map(lambda each: msgspec.msgpack.encode([each[0], *each[1]])))
def test_anything_else_from_a_stranger_is_refused_and_changes_nothing(data):
    with pytest.raises(ReflectdError):
        read_answer(Inviter(_host.group, _host.invites).answer(data, _host.now))
    assert _host.log.ids() == []


@given(st.binary(min_size=20, max_size=20))
def test_a_code_survives_being_retyped(data):
    code = Code(data[:15], data[15:])
    retyped = str(code).lower().replace("-", " – ").replace("0", "O").replace("1", "l")
    assert Code.parse(str(code)) == Code.parse(f" '{retyped}'\n") == code


@pytest.mark.parametrize("text", ["", "ABCD-EFGH", "U" * 32, "é" * 32, "0" * 33])
def test_other_text_is_not_a_code(text):
    with pytest.raises(ReflectdError, match="not an invite code"):
        Code.parse(text)


@pytest.mark.parametrize(
    ("text", "read"),
    [
        ("desk.local:5000", "desk.local:5000"),
        (" desk ", "desk:4012"),
        ("192.0.2.7", "192.0.2.7:4012"),
        ("[2001:db8::1]:9", "[2001:db8::1]:9"),
        ("2001:db8::1", "[2001:db8::1]:4012"),
    ],
)
def test_addresses_are_read_as_people_write_them(text, read):
    assert str(Address.parse(text)) == read


@pytest.mark.parametrize("text", ["", ":1", "a:0", "a:70000", "a:b", "https://a:1", "me@a:1", "a:1/x", "[::1"])
def test_other_text_is_not_an_address(text):
    with pytest.raises(ReflectdError, match="HOST:PORT"):
        Address.parse(text)
