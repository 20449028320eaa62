import hashlib
import subprocess
import sys

import pytest

from reflectd.config.embedding import PINS, find_bundle
from tests.support.embedding import LoopbackServer, QuietHandler, real_model
from tests.support.machines import eventually

NETWORK = "onnx/model_quantized.onnx"


class Hub(QuietHandler):
    def do_GET(self):
        if self.server.is_frozen:
            self.server.released.wait()
        revision, _, name = self.path.partition("/resolve/")[2].partition("/")
        self.server.revisions.add(revision)
        data = self.server.files.get(name)
        if data is None:
            self.reply(404, X_Error_Code="EntryNotFound")
        elif self.command == "GET" and name == self.server.withheld:
            self.reply(403)
        else:
            self.reply(200, data, ETag=f'"{hashlib.sha256(data).hexdigest()}"', X_Repo_Commit="0" * 40)

    do_HEAD = do_GET


@pytest.fixture
def hub():
    with LoopbackServer(Hub) as server:
        server.files, server.withheld, server.is_frozen = {}, None, False
        server.revisions = set()
        yield server


def test_similar_shows_the_match_and_says_when_keywords_had_to_do(machine):
    lesson = machine.add("Use pnpm, never npm")
    assert [(each["id"], each["score"]) for each in machine.json("similar", "install with npm")] == [(lesson, None)]
    shown = machine.run("similar", "ok,", "continue")
    assert "No lesson" in shown.stdout
    assert "keywords only" in shown.stderr
    assert "blank" in machine.run("similar", " ", status=1).stderr


def test_a_running_daemon_takes_up_a_fetched_model(machine, hub):
    hub.files = {name: (real_model() / name).read_bytes() for name in (NETWORK, "tokenizer.json")}
    lesson, pid = machine.add("Keep timestamps in UTC"), machine.pid
    assert machine.json("status")["matcher"] == {"mode": "keyword", "pending": 0}
    assert "is now in" in machine.run("embed", "fetch", HF_ENDPOINT=hub.url).stdout
    eventually(lambda: machine.json("status")["matcher"] == {"mode": "embedding", "pending": 0})
    [found] = machine.json("similar", "which time zone for dates?")
    assert (found["id"], found["score"] >= 0.4, machine.pid) == (lesson, True, pid)
    assert "already" in machine.run("embed", "fetch", HF_ENDPOINT=hub.url).stdout


def test_a_failed_fetch_leaves_what_was_there(machines, hub):
    machine = machines(core={"embed_model_dir": "model", "embed_model_repo": "someone/another"})
    folder = machine.data / "model"

    def fetch(status):
        return machine.run("embed", "fetch", "--force", status=status, HF_ENDPOINT=hub.url).stderr

    assert "no ONNX model" in fetch(1)
    hub.files = {"model.onnx": b"first", "tokenizer.json": b"{}"}
    fetch(0)
    assert machine.json("embed", "fetch", HF_ENDPOINT=hub.url) == {"directory": str(folder), "downloaded": False}
    hub.files["model.onnx"], hub.withheld = b"second", "tokenizer.json"
    assert "Cannot fetch" in fetch(1)
    assert find_bundle(folder).network.read_bytes() == b"first"
    assert sorted(path.name for path in folder.iterdir()) == ["model.onnx", "tokenizer.json"]


@pytest.mark.parametrize("changed", [NETWORK, "tokenizer.json"])
def test_the_default_model_comes_from_one_revision_and_is_refused_if_it_differs(machines, hub, changed):
    machine = machines(core={"embed_model_dir": "model"})
    hub.files = {name: (real_model() / name).read_bytes() for name in (NETWORK, "tokenizer.json")}
    hub.files[changed] += b" "
    refusal = machine.run("embed", "fetch", status=1, HF_ENDPOINT=hub.url).stderr
    assert changed in refusal and "wrong checksum" in refusal
    assert PINS["Xenova/all-MiniLM-L6-v2"].revision in hub.revisions and "main" not in hub.revisions
    assert list((machine.data / "model").iterdir()) == []


def test_a_silent_hub_is_given_up(machine, hub):
    hub.is_frozen = True
    assert "no answer in 5 s" in machine.run("embed", "fetch", status=1, HF_ENDPOINT=hub.url).stderr


def test_nothing_of_the_extra_is_imported_until_it_is_used():
    code = """
import sys, reflectd.daemon.wiring.matching, reflectd.cli.commands.matching
print({"numpy", "onnxruntime", "tokenizers", "huggingface_hub"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_the_model_runs_without_its_librarys_telemetry(machines):
    machine = machines(core={"embed_model_dir": str(real_model())})
    machine.add("Use pnpm")
    eventually(lambda: machine.json("status")["matcher"] == {"mode": "embedding", "pending": 0})
    machine.run("down")
    # With telemetry, onnxruntime keeps a device id and a queue of events under the home directory.
    assert list(machine.home.rglob("*onnxruntime*")) == []
