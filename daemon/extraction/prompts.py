"""Building the text that a model is shown.

Every line of an episode starts with a margin and every lesson is JSON, so neither can close the tag around it.
"""

from collections.abc import Iterable, Sequence
from importlib import resources
from itertools import groupby

import msgspec

from reflectd.daemon.extraction.batches import Excerpt
from reflectd.daemon.lessons.candidates import is_rough
from reflectd.daemon.llm.backend import byte_size
from reflectd.daemon.text.comparison import stems
from reflectd.daemon.text.vocabulary import shortened
from reflectd.store.days import iso_time
from reflectd.store.lessons.queries import Lesson

ID_CHARS = 8
SHOWN_CHARS = 160


def _text(name: str) -> str:
    return (resources.files("reflectd.daemon.extraction") / name).read_text(encoding="utf-8")


LESSONS = _text("lessons.md")
INSIGHTS = _text("insights.md")
SAMPLE = _text("sample.md")


def known(lessons: Iterable[Lesson]) -> str:
    return f"<known>\n{''.join(map(known_line, lessons))}</known>\n"


def known_line(lesson: Lesson) -> str:
    line: dict[str, object] = {"id": lesson.id[:ID_CHARS], "title": shortened(lesson.title, SHOWN_CHARS)}
    # A title says enough to know a lesson again, except where it only names what failed.
    if is_rough(lesson):
        line |= {"body": shortened(lesson.body, SHOWN_CHARS), "rough": True}
    return f"{_json(line)}\n"


def instructions(lines: Sequence[str], about: str, room: int) -> str:
    """The lines of instruction files that fit in `room` bytes, preferring those whose words occur in `about`."""
    said, kept = stems(about), set()
    for line in sorted(lines, key=lambda line: -len(stems(line) & said) / (len(stems(line)) + 1)):
        if (room := room - byte_size(_json(line)) - 1) >= 0:
            kept.add(line)
    listed = "".join(f"{_json(line)}\n" for line in dict.fromkeys(lines) if line in kept)
    return f"<instructions>\n{listed}</instructions>\n" if listed else ""


def conversations(excerpts: Iterable[Excerpt], project: str) -> str:
    text = f"Project: {_json(project)}\n"
    for _, group in groupby(excerpts, key=lambda excerpt: excerpt.episode.conversation):
        first, *rest = group
        earlier = ' earlier="true"' if first.end is None else ""
        text += f'<conversation date="{iso_time(first.episode.started_at)[:10]}"{earlier}>\n'
        text += "".join(each.text for each in (first, *rest)) + "</conversation>\n"
    return text


def episode(text: str, **attributes: object) -> str:
    named = "".join(f" {name}={_json(value)}" for name, value in attributes.items())
    return f"<episode{named}>\n{text.rstrip()}\n</episode>\n"


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
