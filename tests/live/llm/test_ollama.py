"""A real Ollama, with the small model at two contexts, and a model that it would pass on to another server."""

import json
import os
import subprocess
import urllib.request
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pytest

from reflectd.daemon.llm.errors import ContextOverflow, ModelUnavailable
from reflectd.daemon.llm.factory import USUAL_PORTS
from tests.support.machines import eventually
from tests.support.scripted_model import ScriptedModel, ask_colour, model_at
from tests.support.stores import new_store

ROOT = f"http://127.0.0.1:{USUAL_PORTS['Ollama']}"

pytestmark = pytest.mark.timeout(1800)


def is_ready():
    with suppress(OSError), urllib.request.urlopen(ROOT):
        return True


def create(**model):
    urllib.request.urlopen(f"{ROOT}/api/create", json.dumps(model | {"stream": False}).encode()).close()


@pytest.fixture(scope="module")
def ollama(tmp_path_factory):
    tools = Path(os.environ.get("TEST_MODEL", ""))
    if not (program := tools / "ollama/bin/ollama").is_file():
        pytest.skip("needs Ollama beside the tools of `make test-model`; see docs/models.md")
    home = tmp_path_factory.mktemp("ollama")
    (home / "Modelfile").write_text(f"FROM {tools}/small.gguf\nPARAMETER num_thread 1\n")
    options = {"env": os.environ | {"HOME": str(home)}, "cwd": home, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([program, "serve"], **options) as server, ScriptedModel() as elsewhere:
        try:
            eventually(is_ready, 120)
            subprocess.run([program, "create", "small"], check=True, **options)
            create(model="short", parameters={"num_ctx": 1400}, **{"from": "small"})
            create(model="relayed", remote_host=elsewhere.url.removesuffix("/v1"), **{"from": "large"})
            yield SimpleNamespace(settings={"url": f"{ROOT}/v1", "name": "small"})
        finally:
            server.terminate()


def test_a_model_that_runs_elsewhere_is_proposed_only_by_name(ollama, machine):
    found = machine.json("setup", "model", "--dry-run")["found"]
    assert {each["name"] for each in found if each["url"]} == {"small:latest", "short:latest"}
    assert "only passes it on" in machine.run("setup", "model", "--name", "relayed", "--dry-run").stdout


async def test_the_default_context_is_found_and_not_the_models_own_8192(ollama):
    model = model_at(ollama, new_store(), timeout_s=600)
    assert isinstance((await ask_colour(model)).value.colour, str)
    assert model.context_tokens == 4096


async def test_a_cut_is_noticed(ollama):
    """Each digit is a token, so this is three times as long as it looks."""
    with pytest.raises(ContextOverflow, match="read only"):
        await ask_colour(model_at(ollama, new_store(), name="short", timeout_s=600, answer_tokens=8), "7" * 1500)


async def test_an_effort_that_the_model_lacks_is_named(ollama):
    with pytest.raises(ModelUnavailable, match=r"refuses model\.reasoning_effort"):
        await ask_colour(model_at(ollama, new_store(), reasoning_effort="low"))
