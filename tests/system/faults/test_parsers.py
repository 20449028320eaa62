"""Whatever a parser is given, it answers with a result or with an error that names the cause."""

import asyncio
import hashlib
import json
import shutil
import tempfile
import tomllib
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import apsw
import pytest
import tomlkit
from hypothesis import example, given
from hypothesis import strategies as st

from reflectd.cli.setup import jsonc
from reflectd.config.errors import ReflectdError
from reflectd.config.loading import parse_settings
from reflectd.daemon.history.conversation import ReadCursor
from reflectd.daemon.hosts import registry
from reflectd.daemon.ingest.episodes import digest
from reflectd.daemon.recurrence.sightings import sightings
from reflectd.store.log.identity import Identity
from reflectd.store.log.records import Record
from reflectd.store.model import crdt
from reflectd.store.model.drafts import Draft
from reflectd.store.model.events import Action
from reflectd.sync.membership.statements import Statement
from reflectd.sync.protocol import messages, pairing
from reflectd.sync.protocol.invites import Code
from tests.support.exchange import Desk, lines
from tests.support.history import HOST_SETS, HOSTS
from tests.support.mesh import START, Node
from tests.support.stores import WEBSHOP, learned, new_store, projections
from tests.support.turns import followed
from tests.system.faults.mutations import damaged, damaged_lines, damaged_msgpack, fuzzing, retyped, spliced


def as_text(data):
    return data.decode(errors="replace")


@contextmanager
def file_of(data, name):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, name)).write_bytes(data)
        yield path


def sample_records():
    store = new_store(identity=AUTHOR)
    store.projects.register(WEBSHOP, "webshop")
    lesson = store.upserter.learn(learned("Use pnpm", "Never npm.", project=WEBSHOP, tags=("node",))).id
    store.editor.edit(lesson, body="Never yarn.")
    store.usage.record([(lesson, Action.USEFUL)], "one", WEBSHOP)
    store.usage.mark_active(WEBSHOP)
    store.policy.publish_file({"useful_bonus": 5.0})
    store.erasure.forget([store.upserter.learn(Draft("Forgotten")).id])
    return [store.log.encoded(each) for each in store.log.ids()]


AUTHOR = Identity()
RECORDS = sample_records()


def admit(store, records):
    return store.log.admit(records, {AUTHOR.id: AUTHOR.public_key}.get)


@fuzzing
@given(damaged_msgpack(RECORDS))
def test_a_damaged_record_is_never_admitted(data):
    added = admit(new_store(), [data]).added
    assert {record.encode() for record in added} <= set(RECORDS)


def with_checksum(change):
    """Or Automerge would look no further."""
    return change[:4] + hashlib.sha256(change[8:]).digest()[:4] + change[8:]


@st.composite
def signed_nonsense(draw):
    record = Record.decode(draw(st.sampled_from(RECORDS)))
    changes = damaged([record.change]).map(with_checksum)
    if values := crdt.read_standalone(record.change):
        scalars = retyped([values]).map(
            lambda values: {key: value for key, value in values.items() if isinstance(value, crdt.Scalar)}
        )
        fitting = scalars.filter(lambda values: values and 2**63 not in values.values())
        changes |= fitting.map(lambda values: crdt.next_change([], values))
        blobs = {key: damaged([value]) for key, value in values.items() if isinstance(value, bytes)}
        changes |= st.fixed_dictionaries(blobs).map(lambda blobs: crdt.next_change([], values | blobs))
    return Record.sign(AUTHOR, record.header.kind, record.header.document, draw(changes), record.time).encode()


@fuzzing
@given(signed_nonsense())
def test_a_signed_record_with_a_damaged_change_is_kept_and_harms_no_other(data):
    store = new_store()
    own = store.upserter.learn(Draft("Untouched")).id
    admit(store, RECORDS)
    assert admit(store, [data]).refused == []
    live = projections(store)
    assert own in [lesson.id for lesson in store.lessons.many(store.lessons.ids())]
    store.projection.rebuild()
    assert projections(store) == live


def sample_messages():
    host, guest = Node("host"), Node("guest")
    joiner = pairing.Joiner(guest.group, host.invites.issue(host.id, START).code)
    desk = pairing.Inviter(host.group, host.invites)
    offer = desk.answer(knock := joiner.knock(host.group.device.certificate), START)
    welcome = desk.answer(accept := joiner.accept(joiner.consider(offer)), START)
    statements = [each.encoded for each in host.group.membership.statements.values()]
    ids, span = [Record.decode(each).id for each in RECORDS], messages.Span(b"", b"\xff", bytes(16))
    others = [
        *(messages.Hello(messages.PROTOCOL, 0, 4012), messages.Bye("Revoked", statements), messages.Ask(1, [span])),
        *(messages.Summary(1, ids, [span]), messages.Want(1, ids), messages.Records(1, 1, RECORDS[:1])),
        *(messages.Push(RECORDS[:1]), messages.Have(ids), messages.Compare(1), messages.Compared(1, "")),
        *(messages.Gossip({host.id: ["192.0.2.1:4012"]}), messages.Introduction(1, guest.id, statements)),
    ]
    return [knock, offer, accept, welcome, *map(messages.encode, others)], statements


MESSAGES, STATEMENTS = sample_messages()


@fuzzing
@given(damaged_msgpack(MESSAGES))
def test_a_wire_message_is_read_whole_or_refused(data):
    for decoder in (messages.FROM_PEER, messages.FROM_STRANGER, messages.FROM_HOST):
        with suppress(messages.ProtocolError):
            message = messages.decode(decoder, data)
            assert messages.decode(decoder, messages.encode(message)) == message


@fuzzing
@given(damaged_msgpack(MESSAGES))
def test_no_pairing_message_links_a_stranger(data):
    host = Node("host")
    answer = pairing.Inviter(host.group, host.invites).answer(data, START)
    assert isinstance(messages.decode(messages.FROM_HOST, answer), messages.Bye)
    assert host.members == set()


@fuzzing
@given(damaged_msgpack(STATEMENTS))
def test_a_damaged_statement_claims_nothing_new(data):
    with suppress(ReflectdError):
        assert Statement.decode(data).id in [Statement.decode(each).id for each in STATEMENTS]


@fuzzing
@given(damaged([str(Code(bytes(range(15)), b"12345")).encode()]).map(as_text) | st.text())
def test_an_invite_code_is_read_or_refused(text):
    with suppress(ReflectdError):
        code = Code.parse(text)
        assert Code.parse(str(code)) == code


def check_history(path):
    """What is read can be digested and stored. A failure names the file."""
    try:
        for conversation in registry.survey(str(path)) or ():
            turns = [entry.turn for entry in registry.read(conversation, ReadCursor())]
            assert all(isinstance(text, str) for text in (conversation.id, conversation.directory))
            assert all(isinstance(turn.text, str) and isinstance(turn.output, str) for turn in turns)
            steps = list(followed(turns, conversation.directory))
            for text in [*(each.text for each in digest(steps)), *(each.detail for each in sightings(steps))]:
                text.encode()
    except ReflectdError as error:
        assert path.name in str(error)


def smallest_transcripts(host):
    found = (path for path in HOSTS.glob(f"{host}*/**/*.jsonl"))
    return [path.read_bytes() for path in sorted(found, key=lambda path: (path.stat().st_size, path))[:8]]


def opencode_export():
    storage = HOSTS / "opencode-1.1.65" / "storage"

    def read(folder):
        return [json.loads(path.read_bytes()) for path in sorted(folder.glob("*.json"))]

    def export(session):
        found = read(storage / "message" / session["id"])
        parts = [{"info": message, "parts": read(storage / "part" / message["id"])} for message in found]
        return json.dumps({"info": session, "messages": parts}).encode()

    return [export(session) for project in sorted((storage / "session").iterdir()) for session in read(project)]


TRANSCRIPTS = {
    "claude-code": damaged_lines(smallest_transcripts("claude-code")),
    "codex": damaged_lines(smallest_transcripts("codex")),
    "opencode": damaged_lines(opencode_export()),
}


@pytest.mark.parametrize("host", TRANSCRIPTS)
@fuzzing
@given(st.data())
def test_a_damaged_transcript(host, data):
    with file_of(data.draw(TRANSCRIPTS[host]), "history.jsonl") as path:
        check_history(path)


@pytest.mark.parametrize("host_set", [name for name in HOST_SETS if (HOSTS / name / "opencode.db").exists()])
@fuzzing
@given(st.data())
def test_a_damaged_opencode_database(host_set, data):
    chance = data.draw(st.randoms(use_true_random=True))
    with file_of(b"", "opencode.db") as path:
        shutil.copyfile(HOSTS / host_set / "opencode.db", path)
        with closing(apsw.Connection(str(path))) as database:
            database.pragma("synchronous", "off")
            cells = [
                (table, column, row, value)
                for table, column in database.execute(
                    """SELECT t.name, c.name FROM sqlite_schema t, pragma_table_info(t.name) c WHERE t.type = 'table'
                       AND t.name IN ('session', 'session_v2', 'session_message', 'message', 'part', 'project')"""
                ).fetchall()
                for row, value in database.execute(f'SELECT rowid, "{column}" FROM {table} WHERE "{column}" NOTNULL')
            ]
            for table, column, row, value in chance.sample(cells, 8):
                values = st.sampled_from([None, "", "x", b"\xff", -1, 2**63 - 1, 1e308])
                if column == "data":
                    values = damaged_lines([value.encode()]).map(as_text)
                with suppress(apsw.ConstraintError):
                    database.execute(f'UPDATE {table} SET "{column}" = ? WHERE rowid = ?', (data.draw(values), row))
        check_history(path)


FRONT_MATTER = {
    "title": "Use pnpm",
    "id": "lrn-use-pnpm",
    "created": "2026-03-24T10:00:00Z",
    "category": "tooling",
    "tags": ["node", "packages"],
    "confidence": 0.9,
    "status": "active",
    "superseded_by": "",
    "entities": [{"name": "pnpm", "type": "tool", "description": "A package manager"}],
    "relationships": [{"source": "pnpm", "target": "npm", "type": "replaces", "strength": 5}],
    "provenance": {
        "method": "rules",
        "confidence": 0.5,
        "sources": [{"type": "conversation", "id": "c", "quote": "q"}],
    },
}
NOTE = b"""---
title: "Use pnpm: never npm"
created: 24 March 2026
tags: &tags [node, packages]
symptoms:
  - *tags
confidence: high
key_insight: |
  The lock file is pnpm's.
---

# Use pnpm

## Problem

`npm install` rewrites the lock file.
"""
IMPORTS = {
    "note.md": damaged([NOTE])
    | retyped([FRONT_MATTER]).map(lambda keys: f"---\n{json.dumps(keys)}\n---\nText".encode()),
    "lessons.jsonl": damaged_lines([lines(FRONT_MATTER | {"body": "Text", "project": "app"}, {"title": "B"}).encode()]),
}


@pytest.mark.parametrize("name", IMPORTS)
@fuzzing
@given(st.data())
def test_a_damaged_import_names_its_file_and_adds_nothing_the_second_time(name, data):
    desk = Desk()
    with file_of(data.draw(IMPORTS[name]), name) as path:
        report = asyncio.run(desk.bring(path))
        assert all(name in failure for failure in report.failures)
        assert len(desk.store.lessons.ids()) == report.imported
        assert asyncio.run(desk.bring(path)).imported == 0


JSONC = """// mine
{
  "$schema": "https://example.com/config.json", /* a, "b" */
  "plugin": ["one", "t\\u00e9",],
  "mcp": { "other": { "command": ["x"], "timeout": 1.5e3 } }, // last
}
"""


@fuzzing
@given(damaged([JSONC.encode(), JSONC.replace("\n", "\r\n").encode()]).map(as_text))
@example("\N{NO-BREAK SPACE}")
def test_the_jsonc_editor_changes_only_its_own_key(text):
    try:
        before = json.dumps(jsonc.load(text))
    except ReflectdError:
        return
    edited = jsonc.put(text, ("reflectd", "list", 0), 1)
    assert json.dumps(jsonc.load(edited)) == json.dumps(json.loads(before) | {"reflectd": {"list": [1]}})
    assert json.dumps(jsonc.load(jsonc.remove(edited, ("reflectd", "list", 0)))) == before


SETTINGS = """[core]
base_strength = 30
match_min_similarity = 0.4
exclude_agents = ["one", 'two']  # mine
[model]
agent = "claude"
daily_calls = 2_000
[sync]
mdns = false
addresses = "desk:4012, laptop:4012"
[reflection.projects.app]
gate_command = ["make", "test"]
"""


def without_nulls(value):
    if isinstance(value, dict):
        return {key: without_nulls(each) for key, each in value.items() if each is not None}
    return [without_nulls(each) for each in value if each is not None] if isinstance(value, list) else value


@fuzzing
@given(
    spliced([SETTINGS.encode()]).map(as_text) | retyped([tomllib.loads(SETTINGS)]).map(without_nulls).map(tomlkit.dumps)
)
@example(f"[model]\ndaily_calls = {'9' * 5000}")
def test_settings_are_read_or_refused_briefly_and_by_file(text):
    try:
        assert parse_settings(text, "reflectd.toml").file == "reflectd.toml"
    except ReflectdError as error:
        assert "reflectd.toml" in str(error) and len(str(error)) < 500
