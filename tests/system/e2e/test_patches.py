import os
import pty
import subprocess

import pytest

from tests.support.machines import COMMAND, eventually
from tests.support.patches import RULES, repository, tree
from tests.support.scripted_model import ScriptedModel

DRAFT = {"files": [{"path": "check.sh", "content": "echo checked for npm\n", "executable": False}], "reason": ""}


@pytest.fixture
def root(machine):
    return repository(machine.home / "webshop")


def test_a_lesson_is_proposed_approved_rolled_back_and_forgotten(machine, root):
    lesson, before = machine.add("Use pnpm, not npm", "--project", root), tree(root)

    patch = machine.json("patch", "propose", lesson[:8], cwd=root)
    assert (patch["state"], patch["files"]) == ("ready", ["AGENTS.md"]) and tree(root) == before
    assert f"+- [{lesson[:8]}] Use pnpm, not npm" in machine.run("patch", "show", patch["id"][:4]).stdout
    machine.run("edit", lesson, "--title", "Use yarn")
    assert all(word in machine.run("patch", "list").stdout for word in ("outdated", "was reworded", "~/webshop"))
    machine.run("edit", lesson, "--title", "Use pnpm, not npm")
    assert machine.json("patch", "approve", patch["id"])["state"] == "merged"
    assert "merged" in machine.run("patch", "list").stdout and "pnpm" in (root / "AGENTS.md").read_text()

    machine.run("forget", lesson, "--yes")
    assert machine.files_holding("Use pnpm") == []
    assert machine.json("patch", "rollback", patch["id"])["state"] == "rolled_back" and tree(root) == before
    assert "was rolled back" in machine.run("patch", "approve", patch["id"], status=1).stderr


def test_a_daemon_killed_during_the_probe_undoes_the_merge_at_its_next_start(machine, root):
    machine.configure(reflection={"probe_command": ["sh", "-c", "touch ../probing; sleep 600"]})
    patch = machine.json("patch", "propose", machine.add("Use pnpm"), cwd=root)["id"]
    with subprocess.Popen([COMMAND, "patch", "approve", patch], env=machine.environment, stderr=subprocess.DEVNULL):
        eventually((machine.home / "probing").exists)
        machine.kill()
    (root / "AGENTS.md").write_text("Edited meanwhile.\n" + (root / "AGENTS.md").read_text())

    assert machine.json("patch", "show", patch)["state"] == "ready"
    assert (root / "AGENTS.md").read_bytes() == b"Edited meanwhile.\n" + RULES


def test_the_scheduler_merges_in_the_checkout_that_was_last_used(machine, root):
    lesson = machine.add("Use pnpm", "--project", root)
    assert "no core lessons" in machine.run("patch", "propose", cwd=root, status=1).stderr
    for session in "abcde":
        machine.run("rate", lesson, "useful", "--session", session)
    machine.run("down")
    machine.configure(schedule={"enabled": True}, reflection={"auto_merge": True})

    eventually(lambda: [patch["state"] for patch in machine.json("patch", "list")] == ["merged"])
    assert "Use pnpm" in (root / "AGENTS.md").read_text()


def test_drafted_code_is_shown_and_runs_only_on_the_persons_word(machine, root):
    with ScriptedModel(otherwise=DRAFT) as server:
        machine.configure(model=server.settings, reflection={"gate_command": ["sh", "check.sh"]})
        lesson = machine.add("Use pnpm")
        unasked = machine.run("patch", "propose", lesson, "--enforce", cwd=root)
        (patch,) = machine.json("patch", "list")
        assert "+echo checked for npm" in unasked.stderr and "--yes" in unasked.stderr
        machine.run("patch", "gate", patch["id"], status=1)

        for reply, state in ((b"n\n", "gate_failed"), (b"y\n", "ready")):
            assert machine.json("patch", "show", patch["id"])["awaits_gate"]
            ours, theirs = pty.openpty()
            os.write(ours, reply)
            command = [COMMAND, "patch", "gate", patch["id"]]
            asked = subprocess.run(
                command, env=machine.environment, stdin=theirs, stdout=theirs, stderr=subprocess.PIPE
            )
            os.close(ours)
            os.close(theirs)
            assert asked.stderr.index(b"echo checked") < asked.stderr.index(b"Run it")
            assert machine.json("patch", "show", patch["id"])["state"] == state

        agreed = machine.json("patch", "propose", lesson, "--enforce", "--yes", cwd=root)
        assert (agreed["state"], agreed["gate"]["output"]) == ("ready", "checked for npm\n")
