from typing import Literal

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reflectd.daemon.llm.errors import BadAnswer
from reflectd.daemon.llm.structured_output import parse, strict_schema


class Note(msgspec.Struct):
    title: str
    kind: Literal["fix", "rule"] = "fix"
    weight: float | None = None


class Notes(msgspec.Struct):
    notes: list[Note] = []


GOOD = '{"notes": [{"title": "Use pnpm"}]}'


def test_the_schema_is_closed_and_requires_every_property():
    note = {
        "title": {"type": "string"},
        "kind": {"enum": ["fix", "rule"], "type": "string"},
        "weight": {"anyOf": [{"type": "number"}, {"type": "null"}]},
    }
    closed = {"type": "object", "additionalProperties": False}
    notes = {"type": "array", "items": closed | {"properties": note, "required": ["title", "kind", "weight"]}}
    assert strict_schema(Notes) == closed | {"properties": {"notes": notes}, "required": ["notes"]}


@pytest.mark.parametrize(
    "answer",
    [
        GOOD,
        f"\ufeff{GOOD}\r\n",
        f"```json\n{GOOD}\n```",
        f"Sure {{as asked}}:\n```\n{GOOD}\n```\nAnything else?",
        f'<think>Perhaps {{"notes": []}}, or {{"notes</think>\n{GOOD}',
        f'Perhaps {{"notes": []}}.</think>{GOOD}',
        f'For example {{"notes": []}}. Mine: {GOOD} {{"done": true}}',
    ],
)
def test_what_surrounds_the_answer_is_ignored(answer):
    assert parse(answer, Notes) == Notes([Note("Use pnpm")])


@pytest.mark.parametrize(
    "answer",
    [
        "",
        "I have nothing to say.",
        "{}",
        "[]",
        '{"error": "overloaded"}',
        '{"notes": "none"}',
        '{"notes": [{"title": "x", "kind": "a private word"}]}',
        '{"notes": [{"title": "x", "more": {"notes": []}}, {"title": "cut o',
        f"<think>Perhaps {GOOD}, but",
        '{"notes":' + "[" * 100_000,
    ],
    ids=lambda answer: answer[:30],
)
def test_anything_else_is_a_bad_answer_and_never_an_empty_one(answer):
    with pytest.raises(BadAnswer) as raised:
        parse(answer, Notes)
    assert "private" not in str(raised.value)


def test_small_slips_are_forgiven():
    answer = '{"notes": [{"title": "a\nb \\ud83d", "weight": "0.5", "extra": 1}]}'
    assert parse(answer, Notes) == Notes([Note("a\nb ?", weight=0.5)])


@given(st.lists(st.text() | st.sampled_from(["<think>", "</think>", "```", '{"', "}"])).map("".join))
def test_any_title_comes_through(title):
    notes = Notes([Note(title)])
    for wrapping in ("{}", "```json\n{}\n```", "<think>Hm.</think>{}"):
        assert parse(wrapping.format(msgspec.json.encode(notes).decode()), Notes) == notes
