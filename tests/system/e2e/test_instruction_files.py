"""Lessons beside AGENTS.md and its kin."""

import pytest

from tests.support.clients import call_tool
from tests.support.history import repository
from tests.support.hooks import injected

PNPM = "Use pnpm, never npm"


@pytest.fixture
def shop(machine):
    return repository(machine.home / "shop", "git@example.com:acme/shop.git")


def told(machine, shop, host="claude-code", counter=iter(range(1000))):  # noqa: B008
    options = {
        "cwd": str(shop),
        "session_id": f"s{next(counter)}",
        "environment": {"REFLECT_MATCH_TIMEOUT_MS": "20000"},
    }
    return injected(machine, host, "SessionStart", **options) + injected(
        machine, host, "UserPromptSubmit", prompt="pnpm or npm", **options
    )


def test_what_a_host_loads_is_not_repeated_to_it_but_is_to_another(machine, shop):
    machine.add(PNPM, "--project", shop)
    (shop / "CLAUDE.md").write_text("# Notes\n\n@docs/rules.md\n")
    (shop / "docs").mkdir()
    (shop / "docs/rules.md").write_bytes("\ufeff## Tools\r\n- Always use **pnpm**, not npm.\r\n".encode())
    assert (PNPM in told(machine, shop), PNPM in told(machine, shop, "codex")) == (False, True)
    (shop / "docs/rules.md").unlink()
    assert PNPM in told(machine, shop)


def test_a_lesson_is_not_injected_once_its_patch_is_approved(machine, shop):
    lesson = machine.add(PNPM, "--project", shop)
    machine.run("patch", "approve", machine.json("patch", "propose", lesson, cwd=shop)["id"])
    assert told(machine, shop, "codex") == ""


def test_one_that_contradicts_them_is_withheld_until_it_is_accepted(machine, shop):
    (shop / "AGENTS.md").write_text("# Agents\n\n- Keep functions short.\n- Use npm for all packages.\n")
    call_tool(machine, "add_lesson", directory=shop, title=PNPM, body="")
    assert told(machine, shop) == told(machine, shop, "codex") == ""
    [question] = machine.json("review")
    assert (question["status"], question["review"], question["line"]["line"]) == ("active", "instruction_file", 4)
    assert "AGENTS.md:4  Use npm for all packages." in machine.run("review").stdout
    assert "since it contradicts" in machine.call("lessons/show", lesson=question["id"])["held"]
    machine.run("review", "accept", question["id"])
    assert (machine.json("review"), PNPM in told(machine, shop)) == ([], True)


def test_no_patch_passes_with_it_even_if_the_file_changes_later(machine, shop):
    lesson = machine.add(PNPM, "--project", shop)
    (shop / "AGENTS.md").write_text("# Agents\n")
    patch = machine.json("patch", "propose", lesson, cwd=shop)["id"]
    (shop / "CLAUDE.local.md").write_text("Never use pnpm.\n")
    machine.run("patch", "approve", patch, status=1)
    assert "contradicts line 1 of CLAUDE.local.md" in machine.run("patch", "show", patch).stdout
    assert "pnpm" not in (shop / "AGENTS.md").read_text()


def test_an_imported_file_belongs_to_its_repository(machine, shop):
    (shop / "AGENTS.md").write_text(f"- {PNPM}\n")
    machine.run("import", shop / "AGENTS.md")
    assert [each["project"] for each in machine.json("list")] == ["shop"]
