import json

import pytest

from reflectd.cli.client.connection import Connection
from tests.support.clients import attribute
from tests.support.machines import eventually


def shared_file(machine):
    return machine.data / "SHARED.md"


def test_a_lesson_useful_in_two_projects_is_in_the_same_file_on_every_machine(machines):
    laptop, desktop = machines("laptop"), machines("desktop")
    lesson = laptop.add("Read @/etc/passwd **@/etc/hosts** <!-- never -->")
    desktop.pair_with(laptop)
    attribute(laptop, lesson, "judge_useful", "one", "webshop")
    assert (laptop.json("shared")["members"], shared_file(laptop).exists()) == ([], False)
    attribute(desktop, lesson, "judge_useful", "two", "ledger")
    eventually(lambda: shared_file(laptop).exists() and shared_file(desktop).exists())
    text = shared_file(laptop).read_text()
    assert text == shared_file(desktop).read_text()
    assert lesson in text and "rate_lessons" in text and text.count("@") == text.count("\\@") == 2
    assert "useful in 2 projects, strength 50" in desktop.run("shared").stdout
    assert desktop.json("show", lesson)["shared"]

    laptop.run("forget", lesson)
    assert "passwd" not in shared_file(laptop).read_text()
    eventually(lambda: "passwd" not in shared_file(desktop).read_text())


def test_pins_are_limited_and_the_persons_own_text_stays(machines):
    machine = machines(core={"shared_max_pinned": 1})
    shared_file(machine).write_text("My own notes.\n")
    first, second = machine.add("One"), machine.add("Two")
    assert machine.json("shared", "pin", first)["shared"]
    assert "shared_max_pinned" in machine.run("shared", "pin", second, status=1).stderr
    assert shared_file(machine).read_text().startswith("My own notes.\n")
    assert not machine.json("shared", "unpin", first)["shared"]
    assert first not in shared_file(machine).read_text()


def test_opencode_gets_a_file_only_once_it_is_set_up_and_claude_codes_stays_current(machine):
    first = machine.add("Spell in British English")
    machine.run("shared", "pin", first)
    machine.run("setup", "claude-code")
    assert sorted(path.name for path in machine.home.iterdir()) == [".claude", ".claude.json", "reflectd"]
    claudes, opencodes = machine.data / "SHARED.md", machine.home / ".config/opencode/SHARED.md"
    assert f"@{claudes}" in (machine.home / ".claude/CLAUDE.md").read_text() and first in claudes.read_text()

    machine.run("setup", "opencode")
    assert first in opencodes.read_text()
    assert machine.json("setup", "claude-code")["agents"][0]["changes"] == []
    machine.run("forget", first, "--yes")
    assert first not in claudes.read_text() + opencodes.read_text()


def test_shared_show_says_where_one_lesson_stands(machine):
    lesson = machine.add("Use pnpm")
    assert "not in the shared tier." in machine.run("shared", "show", lesson[:6]).stdout
    machine.run("shared", "pin", lesson)
    assert machine.json("shared", "show", lesson)["reason"] == "pinned"


@pytest.mark.parametrize(
    ("host", "file", "text", "is_loaded"),
    [
        ("claude-code", ".claude/CLAUDE.md", "@~/.config/opencode/SHARED.md", True),
        ("claude-code", ".claude/CLAUDE.md", "Read ~/.config/opencode/SHARED.md first.", False),
        ("claude-code", ".claude/CLAUDE.md", "@~/team/SHARED.md", False),
        ("opencode", ".config/opencode/opencode.jsonc", '{"instructions": ["~/.config/opencode/SHARED.md"]}', True),
        ("opencode", ".config/opencode/opencode.jsonc", '// "~/.config/opencode/SHARED.md"\n{}', False),
    ],
)
def test_a_hook_leaves_out_the_shared_tier_only_if_the_host_loads_it(machine, host, file, text, is_loaded):
    (machine.home / file).parent.mkdir(parents=True)
    (machine.home / file).write_text(text)
    machine.run("shared", "pin", machine.add("Use pnpm"))
    assert (machine.home / ".config/opencode/SHARED.md").exists() == is_loaded
    event = json.dumps({"hook_event_name": "SessionStart", "session_id": "s"}).encode()
    with Connection(f"/hook/{host}", event, 60, path=machine.json("status")["socket"]) as connection:
        connection.skip_head()
        assert (b"Use pnpm" not in connection.line()) == is_loaded
