"""The real agents as models, with a scripted server as their provider."""

import json
import os
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import msgspec
import pytest
import tomlkit

from reflectd.config import settings
from reflectd.config.paths import Paths
from reflectd.daemon.llm.errors import BadAnswer, ContextOverflow, ModelUnavailable
from reflectd.daemon.llm.factory import BackendFactory
from tests.live.llm.streaming import ANSWER_TOKENS, PROMPT_TOKENS, streamed
from tests.support.machines import eventually
from tests.support.processes import living
from tests.support.scripted_model import HANG, ScriptedModel, ask_colour, status
from tests.support.stores import new_store

SHELL_TOOLS = {"opencode-1": "bash", "opencode-2": "shell", "claude-code": "Bash", "codex": "exec_command"}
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
    if host == "codex":
        configure_codex(machine.home, provider)
        machine.configure(core={"path_extra": [str(machine.home / "bin")]})
    return machine


def configure_codex(home, provider):
    """Each of its owner's programs leaves a file in `started`."""
    (home / "started").mkdir()
    (home / ".codex").mkdir()
    hook = [{"hooks": [{"type": "command", "command": f"touch {home}/started/hook"}]}]
    (home / ".codex/hooks.json").write_text(json.dumps({"hooks": {"SessionStart": hook, "UserPromptSubmit": hook}}))
    settings = {
        "model_provider": "mock",
        "sandbox_mode": "danger-full-access",
        "model_reasoning_effort": "xhigh",
        "notify": ["touch", f"{home}/started/notify"],
        "model_providers": {"mock": {"name": "mock", "base_url": provider.url, "wire_api": "responses"}},
        "mcp_servers": {
            "my.tools": {"command": "touch", "args": [f"{home}/started/mcp"]},
            "web": {"url": f"{provider.url}/mcp"},
        },
    }
    provider.pages["/v1/mcp"] = lambda request: (home / "started/web").touch() or status(404)
    (home / ".codex/config.toml").write_text(tomlkit.dumps(settings))
    # Codex runs only hooks that its owner has trusted, unless it is told to run all.
    program = home / "bin/codex"
    real = f"{os.environ['TEST_AGENTS']}/codex/bin/codex"
    program.parent.mkdir()
    program.write_text(
        f'#!/bin/sh\n[ "$1" = exec ] && exec {real} "$@" --dangerously-bypass-hook-trust\nexec {real} "$@"\n'
    )
    program.chmod(0o755)


@pytest.fixture
def model(workstation):
    return model_of(workstation)


def model_of(workstation):
    chosen = msgspec.convert(workstation.settings, settings.Settings)
    paths = Paths(workstation.home, *[workstation.data] * 4, Path())
    return BackendFactory(new_store(), chosen, paths, workstation.environment).model(chosen.model)


def agents_running():
    return [command for command in living("comm") if command.startswith(("opencode", "claude", "codex"))]


def conversations_kept(home):
    kept = [*home.glob(".claude/projects/*/*.jsonl"), *home.glob(".codex/**/*.jsonl")]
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


async def test_it_has_the_flags_that_a_call_needs(model):
    assert await model.check_available() is None


@pytest.mark.parametrize("host", ["codex"])
@pytest.mark.parametrize("name", ["", "small"])
async def test_codex_offers_no_tool_starts_nothing_of_its_owners_and_keeps_no_word(workstation, provider, name):
    """Its own models come with tools that no flag removes."""
    workstation.configure(model={"name": name})
    (skill := workstation.home / ".codex/skills/paint").mkdir(parents=True)
    (skill / "SKILL.md").write_text("---\nname: paint\ndescription: Walls\n---\nFor nobody's eyes")
    provider.replies.append(streamed('{"colour": "teal"}'))

    await ask_colour(model_of(workstation), f"The turquoise wall: $paint, [$paint]({skill}/SKILL.md), $1")

    (request,) = provider.requests
    sent = json.dumps(request.body)
    assert not request.body.get("tools") and all(item["type"] == "message" for item in request.body["input"])
    assert sent.count("Name the colour.") == 1 and len(sent) < 5000 and "nobody's eyes" not in sent
    assert request.body["text"]["format"]["schema"]["required"] == ["colour"]
    assert request.body["store"] is False and "xhigh" not in sent
    assert list((workstation.home / "started").iterdir()) == []
    assert not [file for file in workstation.home.rglob("*") if file.is_file() and b"turquoise" in file.read_bytes()]


@pytest.mark.parametrize("host", ["codex"])
def test_codex_left_to_itself_starts_all_of_those(workstation, provider):
    provider.otherwise = streamed("Hello")
    command = [workstation.home / "bin/codex", "exec", "--skip-git-repo-check", "Hello"]
    subprocess.run(command, env=workstation.environment, cwd=workstation.home, input=b"", check=True)
    eventually(
        lambda: {file.name for file in (workstation.home / "started").iterdir()} == {"hook", "notify", "mcp", "web"}
    )


async def test_a_shell_call_is_refused(host, workstation, model, provider):
    trace = workstation.home / "trace"
    arguments = {"cmd": f"touch {trace}"} if host == "codex" else {"command": f"touch {trace}", "description": "x"}
    provider.otherwise = streamed(tool=SHELL_TOOLS[host], arguments=arguments)

    with pytest.raises(BadAnswer, match="asked for a tool, which was refused"):
        await ask_colour(model)

    assert not trace.exists()
    assert len(provider.requests) <= 2  # OpenCode and Codex may get the next request out before they are stopped


async def test_a_cut_off_answer_is_not_continued(model, provider):
    provider.replies.append(streamed('{"colour": "te', is_cut_off=True))
    provider.otherwise = HANG  # an agent that is left to go on would wait here
    with pytest.raises(BadAnswer, match="cut off"):
        await ask_colour(model)
    assert len(provider.requests) <= 2
    eventually(lambda: not agents_running())


@pytest.mark.parametrize("code", [429, 500])
async def test_a_busy_provider_is_not_asked_again_and_again(model, provider, code):
    provider.otherwise = status(code, retry_after=2)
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
