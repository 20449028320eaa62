"""What an answer must pass before it is stored, and what it must pass to reach agents without a review."""

import re
from dataclasses import dataclass
from enum import StrEnum

from reflectd.daemon.extraction import schema
from reflectd.daemon.ingest.episodes import Speaker, speaker_of
from reflectd.daemon.rules.candidate import shortened
from reflectd.daemon.rules.languages import foreign_order
from reflectd.daemon.rules.qualifiers import peel
from reflectd.daemon.rules.safety import weakens_a_check
from reflectd.daemon.text import similarity
from reflectd.store.model.drafts import Entity, Relation
from reflectd.store.redaction import REDACTED, redact

MAX_TITLE_CHARS = 200
MAX_BODY_CHARS = 1000
MAX_NAME_CHARS = 80
# In UTF-8, so that three Chinese characters count. Anything shorter is found in every episode.
MIN_QUOTE_BYTES = 8
MIN_CONFIDENCE = 0.5

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")


class Reason(StrEnum):
    """Why something was refused."""

    TOO_MANY = "too_many"
    BAD_TITLE = "bad_title"
    SECRET = "secret"
    INVENTED_QUOTE = "invented_quote"
    UNKNOWN_ID = "unknown_id"
    CORRECTION = "correction"
    DUPLICATE = "duplicate"
    ECHO = "echo"
    FORGOTTEN = "forgotten"


class Refused(Exception):
    def __init__(self, reason: Reason) -> None:
        super().__init__(reason)
        self.reason = reason


@dataclass(frozen=True, slots=True)
class Wording:
    title: str
    body: str


@dataclass(frozen=True, slots=True)
class Evidence:
    quote: str
    speaker: Speaker

    def vouches_for(self, title: str, body: str) -> bool:
        """A model can lift an order from tool output and quote the person's "go ahead" for it."""
        is_related = not similarity.stems(self.quote).isdisjoint(similarity.stems(f"{title} {body}"))
        return is_related and self.speaker is not Speaker.TOOL

    @property
    def says_everywhere(self) -> bool:
        return self.speaker is Speaker.PERSON and any(map(_says_everywhere, _SENTENCE_END.split(self.quote)))


def _says_everywhere(sentence: str) -> bool:
    order = foreign_order(sentence)
    return peel(sentence)[1].everywhere or bool(order and order.everywhere)


def wording(title: str, body: str) -> Wording:
    title = " ".join(title.split())
    if len(title) > MAX_TITLE_CHARS or not similarity.stems(title):
        raise Refused(Reason.BAD_TITLE)
    if REDACTED in redact(title):
        raise Refused(Reason.SECRET)
    return Wording(title, shortened(redact(body.strip()), MAX_BODY_CHARS))


def evidence(episode_text: str, quote: str) -> Evidence:
    bare = " ".join(re.sub(r"(?m)^\| ", "", quote).split())
    # Models like to add quotation marks, an ellipsis or a full stop.
    for form in (bare, bare.strip("\"'“”.… ")):
        if len(form.encode()) >= MIN_QUOTE_BYTES and (speaker := speaker_of(episode_text, form)):
            return Evidence(form, speaker)
    raise Refused(Reason.INVENTED_QUOTE)


def confidence(given: float | None) -> float | None:
    return given if given is not None and 0 <= given <= 1 else None


def is_doubtful(title: str, body: str, given_confidence: float | None) -> bool:
    share = confidence(given_confidence)
    is_unsure = share is not None and share < MIN_CONFIDENCE
    return is_unsure or any(map(weakens_a_check, (title, *_SENTENCE_END.split(body))))


def category(candidate: schema.Candidate) -> str:
    return _choice(candidate.category, schema.CATEGORIES, "general")


def tags(candidate: schema.Candidate) -> tuple[str, ...]:
    return tuple(tag.lower() for tag in candidate.tags if _is_name(tag))[: schema.MAX_TAGS]


def entities(candidate: schema.Candidate) -> tuple[Entity, ...]:
    return tuple(
        Entity(thing.name, _choice(thing.type, schema.ENTITY_TYPES, "concept"))
        for thing in candidate.entities
        if _is_name(thing.name)
    )[: schema.MAX_ENTITIES]


def relations(candidate: schema.Candidate) -> tuple[Relation, ...]:
    return tuple(
        Relation(link.source, link.target, _choice(link.type, schema.RELATION_TYPES, "relates_to"))
        for link in candidate.relations
        if _is_name(link.source) and _is_name(link.target)
    )[: schema.MAX_RELATIONS]


def _is_name(name: str) -> bool:
    return 0 < len(name.strip()) <= MAX_NAME_CHARS and REDACTED not in redact(name)


def _choice(given: str, choices: tuple[str, ...], default: str) -> str:
    return given.lower() if given.lower() in choices else default
