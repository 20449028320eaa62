"""Root causes, limits of the environment and pitfalls, as the agent states them.

An agent can be wrong, or can repeat what a file told it, so all of these are only proposed.
"""

import re
from collections.abc import Iterator

from reflectd.daemon.history.conversation import Turn
from reflectd.daemon.rules.candidate import LIKELY, MAX_TITLE_CHARS, POSSIBLE, RuleCandidate, finding
from reflectd.daemon.rules.safety import is_bypass
from reflectd.daemon.rules.sentences import Sentence, reports, sentences
from reflectd.daemon.rules.titles import capitalised, without_emphasis
from reflectd.daemon.text.patterns import PrefilteredPattern
from reflectd.daemon.text.vocabulary import VERBS, first_word, pattern, tools_in

MIN_CLAIM_WORDS = 5

_FAULT = r"(?:(?:real|actual|underlying|root|main|core) )?(?:cause|issue|problem|bug|culprit|reason)"
# Each cue captures the claim that it announces.
_CUES = (
    (pattern(rf"\b{_FAULT}(?: here)? (?:is|was)(?: that|:) (?P<claim>.+)"), LIKELY),
    (pattern(rf"^(?:\w+ ){{0,2}}{_FAULT}(?: \w+){{0,2}}(?::| [—–-]) (?P<claim>.+)"), LIKELY),
    (pattern(rf"^(?P<claim>.+?)(?:,| [—–-]) (?:this|that|which)(?: is| was|'s) the {_FAULT}"), LIKELY),
    (pattern(r"\bturn(?:s|ed) out,? (?:that )?(?!to )(?P<claim>.+)"), LIKELY),
    (
        pattern(
            r"""^(?P<claim>(?=.*\b(?:not|\w+n't|cannot|unavailable|blocked|fails?|only)\b)
            .+\b(?:in|by|from) (?:this|the) (?:environment|sandbox|container)\b.*)"""
        ),
        LIKELY,
    ),
    (pattern(r"^(?:\w+ ){0,2}(?:gotcha|catch|caveat|pitfall)(?::| is that) (?P<claim>.+)"), POSSIBLE),
    (pattern(r"^(?:this|that|it) (?:\w+ ){1,2}because (?P<claim>.+)"), POSSIBLE),
    (
        pattern(r"^(?P<claim>.+ (?:fails?|failed|failing|breaks|crashes|hangs) (?:because|unless) .+)"),
        POSSIBLE,
    ),
    (pattern(r"^.+ (?:was|were|kept) (?:\w+ing(?: out)?|flaky|slow) because (?P<claim>.+)"), POSSIBLE),
    (
        pattern(
            r"^(?:worth (?:knowing|noting|remembering)|for future reference|heads.up)[^:,]{0,20}[:,] (?P<claim>.+)"
        ),
        LIKELY,
    ),
    (pattern(r"^(?:note|keep in mind|be aware)(?: that|:) (?P<claim>.+ (?:unless|only|by default)\b.*)"), POSSIBLE),
    (pattern(r"^(?P<claim>(?:\S+ ){1,3}requires \S+ (?:>= ?|v)?\d.*)"), POSSIBLE),
    (
        pattern(
            r"""^(?:note(?: that|:) )?(?P<claim>\S+(?: \S+){0,4} (?:(?:doesn't|does not) (?:support|respect
            |honou?r|work with)|silently \w+|only works|must be (?:run|set|called|built|started)) .+)"""
        ),
        POSSIBLE,
    ),
)
_EXPLAINS = pattern(
    r"""\b(?:cause[ds]?|because|issue|problem|bug|culprit|reason|turn(?:s|ed) out|gotcha|catch|caveat|pitfall
    |environment|sandbox|container|silently|unless|only works|must be|doesn't|does not
    |worth \w+ing|future reference|heads.up|by default|requires)\b"""
)
# All of an agent's words are searched, and lowering them first takes a third of the time of a case-blind search.
_EXPLAINS_IN_LOWER_CASE = re.compile(_EXPLAINS.pattern)
_CAUSE_HEADING = pattern(rf"^\W*(?:the )?{_FAULT}(?: is| was)?\W*$")
_UNSURE = PrefilteredPattern(
    r"\?|\b(?:might|may|maybe|perhaps|probably|likely|possibly|could be|seems?|appears?|whether|would)\b"
)
_OF_THE_MOMENT = pattern(
    r"""^(?:it|its|this|that|these|those|they|there|if|both|now)\b|\b(?:I|my|me|let's|typo|line \d+)\b
    |/(?:Users|home|tmp)/|:$"""
)
_NAMES_SOMETHING = re.compile(r"`[^`]+`|\b[A-Z]{2,}|[a-z][A-Z]|\w[_/]\w|\w\.[a-z]{2,4}\b|(?<=. )[A-Z][a-z]")
_AFTERTHOUGHT = re.compile(r", (?:so|which|and|but|after|causing|meaning)\b| [—–-] |; | \(| while | even ")


def explains(text: str) -> bool:
    """A quick test of whether `text` may hold a diagnosis."""
    return bool(_EXPLAINS_IN_LOWER_CASE.search(text.lower()))


def diagnoses(turn: Turn) -> Iterator[RuleCandidate]:
    if not explains(turn.text):
        return
    said = list(sentences(turn.redacted_text, pastes=False))
    is_announced = False
    for index, sentence in enumerate(said):
        text = without_emphasis(sentence.text)
        is_explanation = explains(text)
        claim, confidence = _claim(text, is_announced) if is_announced or is_explanation else ("", 0)
        is_announced = is_explanation and bool(_CAUSE_HEADING.match(sentence.text))
        if claim and (title := _title(claim)):
            body = _body(said[index : index + 3])
            if not is_bypass(body):
                yield finding(title, body, confidence, sentence.text, turn.at)


def _claim(text: str, is_announced: bool) -> tuple[str, float]:
    if _UNSURE.search(text) or reports(text.partition(":")[0]):
        return "", 0
    if is_announced:
        return text, LIKELY
    for cue, confidence in _CUES:
        if match := cue.search(text):
            return match["claim"], confidence
    return "", 0


def _title(claim: str) -> str | None:
    """The claim without its afterthoughts, if it names something and can stand alone."""
    title = re.sub(r" (?:still|currently|actually|simply|just)\b", "", claim).rstrip(".!")
    for cut in _AFTERTHOUGHT.finditer(title):
        head = title[: cut.start()]
        is_aside = cut[0] == " (" and len(title) <= MAX_TITLE_CHARS * 2 // 3
        if len(head.split()) >= MIN_CLAIM_WORDS and head.count("`") % 2 == 0 and not is_aside:
            title = head.rstrip(",")
            break
    if len(title.split()) < MIN_CLAIM_WORDS or _OF_THE_MOMENT.search(title) or first_word(title) in VERBS:
        return None
    return capitalised(title) if _NAMES_SOMETHING.search(claim) or tools_in(title) else None


def _body(following: list[Sentence]) -> str:
    return " ".join(without_emphasis(each.text) for each in following if each.line == following[0].line)
