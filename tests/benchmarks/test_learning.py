import json
import subprocess
import sys
from pathlib import Path

from tests.support.extraction import lesson, lessons
from tests.support.history import Transcript
from tests.support.scripted_model import ScriptedModel

ROOT = Path(__file__).parents[2]


def test_one_command_scores_the_configured_model_and_admits_a_failed_run(machine):
    said = ["Staging needs the VPN", "The seeds must load first", "I like green buttons"]
    path = Transcript(machine.home).person(". ".join(said)).path
    labels = [{"tier": "keep", "title": quote, "quote": quote} for quote in said[:2]]
    (path.parent / "LABELS.json").write_text(json.dumps({"files": {path.name: {"lessons": labels}}}))
    answer = lessons(lesson("Use the VPN", said[0]), lesson("Paint buttons green", said[2]), lesson("Rest", "not said"))
    command = [sys.executable, "-m", "tests.benchmarks.learning", path.parent, "--model"]
    with ScriptedModel(answer, "rubbish") as server:
        machine.configure(model=server.settings)
        good, bad = (
            subprocess.run(command, cwd=ROOT, env=machine.environment, capture_output=True, text=True) for _ in range(2)
        )
    assert good.returncode == 0, good.stderr
    for line in ("active: 2, of which 1 match", "keep labels found: 1 of 2", "'invented_quote': 1"):
        assert line in good.stdout
    assert (bad.returncode, "incomplete" in bad.stderr) == (1, True)
