"""Replies about projects."""

from collections.abc import Sequence
from typing import TypedDict


class ProjectJson(TypedDict):
    id: str
    name: str
    aliases: Sequence[str]
    lessons: int
    local: bool
    remote: str | None
    directories: list[str]


class AlreadySharedJson(TypedDict):
    lessons: int
    name: bool  # whether other machines have the project's name


class LocalProjectJson(ProjectJson):
    already_shared: AlreadySharedJson
    inside: list[str]
    global_lessons: list[str]


class SyncedProjectJson(ProjectJson):
    shared_now: int
    still_local: int
