"""Replies about projects."""

from collections.abc import Sequence
from typing import TypedDict


class ProjectNameJson(TypedDict):
    id: str
    name: str
    directories: list[str]


class ProjectJson(ProjectNameJson):
    aliases: Sequence[str]
    lessons: int
    local: bool
    remote: str | None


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
