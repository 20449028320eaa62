"""`setup model` with the server named. Looking at the usual ports is tested in tests/live/llm."""

import json
import tomllib

import pytest

from reflectd.cli.client import rpc
from reflectd.cli.setup.model_choice import cost
from tests.support.agent_scripts import CLAUDE_FLAGS, write_agent
from tests.support.history import Transcript
from tests.support.ollama import Ollama
from tests.support.scripted_model import TOKENS, ScriptedModel, status

LESSON = {"quote": "Always run migrations with `make migrate`", "title": "Run migrations with `make migrate`"}


@pytest.fixture
def server():
    with ScriptedModel(otherwise={"lessons": [LESSON]}, names=("nomic-embed-text", "small")) as scripted:
        yield scripted


def written(machine):
    return tomllib.loads((machine.data / "reflectd.toml").read_text()).get("model", {})


def model_finding(machine):
    findings = machine.json("doctor", status=None)["findings"]
    return next(finding for finding in findings if finding["check"] == "model")


def test_the_cost_is_shown_and_nothing_is_spent_without_consent(machine, server):
    Transcript(machine.home).person("Please always run the linter before you commit anything.").agent("I will.")

    report = machine.json("setup", "model", "--url", server.url, "--dry-run")
    refused = machine.run("setup", "model", "--url", server.url, status=1)

    assert report["model"]["name"] == "small"
    assert (report["backlog"]["calls"], report["backlog"]["days"]) == (1, 1)
    assert f"1 call and about {report['backlog']['tokens']:,} tokens" in refused.stdout and "--yes" in refused.stderr
    assert not server.requests and not written(machine)
    assert machine.json("status")["model"] is None


def test_a_model_is_tried_set_accounted_for_and_removed(machines, server):
    machine = machines(model={"daily_calls": 7})
    machine.environment["MODEL_KEY"] = "open-sesame"

    done = machine.run("setup", "model", "--url", server.url, "--key-env", "MODEL_KEY", "--yes")

    assert LESSON["title"] in done.stdout and machine.titles() == []
    assert written(machine) == {"daily_calls": 7, "url": server.url, "name": "small", "api_key_env": "MODEL_KEY"}
    assert "1 of 7 calls" in model_finding(machine)["what"]
    spending = rpc.request("models/spending", {"days": 2}, 30, socket=machine.json("status")["socket"])
    assert [(day["calls"], day["tokens"]) for day in spending["days"]] == [(0, 0), (1, TOKENS)]
    assert len(server.requests) == 1 and not machine.files_holding("open-sesame")

    assert not machine.json("setup", "model", "--remove", "--dry-run")["applied"]
    assert machine.json("setup", "model", "--remove")["applied"]
    assert written(machine) == {"daily_calls": 7}
    assert machine.json("status")["model"] is None


def test_a_model_that_fails_its_trial_is_not_set(machine, server):
    server.otherwise = status(401)
    assert "401" in machine.run("setup", "model", "--url", server.url, "--yes", status=1).stderr
    assert not written(machine)


def test_doctor_finds_a_server_that_is_down_without_a_call(machines):
    with ScriptedModel() as gone:
        machine = machines(model=gone.settings)
    machine.run("list")
    finding = model_finding(machine)
    assert not finding["ok"] and "cannot be reached" in finding["what"]
    assert machine.json("status")["model"]["today"]["calls"] == 0


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["model", "--url", "nonsense"], "not an http"),
        (["model", "--url", "nonsense", "--agent", "claude"], "not both"),
        (["model", "--url", "nonsense", "--key-env", "sk_pasted_key"], "not the key"),
        (["codex", "--name", "small"], "setup model"),
    ],
)
def test_wrong_flags_are_explained(machine, arguments, words):
    done = machine.run("setup", *arguments, status=None)
    assert done.returncode and words in done.stderr and "sk_pasted_key" not in done.stderr


@pytest.mark.parametrize(("calls", "tokens", "days"), [(200, 10**6, 3), (1000, 100_000, 9), (0, 100_000, None)])
def test_the_tighter_cap_sets_the_days(calls, tokens, days):
    assert cost({"calls": 450, "tokens": 900_000}, {"daily_calls": calls, "daily_tokens": tokens})["days"] == days


def test_a_cloud_model_of_ollamas_is_taken_only_by_name_and_then_said_to_be_one(machine):
    with Ollama(otherwise={"lessons": [LESSON]}) as ollama, Ollama(local=()) as only_cloud:
        refused = machine.run("setup", "model", "--url", only_cloud.url, "--yes", status=1).stderr
        local = machine.run("setup", "model", "--url", ollama.url, "--yes").stdout
        assert written(machine)["name"] == "qwen3:latest"
        unlisted = machine.json("setup", "model", "--url", ollama.url, "--name", "glm:cloud", "--dry-run")
        named = machine.run("setup", "model", "--url", ollama.url, "--name", "renamed", "--yes").stdout
        assert "passes history on to ollama.com" in model_finding(machine)["what"]

    assert "runs at ollama.com" in refused and "--name" in refused and not only_cloud.requests
    assert "goes to 127.0.0.1" in local and "only 4,096 tokens" in local
    assert "goes to ollama.com" in named and "goes to 127.0.0.1" not in named
    assert unlisted["model"]["forwards_to"] == "ollama.com"


def test_an_agent_is_looked_for_on_the_callers_path_and_the_daemon_is_told_where_it_is(machine):
    result = json.dumps({"type": "result", "result": json.dumps({"lessons": [LESSON]})})
    (runtime := machine.home / "runtime").mkdir()
    (runtime / "node").symlink_to("/bin/sh")
    new = write_agent(machine.home / "new/claude", f"printf %s '{result}'", interpreter="/usr/bin/env node")
    old = write_agent(machine.home / "old/claude", "", CLAUDE_FLAGS.replace("--safe-mode", ""))
    machine.run("list", PATH=old.parent)
    choose = ("setup", "model", "--agent", "claude", "--yes")

    assert "no claude on PATH" in machine.run(*choose, status=1, PATH=runtime).stderr
    assert "has no --safe-mode. Update it" in machine.run(*choose, status=1, PATH=old.parent).stderr
    assert "does not run" in machine.run(*choose, status=1, PATH=new.parent).stderr
    assert LESSON["title"] in machine.run(*choose, PATH=f"new:{machine.home}:{runtime}").stdout

    assert written(machine) == {"agent": "claude", "agent_path": [str(new.parent), str(runtime)]}
    assert model_finding(machine)["ok"] and machine.json("status")["model"]["today"]["calls"] == 1
    machine.run("setup", "model", "--remove")
    assert not written(machine)
