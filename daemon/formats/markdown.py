"""Deriving a lesson's title from Markdown.

A CommonMark parser would miss headings and bullets that were pasted from web pages, with no-break spaces and `•`.
"""

import re
import textwrap

MAX_DERIVED_TITLE_CHARS = 200

HEADING = re.compile(r"#{1,6}[^\S\n]+(?P<hashed>[^\n]+)")
BULLET = re.compile(r"(?:[-*+•]|\d+[.)])[^\S\n]+")

_ANY_HEADING = re.compile(rf"{HEADING.pattern}|(?P<underlined>[^\n]+)\n(?:={{3,}}|-{{3,}})[^\S\n]*$", re.MULTILINE)
# These head a part of a note, and say nothing of its subject.
_SECTIONS = ("problem", "solution", "context", "anti-pattern", "learning", "summary", "notes")
_COMMENTS = re.compile(r"\A(?:\s*+<!--(?:(?!-->).)*+-->)+", re.DOTALL)
_PRIVATE = re.compile(r"(?<!`)<private>.*?(?:</private>|\Z)", re.DOTALL | re.IGNORECASE)
_MARKER = re.compile(rf"^(?:{BULLET.pattern}|>\s+)")
_SENTENCE_END = re.compile(r"(?<=[^\W\d]{3}[.!?]) (?=[A-Z])")


def without_asides(body: str) -> str:
    """Without the comments that tools put at the top, and what is marked private."""
    return _PRIVATE.sub("", _COMMENTS.sub("", body)).strip()


def split_heading(body: str) -> tuple[str, str]:
    """The heading that opens the text, if one does, and the rest."""
    found = _ANY_HEADING.match(body)
    heading = (found["hashed"] or found["underlined"]).strip() if found else ""
    if not found or heading.lower() in _SECTIONS:
        return "", body
    return heading, body[found.end() :].strip()


def split_title(text: str) -> tuple[str, str]:
    """A title and a body which together say all that the text does."""
    heading, rest = split_heading(text)
    if heading and len(heading) <= MAX_DERIVED_TITLE_CHARS:
        return heading, rest
    first = next((line for line in text.split("\n") if re.match(r"(?!#|```|\|).*\w", line)), "")
    title = _MARKER.sub("", first.strip())
    if len(title) > MAX_DERIVED_TITLE_CHARS:
        sentence = _SENTENCE_END.split(title, maxsplit=1)[0]
        if len(sentence) > MAX_DERIVED_TITLE_CHARS:
            sentence = textwrap.wrap(sentence[: 2 * MAX_DERIVED_TITLE_CHARS], MAX_DERIVED_TITLE_CHARS)[0] + "…"
        return sentence, text
    return title, textwrap.dedent(text[len(first) :]).strip() if text.startswith(first) else text


def spoken(name: str) -> str:
    """A file's name or a slug as words."""
    words = name if " " in name else re.sub(r"[-_]+", " ", name).strip()
    return words[:1].upper() + words[1:]
