"""What the devices acknowledged, in plain sets and maps, and what must therefore hold once they have converged."""

from collections import Counter, defaultdict

from reflectd.store.log.records import Kind
from reflectd.store.model import ids
from reflectd.store.model.events import Action
from tests.support.stores import projections

VERDICTS = (Action.USEFUL, Action.NOT_USEFUL)


class Model:
    def __init__(self):
        self.lessons = set()
        self.creations = {}  # (device, time) of each: the lesson
        self.touched = set()  # families
        self.edits = defaultdict(set)  # family: titles and bodies that a person wrote
        self.verdicts = defaultdict(dict)  # lesson: {(action, conversation): earliest day}
        self.forgotten = set()  # families that must be gone
        self.namesakes = set()  # families that may be gone, since their id is made of a forgotten text
        self.purged = set()

    def note_verdict(self, lesson, action, conversation, day, was_new):
        key = action, conversation
        if was_new:
            self.verdicts[lesson][key] = min(day, self.verdicts[lesson].get(key, day))
        else:
            assert any(key in known for known in self.verdicts.values()), "a new verdict was taken for a repeat"

    def check(self, store, lessons):
        self._check_nothing_is_lost(store, lessons)
        for lesson in lessons.values():
            self._check_pointers(lesson, lessons)
            if lesson.survivor == lesson.id:
                self._check_verdicts(
                    store, lesson.id, [each for each in lessons.values() if each.survivor == lesson.id]
                )

    def _check_nothing_is_lost(self, store, lessons):
        gone = self.forgotten | self.namesakes
        for lesson in self.lessons - self.purged - lessons.keys():
            assert ids.family(lesson) in gone, "an acknowledged lesson was lost"
        assert not self.purged & lessons.keys(), "a purged lesson came back"
        touched, written = set(), defaultdict(set)
        for lesson in lessons.values():
            inits, edits = store.lessons.history(lesson.id)
            written[ids.family(lesson.id)] |= {value for edit in edits for value in edit.values.values()}
            if lesson.content.touched:
                touched.add(ids.family(lesson.id))
            origins = {self.creations.get((init.device, init.created), lesson.id) for init in inits}
            assert origins <= {lesson.id, *lesson.content.carried}, "a carried lesson left its events behind"
        assert self.touched - gone <= touched, "a lesson that a person touched was lost"
        for family in self.edits.keys() - gone:
            assert self.edits[family] <= written[family], "a person's edit was lost"

    @staticmethod
    def _check_pointers(lesson, lessons):
        for _ in lessons:
            lesson = lessons[lesson.superseded_by or lesson.survivor]
        assert lesson.status not in ("merged", "superseded"), "a cycle left no lesson standing"

    def _check_verdicts(self, store, survivor, group):
        earliest = {}
        for name in {name for lesson in group for name in (lesson.id, *lesson.content.carried)}:
            for key, day in self.verdicts[name].items():
                earliest[key] = min(day, earliest.get(key, day))
        expected = Counter((day, action) for (action, _), day in earliest.items())
        counted = Counter(event for event in store.strengths.life(survivor).events if event[1] in VERDICTS)
        shown = Counter((use.day, use.action) for use in store.lessons.uses(survivor) if use.action in VERDICTS)
        assert counted == shown == expected, "a verdict was not counted exactly once"


def check_forgotten(store, families):
    held = {*store.lessons.ids(), *(record.header.document.hex() for record in store.log.of_kind(Kind.LESSON))}
    assert not families & set(map(ids.family, held)), "a forgotten lesson came back"


def check_rebuild(store):
    live = projections(store)
    store.projection.rebuild()
    assert projections(store) == live, "a rebuild differs from the live projection"
