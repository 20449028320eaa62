import json
import tarfile

import pytest
from click.testing import CliRunner

from tests.replay.__main__ import main
from tests.replay.timeline import timeline
from tests.support.history import HOSTS, START, Transcript, expected

STAT = ("git show HEAD --no-stat", "fatal: unrecognized argument: --no-stat", 128)


@pytest.fixture
def history(tmp_path):
    """A rule is said twice, a command fails three times, and one label is of nothing that can be learned."""
    talks = [Transcript(tmp_path, at=START + 3600 * hour) for hour in range(3)]

    def label(title, terms, events):
        seen = [{"conversation": talk.path.name, "at": talk.at} for talk in events]
        return {"title": title, "tier": "keep", "kind": "instruction", "terms": terms, "seen": seen}

    labels = [
        label("Use pnpm", [["pnpm"]], [talk.person("Always use pnpm, never npm.") for talk in talks[:2]]),
        label("No --no-stat", [["git"], ["--no-stat"]], [talk.command(*STAT) for talk in talks]),
        label("Staging needs the VPN", [["VPN"]], [talks[0].agent("Staging did not answer.")]),
    ]
    with tarfile.open(tmp_path / "app.tar.xz", "w:xz") as archive:
        for talk in talks:
            archive.add(talk.path, talk.path.name)
    project = {"project": "app", "remote": "https://example.com/acme/app", "lessons": labels}
    (tmp_path / "app.labels.json").write_text(json.dumps(project))
    return tmp_path


def test_a_history_is_scored_by_what_was_known_at_the_time(history):
    done = CliRunner().invoke(main, [str(history), "--verbose"], catch_exceptions=False)
    assert "missed   instruction x1 Staging needs the VPN" in done.output
    total = done.output.splitlines()[-1]
    # The command's second failure is not foreseen, since one failure makes no lesson.
    for figure in ("3 conversations", "found 2/3", "right 2/2", "foreseen 2/3", "stopped 1 failing and 0 working"):
        assert figure in total


def test_missing_input_is_named(history):
    (history / "app.labels.json").unlink()
    assert "app.labels.json is missing" in CliRunner().invoke(main, [str(history)]).output
    (history / "app.tar.xz").unlink()
    assert "no NAME.tar.xz" in CliRunner().invoke(main, [str(history)]).output


@pytest.mark.parametrize("host_set", ["claude-code-2.1.358", "codex-0.130.0"])
def test_a_recorded_conversation_has_its_prompts_and_its_failure(host_set):
    wanted = next(each for each in expected(host_set) if each["scenario"] == "fail-then-fix")
    (path,) = (HOSTS / host_set).rglob(f"*{wanted['id']}.jsonl")
    events = timeline(path.read_text())
    assert [event.text for event in events if event.kind == "person"] == wanted["user_texts"]
    assert [event.kind for event in events if event.text.endswith("discover -s tests")] == ["failure", "command"]
