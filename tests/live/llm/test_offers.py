"""Looking at the usual ports, where only this test's servers are."""

import os
import subprocess

import pytest

from tests.support.extraction import lesson, lessons
from tests.support.history import Transcript
from tests.support.machines import COMMAND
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


@pytest.mark.parametrize("answer", ["y", "n"])
def test_the_first_up_offers_the_model_that_is_there_and_spends_nothing_without_a_yes(machine, answer):
    machine.environment["PATH"] = machine.environment["PATH"].partition(":")[0]
    Transcript(machine.home).person("The staging box only answers over the VPN.")
    keyboard, terminal = os.openpty()
    os.write(keyboard, f"\n\n{answer}\n".encode() + b"n\n" * 3)
    found = lessons(lesson("Connect to the VPN for staging", "only answers over the VPN"))
    with ScriptedModel(found, port=11434, names=("qwen",)) as server:
        subprocess.run(
            [COMMAND, "up", "--offline"], env=machine.environment, stdin=terminal, stdout=terminal, check=True
        )
    shown = os.read(keyboard, 1 << 16).decode()
    assert all(text in shown for text in ("qwen", "goes to 127.0.0.1", "1 call and about"))
    assert (len(server.requests), "Connect to the VPN" in shown) == ((1, True) if answer == "y" else (0, False))
