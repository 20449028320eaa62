import sys

import pytest

from tests.support.clients import bash, call_tool, hook, opening, post
from tests.support.history import START, Transcript, repository

HERE, OTHER = ("macos", "linux") if sys.platform == "darwin" else ("linux", "macos")
NOWHERE = {"machine": None, "os": None, "path": None}
SNAKE, KEBAB = "Use snake_case file names", "Use kebab-case file names"


@pytest.fixture
def shop(machine):
    repository(shop := machine.home / "shop", "git@example.com:acme/shop.git")
    for package in ("api", "web"):
        (shop / "packages" / package).mkdir(parents=True)
    return shop


def test_a_lesson_replicates_but_is_delivered_only_where_it_holds(machine, machines, shop):
    desk = machines("desk")
    desk.pair_with(machine)
    machine.add("Replace text with gsed", "--global", "--only-os", OTHER, "--stops", "sed")
    machine.add("Replace text with sd", "--global", "--only-os", HERE)
    lesson = machine.add("Replace text with perl", "--global", "--only-machine", "Desk", "--stops", "awk")
    machine.run("sync")
    assert desk.json("show", lesson)["only"] == NOWHERE | {"machine": "Desk"} and len(desk.titles()) == 3
    for each, has_perl in ((machine, False), (desk, True)):
        routes = (
            opening(each, shop),
            hook(each, "UserPromptSubmit", shop, prompt="Replace text with gsed, sd or perl"),
            call_tool(each, "search_lessons", query="replace text")[0],
            str(post(each, "/match", {"query": "Replace text with gsed, sd or perl"})),
        )
        assert {("gsed" in text, "with sd" in text, "perl" in text) for text in routes} == {(False, True, has_perl)}
        assert ("stopped" in hook(each, "PreToolUse", shop, "s2", **bash("sed x; awk y"))) == has_perl
    assert machine.json("edit", lesson, "--only-machine", "")["only"] == NOWHERE
    assert "perl" in opening(machine, shop)


def test_bad_scopes_are_refused_and_scoped_lessons_survive_an_export(machine, machines, shop):
    assert "linux or macos" in machine.run("add", "x", "--global", "--only-os", "beos", status=1).stderr
    assert "not inside" in machine.run("add", "x", "--only-path", "../blog", cwd=shop, status=1).stderr
    assert "There are: laptop" in machine.run("add", "Elsewhere", "--global", "--only-machine", "tablet").stderr
    for path in ("./packages/api/", shop / "packages/web"):
        lesson = machine.json("add", "Lint first", "--only-path", path, cwd=shop)
    assert "has a scope" in machine.run("shared", "pin", lesson["id"], status=1).stderr
    for name in ("out.jsonl", "out/"):
        machine.run("export", f"{machine.home}/{name}")
        (other := machines(name.strip("/"))).run("import", machine.home / name)
        found = sorted(each["only"]["path"] or each["only"]["machine"] for each in other.json("list"))
        assert found == ["packages/api", "packages/web", "tablet"]


@pytest.mark.parametrize(
    ("host", "work"),
    [
        ("claude-code", {"tool_name": "Read", "tool_input": {"file_path": "{}/packages/api/app.py"}}),
        ("claude-code", bash("cd packages && cat api/app.py")),
        ("codex", {"tool_name": "apply_patch", "tool_input": {"command": "*** Update File: packages/api/app.py\n"}}),
        ("opencode", {"tool_name": "edit", "tool_input": {"filePath": "packages/api/app.py"}}),
    ],
)
def test_a_path_scoped_lesson_arrives_when_work_reaches_its_path(machine, shop, host, work):
    machine.add(SNAKE, "--project", shop, "--only-path", "packages/api", "--stops", "npm test")
    assert SNAKE in opening(machine, shop / "packages/api")
    assert opening(machine, shop) == opening(machine, shop / "packages/web") == ""
    assert hook(machine, "PostToolUse", shop, host=host, **bash("ls packages/api-docs packages/web")) == ""
    assert hook(machine, "PreToolUse", shop, host=host, **bash("npm test")) == ""
    work = work | {"tool_input": {key: value.format(shop) for key, value in work["tool_input"].items()}}
    assert f"{SNAKE} (only under packages/api)" in hook(machine, "PostToolUse", shop, host=host, **work)
    assert hook(machine, "PostToolUse", shop, host=host, **work) == ""
    assert "stopped" in hook(machine, "PreToolUse", shop, host=host, **bash("cd packages/api && npm test"))


def test_scopes_come_from_the_persons_words_and_from_a_remedys_path(machine, shop):
    said = ["On macOS, always use gsed, never sed.", "On this machine always use podman.", "Always test on Linux."]
    for number, text in enumerate([*said, "In this package always use vitest."]):
        Transcript(machine.home, shop, at=START + number).person("Hello.").person(text, cwd=f"{shop}/packages/web")
    for program, fix in (("gradle", "JAVA_HOME=/opt/jdk17"), ("pytest", f"PYTHONPATH={shop}/src")):
        error = "ERROR: JAVA_HOME is not set" if program == "gradle" else "ModuleNotFoundError: No module named 'shop'"
        Transcript(machine.home, shop).person("Check it.").command(program, error, 1).command(f"{fix} {program}")
    machine.run("run")
    found = {each["title"].split("=")[0]: tuple(filter(None, each["only"].values())) for each in machine.json("list")}
    assert found == {
        "Use gsed, never sed": ("macos",),
        "Use podman": ("laptop",),
        "Test on Linux": (),
        "Use vitest": ("packages/web",),
        "Run `gradle` with JAVA_HOME": ("laptop",),
        "Run `pytest` with PYTHONPATH": (),
    }


@pytest.mark.parametrize("route", ["transcript", "hook"])
def test_opposite_rules_from_different_packages_wait_for_review(machine, shop, route):
    for number, (package, rule) in enumerate((("api", SNAKE), ("web", KEBAB))):
        directory, text = shop / "packages" / package, f"Always {rule.lower()}."
        if route == "hook":
            hook(machine, "UserPromptSubmit", directory, package, prompt=text)
        else:
            Transcript(machine.home, directory, at=START + 60 * number).person(text)
    machine.run("run")
    machine.run("consolidate")
    [question] = machine.json("review")
    assert machine.titles() == [KEBAB, SNAKE] and sorted(question["packages"]) == ["packages/api", "packages/web"]
    machine.run("review", "reject", question["id"])
    notes = opening(machine, shop / "packages/api")
    assert SNAKE in notes and KEBAB not in notes and machine.json("review") == []


@pytest.mark.parametrize(("decision", "live"), [("accept", [KEBAB]), ("reject", [KEBAB, SNAKE])])
def test_a_rule_that_another_superseded_can_be_seen_and_brought_back(machine, shop, decision, live):
    for number, rule in enumerate((SNAKE, KEBAB)):
        Transcript(machine.home, shop, at=START + 60 * number).person(f"Always {rule.lower()}.")
    machine.run("run")
    [question] = machine.json("review")
    assert (question["review"], question["title"], question["other"]["title"]) == ("superseded", SNAKE, KEBAB)
    assert "was superseded by" in machine.run("review").stdout and machine.json("status")["review"] == 1
    machine.run("review", decision, question["id"])
    machine.run("consolidate")
    assert machine.titles() == live and machine.json("review") == []
