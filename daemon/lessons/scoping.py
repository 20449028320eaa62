"""Giving a learned lesson its scope, and telling whether two lessons are about different places."""

import re

from reflectd.daemon.lessons.evidence import EvidenceKind
from reflectd.daemon.text.scope_phrases import fixed_paths, stated_scope, with_tilde
from reflectd.store.lessons.queries import Lesson
from reflectd.store.local.machine import ThisMachine
from reflectd.store.local.read_progress import ReadProgress
from reflectd.store.model.drafts import BY_RECURRENCE, Draft, Only, Source, are_apart, is_under

_CODE = re.compile(r"`([^`]+)`")


def scoped(machine: ThisMachine, reading: ReadProgress, draft: Draft, basis: EvidenceKind, remedy: str | None) -> Draft:
    """The draft with the scope that the person stated, or limited to this machine if its remedy needs a local path."""
    if any(draft.only):
        return draft
    if basis is EvidenceKind.PERSON:
        quoted = () if draft.method == BY_RECURRENCE else draft.sources
        said = (stated_scope(each.quote, draft.title, machine.name, each.path) for each in quoted)
        return draft.limited_to(next(filter(any, said), Only()))
    commands = _CODE.findall(draft.title) if remedy is None else [remedy]
    if not (paths := [path for command in commands for path in fixed_paths(command)]):
        return draft
    checkouts = list(map(with_tilde, reading.directories()))
    is_outside = any(not any(is_under(path, each) for each in checkouts if each.strip("~/")) for path in paths)
    return draft.limited_to(Only(machine.name)) if is_outside else draft


def common_directory(sources: tuple[Source, ...]) -> str:
    """The directory under which all of these sources were recorded. Empty for the top of the repository."""
    paths = [each.path for each in sources]
    return next((each for each in sorted(paths, key=len) if all(is_under(other, each) for other in paths)), "")


def are_from_different_packages(one: tuple[Source, ...], other: tuple[Source, ...]) -> bool:
    return are_apart(common_directory(one), common_directory(other))


def place_of(machine: ThisMachine, draft: Draft) -> Only:
    """A draft's scope, with its empty parts filled in from where it was learned."""
    only = draft.only
    return Only(only.machine or machine.name, only.os or machine.os, only.path or common_directory(draft.sources))


def is_about(machine: ThisMachine, lesson: Lesson, draft: Draft) -> bool:
    """Whether the draft and the lesson apply in the same place, so that the draft can count as evidence for it."""
    if any(draft.only):
        return not lesson.only.is_apart_from(draft.only)
    return machine.suits(lesson.only) and not are_apart(lesson.only.path, common_directory(draft.sources))
