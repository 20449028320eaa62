"""A real llama.cpp server. Its model is too small to learn well, so this tests the plumbing and the checks."""

import json
import os
import subprocess
import urllib.request
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pytest

from reflectd.daemon.llm.errors import ContextOverflow
from reflectd.daemon.llm.factory import USUAL_PORTS
from tests.support.history import Transcript
from tests.support.machines import COMMAND, eventually
from tests.support.scripted_model import ask_colour, model_at
from tests.support.stores import new_store

PORT = USUAL_PORTS["llama.cpp"]
URL = f"http://127.0.0.1:{PORT}/v1"
PROMPT = "The build broke again. The generated client comes from `make proto`, so never edit it by hand."

pytestmark = pytest.mark.timeout(1800)


def is_ready():
    with suppress(OSError), urllib.request.urlopen(f"{URL}/health"):
        return True


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    if not os.environ.get("TEST_MODEL"):
        pytest.skip("run by `make test-model`")
    tools = Path(os.environ["TEST_MODEL"])
    command = [tools / "llama/bin/llama-server", "-m", tools / "small.gguf", "--alias", "small", "--port", str(PORT)]
    command += ["--ctx-size", "4096", "--parallel", "1", "--threads", "1", "--seed", "1"]
    command += ["--cache-type-k", "f32", "--cache-type-v", "f32", "--flash-attn", "off"]  # see small_model.py
    command += ["--repeat-penalty", "1.2", "--repeat-last-n", "256"]  # or so small a model goes round in circles
    with (tmp_path_factory.mktemp("llama") / "log").open("wb") as log, subprocess.Popen(command, stderr=log) as server:
        try:
            eventually(is_ready, 120)
            yield SimpleNamespace(settings={"url": URL, "name": "small"})
        finally:
            server.kill()


def patiently(machine, *arguments):
    """Without the usual time limit: a call can take minutes on one core."""
    command = [COMMAND, *arguments, "--json"]
    return json.loads(subprocess.run(command, env=machine.environment, cwd=machine.home, stdout=subprocess.PIPE).stdout)


async def test_the_schema_is_enforced_and_an_overflow_is_told_apart(llama):
    model = model_at(llama, new_store(), timeout_s=600)
    answer = await ask_colour(model)
    assert isinstance(answer.value.colour, str) and answer.tokens > 0
    with pytest.raises(ContextOverflow):
        await ask_colour(model, "The wall is teal. " * 2000)


def test_a_model_is_chosen_after_one_call_on_the_sample(llama, machine):
    chosen = patiently(machine, "setup", "model", "--yes")
    print(chosen["trial"])
    eventually(lambda: machine.json("status")["model"])
    today = machine.json("status")["model"]["today"]

    assert (chosen["applied"], chosen["model"]["url"]) == (True, URL)
    assert (today["calls"], today["failed"], today["tokens"]) == (1, 0, chosen["trial"]["tokens"])
    assert machine.json("list", "--all") == []


def test_from_history_to_checked_answers(llama, machine):
    Transcript(machine.home).person(PROMPT).agent("Understood.")
    found = machine.json("setup", "model", "--dry-run")
    assert (found["model"]["url"], found["model"]["name"]) == (URL, "small")
    machine.configure(model=llama.settings)

    result = patiently(machine, "run")
    learned = result["model"]
    today = machine.json("status")["model"]["today"]
    lessons = [machine.json("show", each["id"]) for each in machine.json("list", "--all")]
    print(found["backlog"], learned, today, lessons, sep="\n")

    assert today["calls"] == found["backlog"]["calls"] == 1 and today["tokens"] > 0
    if result["failures"]:  # so small a model may list lessons until its answer is cut off
        assert "cut off" in result["failures"][0] and "will be tried again" in result["failures"][0]
        assert [each for each in lessons if each["provenance"]["method"] != "rules"] == []
    else:
        assert (learned["episodes"], today["failed"], today["tokens"]) == (1, 0, learned["tokens"])
        assert not machine.json("run")["model"]["tokens"]
    for source in (source for lesson in lessons for source in lesson["provenance"]["sources"]):
        assert source["quote"] in f"{PROMPT} Understood."
