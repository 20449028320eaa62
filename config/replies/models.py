"""Replies about language models and what they cost."""

from collections.abc import Sequence
from typing import TypedDict


class SpentJson(TypedDict):
    day: str
    calls: int
    failed: int
    tokens: int


class CapsJson(TypedDict):
    daily_calls: int
    daily_tokens: int


class SpendingJson(CapsJson):
    days: list[SpentJson]


class ModelStatusJson(CapsJson):
    name: str
    today: SpentJson
    context_tokens: int | None
    hours: str | None
    problem: str | None
    paused_until: str | None


class OfferJson(TypedDict):
    """A model that this machine could use."""

    host: str
    url: str
    name: str
    agent: str
    agent_path: Sequence[str]
    forwards_to: str
    problem: str


class EstimateJson(TypedDict):
    episodes: int
    calls: int
    tokens: int


class TrialJson(TypedDict):
    titles: list[str]
    tokens: int
    context_tokens: int | None
