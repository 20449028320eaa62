import json
from pathlib import Path

import pytest

from tests.support.clients import attribute, bash, call_tool, hook
from tests.support.exchange import write
from tests.support.history import Transcript, repository
from tests.support.hooks import injected
from tests.support.machines import eventually


@pytest.mark.parametrize("entry", ["Zebrapay", "~/clients", "~/clients/zebrapay"])
def test_an_excluded_project_is_not_written_by_any_route(machine, entry):
    machine.configure(sources={"exclude_projects": [entry]})
    secret = repository(machine.home / "clients/zebrapay", "git@example.com:acme/zebrapay.git")
    shop = repository(machine.home / "shop")
    (link := machine.home / "link").symlink_to(secret)
    rule = machine.add("Use pnpm", "--global", "--stops", "npm install")
    hook(machine, "SessionStart", shop, "moving", source="startup")
    digest = machine.json("status")["digest"]

    assert "Use pnpm" in hook(machine, "SessionStart", secret, source="startup")
    assert "stopped" in hook(machine, "PreToolUse", secret, **bash("npm install"))
    assert hook(machine, "UserPromptSubmit", link, "moving", prompt="From now on use zebrapm, never yarn.") == ""
    for conversation, directory in (("a", secret), ("b", link), ("moving", shop)):
        for tool, arguments in (
            ("add_lesson", {"title": "Zebra", "scope": "global"}),
            ("rate_lessons", {"useful": [rule]}),
        ):
            text, is_error = call_tool(machine, tool, conversation, directory, **arguments)
            assert is_error and "sources.exclude_projects" in text
    assert "Use pnpm" in call_tool(machine, "get_lessons", "c", secret, ids=[rule])[0]
    assert attribute(machine, rule, "judge_useful", "d", str(secret)) == {"recorded": 0, "skipped": 1}
    file = write(machine.home / "in.jsonl", json.dumps({"title": "Zebra", "project": str(secret)}))
    for command in (["add", "Zebra"], ["add", "Zebra", "--global"], ["edit", rule, "--project", "."], ["import", file]):
        assert "sources.exclude_projects" in machine.run(*command, cwd=secret, status=1).stderr
    Transcript(machine.home, secret).person("Always use zebrapm.")
    machine.run("run")
    assert machine.json("status")["digest"] == digest


def test_turns_after_a_change_into_an_excluded_directory_wait_until_it_no_longer_is(machine):
    machine.configure(sources={"exclude_projects": ["zebrapay", "~/shop/vault"]})
    shop, secret = repository(machine.home / "shop"), repository(machine.home / "zebrapay")
    talk = Transcript(machine.home, shop).person("Always use pnpm.").person("Always use zebrapm.", cwd=str(secret))
    talk.person("Always use zebravault.", cwd=str(shop / "vault")).person("Always use ruff.", cwd=str(shop / "src"))
    machine.run("run")
    assert machine.titles() == ["Use pnpm", "Use ruff"]
    assert machine.files_holding("zebrapm") == machine.files_holding("zebravault") == []
    machine.configure(sources={"exclude_projects": []})
    machine.run("run")
    found = {each["title"]: (each["project"], each["strength"]) for each in machine.json("list")}
    assert found["Use zebrapm"] == ("zebrapay", 30) and found["Use pnpm"] == found["Use zebravault"] == ("shop", 30)


@pytest.mark.parametrize("linked", ["reflectd/reflectd.toml", "reflectd"])
def test_settings_behind_a_dangling_link_are_not_taken_for_none(machine, linked):
    del machine.environment["REFLECTD_HOME"]
    (link := machine.home / ".config" / linked).parent.mkdir(parents=True)
    link.symlink_to(machine.home / "unmounted/dotfiles")
    assert "unmounted/dotfiles, which does not exist" in machine.run("run", status=1).stderr
    assert not list(machine.home.rglob("reflectd.db"))


def environment_of(machine):
    pid = eventually(lambda: not (machine.data / "autostart").exists() and machine.pid)
    return dict(each.split("=", 1) for each in Path(f"/proc/{pid}/environ").read_text().split("\0") if each)


@pytest.mark.fresh_python
@pytest.mark.skipif(not Path("/proc/self/environ").exists(), reason="needs /proc")
@pytest.mark.parametrize("starter", ["hook", "mcp", "command"])
def test_a_daemon_that_an_agent_starts_has_the_persons_environment(machine, starter):
    machine.configure(model={"api_key_env": "MY_KEY"})
    machine.run("up", "--offline", NO_PROXY="own.example")
    machine.run("down")
    agents = {"ANTHROPIC_BASE_URL": "http://127.0.0.1:9", "ANTHROPIC_API_KEY": "x", "NO_PROXY": "project.example"}
    agents |= {"MY_KEY": "kept", "PATH": f"/project/bin:{machine.environment['PATH']}", "CLAUDE_CONFIG_DIR": "/other"}
    if starter == "hook":
        injected(machine, "claude-code", "SessionStart", agents)
    elif starter == "mcp":
        call = {"id": 1, "method": "tools/call", "params": {"name": "search_lessons", "arguments": {"query": "x"}}}
        machine.run("mcp", stdin=json.dumps(call), **agents)
    else:
        machine.run("list", CLAUDECODE="1", **agents)
    assert environment_of(machine) == machine.environment | {"MY_KEY": "kept", "NO_PROXY": "own.example"}


def test_a_name_covers_a_renamed_remote_and_a_plain_folder_that_is_entered(machine):
    machine.configure(sources={"exclude_projects": ["zebrapay", "zebrabooks", "~/mono/secret"]})
    renamed = repository(machine.home / "zebrapay", "git@example.com:acme/payroll.git")
    Transcript(machine.home, renamed).person("Always use zebrapm.")
    jobs = machine.home / "jobs"
    Transcript(machine.home, jobs).person("Always use pnpm.").person(
        "Always use zebrabook.", cwd=f"{jobs}/zebrabooks/a"
    )
    machine.run("run")
    notes = write(repository(machine.home / "mono") / "secret/notes.jsonl", '{"title": "Zebra"}')
    for command in (["import", notes], ["add", "Zebra", "--project", notes.parent]):
        assert "covers " + str(notes.parent) in machine.run(*command, status=1).stderr
    assert machine.titles() == ["Use pnpm"]
