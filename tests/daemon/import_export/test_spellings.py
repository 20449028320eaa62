"""Files as people save them give the same lesson, or a message with the file, the line and the cause."""

import json

import pytest

from reflectd.daemon.import_export import folders
from reflectd.daemon.import_export.entries import Batch
from tests.support.exchange import Desk, lines, write

TITLE = "Café: don’t cache #12"
NOTE = f'---\ntitle: "{TITLE}"\ntags: [web, "3.10"]\ncreated: 2026-03-24\n---\n\nOne.\nTwo.\n'
LESSON = {"title": TITLE, "tags": ["web", "3.10"], "created_at": "2026-03-24", "body": "One.\nTwo."}


async def assert_reads_the_lesson(path):
    desk = Desk()
    assert (await desk.bring(path)).failures == []
    (lesson,) = desk.lessons().values()
    assert {key: lesson[key] for key in LESSON} == LESSON | {"created_at": "2026-03-24T00:00:00Z"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
async def test_any_encoding_and_line_end_gives_the_same_lesson(tmp_path, encoding, ending):
    for name, text in {"a.md": NOTE, "a.jsonl": lines(LESSON)}.items():
        await assert_reads_the_lesson(write(tmp_path / name, text.replace("\n", ending).encode(encoding)))


def test_each_file_that_is_not_utf8_is_noted_with_its_encoding(tmp_path):
    write(tmp_path / "ascii.md", "# Plain")
    write(tmp_path / "marked.md", "# Größe".encode("utf-8-sig"))
    wide = write(tmp_path / "wide.md", "规则: run the tests".encode("utf-16-le"))
    sidecar = write(tmp_path / "wide.entities.yaml", "entities: [Café]".encode("cp1252"))
    batch = Batch()
    for path in folders.list_files(tmp_path, batch):
        folders.read_file(path, tmp_path, 0, batch)
    assert batch.encodings == {wide: "UTF-16-LE", sidecar: "Windows-1252"}


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
async def test_short_notes_that_statistical_detectors_misread_keep_their_letters(tmp_path, encoding):
    titles, desk = {"Café", "Costs £5 or €6 ± 1", "Configuração e ações", "Smørrebrød på øen"}, Desk()
    for number, title in enumerate(titles):
        write(tmp_path / f"{number}.md", f"# {title}\n".encode(encoding))
    await desk.bring(tmp_path)
    assert set(desk.lessons()) == titles


@pytest.mark.parametrize(
    ("usual", "other"),
    [
        (f'"{TITLE}"', TITLE),
        ("title:", "TITLE :"),
        ("title: ", "title:\xa0"),
        ("One.", "\x1b[32mOne.\x1b[0m"),
        ("created: 2026-03-24", "Created At: 24 March 2026"),
        ('[web, "3.10"]', "web, 3.10"),
        ('[web, "3.10"]', "#web #3.10"),
        (' [web, "3.10"]', "\n\t- web\n\t- 3.10"),
        ("---\ntitle", "\n<!-- copied\nhere -->\n--- \ntitle"),
        ("\n\nOne.", f"\n# {TITLE}\nOne."),
        ("tags: [web", "x: &w web\ntags: [*w"),
    ],
)
async def test_other_spellings_of_front_matter_give_the_same_lesson(tmp_path, usual, other):
    await assert_reads_the_lesson(write(tmp_path / "a.md", NOTE.replace(usual, other)))


@pytest.mark.parametrize(
    "text",
    [
        json.dumps([LESSON]),
        json.dumps([LESSON], indent=2),
        json.dumps(LESSON, indent=2),
        json.dumps({"lessons": [LESSON]}),
        f"```json\n// mine\n{json.dumps(LESSON)}\n```\n",
        lines(LESSON | {"title": f"\x1b[32m{TITLE}\x1b[0m"}),
        f"\n\n  {json.dumps(LESSON)},\n\n",
        lines({"Title": TITLE, "TAGS": "web; 3.10", "createdAt": 1774310400, "Body": "One.\r\nTwo."}),
    ],
)
async def test_other_layouts_of_json_give_the_same_lesson(tmp_path, text):
    await assert_reads_the_lesson(write(tmp_path / "a.jsonl", text))


@pytest.mark.parametrize(
    ("text", "title", "body"),
    [
        ("# Pin Node\n\nIn .nvmrc.", "Pin Node", "In .nvmrc."),
        ("#\xa0Pin\xa0Node\n\nIn .nvmrc.", "Pin Node", "In .nvmrc."),
        ("Pin Node\n===\nIn .nvmrc.", "Pin Node", "In .nvmrc."),
        ("Pin Node\n\nIn .nvmrc.", "Pin Node", "In .nvmrc."),
        ("## Problem\n\nNode drifts.", "Node drifts.", "## Problem\n\nNode drifts."),
        ("---\n---\n# Pin Node\nAsk <private>Ann</private>", "Pin Node", "Ask"),
        ("---\ntitle: No\n---\n", "No", ""),
        ("---\ntitle: [WIP] `a`: b\n---\n", "[WIP] `a`: b", ""),
    ],
)
async def test_a_title_is_found_wherever_it_stands(tmp_path, text, title, body):
    desk = Desk()
    await desk.bring(write(tmp_path / "a.md", text))
    assert desk.column("body") == {title: body}


ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("---\ntitle: A\ncreated: 03/04/2026\n---\n", "line 3: The date '03/04/2026' is ambiguous"),
        ("---\ntitle: A\n", "line 1: The front matter that starts here never ends"),
        ("---\ntitle: A\ntags: [a\n---\n", "in what starts on line 3"),
        ("---\ntitle: A\nTitle: B\n---\n", "line 3: The key 'Title' is given twice"),
        ("---\ntitle: A\nconfidence: sure\n---\n", "line 3: `confidence` is 'sure'"),
        ("---\ntitle: A\nx: !!python/name:os.getcwd\n---\n", "line 3: This is not valid YAML"),
        (f"---\n{ALIAS_BOMB}---\n", "20,000 values"),
        (f"---\nx: {'[' * 30}{']' * 30}\n---\n", "line 2: The YAML is over the limit"),
        ("# A\nПривет мир".encode("cp1251"), "line 2: This is not text in UTF-8"),
        ("# é\n\n".encode() + b"\xe9", "line 3: This is not text in UTF-8"),
        ("# A\nB\0" + "c" * 50, "line 2: This holds a NUL byte"),
        ("# A\n" + "word " * 20_000, "the limit is 64,000"),
        ("x" * (2 << 20), "the limit is 1 MiB"),
        ("", "neither a title nor any text"),
    ],
    ids=lambda value: repr(value[:30]),
)
async def test_a_bad_note_is_named_and_stops_no_other(tmp_path, content, message):
    bad, desk = write(tmp_path / "bad.md", content), Desk()
    write(tmp_path / "good.md", "# Good")
    (failure,) = (await desk.bring(tmp_path)).failures
    assert failure.startswith(str(bad))
    assert message in failure
    assert list(desk.lessons()) == ["Good"]


async def test_each_bad_line_is_named_and_stops_no_other(tmp_path):
    rows = {
        b'{"title": "First \xc3\xa9"}': None,
        b'{"title": "cut", "tags": [': "not valid JSON",
        b'{"body": "b"}': "no `title`",
        b"words": "not valid JSON",
        b"7": "not a JSON object",
        b'{"title": "x", "importance": 7}': "`importance` is '7'",
        b'{"title": "x", "importance": NaN}': "`importance` is 'NaN'",
        b'{"title": "x", "status": "gone"}': "`status` is 'gone'",
        b'{"title": "caf\xe9"}': "not text in UTF-8",
        b'{"title": "x", "a": ' + b"[" * 1_000_000: "nested too deeply",
        b'{"title": "Last", "bodyy": "b"}': None,
    }
    path, desk = write(tmp_path / "a.jsonl", b"\n".join(rows)), Desk()
    report = await desk.bring(path)
    faults = [(line, cause) for line, cause in enumerate(rows.values(), 1) if cause]
    for failure, (line, cause) in zip(report.failures, faults, strict=True):
        assert failure.startswith(f"{path}, line {line}: ")
        assert cause in failure
    assert set(desk.lessons()) == {"First é", "Last"}
    assert report.unknown_keys == ["bodyy"]


async def test_a_broken_item_of_an_array_costs_only_itself(tmp_path):
    text = json.dumps([{"title": title, "tags": ["t"]} for title in "ABC"], indent=2).replace('"B"', "B")
    desk = Desk()
    (failure,) = (await desk.bring(write(tmp_path / "a.json", text))).failures
    assert "line 9" in failure
    assert set(desk.lessons()) == {"A", "C"}


@pytest.mark.parametrize(("usual", "other"), [(" ", "\xa0"), (" ", "\t"), ("- ", "• ")])
async def test_a_memory_index_has_the_same_facts_with_other_spaces_and_bullets(tmp_path, usual, other):
    text = "## Build\n- Run make\n- Set TZ\n- Tests: see [a](a.md)\n## User profile\n- Is a nurse\n"
    desk = Desk()
    await desk.bring(write(tmp_path / "MEMORY.md", text.replace(usual, other)))
    assert desk.column("status") == {"Run make": "active", "Set TZ": "active", "Is a nurse": "proposed"}


async def test_a_sidecar_is_read_inside_a_code_fence(tmp_path):
    write(tmp_path / "a.entities.yaml", "```yaml\nentities:\n- name: Flyway\n```\n")
    desk = Desk()
    assert (await desk.bring(write(tmp_path / "a.md", "# A"))).failures == []
    assert [entity["name"] for entity in desk.column("entities")["A"]] == ["Flyway"]
