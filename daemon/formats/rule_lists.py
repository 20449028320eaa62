"""Splitting a Markdown list of rules or facts into items that each make sense alone."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import takewhile

from reflectd.daemon.formats.markdown import BULLET, HEADING, split_title

MAX_HEADING_CHARS = 120

_FENCE = re.compile(r"\s*(?:```|~~~)")
_BOLD_LINE = re.compile(r"\W{0,4}(\*\*|__)(?P<text>[^*]{1,120}?):?\1:?\s*")
_LEADING = re.compile(r"^[\W\d_]+")
_TRAILING = re.compile(r"[\W_]+$")
# Headings and lead-ins that turn what they list into prohibitions. "Don't forget" and "How to avoid a timeout" do not.
_FORBIDS = re.compile(
    r"""(?!.*\b(?:do'?s|and\ don|how\ to|why|forget)\b)(?:
    (?:.*\b)?(?:never(?:\ ever)?|do\ not|don['’]?t|must\ not|not\ to)
        (?:\ do)?(?:\ (?:any\ of\ )?(?:these|this|the\ following)(?:\ (?:things|actions))?)?(?:\ list)?
        (?P<where>\ (?:in|on|without|unless|when|while|during|before)\ .+)?
    |(?:never|do\ not|don['’]t)\ (?!do\b)(?P<verb>\w+)(?:\ (?:any\ of\ )?(?:these|the\ following)(?:\ \w+)?)?
    |(?P<noun>.*(?:\b(?:forbidden|prohibited|banned|disallowed|not\ allowed|off.limits|anti.?patterns?|don['’]?ts
        |verboten|prohibido|interdit|запрещено)\b|禁止).*|(?:.*\b)?avoid(?:\ (?:these|this|the\ following).*)?))""",
    re.VERBOSE | re.IGNORECASE,
)
_IS_NEGATIVE = re.compile(r"(?i)\W*(?:never|no|not|do not|don['’]t|avoid)\b")
_IS_A_THING = re.compile(r"(?i)[^a-z]|\w+(?:ing|ed|[^s]s)\b|(?:the|an?|any)\b|\S*[./_]")
# These head a part of the file, and say nothing that its items need.
_GENERAL_WORD = re.compile(
    r"""(?:key|general|common|important|project|code|coding|other|user|auto|useful|my|our|known|and|&|memory|memories
    |note|rule|fact|guideline|instruction|convention|command|learning|lesson|learned|gotcha|tip|pattern|preference
    |misc|miscellaneous|overview|index|feedback|reference|decision|detail|always|do|these|style|git|test|testing
    |build|workflow|development|architecture|structure|environment|setup|tooling).?|.*\.mdc?""",
    re.VERBOSE,
)
_CONDITION = re.compile(r"(?i)(?:when|whenever|if|before|after|while|on|in|for|only)\b")
# What stands under these may be the opposite of advice.
_WARNS = re.compile(
    r"(?i)\b(?:never|not|n['’]t|avoid\w*|mistakes?|pitfalls?|bad|wrong|danger\w*|deprecated|outdated|obsolete)\b"
)
_LACKS_SUBJECT = re.compile(
    r"(?i)(?:only |always |never |also )?(?:it|its|they|is|are|has|must|should|can|cannot|does|doesn't|works|needs"
    r"|uses|runs|requires|fails|breaks|lives|expects|supports|returns|takes|depends|defaults|listens|located)\b"
)


@dataclass(slots=True)
class Block:
    """A bullet or a paragraph, with what is indented under it or introduced by it."""

    headings: tuple[str, ...]  # outermost first, without a title of the whole file
    line: int
    lines: list[str] = field(default_factory=list)
    nearest_heading: str = ""


@dataclass(frozen=True, slots=True)
class ListedRule:
    title: str
    body: str
    line: int
    is_bullet: bool


def blocks(text: str) -> list[Block]:
    found: list[Block] = []
    block: Block | None = None
    headings: dict[int, str] = {}
    fenced = after_gap = False
    lines = text.split("\n")
    for number, line in enumerate(lines, 1):
        if not fenced and (heading := _heading(line, lines[number : number + 2])):
            level, name = heading
            headings = {outer: each for outer, each in headings.items() if outer < level} | {level: name}
            block = None
        elif fenced or line.strip():
            if not block or not (fenced or _continues(block.lines[0], line, after_gap)):
                own = tuple(name for level, name in headings.items() if level > 1 or _forbidding(name))
                found.append(block := Block(own, number, nearest_heading=[*headings.values(), ""][len(headings) - 1]))
            block.lines.append(line.rstrip())
            fenced ^= bool(_FENCE.match(line))
        after_gap = not line.strip()
    return found


def _heading(line: str, following: list[str]) -> tuple[int, str] | None:
    """Its level and its text. A line in bold over a list is one too."""
    if heading := HEADING.match(line):
        return len(line) - len(line.lstrip("#")), " ".join(heading["hashed"].split())[:MAX_HEADING_CHARS]
    bold = None if BULLET.match(line) else _BOLD_LINE.fullmatch(line)
    return (7, bold["text"]) if bold and BULLET.match("".join(following)) and not bold["text"].endswith(".") else None


def _continues(first: str, line: str, after_gap: bool) -> bool:
    if line[0].isspace() or _FENCE.match(line):
        return True
    if BULLET.match(line):
        return first.rstrip("*_").endswith(":") and not BULLET.match(first)
    return not after_gap


def listed_rules(text: str) -> Iterator[ListedRule]:
    for block in blocks(text):
        for part in _items(block):
            title, body = split_title("\n".join(part.lines).strip())
            if title or (part.nearest_heading and re.search(r"\w", body)):
                title, body = in_context(title, body, part.headings) if title else (part.nearest_heading, body)
                yield ListedRule(title, body, part.line, bool(BULLET.match(part.lines[0])))


def _items(block: Block) -> list[Block]:
    """A lead-in such as "Never:" is a heading to its bullets. Numbered steps stay together."""
    first, *rest = block.lines
    if BULLET.match(first) or not rest or not re.match(r"[-*+•]\s", rest[0]):
        return [block]
    headings = (*block.headings, first[-MAX_HEADING_CHARS:])
    return [Block(headings, block.line + each.line, each.lines) for each in blocks("\n".join(rest))]


def in_context(title: str, body: str, headings: tuple[str, ...]) -> tuple[str, str]:
    """The title and body of an item, with the sense that its headings give it."""
    names = list(map(_undecorated, headings))
    if forbidding := next(filter(None, map(_forbidding, reversed(names))), None):
        title = _forbidden(title, forbidding)
    subjects = [name for name in names if not (_forbidding(name) or _is_general(name))]
    if not subjects or subjects[-1].casefold() in f"{title} {body}".casefold():
        return title, body
    if _LACKS_SUBJECT.match(title) or _CONDITION.match(subjects[-1]) or _WARNS.search(subjects[-1]):
        return f"{subjects[-1]}: {title}", body
    return title, f"{body}\n\nListed under “{subjects[-1]}”.".strip()


def _undecorated(heading: str) -> str:
    """Without the numbers, emoji and punctuation around it."""
    start = _LEADING.sub("", heading)
    words = _TRAILING.sub("", start)
    # To `re`, the combining accent or vowel sign of the last letter is no part of a word.
    return words + "".join(takewhile(lambda each: unicodedata.category(each)[0] == "M", start[len(words) :]))


def _is_general(heading: str) -> bool:
    return all(map(_GENERAL_WORD.fullmatch, heading.lower().split()))


def _forbidding(heading: str) -> re.Match[str] | None:
    return _FORBIDS.fullmatch(_undecorated(heading).replace("*", ""))


def _forbidden(title: str, heading: re.Match[str]) -> str:
    if _IS_NEGATIVE.match(title):
        return title
    if heading["verb"]:
        return f"Never {heading['verb'].lower()} {title}"
    title = title.removesuffix(".") + heading["where"] if heading["where"] else title
    return f"Avoid: {title}" if heading["noun"] or _IS_A_THING.match(title) else f"Never {title[0].lower()}{title[1:]}"
