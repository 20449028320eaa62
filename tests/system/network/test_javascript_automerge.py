"""JavaScript's Automerge reads what real daemons stored to the values that reflectd reads and shows."""

import contextlib
import json
import os
import shutil
import sqlite3
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import msgspec
import pytest

from reflectd.store.log.records import SINGLETON, Kind
from reflectd.store.model import crdt

MODULES = Path(sys.prefix, "javascript", "node_modules")
pytestmark = pytest.mark.skipif(
    not (shutil.which("node") and (MODULES / "@automerge/automerge").exists()),
    reason=f"needs Node.js and `npm install --prefix {MODULES.parent} @automerge/automerge`",
)


def stored_changes(machine):
    """By kind and document id, read as docs/protocol.md describes a record."""
    found = defaultdict(list)
    with contextlib.closing(sqlite3.connect(machine.data / "reflectd.db")) as database:
        # In no causal order, so that the reader must find one by itself.
        for (data,) in database.execute("SELECT data FROM records ORDER BY id"):
            header, change, _ = msgspec.msgpack.decode(data)
            _, kind, _, document, *_ = msgspec.msgpack.decode(header)
            found[Kind(kind), document].append(change)
    return found


def read_in_javascript(stored):
    done = subprocess.run(
        ["node", Path(__file__).with_name("read_documents.cjs")],
        input=json.dumps({f"d{at}": [each.hex() for each in changes] for at, changes in enumerate(stored.values())}),
        env={"PATH": os.environ["PATH"], "NODE_PATH": str(MODULES)},
        stdout=subprocess.PIPE,
        encoding="utf-8",
        check=True,
    )
    return dict(zip(stored, json.loads(done.stdout).values(), strict=True))


def read_in_python(kind, changes):
    if kind in (Kind.LESSON, Kind.POLICY):
        values = crdt.read(changes)
    else:
        values = {key: value for change in changes for key, value in crdt.read_standalone(change).items()}
    return {key: {"hex": value.hex()} if isinstance(value, bytes) else value for key, value in values.items()}


def test_javascript_reads_every_kind_of_document_and_settles_clashes_the_same_way(machines):
    desk, laptop = machines("desk"), machines("laptop")
    titles = {desk: "Use pnpm, never yarn", laptop: "依存関係は pnpm で入れる 📦"}
    lesson = desk.add("Use pnpm, never npm", "--global", "--tag", "node")
    desk.run("forget", desk.add("Deploy on Fridays"), "--yes")
    laptop.pair_with(desk)
    laptop.run("down")
    for machine, decay in ((desk, 0.5), (laptop, 2)):
        machine.run("edit", lesson, "--title", titles[machine])
        machine.run("policy", "set", "decay_per_day", decay)
        machine.run("rate", lesson, "useful", "--session", machine.name)
        if machine is desk:
            desk.run("edit", lesson, "--body", "Le verrou est à pnpm.")
            desk.run("down")
    desk.run("sync")
    shown, policy = desk.json("show", lesson), desk.json("policy")
    desk.run("down")

    stored = stored_changes(desk)
    theirs = read_in_javascript(stored)
    assert {kind for kind, _ in stored} == set(Kind)
    for key, changes in stored.items():
        assert theirs[key]["values"] and not theirs[key]["missing"]
        assert theirs[key]["values"] == read_in_python(key[0], changes)

    their_lesson, their_policy = theirs[Kind.LESSON, bytes.fromhex(lesson)], theirs[Kind.POLICY, SINGLETON]
    assert set(their_lesson["conflicts"]["title"]) == set(titles.values())
    assert (their_lesson["values"]["title"], their_lesson["values"]["body"]) == (shown["title"], shown["body"])
    assert set(their_policy["conflicts"]["decay_per_day"]) == {0.5, 2}
    assert their_policy["values"]["decay_per_day"] == policy["decay_per_day"]
