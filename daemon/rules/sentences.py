"""Telling a person's own sentences from what they fenced, quoted or pasted."""

import re
from collections.abc import Iterator
from itertools import groupby

from msgspec import Struct

from reflectd.daemon.history.episode import EpisodeEntry, Speaker, elide_middle
from reflectd.daemon.history.user_text import is_template
from reflectd.daemon.text.patterns import PrefilteredPattern, pattern

MAX_SENTENCE_CHARS = 500
# The most that one passage may take of an episode.
OWN_CHARS = 8_000
PASTED_CHARS = 600

_FENCE = re.compile(r'\s*(`{3,}|~{3,}|""")(.*)')
_OPENING_TAG = re.compile(r"\s*<([A-Za-z][\w-]{0,40})(?: [^<>]{0,300})?(?<!/)>")
# What a host puts in place of an attachment, a file that is mentioned, and a slash command's name.
_PLACEHOLDERS = re.compile(
    r"""\s*(?:(?:\[(?i:image|pasted|file|pdf|attachment|attached|screenshot|video|audio|document)\b[^\]]{0,200}\]
    |@\S*[./]\S*(?=\s+(?:[A-Z\[@]|never|always|from\ now))|/[a-z][\w:-]*(?=\s))[\s:]*)+""",
    re.VERBOSE,
)
_BEFORE_A_RULE = re.compile(r"(?i)\[(?:image|pasted)[^\]]{0,40}\] (?=never|always|from now)")
_BULLET = re.compile(r"\s*(?:[-*•]|\d{1,2}[.)])\s+(?:\[[ x]\] )?")
_QUOTED_LINE = re.compile(r"\s*(?:>|//|/\*|<!--|\|)|(?: {4}|\t)(?!\s*(?:[-*•]|\d+[.)]) )|\+")
_LOG_LINE = re.compile(
    r"""\s*(?:[$❯➜⎿⏺✗✖×│]\s|\[?\d{4}-\d\d-\d\d[T\ ]\d|\[?\d\d:\d\d:\d\d|\[[\w :.-]{1,30}\][\s:]
    |(?:ERROR|WARN(?:ING)?|INFO|DEBUG|FATAL|FAIL(?:ED)?)\b|npm\ (?:ERR!|WARN|warn|error)|Traceback\ \(
    |(?i:[\w.]{0,60}(?:error|exception|warning)|fatal|hint|remote|panic)(?:\[\w+\])?:
    |[\w./-]{1,200}\.\w{1,5}:\d+[:\s]|@@\ |diff\ --git|[\w.-]{1,40}@[\w.-]{1,60}:\S*\$\ )""",
    re.VERBOSE,
)
_INTRODUCES_PASTE = pattern(
    r"""\b(?:says?|said|reads|wrote|writes|prints?|printed|shows?|output|logs?|errors?|warning|message|trace
    |traceback|readme|docs?|e-?mail|ticket|issue|comments?|article|snippet|contents?|text|prompt|response
    |reply|paste[d]?|translate|summari[sz]e|proofread|rewrite|review|(?:got|get|getting|found|see) this
    |(?:add|put|append|write|insert) (?:this|these|the following)|following plan)\b[^.!]{0,60}:\W{0,3}$"""
)
_INTRODUCES_RULES = pattern(
    r"""\b(?:rules|conventions|preferences|guidelines|house style|from now on|going forward|in (?:the )?future
    |remember|keep in mind|always|never|(?:all|every) (?:of )?(?:my |our )?(?:projects?|repos?))\b"""
)
# The first alternative is only for speed: it takes a run of characters with which no special case begins.
_SENTENCE = re.compile(
    r"""(?:[^`"“.!?。！？eivz]++
    |`[^`]{1,200}`|"[^"]{1,400}"|“[^“”]{1,400}”|\b(?:e\.g|i\.e|vs|z\.B)\.|[.!?](?=[^\s*])
    |[^.!?。！？])++[.!?。！？]*+\**""",
    re.VERBOSE,
)


class Passage(Struct, frozen=True):
    text: str
    own: bool


class Sentence(Struct, frozen=True):
    text: str  # verbatim
    line: int
    heading: str  # the line that introduces the list that this is an item of


def person_entries(text: str) -> Iterator[EpisodeEntry]:
    """A prompt as episode entries. What the person pasted or quoted is labelled as tool output."""
    for own, lines in groupby(_lines(text), key=lambda line: line.own):
        passage = "\n".join(line.text for line in lines)
        yield (
            EpisodeEntry(Speaker.PERSON, elide_middle(passage, OWN_CHARS))
            if own
            else EpisodeEntry.pasted(elide_middle(passage, PASTED_CHARS))
        )


def sentences(text: str) -> Iterator[Sentence]:
    """The person's own sentences."""
    heading, heading_line = "", 0
    for number, line in enumerate(_lines(text)):
        content = line.text.strip()
        if not line.own or not content:
            continue
        if bullet := _BULLET.match(content):
            content = content[bullet.end() :]
        elif number > heading_line + 1:
            heading = ""
        parts = [part.strip() for piece in _BEFORE_A_RULE.split(content) for part in _SENTENCE.findall(piece)]
        for part in parts:
            if 0 < len(part) <= MAX_SENTENCE_CHARS:
                yield Sentence(part, number, heading)
        if not bullet and parts and (content.rstrip("*").endswith((":", "：")) or content.startswith("#")):
            heading, heading_line = parts[-1][:MAX_SENTENCE_CHARS], number


def _lines(text: str) -> Iterator[Passage]:
    """Each line of a prompt, marked as the person's own words or not."""
    if is_template(text):
        yield Passage(text, own=False)
        return
    closer = ""  # what ends the open fence or tag
    in_log = in_paste = False
    for line in text.splitlines():
        if placeholders := _PLACEHOLDERS.match(line):
            line = line[placeholders.end() :]
        if closer:
            closer = "" if closer in line else closer
            yield Passage(line, own=False)
        elif opened := _FENCE.match(line) or _OPENING_TAG.match(line):
            closer = opened[1] if opened.re is _FENCE else f"</{opened[1]}>"
            closer = "" if closer in line[opened.end(1) :] else closer
            in_paste = False  # the fence marks where the announced text ends
            yield Passage(line, own=False)
        else:
            # A log runs to the next blank line. Unfenced pasted text has no visible end.
            in_log = bool(line.strip()) and (in_log or bool(_LOG_LINE.match(line)))
            yield Passage(line, own=not (in_log or in_paste or _QUOTED_LINE.match(line)))
            in_paste = in_paste or _introduces_paste(line)
            if line.count("```") == 1:
                closer, in_paste = "```", False


def _introduces_paste(line: str) -> bool:
    ending = line.rstrip()[-MAX_SENTENCE_CHARS:]
    if ":" not in ending[-4:] or not _INTRODUCES_PASTE.search(ending):
        return False
    return bool(reports(ending)) or not _INTRODUCES_RULES.search(ending)


_REPORTS = PrefilteredPattern(
    r"""(?<!\bI )\b(?:says|said|reads|wrote|writes|prints|printed|claims|states|suggests|suggested|recommends
    |tells (?:me|us|you)|(?<!already )(?<!just )told (?:me|us)|according to|saying|translate|pasted?)\b
    |\b(?:error|warning|message|output|text|label|comment|readme|prompt|docs?|logs?|tooltip|banner):(?= \S)"""
)


def reports(text: str) -> int | None:
    """The position after which `text` reports the words of someone or something else."""
    match = _REPORTS.search(text)
    return match.end() if match else None
