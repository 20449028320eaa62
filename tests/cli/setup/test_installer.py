import json
import shlex
import subprocess
import tomllib
from pathlib import Path

import pytest

from reflectd.cli.setup import detection, jsonc
from reflectd.cli.setup.command_line import Invocation
from reflectd.cli.setup.hosts import codex
from reflectd.cli.setup.installer import Installer
from reflectd.config import environment
from reflectd.config import hosts as known
from reflectd.config.paths import Paths
from reflectd.config.settings import Core
from tests.support.machines import COMMAND

CASES = Path(__file__).parents[2] / "fixtures" / "cases"
HOSTS = list(detection.NAMES)
OPENCODE, SETTINGS, CODEX = ".config/opencode/opencode.jsonc", ".claude/settings.json", ".codex/config.toml"
OWN_HOOK = {"hooks": [{"type": "command", "command": "notify-send hi"}]}
OWN_FILES = {
    OPENCODE: '// mine\n{\n\t"instructions": [ ], // none yet\n\t"mcp": {},\n}',
    ".claude.json": '{"projects":{"/src/reflectd":{}},"key":"sk-private","mcpServers":{}}',
    SETTINGS: json.dumps(
        {"permissions": {"allow": []}, "env": {"KEY": "sk-private"}, "hooks": {"SessionStart": [OWN_HOOK]}}, indent=4
    ),
    ".claude/CLAUDE.md": "# Café\nBe brief.",
    CODEX: '# mine\nmodel = "x"\n\n[mcp_servers.other]\ncommand = "other" # keep',
    ".codex/hooks.json": "",
    ".copilot/mcp-config.json": '{"mcpServers": {"other": {"command": "other"}}}',
    ".gemini/settings.json": json.dumps({"ui": {"theme": "dark"}, "hooks": {"BeforeTool": [OWN_HOOK]}}, indent=2),
    ".pi/agent/mcp.json": "{}",
}


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("REFLECTD_HOME", str(tmp_path / "it's mine"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    return Path.home()


def write(home, files):
    for name, text in files.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_bytes(text.encode())


def snapshot(home):
    return {str(path.relative_to(home)): path.is_file() and path.read_bytes() for path in home.rglob("*")}


def new_installer(**core):
    return Installer(Paths.from_environment(), Core(**core))


def run(hosts=HOSTS, remove=False, **core):
    """The errors."""
    return [error for outcome in new_installer(**core).carry_out(hosts, remove=remove) for error in outcome.errors]


def load(path):
    return jsonc.load(path.read_text(encoding="utf-8-sig"))


def move_to(monkeypatch, program):
    monkeypatch.setattr(Invocation, "current", lambda _remote: Invocation((program,), {}))


def test_every_agent_gets_the_server_with_the_environment(home):
    write(home, OWN_FILES)
    assert run() == []
    variables = {"REFLECTD_HOME": str(Paths.from_environment().state)}
    opencode, claude = load(home / OPENCODE), load(home / ".claude.json")["mcpServers"]["reflect"]
    codex = tomllib.loads((home / CODEX).read_text())["mcp_servers"]["reflect"]
    assert opencode["mcp"]["reflect"]["command"] == [claude["command"], *claude["args"]] == [COMMAND, "mcp"]
    assert opencode["mcp"]["reflect"]["environment"] == claude["env"] == codex["env"] == variables
    assert opencode["instructions"] == [str(home / ".config/opencode/SHARED.md")]
    assert f"\n@{opencode['instructions'][0]}\n" in (home / ".claude/CLAUDE.md").read_text()
    assert "__REFLECTD_" not in (home / ".config/opencode/plugins/reflectd.js").read_text()
    settings = load(home / SETTINGS)
    assert settings["permissions"]["allow"] == ["mcp__reflect"]
    assert {
        event: groups[-1].get("matcher") for event, groups in settings["hooks"].items()
    } == known.CLAUDE_CODE.hook_events
    own, ours = settings["hooks"]["SessionStart"]
    assert own == OWN_HOOK
    words = [f"REFLECTD_HOME={variables['REFLECTD_HOME']}", COMMAND, "hook", "claude-code"]
    assert shlex.split(ours["hooks"][0]["command"])[1:] == words
    assert detection.unconnected(Paths.from_environment()) == []


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("files", [{}, OWN_FILES], ids=["new", "own"])
def test_setup_can_be_repeated_follows_a_move_and_is_undone_byte_for_byte(home, monkeypatch, files, newline, mark):
    write(home, {name: mark + text.replace("\n", newline) for name, text in files.items()})
    before = snapshot(home)
    assert run() == []
    connected = snapshot(home)
    assert not any(outcome.changes for outcome in new_installer().carry_out(HOSTS, remove=False))
    assert "sk-private" not in (Paths.from_environment().state / "setup.json").read_text()
    if files:
        assert connected[CODEX].startswith(before[CODEX])
        assert connected[OPENCODE].count(b"\n") == connected[OPENCODE].count(newline.encode())
    move_to(monkeypatch, "/new place/reflectd")
    assert not any(new_installer().check(host)["ok"] for host in HOSTS)
    assert run() == []
    assert all(new_installer().check(host)["ok"] for host in HOSTS)
    assert not any(COMMAND.encode() in data for data in snapshot(home).values() if data)
    assert run(remove=True) == []
    assert snapshot(home) == before


def test_notes_with_old_mac_line_ends_are_connected_once(home):
    write(home, {".claude/CLAUDE.md": "# Notes\rBe brief.\r"})
    run()
    assert new_installer().check("claude-code")["ok"]


def test_removal_keeps_what_the_person_added_since(home):
    run()
    settings = load(home / SETTINGS)
    settings["hooks"]["SessionStart"][0]["hooks"] += OWN_HOOK["hooks"]
    write(home, {SETTINGS: json.dumps(settings | {"model": "opus"})})
    run(remove=True)
    assert load(home / SETTINGS) == {"hooks": {"SessionStart": [OWN_HOOK]}, "model": "opus"}


def test_removal_works_without_receipts(home):
    write(home, {CODEX: 'model = "x"\n'})
    run()
    (Paths.from_environment().state / "setup.json").write_text("damaged")
    assert run(remove=True) == []
    assert (home / CODEX).read_text() == 'model = "x"\n'
    assert not any(b"reflect" in data for data in snapshot(home).values() if data)


def test_what_the_person_had_listed_already_outlives_removal(home):
    write(home, {SETTINGS: '{"permissions": {"allow": ["mcp__reflect"]}}'})
    before = snapshot(home)
    run(remove=True)
    run()
    run(remove=True)
    assert snapshot(home) == before


@pytest.mark.parametrize("files", [{}, {".claude/CLAUDE.md": "Be brief."}], ids=["new", "own"])
def test_the_pointer_may_share_a_file_with_an_agent(home, files):
    write(home, files)
    before, pointer = snapshot(home), "~/.claude/CLAUDE.md"
    assert run(shared_pointer_path=pointer) == run(remove=True, shared_pointer_path=pointer) == []
    assert snapshot(home) == before


@pytest.mark.parametrize("program", [("/new place/reflectd",), ("/new place/python3", "-P", "-m", "reflectd.cli")])
@pytest.mark.parametrize("variables", [{}, {"REFLECTD_HOME": "/it's; mine"}])
def test_every_way_of_running_reflectd_is_known_again(home, monkeypatch, program, variables):
    monkeypatch.setattr(Invocation, "current", lambda _remote: Invocation(program, variables))
    assert run() == run(remove=True) == []
    assert snapshot(home) == {}


def test_folders_named_with_a_tilde_are_those_that_the_daemon_uses(home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, value in {"CODEX_HOME": "~/codex", "CLAUDE_CONFIG_DIR": "~/claude", "XDG_CONFIG_HOME": "here"}.items():
        monkeypatch.setenv(name, value)
    assert run() == []
    assert {"codex/hooks.json", "claude/settings.json", ".config/opencode/opencode.json"} <= snapshot(home).keys()


def test_links_and_modes_stay(home):
    write(home, {"dotfiles/codex.toml": 'model = "x"\n', ".codex/hooks.json": "{}"})
    (home / "dotfiles/codex.toml").chmod(0o640)
    (home / CODEX).symlink_to("../dotfiles/codex.toml")
    run(["codex"])
    assert (home / CODEX).is_symlink()
    assert (home / CODEX).stat().st_mode & 0o777 == 0o640
    assert "mcp_servers.reflect" in (home / "dotfiles/codex.toml").read_text()


@pytest.mark.parametrize(
    "command",
    [
        "starship prompt",
        "my-line; reflectd statusline",
        "my-line;/opt/bin/reflectd statusline",
        "my-line\nreflectd statusline",
        "my-line & reflectd statusline",
        "reflectd statusline | cut -c1",
        "my-wrapper --then reflectd statusline",
        "/usr/bin/env MINE=1 reflectd statusline",
    ],
)
def test_the_persons_status_line_stays(home, command):
    line = {"type": "command", "command": command}
    write(home, {SETTINGS: json.dumps({"statusLine": line})})
    for remove in (False, True):
        run(remove=remove)
        assert load(home / SETTINGS)["statusLine"] == line


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        (SETTINGS, '{\n"a": }', "line 2"),
        (SETTINGS, '{"hooks": []}', "hooks should be"),
        (SETTINGS, '{"permissions": {"allow": "Bash"}}', "permissions.allow should be a list"),
        (SETTINGS, "{\0}\0", "UTF-8"),
        (".claude.json", '{"mcpServers": {"reflect": {"url": "http://hub"}}}', "another MCP server"),
        (".claude.json", '{"mcpServers":{"reflect":{"command":"ssh","args":["box","reflectd","mcp"]}}}', "another"),
        (".claude/CLAUDE.md", "<!-- reflectd:shared:start -->\n", "Correct or remove"),
    ],
)
def test_a_file_that_cannot_be_edited_is_named_and_the_other_agents_go_on(home, name, text, cause):
    write(home, {name: text})
    (error,) = run()
    assert name in error and cause in error
    assert (home / name).read_text() == text
    assert detection.unconnected(Paths.from_environment()) == ["claude-code"]


def test_instructions_go_where_they_hide_none_of_the_persons(home):
    write(home, {OPENCODE: "{}", OPENCODE[:-1]: '{"instructions": ["mine.md"]}'})
    run(["opencode"])
    assert load(home / OPENCODE) == {}
    assert load(home / OPENCODE[:-1])["instructions"][0] == "mine.md"


def test_the_shared_tier_follows_the_settings(home):
    write(home, OWN_FILES | {"rules.md": "Mine.\n"})
    run()
    run(shared_path="~/all lessons.md", shared_pointer_path="~/rules.md")
    assert load(home / OPENCODE)["instructions"] == [f"{home}/all lessons.md"]
    assert "/all\\ lessons.md" in (home / ".claude/CLAUDE.md").read_text()
    assert f"{home}/all lessons.md" in (home / "rules.md").read_text()
    run(shared_enabled=False)
    assert not load(home / OPENCODE).get("instructions")
    assert (home / ".claude/CLAUDE.md").read_text() == OWN_FILES[".claude/CLAUDE.md"]
    assert (home / "rules.md").read_text() == "Mine.\n"


def test_agents_are_found_by_command_or_by_their_own_files(home, tmp_path):
    paths = Paths.from_environment()
    write(home, {".config/opencode/SHARED.md": ""})
    assert detection.installed(paths) == []
    write(tmp_path, {"bin/codex": ""})
    (tmp_path / "bin/codex").chmod(0o755)
    write(home, {".claude.json": "{}"})
    assert detection.installed(paths) == ["claude-code", "codex"]


def test_a_package_managers_link_is_preferred_to_its_target(home):
    link = home / ".local/bin/reflectd"
    link.parent.mkdir(parents=True)
    link.symlink_to(COMMAND)
    assert Invocation.current().program == (str(link),)


def test_codex_trust_is_recognised_and_lost_when_the_hook_changes(home, monkeypatch):
    monkeypatch.setattr(known.CODEX, "hook_events", {"PostToolUse": "Bash"})
    move_to(monkeypatch, "/usr/bin/reflectd")
    run(["codex"])
    assert new_installer().check("codex")["remedy"] == codex.ADVICE
    with (home / CODEX).open("a") as file:
        # As Codex 0.177.3 computes it.
        digest = "sha256:04a302d3627ed752432f2dc2a1c3e654f6d4af82cf0711b5424c5b74c5b2e6e7"
        file.write(f'[hooks.state."{home}/.codex/hooks.json:post_tool_use:0:0"]\ntrusted_hash = "{digest}"\n')
    assert new_installer().check("codex")["remedy"] == ""
    move_to(monkeypatch, "/opt/reflectd")
    run(["codex"])
    assert new_installer().check("codex")["remedy"] == codex.ADVICE


def test_the_commands_lead_from_unconnected_to_connected(machine):
    def finding(status):
        return next(each for each in machine.json("doctor", status=status)["findings"] if each["check"] == "codex")

    machine.environment["PATH"] = str(Path(COMMAND).parent)
    (machine.home / ".codex").mkdir()
    assert "`reflectd setup`" in machine.run("up", "--offline", "--yes").stdout
    assert "`reflectd setup`" in machine.run("status").stdout
    assert "reflectd setup codex" in finding(0)["remedy"]
    assert [len(agent["changes"]) for agent in machine.json("setup", "--dry-run")["agents"]] == [2]
    assert snapshot(machine.home / ".codex") == {}
    assert "trust" in machine.run("setup").stdout
    assert "`reflectd setup`" not in machine.run("status").stdout
    (machine.home / ".codex/hooks.json").unlink()
    assert "hooks in ~/.codex/hooks.json" in finding(1)["what"]
    write(machine.home, {CODEX: "= broken"})
    assert "config.toml was left as it is" in machine.run("setup", status=1).stderr


def test_setup_works_when_the_daemon_cannot_start(machine):
    (machine.data / "daemon.lock").mkdir()
    assert "once the daemon runs" in machine.run("setup", "claude-code").stdout
    assert "reflect" in load(machine.home / ".claude.json")["mcpServers"]


def test_up_goes_on_when_the_model_cannot_be_fetched(machine):
    pytest.importorskip("onnxruntime")
    done = machine.run("up", HF_HUB_OFFLINE="1", HF_ENDPOINT="http://127.0.0.1:1")
    assert "matched by keyword" in done.stderr
    assert "reflectd is running" in done.stdout


@pytest.mark.parametrize(
    "text",
    [
        (CASES / "remove-drops-empty-lists/in/settings.json").read_text(),
        '{"theme": "dark", "hooks": {}, "permissions": {"allow": [ ], "deny": []}}',
        '{\n\t"hooks": {\n\t\t"SessionEnd": [\n\t\t],\n\t},\n\t"permissions": {},\n\t"theme": "dark"\n}\n',
    ],
)
def test_lists_that_were_empty_outlive_removal_from_a_changed_file(home, text):
    write(home, {SETTINGS: text})
    assert run(["claude-code"]) == []
    write(home, {SETTINGS: (home / SETTINGS).read_text().replace("dark", "light")})
    assert run(["claude-code"]) == run(["claude-code"], remove=True) == []
    assert (home / SETTINGS).read_text() == text.replace("dark", "light")


def test_a_list_that_was_empty_keeps_what_the_person_added(home):
    write(home, {SETTINGS: '{"permissions": {"allow": []}}'})
    run(["claude-code"])
    write(home, {SETTINGS: jsonc.put((home / SETTINGS).read_text(), ("permissions", "allow", 1), "Read")})
    run(["claude-code"], remove=True)
    assert load(home / SETTINGS) == {"permissions": {"allow": ["Read"]}}


@pytest.mark.parametrize("is_set_up", [True, False])
@pytest.mark.parametrize(("host", "file"), [("codex", ".codex/hooks.json"), ("gemini", ".gemini/settings.json")])
def test_copies_of_claude_codes_hooks_are_replaced_and_removed(home, host, file, is_set_up):
    write(home, {file: (CASES / "codex-imported-claude-hooks/in/hooks.json").read_text()})
    if is_set_up:
        assert not new_installer().check(host)["ok"] and run([host]) == []
        text = (home / file).read_text()
        assert (text.count("hook claude-code"), text.count(f"hook {host}")) == (0, len(known.HOSTS[host].hook_events))
    assert run(remove=True) == [] and "reflectd" not in (home / file).read_text()


@pytest.mark.parametrize(
    ("command", "advice"), [("echo hello", "move yours"), ("reflectd hook codex", "Remove reflectd's")]
)
def test_hooks_in_codexs_other_file_are_pointed_out(home, command, advice):
    run(["codex"])
    assert "config.toml" not in new_installer().check("codex")["remedy"]
    inline = (CASES / "codex-hooks-in-two-files/in/config.toml").read_text().replace("echo hello", command)
    write(home, {CODEX: inline})
    assert run(["codex"]) == [] and advice in new_installer().check("codex")["remedy"]


def test_copilot_can_still_run_commands_once_reflectd_has_gone(home, monkeypatch):
    move_to(monkeypatch, "/gone/reflectd")
    run(["copilot"])
    [hook] = load(home / ".copilot/hooks/reflectd.json")["hooks"]["preToolUse"]
    assert subprocess.run(["/bin/sh", "-c", hook["bash"]], capture_output=True).returncode == 0


@pytest.mark.parametrize("host", HOSTS)
def test_one_agents_setup_touches_only_its_own_files(home, host):
    assert run([host]) == [] and new_installer().check(host)["ok"]
    assert (
        detection.installed(Paths.from_environment()) == [host]
        and detection.unconnected(Paths.from_environment()) == []
    )
    assert run([host], remove=True) == [] and snapshot(home) == {}


@pytest.mark.parametrize(
    ("host", "file", "settings", "advice"),
    [
        ("gemini", ".gemini/settings.json", {"hooksConfig": {"enabled": False}}, "hooksConfig.enabled"),
        ("gemini", ".gemini/settings.json", {"mcp": {"allowed": ["other"]}}, "mcp.allowed"),
        ("gemini", ".gemini/settings.json", {"mcp": {"excluded": ["reflect"]}}, "mcp.excluded"),
        ("copilot", ".copilot/settings.json", {"disableAllHooks": True}, "disableAllHooks"),
    ],
)
def test_doctor_names_a_setting_that_switches_reflectd_off(home, host, file, settings, advice):
    write(home, {file: json.dumps(settings)})
    assert run([host]) == []
    assert advice in new_installer().check(host)["remedy"]


def test_removal_names_hooks_that_the_person_copied_into_codexs_settings(home):
    inline = (CASES / "codex-hooks-in-two-files/in/config.toml").read_text()
    write(home, {CODEX: inline.replace("echo hello", "reflectd hook codex")})
    [error] = run(["codex"], remove=True)
    assert "config.toml has hooks that run reflectd" in error


def test_removing_one_agent_keeps_the_others_of_its_profile(home, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(home / "work-codex"))
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(home / "work-claude"))
    assert run(["codex", "claude-code"]) == run(["codex"], remove=True) == []
    assert environment.profiles(Paths.from_environment()) == [{"CLAUDE_CONFIG_DIR": str(home / "work-claude")}]
