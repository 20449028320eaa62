"""Agents in one network namespace, and the daemon in another."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
import tomlkit

from tests.support.clients import bash
from tests.support.history import repository

URL = "http://192.168.7.1:4010"
REMOTE = "git@example.com:acme/shop.git"
RULE = "Add a dependency with the pnpm package manager"


@pytest.fixture
def pair(ethernet):
    desk = ethernet.host("desk", http={"enabled": True}, core={"mcp_host": "192.168.7.1"})
    desk.add(RULE, "--project", repository(desk.home / "shop", REMOTE), "--stops", "npm install")
    desk.add("Only on the desk itself", "--global", "--only-machine", "desk")
    desk.tokens = dict(line.split("=") for line in (desk.data / "tokens.env").read_text().split())
    container = ethernet.host("container")
    container.project = repository(container.home / "workspace", "https://example.com/Acme/shop")
    yield desk, container
    assert not list(container.home.rglob("daemon.lock")), "a daemon was started in the container"


def inside(container, command, stdin="", **environment):
    done = subprocess.run(
        [*container.prefix, *command],
        input=stdin,
        env=container.environment | environment,
        cwd=container.project,
        text=True,
        capture_output=True,
        check=True,
    )
    return done.stdout


def until_told(container, command, name, session, **fields):
    """A hook gives up after a moment on a busy machine, so each try is a new conversation."""
    for attempt in range(20):
        event = {"hook_event_name": name, "session_id": f"{session}{attempt}", "cwd": str(container.project), **fields}
        if told := inside(container, ["sh", "-c", command], json.dumps(event)):
            return told
    return ""


def call(container, server, name, **arguments):
    request = {"id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}}
    reply = inside(container, [server["command"], *server["args"]], json.dumps(request), **server["env"])
    return json.loads(reply)["result"]["content"][0]["text"]


def test_setup_remote_connects_every_host_to_the_port(pair):
    desk, container = pair
    home, token = container.home, {"REFLECT_MCP_WORKER_TOKEN": desk.tokens["REFLECT_MCP_WORKER_TOKEN"]}
    assert "wants a token" in container.run("setup", "codex", "--remote", URL).stdout
    for host in ("claude-code", "codex", "opencode"):
        assert container.json("setup", host, "--remote", URL, **token)["agents"][0]["errors"] == []
    assert f"use the daemon at {URL}" in container.run("doctor").stdout

    servers = {
        ".claude/settings.json": json.loads((home / ".claude.json").read_text())["mcpServers"],
        ".codex/hooks.json": tomlkit.loads((home / ".codex/config.toml").read_text()).unwrap()["mcp_servers"],
    }
    for file, server in servers.items():
        command = json.loads((home / file).read_text())["hooks"]["SessionStart"][0]["hooks"][0]["command"]
        notes = until_told(container, command, "SessionStart", f"start{file}", source="startup")
        assert RULE in notes and "desk itself" not in notes
        assert "stopped" in until_told(container, command, "PreToolUse", f"stop{file}", **bash("npm install"))
        assert "(active)" in call(container, server["reflect"], "add_lesson", title=f"Lint {file} first")
    assert {each["project"] for each in desk.json("list") if "Lint" in each["title"]} == {"shop"}

    if shutil.which("node"):
        plugin = shutil.copy(home / ".config/opencode/plugins/reflectd.js", home / "plugin.mjs")
        player = Path(__file__).parents[2] / "cli/agents/opencode.mjs"
        steps = ["node", player, plugin, "2", "build", "prompt", "request"]
        assert RULE in inside(container, steps, REFLECT_MATCH_TIMEOUT_MS="20000")
    container.run("setup", "--remove")
    assert not (home / ".claude.json").exists()


def test_the_variable_alone_is_enough_and_a_port_that_is_gone_harms_nothing(pair):
    desk, container = pair
    container.environment |= {"REFLECT_HUB_URL": URL, "REFLECT_MCP_TOKEN": desk.tokens["REFLECT_MCP_TOKEN"]}
    server, prompt = {"command": "reflectd", "args": ["mcp"], "env": {}}, "Add a dependency with the package manager"
    assert RULE in until_told(container, "reflectd hook codex", "UserPromptSubmit", "s", prompt=prompt)
    assert "may only read" in call(container, server, "add_lesson", title="Nothing")
    desk.run("down")
    assert f"Cannot reach the daemon at {URL}" in call(container, server, "search_lessons", query="pnpm")
    event = {"hook_event_name": "UserPromptSubmit", "session_id": "s", "prompt": prompt}
    assert inside(container, ["reflectd", "hook", "codex"], json.dumps(event)) == ""
