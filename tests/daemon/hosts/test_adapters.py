"""What every host's adapter must do."""

import json
from pathlib import Path

import pytest

from reflectd.cli.setup.hosts import SETUPS
from reflectd.config.hosts import HOSTS
from reflectd.config.paths import Paths
from reflectd.config.settings import Core
from reflectd.daemon.history.conversation import ReadCursor, Role
from reflectd.daemon.history.discovery import list_files
from reflectd.daemon.hosts import events, registry
from reflectd.daemon.hosts.events import Reply
from reflectd.daemon.text.failures import failed
from tests.support.exchange import write
from tests.support.history import HOST_SETS, install
from tests.support.hooks import recorded

pytestmark = pytest.mark.parametrize("host", HOSTS)

# Each host's names for its start, a prompt, the moments before and after a command that fails, and its end.
_CLAUDES = ("SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUseFailure", "SessionEnd")
NAMES = {
    "codex": ("SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "SessionEnd"),
    "copilot": ("sessionStart", "userPromptSubmitted", "preToolUse", "postToolUse", "sessionEnd"),
    "gemini": ("SessionStart", "BeforeAgent", "BeforeTool", "AfterTool", "SessionEnd"),
}


async def conversation(host):
    """Its recorded events, parsed. The plugins send what Claude Code does."""
    names, like = NAMES.get(host, _CLAUDES), host if host in NAMES else "claude-code"
    assert set(names) <= set(HOSTS[like].hook_events)
    sent = [recorded(like, name) for name in names if name != "PreToolUse"]
    if "PreToolUse" in names:
        sent.insert(2, sent[2] | {"hook_event_name": "PreToolUse"})
    return [await registry.ADAPTERS[host].parse_hook(json.dumps(event).encode()) for event in sent]


def test_it_has_an_adapter_and_a_setup(host):
    assert registry.ADAPTERS[host].host is SETUPS[host].host is HOSTS[host]


def test_it_finds_recognises_and_reads_its_recorded_history(host, tmp_path):
    adapter = registry.ADAPTERS[host]
    install(max(name for name in HOST_SETS if host.startswith(name.partition("-")[0])), tmp_path)
    files = [path for place in adapter.history_paths(tmp_path, {}, Core()) for path in list_files(place).stamps]
    conversations = [each for path in files for each in registry.survey(path) or ()]
    assert {each.layout.host for each in conversations} == {host}
    roles = {entry.turn.role for each in conversations for entry in adapter.read(each, ReadCursor())}
    assert {Role.PERSON, Role.AGENT, Role.COMMAND} <= roles
    assert adapter.resume_command(conversations[0].id)[::2] == [HOSTS[host].executable, conversations[0].id]


async def test_its_hook_events_become_neutral_ones(host):
    hooks = await conversation(host)
    start, prompt, before, after, end = (hook.event for hook in hooks)
    assert (start, end) == (events.SessionStarted(), events.SessionEnded())
    assert prompt.words in ("First prompt.", "Add dayjs as a dependency with the package manager.")
    assert before == events.CommandStarting(after.turn.text) and before.command.startswith("echo ")
    assert failed(after.turn) and (after.turn.output in ("out\nerr", "err\nout") or "refused" in after.turn.output)
    assert {(hook.context.host, hook.context.directory) for hook in hooks} == {(host, "/home/dev/app")}
    assert len({hook.context.conversation for hook in hooks}) == 1
    unknown = json.dumps({"hook_event_name": "Unheard of", "session_id": "1", "sessionId": "1"}).encode()
    assert (await registry.ADAPTERS[host].parse_hook(unknown)).event is None
    assert await registry.ADAPTERS[host].parse_hook(b"[]") is None


async def test_its_replies_carry_notes_or_a_stop_and_never_an_approval(host):
    adapter, hook = registry.ADAPTERS[host], (await conversation(host))[2]
    note, stop = (json.dumps(adapter.render_hook(hook, Reply("Use pnpm", stops=stops))) for stops in (False, True))
    assert "Use pnpm" in note and "Use pnpm" in stop
    assert ["deny" in note, "deny" in stop, "allow" in note + stop] == [False, True, False]


def test_it_loads_a_checkouts_instructions_and_no_shared_file_unasked(host, tmp_path):
    adapter, paths = registry.ADAPTERS[host], Paths.from_environment()
    file = write(tmp_path / ("GEMINI.md" if host == "gemini" else "AGENTS.md"), "")
    assert adapter.instruction_files(tmp_path) == [file]
    assert adapter.own_instructions(paths).is_relative_to(paths.home)
    assert not adapter.loads_shared_file(paths, [str(paths.shared())])


def test_nothing_else_compares_its_name(host):
    root = Path(__file__).parents[3]
    # The models are agents too, but are chosen by a setting of their own.
    own = ("daemon/hosts/", "daemon/llm/", "cli/setup/hosts/", "cli/setup/model_choice")
    files = [path for top in ("cli", "daemon", "store", "sync") for path in (root / top).rglob("*.py")]
    comparisons = (f'== "{host}"', f'!= "{host}"', f'"{host}" in ', f'"{host}":')
    found = [path for path in files if any(map(path.read_text().__contains__, comparisons))]
    assert [path for path in found if not str(path.relative_to(root)).startswith(own)] == []
