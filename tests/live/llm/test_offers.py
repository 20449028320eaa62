"""Looking at the usual ports, where only this test's servers are."""

import os

from tests.support.scripted_model import ScriptedModel


def test_servers_are_offered_before_agents(machines):
    machine = machines(core={"path_extra": [f"{os.environ['TEST_AGENTS']}/claude-code/bin"]})
    machine.environment["PATH"] = machine.environment["PATH"].partition(":")[0]
    with (
        ScriptedModel(port=11434, names=("nomic-embed-text", "qwen")) as ollama,
        ScriptedModel(port=1234, names=("gemma",)),
        ScriptedModel(port=8000, names=(None,)),  # some other web server
    ):
        report = machine.json("setup", "model", "--dry-run")
        named = machine.json("setup", "model", "--dry-run", "--name", "gemma")
    assert [each["name"] or each["agent"] for each in report["found"]] == ["qwen", "gemma", "claude"]
    assert report["model"]["url"] == ollama.url and not ollama.requests
    assert named["model"]["url"] == "http://127.0.0.1:1234/v1"


def test_finding_nothing_says_what_was_looked_for(machine):
    machine.environment["PATH"] = machine.environment["PATH"].partition(":")[0]
    assert "Found no model: no llama.cpp" in machine.run("setup", "model", "--dry-run", status=1).stderr
