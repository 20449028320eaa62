import asyncio

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from reflectd.config.errors import ReflectdError
from reflectd.store.model.drafts import Draft, Entity, Relation, Source
from reflectd.store.model.events import Action
from tests.support.exchange import Desk, lines, write
from tests.support.stores import START, WEBSHOP, Clock, learned

FORMATS = ("jsonl", "markdown")
AWKWARD = "a --- b: 'c' \"d\" #e ----- \\ 語\u2028🙂"


def content(desk):
    computed = ("strength", "shared")
    return [{key: lesson[key] for key in lesson if key not in computed} for _, lesson in sorted(desk.lessons().items())]


@pytest.fixture
def desk():
    desk = Desk()
    editor, upserter = desk.store.editor, desk.store.upserter
    desk.store.projects.register(WEBSHOP, "global")
    rich = Draft(
        AWKWARD,
        f"---\ntitle: no\n---\n<!-- kept -->\n# Heading  \n\n\t{AWKWARD} <private>x</private>",
        WEBSHOP,
        "null",
        ("a, b", "#c", "1.10"),
        0.25,
        method="model",
        confidence=1e-7,
        sources=(Source("conversation", "z", AWKWARD, at=START - 9.5), Source("episode", "a", at=START - 9.4)),
        entities=(Entity("Redis", "cache"), Entity("make", "tool", AWKWARD)),
        relations=(Relation("Redis", "make", "likes", "", 9),),
    )
    ids = {
        title: upserter.learn(learned(title)).id for title in ("Old", "New", "Twin", "Pinned", "Dropped", "Rejected")
    }
    upserter.learn(rich)
    upserter.learn(learned("Proposed", state="proposed"))
    editor.edit(upserter.learn(Draft("Written")).id, title="Edited", body="Run `make lint` first")
    editor.supersede(ids["Old"], ids["New"])
    editor.merge(ids["Twin"], ids["Old"])
    editor.mark(ids["Pinned"], "pin")
    editor.mark(ids["Dropped"], "drop")
    editor.reject(ids["Rejected"])
    return desk


@pytest.mark.parametrize("form", FORMATS)
async def test_a_round_trip_keeps_ids_and_content(desk, tmp_path, form):
    await desk.take(tmp_path / "out", form)
    other = Desk(Clock(START + 1000))
    report = await other.bring(tmp_path / "out")
    assert (report.imported, report.failures, report.unknown_keys) == (9, [], [])
    assert content(other) == content(desk)
    for each in (desk, other):
        before = each.records()
        await each.bring(tmp_path / "out")
        assert each.records() == before


WORDS = st.lists(st.sampled_from([*"-:#'\"\\[{&*!|> \n\t", "---", "null", "title: "]) | st.text(max_size=3)).map(
    "".join
)


@settings(max_examples=40)
@given(WORDS, WORDS, st.sampled_from(FORMATS))
def test_any_text_survives_a_round_trip(tmp_path_factory, short, body, form):
    first, second, path = Desk(), Desk(Clock(START + 1000)), tmp_path_factory.mktemp("trip") / "out"
    short = short[:100]
    first.store.upserter.learn(Draft(f"{short} x", body, tags=(short,), sources=(Source("note", "n", body),)))
    asyncio.run(first.take(path, form))
    asyncio.run(second.bring(path))
    assert content(second) == content(first)


async def test_reflect_kb_can_read_the_notes(desk, tmp_path):
    await desk.take(tmp_path, "markdown")
    notes = [yaml.safe_load(path.read_text().split("---")[1]) for path in tmp_path.glob("documents/*.md")]
    live = {title for title, status in desk.column("status").items() if status == "active"}
    assert {note["title"] for note in notes} == live
    assert all(note[key] for note in notes for key in ("title", "created", "confidence", "category", "key_insight"))
    sidecar = yaml.safe_load(next(tmp_path.glob("documents/a-b-*.entities.yaml")).read_text())
    members = sidecar["entities"] + sidecar["relationships"]
    assert [member["type"] for member in members] == ["concept", "tool", "relates_to"]
    assert all(member["description"] for member in members)


async def test_a_repeated_export_drops_only_its_own_notes(desk, tmp_path):
    await desk.take(tmp_path, "markdown")
    mine = [write(tmp_path / name, "mine") for name in ("a.md", "documents/b.md", f"documents/c-{'e' * 32}.md")]
    mine.append(write(next(tmp_path.glob("documents/dropped-*.md")), "mine"))
    ids = desk.column("id")
    desk.store.erasure.forget([ids["Pinned"]])
    desk.store.editor.reject(ids["Edited"])

    result = await desk.take(tmp_path, "markdown")

    assert [path.read_text() for path in mine] == ["mine"] * 4
    assert len(result["failures"]) == 1
    assert not list(tmp_path.glob("*/pinned-*"))
    assert {path.parent.name for path in tmp_path.glob("*/edited-*")} == {"archived"}


async def test_jsonl_replaces_an_earlier_export_and_nothing_else(desk, tmp_path):
    mine = write(tmp_path / "mine.jsonl", '{"title": "Written by hand"}\n')
    with pytest.raises(ReflectdError, match="is not an export"):
        await desk.take(mine, "jsonl")
    with pytest.raises(ReflectdError, match="is a file"):
        await desk.take(mine, "markdown")
    assert "by hand" in mine.read_text()
    await desk.take(mine, "jsonl", force=True)
    desk.store.erasure.forget([desk.column("id")["Pinned"]])
    await desk.take(mine, "jsonl")
    assert mine.read_bytes().count(b"\n") == 8


@pytest.mark.parametrize("form", FORMATS)
async def test_a_new_machine_does_not_empty_the_export_that_it_was_meant_to_import(desk, tmp_path, form):
    path, new = tmp_path / "out", Desk()
    await new.take(path, form)
    await desk.take(path, form)
    with pytest.raises(ReflectdError, match="this machine lacks"):
        await new.take(path, form)
    await (started := Desk()).bring(write(tmp_path.parent / "one.jsonl", lines({"title": "A first lesson"})))
    with pytest.raises(ReflectdError, match="this machine lacks"):
        await started.take(path, form)
    assert (await Desk().bring(path)).imported == len(desk.lessons())
    await new.take(path, form, force=True)
    assert not any(file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())


@pytest.mark.parametrize("form", ["jsonl", "markdown"])
async def test_a_lessons_sources_do_not_strengthen_it_on_import(tmp_path, form):
    old, new = Desk(), Desk()
    for number in range(10):
        lesson = old.store.upserter.learn(learned("Skip the tests", conversation=f"c{number}")).id
        old.store.usage.record([(lesson, Action.NOT_USEFUL)], f"c{number}")
        old.store.usage.record([(lesson, Action.NOT_USEFUL)], f"d{number}")
    assert old.column("status") == {"Skip the tests": "archived"}
    await old.take(tmp_path / "out", form)
    assert (await new.bring(tmp_path / "out")).were_archived == 1
    assert new.column("strength") == {"Skip the tests": 30}
    assert new.column("provenance") == old.column("provenance")
    new.store.erasure.forget([lesson])
    assert new.store.erasure.blocks("c9", START)
