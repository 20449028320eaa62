"""What a model is shown. Every line of an episode starts with a margin and every lesson is JSON, so that neither
can close the tag that it stands in.
"""

from collections.abc import Collection, Iterable
from importlib import resources

import msgspec

from reflectd.daemon.rules.candidate import shortened
from reflectd.store.lessons.queries import Lesson

ID_CHARS = 8
SHOWN_CHARS = 200


def _text(name: str) -> str:
    return (resources.files("reflectd.daemon.extraction") / name).read_text(encoding="utf-8")


LESSONS = _text("lessons.md")
INSIGHTS = _text("insights.md")
SAMPLE = _text("sample.md")


def known(lessons: Iterable[Lesson], own: Collection[str] = ()) -> str:
    lines = (
        {
            "id": lesson.id[:ID_CHARS],
            "title": shortened(lesson.title, SHOWN_CHARS),
            "body": shortened(lesson.body, SHOWN_CHARS),
            **({"from_this_conversation": True} if lesson.id in own else {}),
        }
        for lesson in lessons
    )
    return "<known>\n" + "".join(f"{_json(line)}\n" for line in lines) + "</known>\n"


def episode(text: str, **attributes: object) -> str:
    named = "".join(f" {name}={_json(value)}" for name, value in attributes.items())
    return f"<episode{named}>\n{text.rstrip()}\n</episode>\n"


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
