"""docs/protocol.md and the code must agree on every byte and every limit."""

import hashlib
import re
from pathlib import Path

import msgspec
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from reflectd.store.log.fingerprints import fingerprint
from reflectd.store.log.identity import Identity
from reflectd.store.log.records import SINGLETON, Kind, Record
from reflectd.sync.membership import statements
from reflectd.sync.membership.devices import Device, make_certificate
from reflectd.sync.membership.statements import Link, Revocation, Statement, signature_for
from reflectd.sync.network import listener
from reflectd.sync.protocol import messages, session
from reflectd.sync.protocol.invites import Code

PAGE = Path(__file__).parents[3] / "docs" / "protocol.md"
A, B = (Identity(Ed25519PrivateKey.from_private_bytes(bytes([seed]) * 32)) for seed in (1, 2))
TIME = 1_800_000_000


def computed():
    desk, laptop = Device(make_certificate(A), "desk"), Device(make_certificate(B), "laptop")
    link = Link(desk, laptop)
    linked = Statement.of(link, signature_for(link, A), signature_for(link, B))
    revocation = Revocation(desk, B.id, (linked.id,))
    record = Record.sign(A, Kind.LESSON, SINGLETON, b"change", TIME)
    return {
        "public-key-a": A.public_key,
        "id-a": A.id,
        "id-b": B.id,
        "certificate-a": desk.certificate,
        "link-id": linked.id,
        "link-signature-a": signature_for(link, A),
        "revocation-id": Statement.of(revocation, signature_for(revocation, A)).id,
        "record": record.encode(),
        "record-id": record.id,
        "fingerprint-empty": fingerprint([]),
        "fingerprint-record": fingerprint([record.id]),
        "hello": messages.encode(messages.Hello(1, TIME * 1000, 4012, 1)),
        "ask": messages.encode(messages.Ask(1, [messages.Span(b"", b"\xff", fingerprint([record.id]))])),
        "summary": messages.encode(messages.Summary(1, [], [])),
        "want": messages.encode(messages.Want(2, [record.id])),
    }


@pytest.fixture(scope="module")
def published():
    block = PAGE.read_text().partition("```vectors\n")[2].partition("```")[0]
    entries = re.findall(r"^(\S+) +((?:[0-9a-f]+\n *)+?)(?=^\S|\Z)", block, re.MULTILINE)
    return {name: bytes.fromhex(digits) for name, digits in entries}


def test_the_code_gives_the_published_vectors(published):
    assert computed() == published
    assert f"`{Code(A.id[:15], bytes([1, 2, 3, 4, 5]))}`" in PAGE.read_text()


def test_the_vectors_follow_from_the_text_alone(published):
    assert hashlib.sha256(published["public-key-a"]).digest()[:16] == published["id-a"]
    key = A.private_key.public_key()
    body = msgspec.msgpack.encode(["link", [published["certificate-a"], "desk"], [make_certificate(B), "laptop"]])
    assert hashlib.sha256(body).digest()[:16] == published["link-id"]
    key.verify(published["link-signature-a"], b"reflectd/membership\0" + body)

    header, change, signature = msgspec.msgpack.decode(published["record"])
    signed = len(header).to_bytes(4) + header + change
    key.verify(signature, b"reflectd/record\0" + signed)
    day = (TIME // 86400).to_bytes(3)
    assert b"\x04" + day + hashlib.sha256(signed).digest()[:16] == published["record-id"]
    summed = published["record-id"].rjust(32, b"\0") + (1).to_bytes(8)
    assert hashlib.sha256(summed).digest()[:16] == published["fingerprint-record"]


def test_the_published_limits_are_the_real_ones():
    limits = re.findall(r"^\| `([A-Z_]+)` \| ([\d,]+) ", PAGE.read_text(), re.MULTILINE)
    real = {**vars(listener), **vars(session), **vars(statements), **vars(messages)}
    assert len(limits) > 10
    assert {name: int(value.replace(",", "")) for name, value in limits} == {name: real[name] for name, _ in limits}
