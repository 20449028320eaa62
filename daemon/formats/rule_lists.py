"""Markdown that lists rules or facts, taken apart into single ones that each make sense without the rest."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from reflectd.daemon.formats.markdown import BULLET, HEADING, split_title

_FENCE = re.compile(r"\s*(?:```|~~~)")
_EMPHASIS = re.compile(r"^[\W_]+|[\W_]+$")
# A heading or a lead-in that turns what it lists into prohibitions.
_FORBIDS = re.compile(
    r"""(?:(?:things?|what|stuff|patterns|practices|mistakes|you\ (?:must|should))\ (?:to\ |you\ (?:must|should)\ )?)?
    (?:never(?:\ ever)?|not|do\ not|don['’]?t?['’]?s?|avoid|forbidden|prohibited|banned|not\ allowed|anti-?patterns?)
    (?:\ (?:to\ )?do)?(?:\ (?:any\ of\ )?(?:these|this|the\ following|here|list))?(?:\ (?:things|actions|operations))?
    |(?:never|do\ not|don['’]t)\ (?P<verb>\w+(?:\ \w+)??)(?:\ (?:any\ of\ )?(?:these|the\ following)(?:\ \w+)?)?""",
    re.VERBOSE | re.IGNORECASE,
)
_IS_NEGATIVE = re.compile(r"(?i)\W*(?:never|no|not|do not|don['’]t|avoid)\b")
_IS_A_THING = re.compile(r"(?i)[^a-z]|\w+(?:ing|ed|[^s]s)\b|(?:the|an?|any)\b|\S*[./_]")
# These head a part of the file, and say nothing that its items need.
_GENERAL = re.compile(
    r"""(?:(?:key|general|common|important|project|code|coding|other|user|auto|useful|my|our|known|and|&|memory|memories
    |notes?|rules?|facts?|guidelines?|instructions?|conventions?|commands?|learnings?|lessons?|learned|gotchas?|tips?
    |patterns?|preferences?|misc\w*|overview|index|feedback|references?|decisions?|details?|always|do|these|style|git
    |tests?|testing|build|workflows?|development|architecture|structure|environment|setup|tooling|\w+\.mdc?)\s*)+""",
    re.VERBOSE | re.IGNORECASE,
)
_CONDITION = re.compile(r"(?i)(?:when|whenever|if|before|after|while|on|in|for|only|deprecated|outdated|obsolete)\b")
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
    for number, line in enumerate(text.split("\n"), 1):
        if not fenced and (heading := HEADING.match(line)):
            level = len(line) - len(line.lstrip("#"))
            headings = {outer: name for outer, name in headings.items() if outer < level}
            headings[level], block = " ".join(heading["hashed"].split()), None
        elif fenced or line.strip():
            if not block or not (fenced or _continues(block.lines[0], line, after_gap)):
                own = tuple(name for level, name in headings.items() if level > 1 or _forbidding(name))
                found.append(block := Block(own, number, nearest_heading=[*headings.values(), ""][len(headings) - 1]))
            block.lines.append(line.rstrip())
            fenced ^= bool(_FENCE.match(line))
        after_gap = not line.strip()
    return found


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
    headings = (*block.headings, first)
    return [Block(headings, block.line + each.line, each.lines) for each in blocks("\n".join(rest))]


def in_context(title: str, body: str, headings: tuple[str, ...]) -> tuple[str, str]:
    """The title and body of an item, with the sense that its headings give it."""
    names = [_EMPHASIS.sub("", heading) for heading in headings]
    if forbidding := next(filter(None, map(_forbidding, reversed(names))), None):
        title = _forbidden(title, forbidding)
    said = f"{title} {body}".casefold()
    subjects = [name for name in names if name and not (_forbidding(name) or _GENERAL.fullmatch(name))]
    if not subjects or subjects[-1].casefold() in said:
        return title, body
    if _LACKS_SUBJECT.match(title) or _CONDITION.match(subjects[-1]):
        return f"{subjects[-1]}: {title}", body
    return title, f"{body}\n\nListed under “{subjects[-1]}”.".strip()


def _forbidding(heading: str) -> re.Match[str] | None:
    return _FORBIDS.fullmatch(_EMPHASIS.sub("", heading))


def _forbidden(title: str, heading: re.Match[str]) -> str:
    if _IS_NEGATIVE.match(title):
        return title
    if heading["verb"]:
        return f"Never {heading['verb'].lower()} {title}"
    if _IS_A_THING.match(title) or not re.search(r"(?i)never|\bdo|\bnot$", heading[0]):
        return f"Avoid: {title}"
    return f"Never {title[0].lower()}{title[1:]}"
