import json
import os
import signal
import subprocess
import sys

import pytest

from tests.support.hooks import AILMENTS, FAILED_COMMAND_EVENT, impostor, injected, recorded, saying
from tests.support.machines import COMMAND, eventually

PROMPT = json.dumps(recorded("codex", "UserPromptSubmit"))
OUTPUT = {"hookSpecificOutput": {"hookEventName": "UserPromptSubmit", "additionalContext": "Use pnpm ✓"}}
DEPENDENCIES = "Add a dependency with the pnpm package manager"
DATABASE = "When the psql connection to the server is refused, start it with make db"


def quiet(done):
    return (done.returncode, done.stdout, done.stderr) == (0, "", "")


def until_injected(machine, host, name, **changes):
    """On a busy machine a hook may leave empty-handed; what it missed comes with the next."""
    return eventually(lambda: injected(machine, host, name, **changes))


@pytest.mark.parametrize("host", ["claude-code", "codex"])
def test_a_lesson_is_injected_once_and_again_after_compaction(machine, host):
    machine.add(DEPENDENCIES)
    assert DEPENDENCIES in until_injected(machine, host, "UserPromptSubmit")
    assert DEPENDENCIES not in injected(machine, host, "UserPromptSubmit")
    assert injected(machine, host, "PreCompact") == ""
    opening = injected(machine, host, "SessionStart compact")
    assert DEPENDENCIES in (opening or until_injected(machine, host, "UserPromptSubmit"))
    assert injected(machine, host, "SessionEnd") == ""


@pytest.mark.parametrize("host", ["claude-code", "codex"])
def test_a_failed_command_brings_its_fix(machine, host):
    machine.add(DATABASE)
    assert DATABASE in until_injected(machine, host, FAILED_COMMAND_EVENT[host], tool_input={"command": "psql shop"})


def test_a_lesson_is_not_lost_to_a_frozen_daemon(machine):
    machine.add(DEPENDENCIES)
    os.kill(machine.pid, signal.SIGSTOP)
    try:
        assert injected(machine, "codex", "UserPromptSubmit", {"deadline": True}) == ""
    finally:
        os.kill(machine.pid, signal.SIGCONT)
    machine.run("status")
    assert until_injected(machine, "codex", "UserPromptSubmit").count(DEPENDENCIES) == 1


@pytest.mark.parametrize("ailment", AILMENTS)
def test_an_unwell_daemon_is_met_with_silence(machine, ailment):
    with impostor(machine, AILMENTS[ailment]):
        assert quiet(machine.run("hook", "codex", stdin=PROMPT, deadline=True))


def test_only_the_context_of_a_reply_reaches_the_agent(machine):
    with impostor(machine, saying(json.dumps(OUTPUT | {"decision": "block"}).encode())):
        assert json.loads(machine.run("hook", "codex", stdin=PROMPT).stdout) == OUTPUT
        assert json.loads(machine.run("--config", "x", "hook", "codex", "--new", stdin=PROMPT).stdout) == OUTPUT
        assert quiet(machine.run("hook", "codex", stdin=PROMPT, REFLECTD_WORKER="1"))


STOP = "reflectd stopped this command once, for lesson 0123abcd."


@pytest.mark.parametrize(
    ("hook", "host", "before", "after", "denial"),
    [
        ("copilot", "copilot", "preToolUse", "postToolUse", ("permissionDecision", "permissionDecisionReason")),
        ("gemini", "gemini", "BeforeTool", "AfterTool", ("decision", "reason")),
        ("claude-code", "cursor", "preToolUse", "postToolUse", ("permission", "agent_message", "user_message")),
    ],
)
def test_only_reflectds_stop_before_a_command_is_passed_on(machine, hook, host, before, after, denial):
    def passed(name, decision, reason):
        reply = dict.fromkeys(denial, reason) | {denial[0]: decision, "modifiedArgs": {}, "updated_input": {}}
        with impostor(machine, saying(json.dumps(reply).encode())):
            return json.loads(machine.run("hook", hook, stdin=json.dumps(recorded(host, name))).stdout or "null")

    assert passed(before, "deny", STOP) == dict.fromkeys(denial, STOP) | {denial[0]: "deny"}
    assert [passed(before, "allow", STOP), passed(before, "deny", "No."), passed(after, "deny", STOP)] == [None] * 3


@pytest.mark.parametrize("arguments", [["hook"], ["hook", "vim"], ["hook", "--json"], ["--config", "x", "hook", "-x"]])
def test_bad_arguments_do_not_block_the_agent(machine, arguments):
    assert quiet(machine.run(*arguments, stdin=PROMPT))


@pytest.mark.parametrize("redirection", ["<&-", "</dev/null", "</dev/zero", "<&- >&- 2>&-"])
def test_it_copes_without_a_usable_stdin(machine, redirection):
    command = ["sh", "-c", f'"$0" hook codex {redirection}', COMMAND]
    assert quiet(subprocess.run(command, env=machine.environment, capture_output=True, text=True, timeout=30))


@pytest.mark.parametrize(("sent", "expected"), [("", ""), (PROMPT[:20], ""), (PROMPT, json.dumps(OUTPUT) + "\n")])
def test_it_does_not_wait_for_stdin_to_close(machine, sent, expected):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        impostor(machine, saying(json.dumps(OUTPUT).encode())),
        subprocess.Popen([COMMAND, "hook", "codex"], env=machine.environment, **pipes) as hook,
    ):
        print(sent, end="", file=hook.stdin, flush=True)
        assert (hook.wait(30), hook.stdout.read()) == (0, expected)


def test_it_starts_an_absent_daemon(machine):
    assert quiet(machine.run("hook", "codex", stdin=PROMPT))
    eventually(lambda: machine.pid and not (machine.data / "autostart").exists())
    assert machine.json("status")["running"]


@pytest.mark.parametrize("host", ["claude-code", "codex"])
def test_a_conversation_that_wakes_the_daemon_gets_its_opening_notes_later(machine, host):
    machine.add(DATABASE)
    machine.run("down")
    assert injected(machine, host, "SessionStart") == ""
    assert DATABASE in until_injected(machine, host, "UserPromptSubmit", prompt="ok, continue")


def test_a_daemon_that_cannot_start_is_left_alone_for_a_while(machine):
    machine.configure(sync={"port": "many"})
    log, mark = machine.data / "logs" / "startup.log", machine.data / "autostart"
    machine.run("hook", "codex", stdin=PROMPT)
    eventually(lambda: log.exists() and "sync.port" in log.read_text())
    attempted = mark.stat().st_mtime_ns
    machine.configure(sync={"port": 0})
    machine.run("hook", "codex", stdin=PROMPT)
    machine.run("status", status=1)
    assert mark.stat().st_mtime_ns == attempted

    os.utime(mark, (0, 0))
    machine.run("hook", "codex", stdin=PROMPT)
    eventually(lambda: machine.pid and not mark.exists())


@pytest.mark.parametrize(
    ("module", "unwanted"), [("hook", {"json", "re", "enum"}), ("mcp_relay", set()), ("statusline", set())]
)
def test_nothing_slow_is_imported(module, unwanted):
    root = os.path.dirname(os.path.dirname(sys.modules["reflectd"].__file__))
    program = f"import sys, reflectd.cli.entry, reflectd.cli.agents.{module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-S", "-c", program], cwd=root, text=True).split()
    assert f"reflectd.cli.agents.{module}" in loaded
    assert not set(loaded) & (unwanted | {"click", "typing", "socket", "subprocess", "pathlib"})
