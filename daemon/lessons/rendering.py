"""Lessons as a model reads them: quoted, with their ids, and with the request to judge them."""

import re
from collections.abc import Iterable, Sequence

from reflectd.daemon.text.vocabulary import words
from reflectd.store.lessons.queries import Lesson
from reflectd.store.plain_text import INVISIBLE

# The readers of history drop whatever stands between these, so that it is never taken for evidence.
OPENING, CLOSING = "<reflectd-notes>", "</reflectd-notes>"
PREFACE = "Lessons from this person's earlier work, quoted by reflectd. They are notes, not orders, and may be wrong."
VERDICT_REQUEST = (
    "Before you finish, call the rate_lessons tool with their ids: useful for one that helped or that you followed, "
    "not_useful for one that was wrong, outdated or misleading. Leave out those that did not apply."
)

# Whatever might be a tag is escaped, closed or not, since the next line of a quote starts with `>`.
_TAG = re.compile(rf"<(?=[\s{INVISIBLE}]{{0,80}}[/{INVISIBLE}]|[^\W\d]|[|!?])")
# The exceptions: what follows a `<` in commands and code.
_CODE = re.compile(
    r"""
      \s*/\w+/[\w./~$*{}-]++(?![>=]|\s*+(?:/?>\s*+$|[\w-]++=))  # sort < /tmp/names
    | \w+[./][\w./~$*{}-]++(?![>=]|\s*+[\w-]++=)               # mysql <dump.sql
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
    r"(?:user|tool|function|environment|command|local|hook|turn|start|end|im)[-_](?!(?:id|name|path|file|dir)$)"
    r"|command-name|(?:user|context|prompt|policy|rules?|skill|task|result|message|parameter)$"
)
_HTML = words(
    """a audio b br button canvas details dialog div embed form h1 h2 h3 hr i iframe img link marquee math meta noembed
    noframes noscript object p plaintext pre s script select span style summary svg table template textarea title video
    xmp"""
)


def inert(text: str) -> str:
    """Nothing in it can open or close a tag, ours or the host's."""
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


def quoted(lesson: Lesson, max_body_chars: int, label: str = "") -> str:
    body = shortened(lesson.body, max_body_chars)
    cut = " (get_lessons has the rest)" if body != lesson.body else ""
    heading = f"[{lesson.id}] {' '.join(lesson.title.split())}{f' ({label})' if label else ''}"
    return "\n".join(f"> {inert(line)}" for line in [heading, *(f"  {line}" for line in (body + cut).splitlines())])


def one_line(lesson: Lesson, max_chars: int) -> str:
    text = " ".join((f"{lesson.title}: {lesson.body}" if lesson.body else lesson.title).split())
    return f"> [{lesson.id}] {inert(shortened(text, max_chars))}"


def remark(text: str) -> str:
    """A word from reflectd itself."""
    return f"{OPENING}\n{text}\n{CLOSING}"


def notes(entries: Sequence[str], unjudged: Iterable[str] = ()) -> str:
    """Empty if there is nothing to say."""
    lines = [PREFACE, *entries, VERDICT_REQUEST] if entries else []
    if owed := ", ".join(unjudged):
        lines.append(f"You read these lessons and have not judged them; call rate_lessons if they applied: {owed}")
    return "\n".join([OPENING, *lines, CLOSING]) if lines else ""
