from tests.support.exchange import lines, write
from tests.support.history import Transcript


def test_lessons_travel_by_file_and_a_repeat_changes_nothing(machines, tmp_path):
    first, second = machines("first"), machines("second")
    source = write(tmp_path / "in.jsonl", lines({"title": "A", "project": "webshop"}, {"body": "b"}, {"title": "B"}))

    done = first.run("import", source, status=1)
    assert "Imported 2 lessons" in done.stdout
    assert f"{source}, line 2: The lesson has no `title`" in done.stderr
    digest = first.json("status")["digest"]
    assert first.json("import", source, status=1)["known"] == 2
    assert first.json("status")["digest"] == digest

    first.run("export", "notes", "--format", "markdown", cwd=tmp_path)
    second.run("import", tmp_path / "notes")
    here, there = ({(each["id"], each["project"]) for each in machine.json("list")} for machine in (first, second))
    assert here == there


def test_run_reads_memories_in_their_usual_place_and_by_path(machine, tmp_path):
    folder = Transcript(machine.home).person("hello").path.parent / "memory"
    write(folder / "MEMORY.md", "- Tests need Redis")
    write(tmp_path / "kept" / "MEMORY.md", "- Deploy from main")
    assert machine.json("run")["learned"] == 1
    assert "Deploy from main" in machine.run("run", tmp_path / "kept").stdout
    assert machine.titles() == ["Deploy from main", "Tests need Redis"]


def test_an_unset_variable_does_not_import_into_every_project(machine):
    (machine.home / "notes.jsonl").write_text('{"title": "Use pnpm"}')
    assert "it is empty" in machine.run("import", "notes.jsonl", "--project", "", status=2).stderr
