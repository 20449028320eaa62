import asyncio

import pytest

from reflectd.config.errors import ReflectdError
from tests.support.exchange import Desk, lines, write
from tests.support.history import Transcript, repository


def note(title, body="", **keys):
    return f"---\ntitle: {title}\n" + "".join(f"{key}: {value}\n" for key, value in keys.items()) + f"---\n{body}\n"


@pytest.fixture
def knowledge(tmp_path):
    files = {
        "README.md": "# About this folder",
        "documents/a-old.md": note("Old", superseded_by="lrn-new"),
        "documents/b-new.md": note("New", id="lrn-new", scope="universal", forget_after="null", superseded_by=""),
        "documents/b-new.entities.yaml": "entities:\n- name: Redis\nrelationships:\n",
        "documents/orphan.md": note("Orphan", superseded_by="elsewhere"),
        "documents/dated.md": note("Dated", "<!-- archived: 2026-05-15T00:00:00 -->\nText", scope="webshop"),
        "documents/dated.entities.yaml": "",
        "documents/held.md": note("Quarantined", quarantine="true"),
        "documents/expired.md": note("Expired", forget_after="2020-01-01T00:00:00"),
        "documents/lasting.md": note("Lasting", forget_after="2099-01-01"),
        "documents/memories/webshop/copy.md": note("Copy"),
        "documents/episodes/session.md": note("Episode"),
        "nano_graphrag_cache/chunk.md": note("Cache"),
        "shards/ledger/documents/a.md": note("Sharded", scope="project"),
        "shards/ledger/branches/feat__x/documents/a.md": note("Branched"),
        "archived/a.md": note("Deleted"),
        "archived/b-new.md": note("New"),
    }
    for name, text in files.items():
        write(tmp_path / "archived" / "kb" / name, text)
    return tmp_path / "archived" / "kb"


async def test_a_reflect_kb_folder_is_read_by_its_rules(knowledge):
    desk = Desk()
    report = await desk.bring(knowledge)
    assert (report.imported, report.not_live, report.failures) == (10, 5, [])
    assert desk.column("status") == {
        **dict.fromkeys(["New", "Dated", "Lasting", "Sharded", "Branched"], "active"),
        **dict.fromkeys(["Orphan", "Quarantined", "Expired", "Deleted"], "rejected"),
        "Old": "superseded",
    }
    projects = {title: project for title, project in desk.column("project").items() if project}
    assert projects == {"Dated": "webshop", "Sharded": "ledger", "Branched": "ledger"}
    lessons = desk.lessons()
    assert lessons["Old"]["superseded_by"] == lessons["New"]["id"]
    assert lessons["Branched"]["tags"] == ["branch:feat/x"]
    assert (lessons["Dated"]["body"], lessons["Dated"]["created_at"]) == ("Text", "2026-05-15T00:00:00Z")


@pytest.mark.parametrize(
    "files",
    [
        {"all.jsonl": lines({"title": "One"}, {"title": "Two"}, {"title": "Three"})},
        {f"{title}.md": note(title) for title in ("One", "Two", "Three")},
    ],
)
async def test_lessons_with_only_a_title_all_become_active(tmp_path, files):
    for name, text in files.items():
        write(tmp_path / name, text)
    desk = Desk()
    await desk.bring(tmp_path)
    assert desk.column("status") == dict.fromkeys(["One", "Two", "Three"], "active")


async def test_importing_again_changes_nothing_and_undoes_nothing(knowledge):
    desk = Desk()
    await desk.bring(knowledge)
    ids, editor = desk.column("id"), desk.store.editor
    editor.edit(ids["Dated"], title="Reworded", project="")
    editor.reject(ids["Lasting"])
    editor.restore(ids["Old"])
    editor.restore(ids["Expired"])
    desk.store.erasure.forget([ids["Sharded"]])
    desk.store.projects.register("c" * 16, "ledger")
    before = desk.records()

    report = await desk.bring(knowledge)

    assert desk.records() == before
    assert (report.imported, report.forgotten, report.differing) == (0, 1, 1)


async def test_every_key_that_says_something_reaches_the_lesson(tmp_path):
    keys = {
        "key_insight": "Close the pool",
        "symptoms": "\n- error: too many clients\n- already said",
        "fix": "Use a fixture",
        "confidence": "MED",
        "learning_type": "bug-fix",
        "language": "python",
        "entities": "[Pool, Postgres]",
        "causal_relations": "[{source: Pool, target: Hang, type: causes}]",
        "provenance": "{ingested_at: 2026-01-02T03:04:05}",
    }
    write(tmp_path / "a.md", note("Leak", "It is already said.", **keys))
    sidecar = "entities: [{name: postgres, type: Technology, description: DB}]\nrelationships:\n"
    sidecar += "- {source: A, target: B, strength: 9}\n- {source: A, target: C, tvalid_end: 2026-01-01}\n"
    write(tmp_path / "a.md.entities.yaml", sidecar)
    desk = Desk()
    await desk.bring(tmp_path)
    lesson = desk.lessons()["Leak"]
    assert lesson["body"].split("\n\n") == [
        "Close the pool",
        "Symptom: error: too many clients",
        "Fix: Use a fixture",
        "It is already said.",
    ]
    assert (lesson["category"], lesson["tags"], lesson["created_at"]) == ("bug-fix", ["python"], "2026-01-02T03:04:05Z")
    assert lesson["provenance"]["confidence"] == 0.6
    assert [(each["name"], each["type"]) for each in lesson["entities"]] == [
        ("Pool", "concept"),
        ("postgres", "technology"),
    ]
    assert [(each["target"], each["type"], each["strength"]) for each in lesson["relations"]] == [
        ("Hang", "causes", 5),
        ("B", "relates_to", 9),
    ]


async def test_a_mended_sidecar_is_added_by_the_next_import(tmp_path):
    desk = Desk()
    write(tmp_path / "a.md", note("A"))
    sidecar = write(tmp_path / "a.entities.yaml", "entities:\n- type: tool\n")
    (failure,) = (await desk.bring(tmp_path)).failures
    assert failure.startswith(f"{sidecar}, line 2")
    assert desk.column("entities") == {"A": []}
    write(sidecar, "entities:\n- name: make\n")
    await desk.bring(tmp_path)
    assert desk.column("entities")["A"][0]["name"] == "make"


async def test_solutions_and_memories_belong_to_their_repository(tmp_path):
    checkout, desk = repository(tmp_path / "shop", "git@example.com:dev/webshop.git"), Desk()
    write(checkout / "docs/solutions/build-errors/a.md", note("Solved"))
    folder = Transcript(tmp_path, checkout).person("hello").path.parent
    write(folder / "memory/a.md", "---\nname: a\ndescription: Remembered\ntype: feedback\n---\nText")
    await desk.bring(checkout / "docs")
    assert (await desk.bring(folder)).failures == []
    assert desk.column("project") == {"Solved": "webshop", "Remembered": "webshop"}
    assert desk.column("category")["Solved"] == "build-errors"


async def test_only_an_id_of_reflectds_is_kept_and_only_once(tmp_path):
    own, desk = "d" * 32, Desk()
    rows = [{"title": "Own", "id": own}, {"title": "Foreign", "id": 7}, {"title": "Copied", "id": own}]
    (failure,) = (await desk.bring(write(tmp_path / "a.jsonl", lines(*rows)))).failures
    assert "line 3: Another lesson" in failure
    assert desk.column("project") == {"Own": None, "Foreign": None}
    assert desk.column("id")["Own"] == own
    assert len(desk.column("id")["Foreign"]) == 32


async def test_lessons_that_supersede_each_other_are_both_kept(tmp_path):
    rows = [{"title": "A", "id": "a", "superseded_by": "b"}, {"title": "B", "id": "b", "superseded_by": "a"}]
    desk, path = Desk(), write(tmp_path / "a.jsonl", lines(*rows))
    await desk.bring(path)
    before = desk.records()
    await desk.bring(path)
    assert desk.column("status") == {"A": "superseded", "B": "rejected"}
    assert desk.records() == before


async def test_a_stopped_import_goes_on_when_it_is_repeated(tmp_path):
    path, desk = write(tmp_path / "a.jsonl", lines(*({"title": f"Lesson {n}"} for n in range(20)))), Desk()
    task = asyncio.create_task(desk.bring(path, lambda done, total: done == 5 and task.cancel()))
    with pytest.raises(asyncio.CancelledError):
        await task
    report = await desk.bring(path)
    assert (report.known, report.imported) == (5, 15)


async def test_a_path_without_lessons_is_a_failure(tmp_path):
    table = write(tmp_path / "a.csv", "title\nA\n")
    with pytest.raises(ReflectdError, match="Found no Markdown notes"):
        await Desk().bring(tmp_path)
    assert "neither Markdown nor JSON" in (await Desk().bring(table)).failures[0]


@pytest.mark.parametrize("start", ["0" * 28, "5f3c9a17e2b84d60a1c7f09b3e5d"])
async def test_serial_numbers_of_another_program_make_no_family(tmp_path, start):
    rows = [{"id": f"{start}{n:04}", "title": f"Lesson {n}"} for n in range(40)]
    rows[3]["superseded_by"] = rows[4]["id"]
    desk, path = Desk(), write(tmp_path / "a.jsonl", lines(*rows))
    assert (await desk.bring(path)).imported == 40
    assert desk.column("superseded_by")["Lesson 3"] == desk.column("id")["Lesson 4"]
    assert len(desk.store.erasure.forget([desk.column("id")["Lesson 7"]])) == 1
    again, alone = await desk.bring(path), await desk.bring(write(tmp_path / "b.jsonl", lines(rows[8])))
    assert (again.imported, again.known, again.forgotten, alone.known, len(desk.lessons())) == (0, 39, 1, 1, 39)


async def test_a_lesson_too_large_to_store_costs_only_its_own_line(tmp_path):
    entities = [{"name": f"{n}" + "𝔵" * 190, "type": "𝔵" * 200, "description": "𝔵" * 400} for n in range(200)]
    relations = [{"source": f"{n}" + "𝔵" * 190, "target": "𝔶" * 200, "description": "𝔵" * 400} for n in range(200)]
    rows = [{"title": "Before"}, {"title": "Huge", "entities": entities, "relations": relations}, {"title": "After"}]
    desk = Desk()
    (failure,) = (await desk.bring(write(tmp_path / "a.jsonl", lines(*rows)))).failures
    assert "line 2" in failure and "the limit is 1 MiB" in failure
    assert set(desk.lessons()) == {"Before", "After"}


async def test_thousands_of_sources_write_no_more_records_than_one(tmp_path):
    sources = [{"type": "conversation", "id": f"c{n}"} for n in range(8000)]
    desk = Desk()
    await desk.bring(write(tmp_path / "a.jsonl", lines({"title": "Often", "provenance": {"sources": sources}})))
    assert len(desk.records()) == 2
