"""docs/limits.md is true, and the real command holds to it."""

import json
import pkgutil
import re
from pathlib import Path

import pytest

from tests.support.exchange import lines, write
from tests.support.history import Transcript
from tests.support.hooks import injected

PAGE = Path(__file__).parents[3] / "docs" / "limits.md"
_UNITS = {"KiB": 1 << 10, "MiB": 1 << 20}
_ROWS = re.findall(r"^\|[^|]+\| ([\d,]+) ?(\w*) \| `([\w.]+)` \|", PAGE.read_text(), re.MULTILINE)
PUBLISHED = {constant: int(number.replace(",", "")) * _UNITS.get(unit, 1) for number, unit, constant in _ROWS}
LIMIT = {constant.rpartition(".MAX_")[2]: value for constant, value in PUBLISHED.items()}


def test_the_published_limits_are_the_real_ones():
    assert len(PUBLISHED) == PAGE.read_text().count("\n| ") - 1
    assert {constant: pkgutil.resolve_name(f"reflectd.{constant}") for constant in PUBLISHED} == PUBLISHED


@pytest.fixture
def daemon(daemons):
    return daemons().start()


def refusal(daemon, *arguments):
    done = daemon.run(*arguments, status=1)
    assert len(done.stdout + done.stderr) < 3000
    return " ".join((done.stdout + done.stderr).split())


def sparse(path, start, size):
    with write(path, start).open("r+b") as file:
        file.truncate(size)
    return path


def test_the_largest_lesson_is_kept_whole(daemon):
    largest = {
        "title": "🦀" * LIMIT["TITLE_CHARS"],
        "body": "🦀" * LIMIT["BODY_CHARS"],
        "tags": [f"{number:03}".ljust(LIMIT["NAME_CHARS"], "🦀") for number in range(LIMIT["TAGS"])],
    }
    daemon.run("import", write(daemon.home / "largest.jsonl", lines(largest)))
    [kept] = daemon.lessons().values()
    assert {key: kept[key] for key in largest} == largest


def test_a_lesson_or_a_search_that_is_too_long(daemon):
    def over(name):
        return "x" * (LIMIT[name] + 1)

    attempts = {
        "TITLE_CHARS": ["add", "--global", over("TITLE_CHARS")],
        "BODY_CHARS": ["add", "--global", "Title", "--body", over("BODY_CHARS")],
        "NAME_CHARS": ["add", "--global", "Title", "--tag", over("NAME_CHARS")],
        "TAGS": ["add", "--global", "Title", *(f"--tag=t{number}" for number in range(LIMIT["TAGS"] + 1))],
        "QUERY_CHARS": ["search", over("QUERY_CHARS")],
    }
    for name, arguments in attempts.items():
        assert f"the limit is {LIMIT[name]:,}" in refusal(daemon, *arguments)
    assert daemon.lessons() == {}


def test_an_import_names_each_limit_and_takes_the_rest(daemon):
    folder, depth = daemon.home / "notes", LIMIT["DEPTH"] + 1
    entities = [{"name": f"tool{number}", "type": "tool"} for number in range(LIMIT["ENTITIES"] + 1)]
    quoted = {"title": "Kept", "provenance": {"sources": [{"type": "note", "id": "n", "quote": "word " * 1000}]}}
    write(folder / "some.jsonl", lines({"title": "Crowded", "entities": entities}, quoted))
    write(folder / "deep.md", f"---\ntitle: Deep\nkey: {'[' * depth}{']' * depth}\n---\n")
    write(folder / "wide.md", f"---\ntitle: Wide\na: &a [{'1,' * 200}]\nb: [{'*a,' * (LIMIT['VALUES'] // 200)}]\n---\n")
    sparse(folder / "long.md", "# Long", LIMIT["NOTE_BYTES"] + 1)
    sparse(folder / "long.jsonl", "{", LIMIT["JSON_BYTES"] + 1)
    failures = daemon.json("import", folder, status=1)["failures"]
    named = {
        "some.jsonl": f"the limit is {LIMIT['ENTITIES']}",
        "deep.md": str(LIMIT["DEPTH"]),
        "wide.md": f"{LIMIT['VALUES']:,}",
        "long.md": f"the limit is {LIMIT['NOTE_BYTES'] >> 20} MiB",
        "long.jsonl": f"the limit is {LIMIT['JSON_BYTES'] >> 20} MiB",
    }
    for file, words in named.items():
        assert any(words in failure.partition(file)[2] for failure in failures), (file, failures)
    [kept] = daemon.lessons().values()
    assert len(kept["provenance"]["sources"][0]["quote"]) == LIMIT["QUOTE_CHARS"]


def test_history_that_is_too_large(daemon):
    transcript = Transcript(daemon.home).person("Hello.").agent("x" * LIMIT["LINE_BYTES"])
    transcript.person("From now on always deploy with zanzibarctl.")
    report = daemon.json("run")
    assert (report["skipped_lines"], len(daemon.lessons())) == (1, 1)
    export = sparse(daemon.home / "export.json", '{\n  "info": {\n', LIMIT["DOCUMENT_BYTES"] + 1)
    assert f"{LIMIT['DOCUMENT_BYTES'] >> 20} MiB" in refusal(daemon, "run", export)


def test_what_an_agent_sends(daemon):
    daemon.write("Use pnpm")
    assert injected(daemon, "claude-code", "UserPromptSubmit", prompt="pnpm " * (LIMIT["REQUEST_BYTES"] // 5)) == ""
    call = {"name": "add_lesson", "arguments": {"title": "Title", "body": "x" * LIMIT["REQUEST_BYTES"]}}
    done = daemon.run("mcp", stdin=json.dumps({"id": 1, "method": "tools/call", "params": call}))
    result = json.loads(done.stdout)["result"]
    assert result["isError"] and f"limit of {LIMIT['REQUEST_BYTES'] >> 20} MiB" in result["content"][0]["text"]


def test_a_settings_file_that_is_too_large(machine):
    sparse(machine.data / "reflectd.toml", "", LIMIT["SETTINGS_BYTES"] + 1)
    assert f"limit of {LIMIT['SETTINGS_BYTES'] >> 10} KiB" in refusal(machine, "list")
