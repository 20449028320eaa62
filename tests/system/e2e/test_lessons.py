import json

from reflectd.daemon.lessons.presentation import PRESENTED_PER_STEP
from tests.support.history import Transcript, repository


def test_a_lesson_has_the_documented_shape(machine):
    app = repository(machine.home / "app", "git@git.example.com:acme/webshop.git")
    lesson = machine.json("add", "Use pnpm", "--body", "npm breaks CI.", "--tag", "js", cwd=app)
    expected = {"title": "Use pnpm", "body": "npm breaks CI.", "project": "webshop", "tags": ["js"], "strength": 30.0}
    assert lesson.items() >= (expected | {"shared": False, "status": "active"}).items()
    assert lesson["provenance"] == {"method": "person", "confidence": None, "sources": []}
    assert lesson["created_at"].endswith("Z")


def test_a_project_is_named_by_name_id_or_directory_and_must_be_clear(machine):
    first = repository(machine.home / "one", "https://git.example.com/acme/api")
    second = repository(machine.home / "two", "https://git.example.com/other/api")
    assert "--project or --global" in machine.run("add", "One", status=1).stderr
    project = machine.json("add", "One", "--project", "one")["project_id"]
    assert [machine.titles("--project", name) for name in ("api", project, first)] == [["One"]] * 3
    machine.add("One", "--project", second)
    assert "names 2 projects" in machine.run("list", "--project", "api", status=1).stderr
    assert "reflectd projects" in machine.run("list", "--project", "nope", status=1).stderr
    machine.run("projects", "merge", first, second)
    assert [(each["name"], each["lessons"]) for each in machine.json("projects")] == [("api", 1)]


def test_verdicts_archive_a_lesson_and_restore_brings_it_back(machine):
    lesson = machine.add("Use pnpm")
    for session in ("a", "a", "b"):
        machine.run("rate", lesson[:6], "not-useful", "--session", session)
    assert (machine.titles(), machine.titles("--all")) == ([], ["Use pnpm"])
    assert machine.json("search", "pnpm")[0]["status"] == "archived"
    assert "Judged not useful twice (-15 each)" in machine.run("show", lesson).stdout
    machine.run("policy", "set", "not_useful_penalty", "1")
    assert machine.json("restore", lesson)["strength"] == 28


def test_an_edit_in_the_editor_shows_in_the_history(machine):
    lesson = machine.add("Use yarn")
    editor = machine.home / "editor"
    editor.write_text('#!/bin/sh\nprintf "Use pnpm\\n\\nIt is faster.\\n" > "$1"\n')
    editor.chmod(0o755)
    edited = machine.json("edit", lesson, EDITOR=str(editor))
    assert (edited["id"], edited["title"], edited["body"]) == (lesson, "Use pnpm", "It is faster.")
    assert "title: Use yarn" in machine.run("show", lesson, "--history").stdout
    assert "--title or --body" in machine.run("edit", lesson, status=1).stderr


def test_search_takes_flags_and_the_table_takes_no_markup(machine):
    machine.add("Never pass --no-verify [bold]ever[/bold]")
    assert "--no-verify [bold]ever[/bold]" in machine.run("search", "--no-verify", "-h").stdout


def test_proposals_wait_for_review(machine):
    for text in ("no, don't touch the lock file", "we use vitest for unit tests"):
        Transcript(machine.home).person(text)
    machine.run("run")
    first, second = machine.json("review")
    assert machine.titles() == []
    assert machine.json("review", "accept", first["id"])["status"] == "active"
    assert machine.json("review", "reject", second["id"])["status"] == "rejected"
    assert (machine.json("review"), machine.titles()) == ([], [first["title"]])


def test_a_failure_is_one_line_on_stderr(machine):
    for arguments in (["show", "ffff"], ["policy", "set", "decay", "2"], ["policy", "set", "base_strength", "-1"]):
        failed = machine.run(*arguments, "--json", status=1)
        assert (failed.stdout, len(failed.stderr.splitlines())) == ("", 1)


def test_an_import_with_another_tools_project_id_does_not_become_global(machine):
    (machine.home / "in.jsonl").write_text('{"title": "Use pnpm", "project_id": "shop-7"}')
    machine.run("import", "in.jsonl")
    assert machine.json("list")[0]["project"] == "shop-7"


def test_a_list_of_many_parts_arrives_whole(machine):
    titles = [f"Lesson number {number}" for number in range(2 * PRESENTED_PER_STEP + 1)]
    (machine.home / "many.jsonl").write_text("".join(json.dumps({"title": title}) + "\n" for title in titles))
    machine.run("import", "many.jsonl")
    assert sorted(machine.titles()) == sorted(titles)
    assert len(machine.run("list").stdout.splitlines()) == 1 + len(titles)


def test_a_mistyped_project_never_stands_for_the_current_repository(machine):
    shop = repository(machine.home / "shop")
    machine.add("Use pnpm", "--project", shop)
    for typo in ("shpo", "no/such", shop / "gone"):
        assert "neither a known project" in machine.run("forget", "--project", typo, "-y", cwd=shop, status=1).stderr
    machine.run("add", "Use yarn", "--project", "shpo", cwd=shop, status=1)
    machine.run("add", "Use yarn", "--project", "", cwd=shop, status=2)
    assert machine.titles() == ["Use pnpm"]


def test_a_deleted_folder_still_names_its_project(machine):
    gone = machine.home / "gone"
    Transcript(machine.home, gone).person("always use pnpm, never npm")
    machine.run("run")
    assert machine.titles("--project", gone) == ["Use pnpm, never npm"]


def test_a_restore_that_todays_verdicts_outweigh_says_so(machine):
    lesson = machine.add("Use pnpm")
    for session in "ab":
        machine.run("rate", lesson, "not-useful", "--session", session)
    assert f"reflectd shared pin {lesson[:8]}" in machine.run("restore", lesson, status=1).stderr
    assert machine.json("shared", "pin", lesson)["status"] == "active"
