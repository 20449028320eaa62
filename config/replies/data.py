"""Replies about erasing, backing up, restoring, importing and exporting."""

from typing import TypedDict

from reflectd.config.replies.lessons import LessonJson


class ForgottenJson(TypedDict):
    forgotten: list[str]
    renamed: dict[str, str]
    scrubbed: bool
    damaged_copies: list[str]


class BackupJson(TypedDict):
    file: str
    records: int


PolicyChangeJson = TypedDict("PolicyChangeJson", {"from": int | float | str, "to": int | float | str})


class LossesJson(TypedDict):
    erased: list[LessonJson]
    policy: dict[str, PolicyChangeJson]


class RestoredJson(LossesJson):
    added: int
    known: int
    unreadable: int


class ImportJson(TypedDict):
    imported: int
    not_live: int
    were_archived: int
    known: int
    differing: int
    forgotten: int
    unknown_keys: list[str]
    encodings: dict[str, str]
    failures: list[str]


class ExportJson(TypedDict):
    path: str
    format: str
    exported: int
    removed: int
    failures: list[str]
    local: int
