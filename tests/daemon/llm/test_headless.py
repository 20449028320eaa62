"""The handling of an agent's process, with shell scripts in its place. tests/live/llm has the real ones."""

import asyncio
import json
import tomllib
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

import msgspec
import pytest

from reflectd.config.paths import Paths
from reflectd.config.settings import Settings
from reflectd.daemon.llm.errors import BadAnswer, ModelUnavailable
from reflectd.daemon.llm.factory import BackendFactory
from tests.support.agent_scripts import write_agent
from tests.support.machines import eventually
from tests.support.processes import living
from tests.support.scripted_model import ask_colour

RESULT = json.dumps({"type": "result", "result": '{"colour": "teal"}', "usage": {"input_tokens": 9}})
LINGER = 'trap "" TERM HUP; sleep 600 & echo $$ $! > "$HOME/new"; mv "$HOME/new" "$HOME/pids"\n'


@pytest.fixture
def install(machine, store):
    def installed(script, agent="claude", **core):
        program = write_agent(machine.home / "bin" / Path(core.get("opencode_bin", agent)).name, script)
        machine.configure(model={"agent": agent}, core={"path_extra": [str(program.parent)], **core})
        chosen = msgspec.convert(machine.settings, Settings)
        paths = Paths(machine.home, *[machine.data] * 4, Path())
        return BackendFactory(store, chosen, paths, machine.environment | {"SOME_API_KEY": "sesame"}).model(
            chosen.model
        )

    return installed


def started(machine):
    eventually((machine.home / "pids").exists)
    return set((machine.home / "pids").read_text().split())


def assert_gone(pids):
    eventually(lambda: pids.isdisjoint(living()))


async def test_it_runs_as_a_worker_in_an_empty_directory_and_leaves_nothing_running(machine, install):
    model = install(f"{LINGER}(echo $REFLECTD_WORKER; ls -A; cat) > \"$HOME/seen\"; echo '{RESULT}'")
    assert (await ask_colour(model, "/wall")).tokens == 9
    assert (machine.home / "seen").read_text() == "1\nInput:\n/wall"
    assert_gone(started(machine))


async def test_a_timeout_ends_the_whole_group(machine, install):
    with pytest.raises(BadAnswer, match="no answer in 2 s"):
        await ask_colour(install(f"{LINGER}wait", run_timeout_s=2))
    assert_gone(started(machine))


async def test_a_cancel_ends_the_whole_group_and_the_call_stays_counted(machine, install, store):
    asking = asyncio.create_task(ask_colour(install(f"{LINGER}wait")))
    pids = await asyncio.to_thread(started, machine)
    asking.cancel()
    await asyncio.wait([asking])
    assert_gone(pids)
    assert store.spending.today().tokens > 4096


def test_a_killed_daemon_takes_the_whole_group_with_it_and_the_call_stays_counted(machine, install):
    install(f"{LINGER}wait")
    with ThreadPoolExecutor() as pool:
        pool.submit(machine.run, "setup", "model", "--agent", "claude", "--yes", status=1)
        pids = started(machine)
        assert pids <= set(living())
        machine.kill()
    assert_gone(pids)
    machine.run("list")
    today = machine.json("status")["model"]["today"]
    assert today["calls"] == today["failed"] == 1 and today["tokens"] > 4096


async def test_a_crash_is_reported_in_its_words_though_its_child_holds_the_pipe(install):
    with pytest.raises(ModelUnavailable, match=r"claude failed \(\[key\] is not valid\)"):
        await ask_colour(install(f"{LINGER}echo $SOME_API_KEY is not valid >&2; exit 1"))


@pytest.mark.parametrize("flood", ["yes $(seq 1000)", "cat /dev/zero"])
async def test_endless_output_is_cut_short(install, flood):
    with pytest.raises(BadAnswer, match="over 4 MiB"):
        await ask_colour(install(flood))


@pytest.mark.parametrize(
    ("core", "words"), [({"opencode_bin": "/nowhere/oc"}, "path_extra"), ({"workdir": "nowhere"}, "core.workdir")]
)
async def test_what_is_missing_is_named(install, core, words):
    model = install("", "opencode", **core)
    assert words in await model.check_available()
    with pytest.raises(ModelUnavailable, match=words):
        await ask_colour(model)


@pytest.mark.parametrize(("version", "flag"), [("1.19.5", "--pure"), ("opencode v2.2.5", "--standalone")])
async def test_opencode_is_run_as_the_settings_say(machine, install, version, flag):
    text = json.dumps({"type": "text", "part": {"text": '{"colour": "teal"}'}})
    script = f"""case $1 in
        --version) echo {version};;
        run) echo "$@" > arguments; printf %s "$OPENCODE_CONFIG_CONTENT" > config; echo '{text}';;
    esac"""
    core = {"opencode_bin": "oc", "worker_model": "acme/small", "worker_agent": "scribe", "workdir": str(machine.home)}
    assert (await ask_colour(install(script, "opencode", **core))).value.colour == "teal"
    arguments = (machine.home / "arguments").read_text()
    assert all(part in arguments for part in ("--agent scribe", "--model acme/small", flag))
    agent = json.loads((machine.home / "config").read_text())["agent"]["scribe"]
    assert set(agent["permission"].values()) == {"deny"}
    assert "scribe" in msgspec.convert(machine.settings, Settings).core.exclude_agents


CODEX = """case $1 in
    features) printf 'hooks stable true\\nshell_tool stable true\\n';;
    mcp) printf 'WARNING: a remark\\n[\\n{"name": "my.tools"}\\n]\\n';;
    debug) echo '{"models": [{"slug": "large", "tool_mode": "code_mode_only"}]}';;
    exec) printf '%s\\n' "$@" > "$HOME/arguments"
        cat "$(sed -n 's/^model_catalog_json="\\(.*\\)"/\\1/p' "$HOME/arguments")" > "$HOME/catalog"
        cat "$HOME/events";;
esac"""


async def test_codex_is_run_without_the_features_servers_and_tools_that_it_says_it_has(machine, install):
    answer = {"type": "item.completed", "item": {"type": "agent_message", "text": '{"colour": "teal"}'}}
    end = {"type": "turn.completed", "usage": {"input_tokens": 700, "output_tokens": 30}}
    (machine.home / "events").write_text(f"{json.dumps(answer)}\n{json.dumps(end)}\n")

    assert (await ask_colour(install(CODEX, "codex"))).tokens == 730

    arguments = (machine.home / "arguments").read_text().splitlines()
    settings = tomllib.loads("\n".join(value for flag, value in pairwise(arguments) if flag == "--config"))
    assert "--ephemeral" in arguments and settings["features"] == {"hooks": False, "shell_tool": False}
    assert settings["mcp_servers"] == {"my.tools": {"enabled": False}}
    assert json.loads((machine.home / "catalog").read_text())["models"][0]["tool_mode"] == "direct"


@pytest.mark.parametrize(
    ("line", "error", "words"),
    [
        ("ERROR codex_core::tools::router: error=unsupported call: exec_command", BadAnswer, "asked for a tool"),
        ('{"type": "item.started", "item": {"type": "command_execution"}}', BadAnswer, "asked for a tool"),
        ('{"type": "error", "message": "Incomplete response, reason: max_output_tokens"}', BadAnswer, "cut off"),
        ('{"type": "error", "message": "Reconnecting... 1/5 (status 401)"}', ModelUnavailable, "401.*logged in"),
        ("Error: unknown configuration field `agents.enabled` for -c/--config.", ModelUnavailable, "Update it"),
    ],
)
async def test_codexs_failures_are_told_apart(machine, install, line, error, words):
    (machine.home / "events").write_text(f"{line}\n")
    with pytest.raises(error, match=words):
        await ask_colour(install(CODEX, "codex"))


@pytest.mark.parametrize(("agent", "flag"), [("codex", "--ephemeral"), ("opencode", "--pure")])
async def test_a_version_without_a_needed_flag_is_named(install, agent, flag):
    assert flag in await install("echo 1.0.0", agent).check_available()
