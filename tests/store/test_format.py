"""docs/format.md must describe what the store reads and writes."""

import hashlib
import json
import re
from pathlib import Path

import msgspec
from automerge.core import ROOT, Document

from reflectd.store.log.ledger import Topic
from reflectd.store.model import ids
from reflectd.store.model.drafts import Draft, Entity, Relation, Source
from reflectd.store.model.lesson_document import PLAIN_KEYS, Edit, Init
from tests.support.stores import WEBSHOP, Clock, new_store, view
from tests.system.convergence.cluster import identity_of

PAGE = (Path(__file__).parents[2] / "docs" / "format.md").read_text()
VECTORS = {
    name: bytes.fromhex(digits)
    for name, digits in re.findall(r"^(\S+)((?: +[0-9a-f]+\n)+)", PAGE.partition("```vectors")[2], re.MULTILINE)
}
LESSON = VECTORS["lesson-id"].hex()
AUTHOR = identity_of(b"\x01" * 32)


def test_the_ids_follow_from_the_text_and_from_the_code():
    for name, hashed, computed in [
        (
            "lesson-id",
            f"lesson\0{WEBSHOP}\0use pnpm\0it is faster.",
            ids.lesson_id(WEBSHOP, "Use  PNPM", "It is faster."),
        ),
        ("text-key", "text\0conversation\0c1", ids.text_key("conversation", "c1")),
        ("conversation-key", "conversation\0c1", ids.conversation_key("c1").hex()),
    ]:
        assert VECTORS[name].hex() == computed
        assert hashlib.sha256(f"reflectd/{hashed}".encode()).digest().startswith(VECTORS[name])
    assert ids.next_generation(LESSON) == VECTORS["next-generation"].hex() == f"{int(LESSON, 16) + 1:032x}"


def test_a_store_reads_the_published_records_as_the_page_says():
    store = new_store(Clock(1_800_000_000))
    keys = {AUTHOR.id: AUTHOR.public_key}
    store.log.admit([VECTORS[name] for name in ("creation", "edit", "usage", "policy")], keys.get)
    lesson = view(store)[LESSON]
    assert (lesson.title, lesson.body, lesson.project, lesson.strength) == ("Use pnpm", "It is faster.", WEBSHOP, 42)
    store.log.admit([VECTORS["ledger"]], keys.get)
    assert view(store) == {}


def opened(name):
    """A record's kind, document and values, without reflectd's reader."""
    header, change, _ = msgspec.msgpack.decode(VECTORS[name])
    version, kind, author, document, time_ms, replaces = msgspec.msgpack.decode(header)
    assert (version, author, time_ms, replaces) == (1, AUTHOR.id, 1_800_000_000_000, [])
    loaded = Document.load(change)
    return kind, document, {key: loaded.get(ROOT, key)[0][1] for key in loaded.keys(ROOT)}


def test_the_published_records_have_the_documented_layout():
    assert opened("policy") == (2, bytes(16), {"useful_bonus": 12})
    assert opened("ledger") == (3, bytes(16), {f"forget/{LESSON[:28]}": ""})
    kind, document, values = opened("creation")
    [(key, init)] = values.items()
    assert (kind, document.hex(), key[:5], json.loads(init)["draft"]["title"]) == (4, LESSON, "init/", "Use PNPM")
    kind, document, values = opened("usage")
    [(key, batch)] = values.items()
    assert (kind, int.from_bytes(document), key[:6]) == (5, 1_800_000_000 // 86_400, "batch/")
    event = [VECTORS["lesson-id"], 3, VECTORS["conversation-key"], bytes.fromhex(WEBSHOP)]
    assert msgspec.msgpack.decode(batch) == [event]


def test_the_page_names_every_key_and_field():
    fields = [name for shape in (Init, Edit, Draft, Source, Entity, Relation) for name in shape.__struct_fields__]
    wanted = [*(f"`{name}`" for name in (*PLAIN_KEYS, *fields)), *(f"`{topic}/" for topic in Topic)]
    assert [name for name in wanted if name not in PAGE] == []
