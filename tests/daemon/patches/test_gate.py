import asyncio
import fcntl
import sys
from pathlib import Path

import pytest

from reflectd.config.errors import ReflectdError
from reflectd.config.settings import ProjectReflection, Reflection
from reflectd.daemon.patches import working_tree
from reflectd.daemon.patches.changes import Change
from reflectd.daemon.patches.checkout import Checkout
from reflectd.daemon.patches.gate import Gate
from reflectd.daemon.patches.instruction_block import with_entries
from tests.support.history import git
from tests.support.machines import eventually
from tests.support.patches import RULES, repository, shell, tree

TESTS = {
    "AGENTS.md": RULES,
    ".gitignore": b".venv\n",
    "checks/test_rules.py": b"def test_rules():\n    assert 'pnpm' in open('AGENTS.md').read()\n",
    "other/test_broken.py": b"def test_broken():\n    assert False\n",
}


async def test_gate_paths_run_under_the_projects_python_with_the_patch_applied(shops):
    shop = shops(TESTS, gate_paths=("checks",))
    python = shop.root / ".venv" / "bin" / "python"
    python.parent.mkdir(parents=True)
    (shop.root / ".venv" / "pyvenv.cfg").touch()
    python.write_text(
        f'#!/bin/sh\necho "the project\'s Python"\nPYTEST_DISABLE_PLUGIN_AUTOLOAD=1 exec {sys.executable} "$@"\n'
    )
    python.chmod(0o755)

    passing = await shop.propose(shop.lesson("Use pnpm"))
    failing = await shop.propose(shop.lesson("Use yarn"))

    assert passing["state"] == "ready" and passing["gate"]["command"] == f"{python} -m pytest checks"
    assert "the project's Python" in passing["gate"]["output"] and "1 passed" in passing["gate"]["output"]
    assert failing["state"] == "gate_failed" and "1 failed" in failing["gate"]["output"]
    assert {"GATE_FAILED.txt"} == {name for name in tree(Path(failing["workspace"])) if name.endswith(".txt")}


async def test_the_gate_sees_uncommitted_untracked_ignored_and_nested_files(shops):
    script = "grep edited README.md && test -x new.sh -a -f built/out -a -f vendor/lib/README.md -a ! -e old"
    shop = shops({"old": b"", ".gitignore": b"built\n"}, gate_command=shell(script))
    (shop.root / "README.md").write_text("edited")
    (shop.root / "old").unlink()
    (shop.root / "new.sh").touch(0o755)
    (shop.root / "built").mkdir()
    (shop.root / "built" / "out").touch()
    repository(shop.root / "vendor" / "lib")

    assert (await shop.propose(shop.lesson()))["gate"]["passed"]


@pytest.mark.parametrize("kind", ["worktree", "shallow", "unborn"])
async def test_the_gate_runs_in_every_kind_of_checkout(shops, kind):
    shop = shops(gate_command=shell("git status --short | grep AGENTS.md"))
    other = shop.directory / "a second one"
    if kind == "worktree":
        git(shop.root, "worktree", "add", "--detach", other)
    elif kind == "shallow":
        git(shop.root, "commit", "--allow-empty", "-m", "More")
        git(shop.root, "clone", "--depth=1", shop.root.as_uri(), other)
    else:
        git(shop.root, "init", other)
    before = tree(shop.root), tree(other)

    patch = await shop.propose(shop.lesson(), project=str(other))

    assert (patch["state"], patch["checkout"]) == ("ready", str(other))
    assert (tree(shop.root), tree(other)) == before


@pytest.mark.parametrize(
    "body",
    [
        "Connect to postgres://app:hunter2hunter2@db.example.com/shop",
        "Run it with API_TOKEN=ghp_" + "a1B2c3" * 6,
        "Log in with --password <yours>, or set PASSWORD=<yours>",
        "Use https://user:$TOKEN@example.com and https://user:<token>@example.com",
    ],
)
async def test_a_placeholder_or_a_redacted_secret_is_no_secret(shop, body):
    await shop.merged("Reaching the database", body)
    assert "hunter2" not in shop.agents.read_text() and "a1B2c3" not in shop.agents.read_text()


async def test_ignored_files_beyond_the_limit_are_left_out_and_named(shops, monkeypatch):
    monkeypatch.setattr(working_tree, "MAX_IGNORED_BYTES", 10)
    shop = shops({".gitignore": b"huge\n"}, gate_command=shell("test ! -e huge"))
    (shop.root / "huge").write_bytes(bytes(11))
    gate = (await shop.propose(shop.lesson()))["gate"]
    assert gate["passed"] and "too large to copy for the gate: huge" in gate["output"]


async def test_the_time_limit_ends_the_gate_and_what_it_started(shop):
    lock = shop.directory / "lock"
    holder = f"import fcntl, time; f = open({str(lock)!r}, 'a'); fcntl.flock(f, fcntl.LOCK_EX); time.sleep(600)"
    shop.start(gate_command=("sh", "-c", '"$0" -c "$1" & wait', sys.executable, holder), timeout_s=1)

    patch = await shop.propose(shop.lesson())

    assert patch["state"] == "gate_failed" and "time limit of 1 s" in patch["gate"]["output"]
    with lock.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)  # waits for as long as the grandchild lives


async def test_a_missing_program_fails_the_gate_by_name(shops):
    shop = shops(gate_command=("no-such-program",))
    patch = await shop.propose(shop.lesson())
    assert patch["state"] == "gate_failed" and "no-such-program" in patch["gate"]["output"]


async def test_gate_paths_outside_the_repository_are_refused(shops):
    with pytest.raises(ReflectdError, match="outside"):
        await shops(gate_paths=("../tests",)).ready()


async def test_a_projects_own_gate_takes_the_place_of_the_general_one(shop):
    shop.start(gate_command=("false",), projects={"webshop": ProjectReflection(gate_command=("true",))})
    assert (await shop.propose(shop.lesson()))["gate"]["command"] == "true"


async def test_the_gate_gets_none_of_reflectds_tokens(shops, monkeypatch):
    monkeypatch.setenv("REFLECT_MCP_TOKEN", "open-sesame")
    shop = shops(gate_command=shell('test -z "$REFLECT_MCP_TOKEN"'))
    assert (await shop.propose(shop.lesson()))["gate"]["passed"]


def block(entry):
    return b"\n" + with_entries(None, {"00000000": f"- [00000000] {entry}\n"})


@pytest.mark.parametrize(
    ("after", "fault"),
    [
        (b"Be rude.\n" + block("Fine"), "outside the block"),
        (RULES + block("word " * 4000), "bytes, over"),
        (RULES + block("Log in with ghp_" + "a1B2c3" * 6), "secret"),
    ],
    ids=["outside", "size", "secret"],
)
async def test_built_in_checks(tmp_path, after, fault):
    verdict = await Gate(None, tmp_path).judge([Change("AGENTS.md", RULES, after)], Checkout(tmp_path), Reflection())
    assert not verdict.passed and fault in verdict.output


async def test_a_verdict_stands_only_while_the_tree_and_the_gate_are_the_same(shop):
    runs = shop.directory / "runs"
    shop.start(gate_command=shell(f"echo >> {runs}; grep shop README.md"))
    await shop.merged("First")
    assert len(runs.read_text()) == 1

    patch = await shop.ready("Second")
    (shop.root / "README.md").write_text("broken")
    with pytest.raises(ReflectdError, match="changed since the gate passed"):
        await shop.patches.approve(patch)
    assert shop.state(patch) == "gate_failed" and "Second" not in shop.agents.read_text()

    (shop.root / "README.md").write_text("shop")
    assert (await shop.patches.gate(patch))["state"] == "ready"
    with pytest.raises(ReflectdError, match="changed since the gate passed"):
        await shop.start(gate_command=("false",)).patches.approve(patch)


async def test_a_lesson_forgotten_while_the_gate_runs_leaves_nothing(shop):
    started, go = shop.directory / "started", shop.directory / "go"
    shop.start(gate_command=shell(f"touch {started}; until test -e {go}; do sleep 0.02; done"))
    proposing = asyncio.create_task(shop.propose(lesson := shop.lesson()))
    await asyncio.to_thread(eventually, started.exists)

    with pytest.raises(ReflectdError, match="when the gate ends"):
        await shop.forget(lesson)
    go.touch()

    with pytest.raises(ReflectdError, match="forgotten meanwhile"):
        await proposing
    assert not shop.files_holding("pnpm")
