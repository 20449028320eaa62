"""The shapes in which a model answers.

A server that decodes by the schema keeps to the listed choices and lengths. From any other, a stray category or
entity type is put right afterwards, since it is no reason to pay for the whole answer again.
"""

from typing import Annotated, Literal

from msgspec import Meta, Struct

MAX_PER_CONVERSATION = 5
MAX_PER_ANSWER = 40
MAX_INSIGHTS = 5
MAX_QUOTES = 4  # beside the first
MAX_TAGS = 4
MAX_STOPS = 3
MAX_ENTITIES = 6
MAX_RELATIONS = 4

CATEGORIES = (
    *("git", "testing", "security", "dependencies", "database", "deployment", "style"),
    *("build", "debugging", "architecture", "workflow", "general"),
)
ENTITY_TYPES = (
    *("technology", "error", "pattern", "function", "concept", "tool"),
    *("artifact", "code", "config", "service", "platform", "framework", "library"),
)
RELATION_TYPES = (
    *("caused_by", "causes", "enables", "prevents", "contradicts", "supersedes", "part_of"),
    *("uses", "solves", "requires", "relates_to", "implements", "configures", "triggers"),
)


def _one_of(choices: tuple[str, ...]) -> Meta:
    return Meta(extra_json_schema={"enum": list(choices)})


def _at_most(count: int) -> Meta:
    return Meta(extra_json_schema={"maxItems": count})


def _no_longer_than(characters: int) -> Meta:
    """Without a bound, a small model may repeat itself inside one string until its answer is cut off."""
    return Meta(extra_json_schema={"maxLength": characters})


_Name = Annotated[str, _no_longer_than(80)]
_Title = Annotated[str, _no_longer_than(200)]
_Passage = Annotated[str, _no_longer_than(600)]


class ExtractedEntity(Struct, frozen=True):
    name: _Name
    type: Annotated[str, _one_of(ENTITY_TYPES)] = "concept"


class ExtractedRelation(Struct, frozen=True):
    source: _Name
    target: _Name
    type: Annotated[str, _one_of(RELATION_TYPES)] = "relates_to"


class Candidate(Struct, frozen=True, kw_only=True):
    quote: _Passage  # first, so that the lesson is written from its evidence
    more_quotes: Annotated[list[_Passage], _at_most(MAX_QUOTES)] = []
    title: _Title
    body: _Passage = ""
    action: Literal["new", "seen_again", "supersedes"] = "new"
    target: _Name | None = None
    rewords: Annotated[list[_Name], _at_most(MAX_PER_ANSWER)] = []
    scope: Literal["project", "global"] = "project"
    category: Annotated[str, _one_of(CATEGORIES)] = "general"
    tags: Annotated[list[_Name], _at_most(MAX_TAGS)] = []
    stops: Annotated[list[_Name], _at_most(MAX_STOPS)] = []
    confidence: float | None = None
    entities: Annotated[list[ExtractedEntity], _at_most(MAX_ENTITIES)] = []
    relations: Annotated[list[ExtractedRelation], _at_most(MAX_RELATIONS)] = []


class Candidates(Struct, frozen=True):
    lessons: Annotated[list[Candidate], _at_most(MAX_PER_ANSWER)]
    dismissed: Annotated[list[_Name], _at_most(MAX_PER_ANSWER)] = []


class Citation(Struct, frozen=True):
    episode: int
    quote: _Passage


class Insight(Struct, frozen=True):
    evidence: list[Citation]
    title: _Title
    body: _Passage = ""
    confidence: float | None = None


class Insights(Struct, frozen=True):
    insights: Annotated[list[Insight], _at_most(MAX_INSIGHTS)]
