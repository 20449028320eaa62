"""Splitting a prompt into the things that the person asks for. A request becomes a lesson only if it recurs."""

import re
from collections.abc import Iterator

from msgspec import Struct

from reflectd.daemon.rules.qualifiers import is_for_now, strip_qualifiers
from reflectd.daemon.rules.sentences import reports, sentences
from reflectd.daemon.rules.titles import masked, tidied
from reflectd.daemon.text.patterns import pattern, words
from reflectd.daemon.text.vocabulary import EVERYDAY, FILLER, VERBS, first_word, may_be_verb
from reflectd.store.redaction import REDACTED
from reflectd.store.search.terms import STOPWORDS, rough_stem, tokens

# A longer prompt describes a task. What its author always asks for stands at its beginning or its end.
MAX_PROMPT_CHARS = 700
SENTENCES_AT_EACH_END = 2
MAX_CLAUSE_CHARS = 140
MAX_CLAUSES = 24
MIN_WORDS = 3
MAX_WORDS = 16

_ASKS = pattern(
    r"""^(?:(?:(?:can|could|would|will) (?:you|we)|let'?s|let us|I(?:'d| would)? (?:want|need|like) (?:you )?to
    |(?:you|we) (?:should|must|need to|have to|can)|(?:make|be) sure (?:to|you)|remember to|don't forget to|go ahead and
    |and|then|also|now|just|first|finally|maybe|quickly|again),? )+"""
)
_BETWEEN_CLAUSES = re.compile(r"[;；，：]|[,:] | [—–-]+ | (?:and )?then | feel free to | and (?=(\S+))")
# An unknown word is taken for a verb if an object follows it.
_HAS_OBJECT = pattern(r"\S+ (?:the|an?|all|any|every|each|my|our|your|up|out)\b")
_ENGLISH = words("""
    the is are were be been it its this that these those to of for with and but not you we i my our your what why how
    there have has had does did can should would on at from if when
""")
_QUESTION = re.compile(r"[?？]\W*$|[吗嗎呢]\W*$")
_OF_THE_MOMENT = pattern(
    r"""^\S+ (?:it|that|them|those|these|so)\b|\b(?:option|number|step|item|phase|task) \d|^\W*\d|\b(?:above|below)\b
    |\w{30}|(?::|\binstead|\bagain)$|^(?:say|enhance|improve|implement|refactor|investigate|explain)\b"""
)
# Plain words, but an agent that has to be asked for these has left them undone.
_DUTY = pattern(
    r"""(?:add|write|update|include|run|do) (?:\w+ ){0,3}(?:docs|documentation|readme|changelog|review)\b
    |(?:add|write|include) (?:\w+ ){0,3}tests?\b"""
)
# Whatever feature they are asked for, these are the same request.
_ROUTINES = (
    (pattern(r"(?:add|write|include|create) (?:[\w-]+ ){0,3}tests?\b"), "add tests with the change"),
    (pattern(r"(?:add|write|update) (?:[\w-]+ ){0,2}(?:docs|documentation|readme)\b"), "update the documentation"),
)
_MAKES = words("add create generate update write bump")
# Everybody asks for these all day, so they say nothing about this person or this project.
_CHORES = EVERYDAY | words("""
    commit push pull merge git branch main master pr test lint build ci staged rebase rerun origin remote investigate
    analyze analyse debug resolve conflict latest working log session context failing generate local message
""")


class Request(Struct, frozen=True):
    """One thing that the person asked for."""

    clause: str  # as an imperative, where the language allows
    sentence: str  # verbatim

    @property
    def words(self) -> frozenset[str]:
        return frozenset(map(rough_stem, self.content_words))

    @property
    def content_words(self) -> set[str]:
        return {word for word in tokens(self.clause) if not (word in STOPWORDS or word in FILLER or word.isdigit())}


def requests(text: str) -> Iterator[Request]:
    """The requests in a redacted prompt."""
    said = [sentence.text for sentence in sentences(text)]
    if sum(map(len, said)) > MAX_PROMPT_CHARS:
        said = list(dict.fromkeys(said[:SENTENCES_AT_EACH_END] + said[-SENTENCES_AT_EACH_END:]))
    for sentence in said[:MAX_CLAUSES]:
        if REDACTED in sentence or reports(sentence) or is_for_now(sentence):
            continue
        whole = strip_qualifiers(tidied(sentence))[0]
        for clause in _clauses(whole):
            request = Request(_ASKS.sub("", clause).strip(" .!?。！？\\"), sentence)
            if not _is_request(request.clause, clause, whole):
                continue
            if routine := next((name for asks, name in _ROUTINES if asks.match(request.clause)), None):
                yield Request(routine, sentence)
            elif _says_enough(request):
                yield request


def _clauses(sentence: str) -> Iterator[str]:
    start = 0
    for gap in _BETWEEN_CLAUSES.finditer(masked(sentence)):
        # "Update the title and description" is one request, and "commit and open a PR" two.
        if gap[1] is None or gap[1].lower() in VERBS:
            yield sentence[start : gap.start()].strip()
            start = gap.end()
    yield sentence[start:].strip()


def _is_request(bare: str, clause: str, sentence: str) -> bool:
    is_asked = bool(_ASKS.match(sentence) or _ASKS.match(clause))
    if _QUESTION.search(sentence) and not is_asked:
        return False
    verb = first_word(re.sub(r"(?i)^(?:don't|never|always) ", "", bare))
    if verb in VERBS:
        return not re.match(r"(?i)\S+(?: \S+)? (?:is|are|was|were|fails|failed|failing|still|doesn't|isn't)\b", bare)
    if may_be_verb(verb) and verb not in STOPWORDS and (_ASKS.match(clause) or _HAS_OBJECT.match(bare)):
        return True
    return _is_foreign(sentence)


def _is_foreign(sentence: str) -> bool:
    """Whether the sentence is not English.

    There is no grammar for other languages, so any such sentence is a request.
    """
    said = [word for word in sentence.casefold().split() if word.strip(",.!").isalpha()]
    if sum(letter.isalpha() and not letter.isascii() for letter in sentence) >= MIN_WORDS:
        return True
    known = sum(word in VERBS or word in EVERYDAY or word in FILLER for word in said)
    return len(said) >= MIN_WORDS and _ENGLISH.isdisjoint(said) and 2 * known < len(said)


def _says_enough(request: Request) -> bool:
    """Whether the request is specific enough to be worth remembering, and general enough to recur."""
    clause, said = request.clause, request.words
    if len(clause) > MAX_CLAUSE_CHARS or len(said) > MAX_WORDS or _OF_THE_MOMENT.search(clause):
        return False
    own = [
        word for word in request.content_words if _CHORES.isdisjoint((word, re.sub("(?:e?[sd])$", "", word), word[:-1]))
    ]
    # "Push the wiki changes" names what to push today; "commit with the ticket's id" says how.
    needed = 2 if first_word(clause) in ("push", "commit") else 1
    is_brief_duty = len(said) == 2 and bool(own) and first_word(clause) in _MAKES
    return bool(_DUTY.match(clause)) or is_brief_duty or (len(said) >= MIN_WORDS and len(own) >= needed)
