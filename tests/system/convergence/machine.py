"""A state machine that writes on 3 to 5 real stores while their network, disks and clocks misbehave.

Rules take small numbers and turn them into devices and lessons, so every rule applies in every state. Purges and
cycles need several steps in a row, which chance alone seldom gives, so each also has a rule that sets it up.
"""

import random
import sys
from collections import Counter
from functools import lru_cache
from unittest import mock

from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from reflectd.store.days import DAY
from reflectd.store.lessons.purging import MIN_SIGHTINGS
from reflectd.store.lessons.upsert import Imported, Outcome
from reflectd.store.log import records
from reflectd.store.log.fingerprints import fingerprint
from reflectd.store.model import crdt, ids
from reflectd.store.model.drafts import BY_PERSON
from reflectd.store.model.events import Action
from tests.support.stores import LEDGER, WEBSHOP, learned, projections, view
from tests.system.convergence.cluster import MAX_DEVICES, Cluster, Replica, prepare
from tests.system.convergence.model import VERDICTS, Model, check_forgotten, check_rebuild

STEPS = 16
# Few of each, so that devices often write about the same thing.
TITLES = ("Use pnpm", "Use npm", "Run the linter", "Never force a push")
PROJECTS = (None, WEBSHOP, LEDGER)
CONVERSATIONS = ("c1", "c2", "c3")
SKEWS_IN_DAYS = (0, 2, -2, 365, -365, 3650)
POLICIES = (
    {"decay_clock": "calendar"},
    {"decay_clock": "active"},
    {"decay_per_day": 10},
    {"archive_threshold": 30},
    {"useful_bonus": 25},
    {"not_useful_penalty": 40},
)

devices = st.integers(0, MAX_DEVICES - 1)
# Drawing each detail of a step from Hypothesis would cost more than the step.
dice = st.integers(0, 255)


class Mesh(RuleBasedStateMachine):
    def __init__(self, tally):
        super().__init__()
        self.tally = tally
        self.model = Model()
        self.net = None
        self.serial = 0
        # Actors and keys decide Automerge's ties and the order of ids, so a replay needs the same ones.
        self.entropy = mock.patch("secrets.token_bytes", random.Random(0).randbytes)
        self.entropy.start()

    @initialize(size=st.integers(3, MAX_DEVICES), roll=st.integers(0, 2**32))
    def start(self, size, roll):
        self.net = Cluster(size)
        self.random = random.Random(roll)
        for title in TITLES[:2]:
            self._learn(self.net.nodes[0], title, self.random.choice(PROJECTS))
        self.net.connect_all()
        self.net.settle()

    def teardown(self):
        try:
            if self.net and sys.exc_info()[0] is None:
                self._check_convergence()
        finally:
            self.entropy.stop()

    def _check_convergence(self):
        net, first = self.net, self.net.nodes[0]
        net.heal()
        for node in net.nodes:
            check_forgotten(node.store, self.model.forgotten)
            assert node.log.fingerprint() == fingerprint(node.log.ids()), "the running fingerprint is wrong"
        assert len({node.log.digest() for node in net.nodes}) == 1, "the devices hold different records"
        expected = projections(first.store)
        assert all(projections(node.store) == expected for node in net.nodes[1:]), "the views differ"
        lessons = view(first.store)
        self.model.check(first.store, lessons)
        check_rebuild(first.store)
        moved = net.records_moved
        net.connect_all()
        net.settle()
        net.isolate_all()
        assert net.records_moved == moved, "records moved after convergence"
        self._count_outcomes(lessons.values())

    def _count_outcomes(self, lessons):
        families = {ids.family(lesson.id) for lesson in lessons}
        self.tally["schedules"] += 1
        self.tally["records moved"] += self.net.records_moved
        for lesson in lessons:
            target = lesson.content.merged_into or lesson.content.superseded_by
            stands = lesson.survivor == lesson.id and not lesson.superseded_by
            self.tally["cycles"] += stands and ids.family(target) in families
            self.tally["carries"] += len(lesson.content.carried)
            self.tally["clashes"] += len(lesson.content.clashes)

    def _begin(self, device, roll=0):
        """The device that acts in this step."""
        self.tally["steps"] += 1
        self.net.time += 1
        self.random.seed(self.random.getrandbits(32) + roll)
        return self.net.nodes[device % len(self.net.nodes)]

    def _other(self, node):
        return self.random.choice([other for other in self.net.nodes if other is not node])

    def _lesson(self, node):
        """One that the device holds; it learns one if it has none."""
        held = sorted(node.store.lessons.ids())
        return self.random.choice(held) if held else self._learn(node, self._unique("Lesson"), None)

    def _unique(self, word):
        self.serial += 1
        return f"{word} {self.serial}"

    def _touch(self, lesson):
        self.model.touched.add(ids.family(lesson))

    # Writes.

    def _learn(self, node, title, project, *, imported=None, supersedes=(), **fields):
        self.net.time += 1
        draft = learned(title, conversation=self.random.choice(CONVERSATIONS), project=project, **fields)
        result = node.store.upserter.learn(draft, imported=imported, supersedes=supersedes)
        if result.outcome != Outcome.FORGOTTEN:
            held = node.store.lessons.get(result.id)
            cited = node.store.usage.actions_in(held.survivor, draft.sources[0].id)
            is_repeat = result.outcome == Outcome.KNOWN and (imported or Action.LEARNED in cited)
            assert held.says(title, "") or is_repeat, "fresh evidence went to a lesson that says something else"
            self.tally["creations"] += result.outcome == Outcome.NEW
            self.model.lessons.add(result.id)
            self.model.creations[node.id.hex(), node.now] = result.id
            if imported or draft.method == BY_PERSON:
                self._touch(result.id)
        return result.id

    @rule(device=devices, roll=dice)
    def learn(self, device, roll):
        node = self._begin(device, roll)
        how = self.random.choice(
            ({}, {}, {"state": "proposed"}, {"method": BY_PERSON}, {"imported": Imported()}),
        )
        older = [self._lesson(node)] if self.random.random() < 0.25 else []
        self._learn(node, self.random.choice(TITLES), self.random.choice(PROJECTS), supersedes=older, **how)

    def _edit(self, node, lesson):
        text = self._unique("Edit")
        node.store.editor.edit(lesson, **{self.random.choice(("title", "body")): text})
        self.model.edits[ids.family(lesson)].add(text)
        self._touch(lesson)
        self.tally["edits"] += 1

    @rule(device=devices, roll=dice)
    def edit(self, device, roll):
        node = self._begin(device, roll)
        lesson = self._lesson(node)
        for editor in (node, self._other(node))[: self.random.randint(1, 2)]:
            if editor.store.lessons.get(lesson):
                self._edit(editor, lesson)

    def _judge(self, node, lesson, action, conversation):
        was_new = node.store.usage.record([(lesson, action)], conversation)
        self.model.note_verdict(lesson, action, conversation, node.today, was_new)
        self.tally["verdicts"] += 1

    @rule(device=devices, roll=dice)
    def judge(self, device, roll):
        """The same verdict may be reported on two devices, of two lessons that are one after a merge."""
        node = self._begin(device, roll)
        action, conversation = self.random.choice(VERDICTS), self.random.choice(CONVERSATIONS)
        for judge in (node, self._other(node)):
            self._judge(judge, self._lesson(judge), action, conversation)

    @rule(device=devices, roll=dice)
    def work(self, device, roll):
        node = self._begin(device, roll)
        project, action = self.random.choice(PROJECTS), self.random.choice((Action.INJECT, Action.RETRIEVE))
        node.store.usage.mark_active(project)
        node.store.usage.record([(self._lesson(node), action)], self.random.choice(CONVERSATIONS), project)

    def _review(self, node, lesson):
        editor, lessons = node.store.editor, node.store.lessons
        match self.random.choice(("reject", "restore", "restore", "pin", "")):
            case "reject":
                editor.reject(lesson)
                self._touch(lesson)
            case "restore":
                before = lessons.get(lesson)
                editor.restore(lesson)
                assert lessons.get(lesson).status in ("active", "core", "archived"), "a restore had no effect"
                if before.survivor != lesson:
                    assert lessons.get(before.survivor).survivor != lesson, "a restore turned a merge around"
            case mark:
                editor.mark(lesson, mark)
                if mark:
                    self._touch(lesson)
        self.tally["reviews"] += 1

    @rule(device=devices, roll=dice)
    def review(self, device, roll):
        node = self._begin(device, roll)
        self._review(node, self._lesson(node))

    def _point(self, node, lesson, target):
        editor, lessons = node.store.editor, node.store.lessons
        ends = lessons.many([lesson, target])
        if len({end.survivor for end in ends}) < 2:
            return
        source, by_person = ends[0].survivor, self.random.random() < 0.3
        if self.random.random() < 0.6:
            editor.merge(lesson, target, by_person=by_person)
            assert lessons.get(source).status == "merged", "a merge had no effect"
            self.tally["merges"] += 1
        else:
            editor.supersede(lesson, target, by_person=by_person)
            assert lessons.get(source).superseded_by, "superseding had no effect"
            self.tally["supersedes"] += 1

    @rule(device=devices, roll=dice)
    def merge_or_supersede(self, device, roll):
        """Half of the time, another device does the opposite."""
        node = self._begin(device, roll)
        held = sorted(node.store.lessons.ids())
        if len(held) > 1:
            lesson, target = self.random.sample(held, 2)
            self._point(node, lesson, target)
            if self.random.random() < 0.5:
                self._point(self._other(node), target, lesson)

    @rule(device=devices, roll=dice)
    def forget(self, device, roll):
        node = self._begin(device, roll)
        lesson, before = self._lesson(node), view(node.store)
        before[lesson] = node.store.lessons.get(lesson)
        erased = node.store.erasure.forget([lesson])
        assert set(erased) == before.keys() - set(node.store.lessons.ids()), "forget misreported what it erased"
        merged = {each.id for each in before.values() if each.survivor == lesson}
        assert lesson in erased and (before[lesson].is_local or merged <= set(erased)), "a merged lesson was left"
        node.forgot |= set(map(ids.family, erased))
        self.model.forgotten |= node.forgot
        self.model.namesakes |= {
            ids.family(ids.lesson_id(project, before[each].title, before[each].body))
            for each in erased
            for project in ((WEBSHOP, LEDGER) if before[each].project else (None,))
        }
        self.tally["forgets"] += 1

    @rule(device=devices, roll=dice)
    def change_policy_or_alias(self, device, roll):
        node = self._begin(device, roll)
        if self.random.random() < 0.7:
            node.store.policy.set(self.random.choice(POLICIES))
            self.tally["policy changes"] += 1
        else:
            node.store.projects.alias(*self.random.sample((WEBSHOP, LEDGER), 2))
            self.tally["aliases"] += 1

    # Time.

    def _lifecycle(self, node):
        before = view(node.store)
        node.sightings.update(lesson.id for lesson in before.values() if lesson.status == "archived")
        sealed, purged = node.lifecycle()
        for lesson in map(before.get, purged):
            assert not lesson.content.touched, "a lesson that a person touched was purged"
            assert before[lesson.survivor].status == "archived", "a live lesson was purged"
            assert node.sightings[lesson.survivor] >= 7, "a lesson was purged early"
        self.model.purged.update(purged)
        self.tally["seals"] += bool(sealed)
        self.tally["purges"] += len(purged)

    @rule(device=devices, days=st.sampled_from((1, 0, 20)))
    def pass_days(self, device, days):
        node = self._begin(device)
        self.net.pass_days(days)
        self._lifecycle(node)

    @rule(device=devices, days=st.sampled_from(SKEWS_IN_DAYS))
    def set_clock(self, device, days):
        self._begin(device).skew = days * DAY
        self.tally["wrong clocks"] += bool(days)

    @rule(device=devices, roll=dice)
    def neglect(self, device, roll):
        """A lesson sinks and falls due. Between the last sync and the purge, another device may want it."""
        node = self._begin(device, roll)
        lesson, other = self._lesson(node), self._other(node)
        for _ in range(2):
            self._judge(node, lesson, Action.NOT_USEFUL, self._unique("conversation"))
        if node.store.lessons.get(lesson).status != "archived":
            return
        for _ in range(MIN_SIGHTINGS):
            self.net.pass_days(1)
            self._lifecycle(node)
        for peer in self.net.nodes:
            self.net.exchange(node, peer)
        if other.store.lessons.get(lesson):
            self._reconsider(other, lesson)
        self._lifecycle(node)

    def _reconsider(self, node, lesson):
        match self.random.randrange(5):
            case 0:
                self._edit(node, lesson)
            case 1:
                self._judge(node, lesson, Action.USEFUL, self._unique("conversation"))
            case 2:
                self._review(node, lesson)
            case 3:
                self._point(node, lesson, self._lesson(node))

    # The network.

    @rule(device=devices, roll=dice)
    def deliver(self, device, roll):
        """Some messages arrive: in any order, and some of them twice."""
        node = self._begin(device, roll)
        if self.random.random() < 0.5:
            self.net.dial(node, self._other(node))
        for end in self.net.ends:
            end.send()
        for _ in range(self.random.randint(1, 20)):
            if busy := [end for end in self.net.ends if end.inbox]:
                end = self.random.choice(busy)
                position = self.random.randrange(len(end.inbox)) if self.random.random() < 0.3 else 0
                repeat = self.random.random() < 0.15
                end.deliver(position, repeat)
                self.tally["reordered messages"] += position > 0
                self.tally["repeated messages"] += repeat

    @rule(device=devices, roll=dice)
    def sync(self, device, roll):
        node = self._begin(device, roll)
        self.net.exchange(node, self._other(node))
        check_forgotten(node.store, node.forgot)

    @rule(device=devices, rebuild=st.booleans(), restart=st.booleans())
    def partition(self, device, rebuild, restart):
        node = self._begin(device)
        self.net.disconnect(node)
        self.tally["partitions"] += 1
        if restart:
            self.net.restart(node)
            self.tally["restarts"] += 1
        if rebuild:
            check_rebuild(node.store)

    # Disks and members.

    @rule(device=devices, roll=dice)
    def back_up_or_restore(self, device, roll):
        node = self._begin(device, roll)
        match self.random.randrange(4):
            case 0 | 1:
                node.backup = node.disk()
            case 2:
                saved = Replica(self.net, node.name, node.log.identity, node.backup).records()
                assert not node.group.admit(saved).refused
                check_forgotten(node.store, node.forgot)
                self.tally["restored backups"] += 1
            # What no other device holds would be gone with the disk, whatever reflectd did.
            case 3 if self.net.exchange(node, self._other(node)):
                self.net.restart(node, node.backup)
                self.tally["rollbacks"] += 1

    @rule(device=devices, roll=dice)
    def change_members(self, device, roll):
        node = self._begin(device, roll)
        other, has_room = self._other(node), len(self.net.nodes) < MAX_DEVICES
        match self.random.randrange(4):
            case 0 | 1 if has_room:
                self.net.add(node)
                self.tally["clones"] += 1
            case 0 | 2 if node.is_peer(other):
                node.group.revoke(other.id)
                self.tally["revocations"] += 1
            case _:
                self.tally["links"] += self.net.link(node, self.net.add() if has_room else other)


def run(schedules, number, *, shrink=True, machine=Mesh):
    """Run that many schedules from the seed `number`, and count what happened in them."""
    prepare()
    tally = Counter()
    chosen = settings(
        max_examples=schedules,
        stateful_step_count=STEPS,
        deadline=None,
        database=None,
        report_multiple_bugs=False,
        phases=[Phase.generate, Phase.shrink] if shrink else [Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    # Every device makes these pure calls with the same bytes, so one answer serves them all.
    with (
        mock.patch.object(records, "verify", lru_cache(1024)(records.verify)),
        mock.patch.object(crdt, "read_standalone", lru_cache(1024)(crdt.read_standalone)),
    ):
        run_state_machine_as_test(seed(number)(lambda: machine(tally)), settings=chosen)
    return tally
