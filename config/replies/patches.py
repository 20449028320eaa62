"""Replies about patches."""

from typing import NotRequired, TypedDict

from reflectd.config.replies.lessons import TitleJson


class PatchJson(TypedDict):
    id: str
    state: str
    outdated: str | None
    gate_running: bool
    workspace: str
    files: list[str]
    project: str
    checkout: str
    created_at: str
    lessons: list[TitleJson]
    drafted_by_model: bool
    awaits_gate: bool
    unfinished: str | None


class GateJson(TypedDict):
    passed: bool
    command: str
    output: str


class PatchDetailJson(PatchJson):
    diff: str
    gate: GateJson


class ProposedPatchJson(PatchDetailJson):
    warnings: NotRequired[list[str]]  # the command takes them out before printing
