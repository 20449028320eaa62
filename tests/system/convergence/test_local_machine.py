"""No local record, id or name is ever in a message, and proof that the machine would notice one."""

import pytest

from reflectd.store.lessons.erasure import Erasure
from reflectd.store.log.locality import Locality
from reflectd.store.log.projects import Projects
from tests.system.convergence.cluster import prepare
from tests.system.convergence.local_machine import LocalMesh
from tests.system.convergence.machine import run


def test_schedules_with_local_projects_converge_and_leak_nothing():
    tally = run(80, 0, machine=LocalMesh)
    events = ("local lessons", "local work", "local records", "switches", "moves", "merges", "forgets", "seals")
    assert [event for event in events if not tally[event]] == []


def pointers_ignore_their_target(patch):
    keeps = Locality.keeps
    patch.setattr(Locality, "keeps", lambda self, lessons: keeps(self, list(lessons)[:1]))


def names_are_shared(patch):
    name = Projects._name
    patch.setattr(Projects, "_name", lambda self, project, text, _: name(self, project, text, False))


def tombstones_are_shared(patch):
    patch.setattr(Erasure, "_has_local_part", lambda self, held: False)


@pytest.mark.parametrize("plant", [pointers_ignore_their_target, names_are_shared, tombstones_are_shared])
def test_a_planted_leak_is_caught(plant, monkeypatch):
    prepare()
    plant(monkeypatch)
    with pytest.raises(AssertionError, match="something local was in a message"):
        run(400, 1, shrink=False, machine=LocalMesh)
