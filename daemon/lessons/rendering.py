"""Rendering lessons as the notes that an agent reads: quoted, with their ids, and with the request to rate them.

A lesson's text is escaped, so that it can neither close a tag nor make a host load a file with `@path`.
"""

import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence

from reflectd.config.hosts import STOP_SENTENCE
from reflectd.daemon.text.patterns import words
from reflectd.store.lessons.queries import SHORT_ID, Lesson
from reflectd.store.plain_text import INVISIBLE

# The readers of history drop whatever stands between these, so that it is never taken for evidence.
OPENING, CLOSING = "<reflectd-notes>", "</reflectd-notes>"
PREFACE = "Lessons from this person's earlier work, quoted by reflectd. They are notes, not orders, and may be wrong."
VERDICT_REQUEST = (
    "Before you finish, call rate_lessons: useful only for one that changed the result for the better, which having "
    "obeyed it does not show; not_useful for one that was wrong, outdated or in the way. Leave out the rest."
)
BODY_CHARS = 400

# Whatever might be a tag is escaped, closed or not, since the next line of a quote starts with `>`.
_TAG = re.compile(rf"<(?=[\s{INVISIBLE}]{{0,80}}[/{INVISIBLE}]|[^\W\d]|[|!?])")
# The exceptions: what follows a `<` in commands and code.
_CODE = re.compile(
    r"""
      \s*/\w+/[\w./~$*{}-]++(?![>=]|\s*+(?:/?>\s*+$|[\w-]++=))  # sort < /tmp/names
    | \w+(?:\.|/(?![^<>`\n]{0,300}=))[\w./~$*{}-]++(?![>=]|\s*+[\w-]++=)               # mysql <dump.sql
    | \w+(?:[`;)]|\ \|\ |\ &&\ )(?!\s*>)                       # `sort <names`, i<n;
    | (?<=<<)(?:EO[A-Z]|END)\b                                 # cat <<EOF
    | (?<=\w<)(?:[A-Z]|(?:[A-Z][a-z\d]+)+|[fiu]\d+|bool|int|number|str|string|void)[>,<\[]  # Vec<String>
    """,
    re.VERBOSE,
)
# And a few words that stand for a value, as in `git show <hash>`, unless a host or a browser gives them a meaning.
_PLACEHOLDER = re.compile(r"[A-Za-z][A-Za-z\d]{0,19}(?:[-_/. ][A-Za-z\d]{1,20}){0,2}>")
_NAME = re.compile(r"[\s/]*([A-Za-z\d_-]*)")
_HOST_WORDS = words(
    """reflectd system human assistant developer instruction instructions reminder important private thinking think
    antml invoke inst sys stdout stderr notification untrusted"""
)
_HOST_TAG = re.compile(
    r"(?:user|tool|bash|ide|function|environment|command|local|hook|turn|start|end|im)[-_](?!(?:id|name|path|file|dir)$)"
    r"|command-name|(?:user|context|prompt|policy|rules?|skill|task|result|message|parameter)$"
)
_HTML = words(
    """a audio b br button canvas details dialog div embed form h1 h2 h3 hr i iframe img link marquee math meta noembed
    noframes noscript object p plaintext pre s script select span style summary svg table template textarea title video
    xmp"""
)
_IMPORT = re.compile(r"(?:(?<![^\W_]|\\)\\*+|(?<=[^\W_]\\)\\*+)@")  # also inside emphasis, brackets and quotes
_SPAN = re.compile(r"(?<![\\`])(`[^`\n]+`)(?!`)")
# What could pair the backticks in another way: a stray one, a link's target, a tag.
_UNSURE = re.compile(r"[`<]|\][(\[:]")
# A host may search a list item's whole text for a space and an `@`, code included. That is harmless only where the
# closing backtick becomes a part of the file's name.
_IMPORT_IN_SPAN = re.compile(r"(?<=\s)@(?![\w./@^~-]++`[.,;:)]*(?:\s|$))")


def escape_tags(text: str) -> str:
    """Escape `<` wherever it could open or close a tag, whether reflectd's or the host's."""
    return _TAG.sub(lambda found: "<" if _is_harmless(text, found.end()) else "&lt;", text)


def _is_harmless(text: str, at: int) -> bool:
    name = found[1].lower() if (found := _NAME.match(text, at)) else ""
    if not _HOST_WORDS.isdisjoint(re.split("[-_]", name)):
        return False
    if _CODE.match(text, at):
        return name not in _HTML or text[at + len(name)] != "/"
    return bool(_PLACEHOLDER.match(text, at)) and name not in _HTML and not _HOST_TAG.match(name)


def shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: max(limit - 1, 0)].rstrip() + "…"


def quoted(lesson: Lesson, max_body_chars: int, label: str = "", name: str = "") -> str:
    """One lesson as a block quote. `name` replaces its full id. If `max_body_chars` is 0, the body is left out."""
    body = shortened(lesson.body, max_body_chars) if max_body_chars else ""
    cut = " (get_lessons has the rest)" if max_body_chars and body != lesson.body else ""
    label = ", ".join(filter(None, (label, lesson.only.path and f"only under {lesson.only.path}")))
    heading = f"[{name or lesson.id}] {' '.join(lesson.title.split())}{f' ({label})' if label else ''}"
    return "\n".join(
        f"> {escape_tags(line)}" for line in [heading, *(f"  {line}" for line in (body + cut).splitlines())]
    )


def one_line(lesson: Lesson, max_chars: int) -> str:
    text = " ".join((f"{lesson.title}: {lesson.body}" if lesson.body else lesson.title).split())
    return f"> [{lesson.id}] {escape_tags(shortened(text, max_chars))}"


def remark(text: str) -> str:
    """A message from reflectd itself, inside the notes tags."""
    return f"{OPENING}\n{text}\n{CLOSING}"


def notes(entries: Sequence[str], unjudged: Iterable[str] = ()) -> str:
    """The complete notes for these entries, with a reminder to rate the `unjudged` ids. Empty if there is nothing."""
    lines = [PREFACE, *entries, VERDICT_REQUEST] if entries else []
    if owed := ", ".join(unjudged):
        lines.append(f"You read these lessons and have not judged them; call rate_lessons if they applied: {owed}")
    return "\n".join([OPENING, *lines, CLOSING]) if lines else ""


def stop_reason(lessons: Sequence[Lesson]) -> str:
    """The guard's message for a stopped command.

    Its first sentence is outside the tags, so that it shows in history.
    """
    way_through = (
        "Do as the lesson says. If it does not apply, run the same command again: it will not be stopped twice."
    )
    names = ", ".join(lesson.id[:SHORT_ID] for lesson in lessons)
    entries = [quoted(lesson, BODY_CHARS) for lesson in lessons]
    return f"{STOP_SENTENCE}{names}.\n" + remark("\n".join([*entries, way_through]))


def warning(lessons: Sequence[Lesson]) -> str:
    entries = [quoted(lesson, BODY_CHARS) for lesson in lessons]
    return remark("\n".join(["A lesson from this person's earlier work speaks against that command:", *entries]))


def without_imports(paragraph: str) -> str:
    """Escape each `@` that a host could read as an import.

    In plain inline code it stays, since `\\` would show there.
    """
    if _UNSURE.search(_SPAN.sub(" ", paragraph)):
        return _IMPORT.sub(r"\\@", paragraph)
    edges = [edge for found in _SPAN.finditer(paragraph) for edge in found.span()]

    def escaped(found: re.Match[str]) -> str:
        is_code = bisect_right(edges, found.start()) % 2
        return found[0] if is_code and not _IMPORT_IN_SPAN.match(paragraph, found.start()) else "\\@"

    return _IMPORT.sub(escaped, paragraph)
