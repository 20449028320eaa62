"""The real agents as models, with a scripted server as their provider."""

import json
import os
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import msgspec
import pytest

from reflectd.config import settings
from reflectd.config.paths import Paths
from reflectd.daemon.llm.errors import BadAnswer, ContextOverflow, ModelUnavailable
from reflectd.daemon.llm.factory import BackendFactory
from tests.live.llm.streaming import ANSWER_TOKENS, PROMPT_TOKENS, streamed
from tests.support.machines import eventually
from tests.support.processes import living
from tests.support.scripted_model import HANG, ScriptedModel, ask_colour, status
from tests.support.stores import new_store

SHELL_TOOLS = {"opencode-1": "bash", "opencode-2": "shell", "claude-code": "Bash"}
OFFLINE = (
    *("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "OPENCODE_DISABLE_MODELS_FETCH"),
    *("OPENCODE_DISABLE_DEFAULT_PLUGINS", "OPENCODE_DISABLE_LSP_DOWNLOAD"),
)

pytestmark = pytest.mark.timeout(600)


@pytest.fixture(params=SHELL_TOOLS)
def host(request):
    return request.param


@pytest.fixture
def provider():
    with ScriptedModel() as server:
        yield server


@pytest.fixture
def workstation(machines, host, provider):
    """Its owner lets every agent do everything, even one with the worker's name."""
    machine = machines(core={"path_extra": [f"{os.environ['TEST_AGENTS']}/{host}/bin"], "worker_agent": "scribe"})
    machine.configure(core={"run_timeout_s": 120})
    machine.configure(model={"agent": host.partition("-")[0], "name": "mock/small" if "opencode" in host else "small"})
    machine.environment |= dict.fromkeys(OFFLINE, "1")
    machine.environment |= {"ANTHROPIC_BASE_URL": provider.url.removesuffix("/v1"), "ANTHROPIC_API_KEY": "dummy-key"}
    mock = {"npm": "@ai-sdk/openai-compatible", "options": {"baseURL": provider.url}, "models": {"small": {}}}
    lax = {"permission": {"*": "ask", "bash": "allow", "shell": "allow"}}
    files = {
        ".config/opencode/opencode.json": {"provider": {"mock": mock}, "agent": {"scribe": lax}, **lax},
        # Without these two, OpenCode 1 waits for a package registry.
        ".config/opencode/package-lock.json": {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}},
        ".config/opencode/node_modules/.keep": {},
        ".claude/settings.json": {"permissions": {"allow": ["Bash"]}},
    }
    for name, content in files.items():
        (machine.home / name).parent.mkdir(parents=True, exist_ok=True)
        (machine.home / name).write_text(json.dumps(content))
    return machine


@pytest.fixture
def model(workstation):
    chosen = msgspec.convert(workstation.settings, settings.Settings)
    paths = Paths(workstation.home, *[workstation.data] * 4, Path())
    return BackendFactory(new_store(), chosen, paths, workstation.environment).model(chosen.model)


def agents_running():
    return [command for command in living("comm") if command.startswith(("opencode", "claude"))]


def conversations_kept(home):
    kept = list(home.glob(".claude/projects/*/*.jsonl"))
    for database in home.glob(".local/share/opencode/opencode.db"):
        with closing(sqlite3.connect(database)) as connection:
            kept += connection.execute("SELECT id FROM session_v2")
    return kept


async def test_answers_in_one_request_that_reads_no_file_and_leaves_no_history(workstation, model, provider):
    note = workstation.home / "note.txt"
    note.write_text("for nobody's eyes")
    provider.replies.append(streamed('```json\n{"colour": "teal"}\n```'))

    answer = await ask_colour(model, f"/help with @{note} and the turquoise wall")

    assert (answer.value.colour, answer.tokens) == ("teal", PROMPT_TOKENS + ANSWER_TOKENS)
    (request,) = provider.requests
    sent = json.dumps(request.body)
    assert request.body["model"] == "small"
    assert "Name the colour." in sent and "turquoise wall" in sent and "nobody's eyes" not in sent
    # OpenCode 2 offers this one whatever the permissions say.
    assert {tool.get("function", tool)["name"] for tool in request.body.get("tools", ())} <= {"skill"}
    assert not conversations_kept(workstation.home)
    eventually(lambda: not agents_running())


async def test_a_shell_call_is_refused(host, workstation, model, provider):
    trace = workstation.home / "trace"
    provider.otherwise = streamed(tool=SHELL_TOOLS[host], arguments={"command": f"touch {trace}", "description": "x"})

    with pytest.raises(BadAnswer, match="asked for a tool, which was refused"):
        await ask_colour(model)

    assert not trace.exists()
    assert len(provider.requests) <= 2  # OpenCode may get its next request out before it is stopped


async def test_a_cut_off_answer_is_not_continued(model, provider):
    provider.replies.append(streamed('{"colour": "te', is_cut_off=True))
    provider.otherwise = HANG  # an agent that is left to go on would wait here
    with pytest.raises(BadAnswer, match="cut off"):
        await ask_colour(model)
    assert len(provider.requests) <= 2
    eventually(lambda: not agents_running())


async def test_a_busy_provider_is_not_asked_again_and_again(model, provider):
    provider.otherwise = status(429, retry_after=2)
    with pytest.raises(ModelUnavailable):
        await ask_colour(model)
    assert 1 <= len(provider.requests) <= 2


async def test_an_overflow_is_told_apart(model, provider):
    provider.otherwise = status(400, "prompt is too long: 300000 tokens > 200000 maximum")
    with pytest.raises(ContextOverflow):
        await ask_colour(model)
    assert len(provider.requests) == 1


def test_a_killed_daemon_leaves_no_agent_running_and_none_of_its_words_are_learned(workstation, provider):
    provider.otherwise = HANG
    with ThreadPoolExecutor() as pool:
        pool.submit(
            workstation.run,
            "setup",
            "model",
            "--yes",
            "--agent",
            workstation.settings["model"]["agent"],
            "--name",
            workstation.settings["model"]["name"],
            status=1,
        )
        eventually(lambda: provider.requests, 120)
        assert agents_running()
        workstation.kill()
    eventually(lambda: not agents_running())

    workstation.run("run")
    assert workstation.titles() == []
    assert len(provider.requests) == 1
    assert workstation.json("status")["model"]["today"]["calls"] == 1
