"""Grouping the conflicting edits of a lesson, made on several machines at once, into one version for each machine."""

from collections import Counter
from dataclasses import dataclass, field

from reflectd.store.lessons.queries import Lesson
from reflectd.store.model.lesson_document import Version


@dataclass
class MachineVersion:
    device: str
    fields: dict[str, Version] = field(default_factory=dict)  # the conflicting fields that this machine edited


def versions_of(lesson: Lesson) -> list[MachineVersion]:
    """Each machine's version, oldest first. A machine that was cloned can have written two."""
    found: dict[tuple[str, int], MachineVersion] = {}
    for name, versions in lesson.content.clashes.items():
        seen = Counter[str]()
        for version in versions:
            seen[version.device] += 1
            key = version.device, seen[version.device]
            found.setdefault(key, MachineVersion(version.device)).fields[name] = version
    return sorted(found.values(), key=lambda each: (max(version.at for version in each.fields.values()), each.device))
