"""The shapes in which a model answers.

A server that decodes by the schema keeps to the listed choices and lengths. From any other, a stray category or
entity type is put right afterwards, since it is no reason to pay for the whole answer again.
"""

from typing import Annotated, Literal

from msgspec import Meta, Struct

MAX_PER_ANSWER = 5
MAX_TAGS = 4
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


class Thing(Struct, frozen=True):
    name: str
    type: Annotated[str, _one_of(ENTITY_TYPES)] = "concept"


class Link(Struct, frozen=True):
    source: str
    target: str
    type: Annotated[str, _one_of(RELATION_TYPES)] = "relates_to"


class Candidate(Struct, frozen=True):
    quote: str  # first, so that the lesson is written from its evidence
    title: str
    body: str = ""
    action: Literal["new", "seen_again", "supersedes"] = "new"
    target: str | None = None
    scope: Literal["project", "global"] = "project"
    category: Annotated[str, _one_of(CATEGORIES)] = "general"
    tags: Annotated[list[str], _at_most(MAX_TAGS)] = []
    confidence: float | None = None
    entities: Annotated[list[Thing], _at_most(MAX_ENTITIES)] = []
    relations: Annotated[list[Link], _at_most(MAX_RELATIONS)] = []


class Candidates(Struct, frozen=True):
    lessons: Annotated[list[Candidate], _at_most(MAX_PER_ANSWER)]


class Citation(Struct, frozen=True):
    episode: int
    quote: str


class Insight(Struct, frozen=True):
    evidence: list[Citation]
    title: str
    body: str = ""
    confidence: float | None = None


class Insights(Struct, frozen=True):
    insights: Annotated[list[Insight], _at_most(MAX_PER_ANSWER)]
