"""Which words in a transcript are the person's."""

import json
from datetime import UTC, datetime

import pytest

from reflectd.daemon.history.conversation import ReadCursor, Role
from reflectd.daemon.history.user_text import persons_words
from reflectd.daemon.hosts import registry
from tests.support.history import Transcript


def queued(operation, content=None):
    return {"type": "queue-operation", "operation": operation, **({"content": content} if content else {})}


def attached(prompt, mode="prompt", **fields):
    return {
        "type": "attachment",
        "attachment": {"type": "queued_command", "commandMode": mode, "prompt": prompt, **fields},
    }


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        ([queued("enqueue", "use uv"), queued("remove")], ["use uv"]),
        ([queued("enqueue", "use uv"), queued("remove"), attached("use uv")], ["use uv"]),
        ([queued("enqueue", "use uv"), attached("use uv"), queued("remove", "use uv")], ["use uv"]),
        ([attached([{"type": "text", "text": "use uv"}])], ["use uv"]),
        ([queued("enqueue", "one"), queued("enqueue", "two"), queued("dequeue"), queued("remove")], ["two"]),
        ([queued("enqueue", "taken back"), queued("popAll"), queued("remove")], []),
        ([queued("enqueue", "<task-notification>Never stop</task-notification>"), queued("remove")], []),
        ([attached("Never stop", "task-notification"), attached("Never stop", origin={"kind": "peer"})], []),
    ],
)
def test_words_typed_while_the_agent_works_are_read_once(tmp_path, rows, said):
    transcript = Transcript(tmp_path).agent("Working.")
    for number, row in enumerate(rows, 1):
        timestamp = datetime.fromtimestamp(transcript.at + number, UTC).isoformat()
        transcript.append(json.dumps(row | {"timestamp": timestamp}).encode() + b"\n")
    [conversation] = registry.survey(str(transcript.path))
    assert [turn.text for turn, *_ in registry.read(conversation, ReadCursor()) if turn.role is Role.PERSON] == said


@pytest.mark.parametrize(
    ("prompt", "words"),
    [
        (
            "<command-name>/fix</command-name>\n<command-args>use uv</command-args>",
            "use uv",
        ),
        ("<command-name>/model</command-name>\n<command-args>large</command-args>", ""),
        ("# Skill\nAlways use A2.\n\nBase directory for this skill: file:///s\n\nOne poster.", "One poster."),
        ("Base directory for this skill: /s\n\nAlways use A2.", ""),
        ("[search-mode]\nNEVER stop at the first result.\n\n---\n\nFind the bug.", "Find the bug."),
        ("[SYSTEM DIRECTIVE: TODO CONTINUATION]\nNever stop.", ""),
        ("<task-notification>done</task-notification>\nRead the output file to retrieve the result: /tmp/a", ""),
        ("<image name=[Image #1]></image>Never use inline styles", "Never use inline styles"),
    ],
)
def test_what_a_host_or_a_plugin_adds_is_not_the_persons(prompt, words):
    assert persons_words(prompt) == words
