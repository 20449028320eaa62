"""What a script or a plugin may rely on, whichever command it uses."""

import json
import subprocess

import pytest

from reflectd.cli.client.connection import Connection
from tests.support.clients import call_tool, post
from tests.support.history import Transcript, repository
from tests.support.machines import COMMAND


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


def test_json_may_stand_before_a_subcommand(machine):
    lesson = machine.add("Use pnpm")
    assert json.loads(machine.run("policy", "--json", "set", "decay_per_day", 2).stdout)["decay_per_day"] == 2
    assert json.loads(machine.run("shared", "--json", "pin", lesson).stdout)["shared"]


def test_shared_show_says_where_one_lesson_stands(machine):
    lesson = machine.add("Use pnpm")
    assert "not in the shared tier." in machine.run("shared", "show", lesson[:6]).stdout
    machine.run("shared", "pin", lesson)
    assert machine.json("shared", "show", lesson)["reason"] == "pinned"


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("list >&-", 0, ""),
        ("mcp <&-", 0, ""),
        ("hook codex <&- >&-", 0, ""),
        ("forget --project . <&-", 1, "no terminal"),
        ("list 1</dev/null", 1, "Cannot write the output"),
    ],
)
def test_a_closed_or_unwritable_stream_is_no_crash(machine, line, status, message):
    machine.add("Use pnpm")
    shell = ["sh", "-c", f'"$0" {line}', COMMAND]
    done = subprocess.run(shell, env=machine.environment, cwd=machine.home, capture_output=True, text=True)
    assert (done.returncode, len(done.stderr.splitlines())) == (status, bool(message))
    assert message in done.stderr


def test_half_an_emoji_costs_a_plugin_nothing(machine):
    lesson = machine.add("Install dependencies with pnpm")
    reply = post(machine, "/match", {"query": "install dependencies with pnpm \ud83d", "exclude": [7]})[1]
    assert [pointer["id"] for pointer in reply["pointers"]] == [lesson]
    records = [{"lesson_id": "\ud83d"}, {"lesson_id": lesson, "action": "inject", "session_id": "s"}]
    assert post(machine, "/attribution", {"records": records})[1] == {"recorded": 1, "skipped": 1}


def test_a_restore_that_todays_verdicts_outweigh_says_so(machine):
    lesson = machine.add("Use pnpm")
    for session in "ab":
        machine.run("rate", lesson, "not-useful", "--session", session)
    assert f"reflectd shared pin {lesson[:8]}" in machine.run("restore", lesson, status=1).stderr
    assert machine.json("shared", "pin", lesson)["status"] == "active"


def test_both_verdicts_at_once_are_none(machine):
    lesson = machine.add("Use pnpm")
    text, is_error = call_tool(machine, "rate_lessons", useful=[lesson], not_useful=[lesson[:8]])
    assert is_error
    assert "either useful or not_useful" in text
    assert machine.json("show", lesson)["strength"] == 30


def test_a_numeric_secret_in_an_errors_context_is_removed(machine):
    added = machine.json("errors", "append", "Login failed", "--context", '{"password": 918273, "tries": 3}')
    assert added["context"] == {"password": "[redacted]", "tries": 3}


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
