"""Orders of events that are easy to get wrong, each played through the sync core."""

from itertools import permutations

import pytest

from reflectd.store.days import DAY
from reflectd.store.lessons.upsert import Imported, Outcome
from reflectd.store.log.records import Kind
from reflectd.store.model import ids
from reflectd.store.model.drafts import Draft
from reflectd.store.model.events import Action
from tests.support.stores import learned, view
from tests.system.convergence.cluster import Cluster
from tests.system.convergence.model import check_rebuild


@pytest.fixture
def net():
    return Cluster(3)


def learn(node, title, conversation="c1", **options):
    node.cluster.time += 1
    return node.store.upserter.learn(learned(title, conversation=conversation), **options).id


def judge(node, lesson, action, *conversations):
    for conversation in conversations:
        assert node.store.usage.record([(lesson, action)], conversation)


def agreed(net, nodes=None):
    """What the devices show once all of them have met. It must be the same, and follow from the records."""
    first, *others = nodes or net.nodes
    for other in [*others, *others]:
        net.exchange(first, other)
    for other in others:
        assert (view(other.store), other.log.digest()) == (view(first.store), first.log.digest())
        check_rebuild(other.store)
    return view(first.store)


def test_forgetting_a_survivor_also_erases_its_duplicate_from_a_peer_that_never_saw_the_merge(net):
    a, b, _ = net.nodes
    duplicate = learn(b, "Pnpm only")
    net.exchange(a, b)
    survivor = learn(a, "Use pnpm")
    a.store.editor.merge(duplicate, survivor)
    a.store.erasure.forget([survivor])
    judge(b, duplicate, Action.USEFUL, "good")
    assert agreed(net) == {}
    assert b.store.upserter.learn(learned("Pnpm only", conversation="c2")).outcome == Outcome.FORGOTTEN
    assert [list(node.log.of_kind(Kind.LESSON)) for node in net.nodes] == [[], [], []]


@pytest.mark.parametrize("skew", [0, -DAY, DAY])
def test_a_rejection_and_an_edit_outlive_another_device_learning_the_lesson(net, skew):
    a, b, _ = net.nodes
    rejected, edited = learn(a, "Use npm"), learn(a, "Use pnmp")
    a.store.editor.reject(rejected)
    a.store.editor.edit(edited, title="Use pnpm")
    b.skew = skew
    assert [learn(b, "Use npm", "c2"), learn(b, "Use pnmp", "c2")] == [rejected, edited]
    b.skew = 0
    lessons = agreed(net)
    assert (lessons[rejected].status, lessons[edited].title) == ("rejected", "Use pnpm")


def fall_due(net):
    """A lesson that the first device will purge at its next lifecycle run."""
    a = net.nodes[0]
    lesson = learn(a, "Use pnpm")
    judge(a, lesson, Action.NOT_USEFUL, "bad1", "bad2")
    for _ in range(7):
        net.pass_days(1)
        assert a.lifecycle()[1] == []
    agreed(net)
    return lesson


def test_a_purge_that_nobody_objects_to_reaches_every_device(net):
    lesson = fall_due(net)
    assert net.nodes[0].lifecycle()[1] == [lesson]
    assert agreed(net) == {}


def test_a_useful_verdict_concurrent_with_a_purge_keeps_the_lesson_and_its_events(net):
    a, _, c = net.nodes
    lesson = fall_due(net)
    judge(c, lesson, Action.USEFUL, "good")
    assert a.lifecycle()[1] == [lesson]
    [kept] = agreed(net).values()
    assert (kept.id, kept.status, kept.strength) == (ids.next_generation(lesson), "active", 25)
    actions = sorted(use.action for use in a.store.lessons.uses(kept.id))
    assert actions == [Action.LEARNED, Action.USEFUL, Action.NOT_USEFUL, Action.NOT_USEFUL]


def test_an_edit_concurrent_with_a_purge_keeps_the_lesson(net):
    a, _, c = net.nodes
    lesson = fall_due(net)
    c.store.editor.edit(lesson, body="It is faster.")
    assert a.lifecycle()[1] == [lesson]
    [kept] = agreed(net).values()
    assert (kept.title, kept.body, kept.content.touched) == ("Use pnpm", "It is faster.", True)


def test_one_lifecycle_run_with_the_clock_a_year_fast_changes_nothing(net):
    a = net.nodes[0]
    a.store.policy.set({"decay_clock": "calendar"})
    lesson = learn(a, "Use pnpm")
    judge(a, lesson, Action.USEFUL, "good")
    before = agreed(net)
    a.skew = 365 * DAY
    assert view(a.store)[lesson].status == "archived"
    for peer in net.nodes[1:]:
        net.exchange(a, peer)
    assert a.lifecycle()[1] == []
    a.skew = 0
    assert agreed(net) == before


def test_a_strong_lesson_merged_into_a_younger_one_keeps_its_strength(net):
    a, b, _ = net.nodes
    a.store.policy.set({"decay_clock": "calendar"})
    strong = learn(a, "Use pnpm")
    judge(a, strong, Action.NOT_USEFUL, "bad")
    for day in range(6):
        judge(a, strong, Action.USEFUL, f"good{day}")
        net.pass_days(1)
    net.pass_days(10)
    young = learn(b, "Pnpm only")
    before = agreed(net)
    b.store.editor.merge(strong, young)
    after = agreed(net)
    # 30, six useful verdicts, one that was not, and 16 days.
    assert (before[young].strength, before[strong].strength, after[young].strength) == (30, 59, 59)


def test_a_verdict_that_arrives_before_its_lesson_counts_once_the_lesson_is_there(net):
    a, b, _ = net.nodes
    lesson = learn(a, "Use pnpm")
    judge(a, lesson, Action.USEFUL, "good")
    assert b.group.admit([record.encode() for record in a.log.of_kind(Kind.USAGE)]).added
    assert view(b.store) == {}
    assert agreed(net)[lesson].strength == 40


def test_a_record_stays_when_the_device_that_introduced_its_author_is_revoked(net):
    a, b, introducer = net.nodes
    guest = net.add()
    net.link(introducer, guest)
    lesson = learn(guest, "Use pnpm")
    net.exchange(guest, introducer)
    net.exchange(introducer, b)
    # Unaware of the guest, so the revocation does not keep its link.
    a.group.revoke(introducer.id)
    newcomer = net.add()
    net.link(a, newcomer)
    assert list(agreed(net, [a, b, newcomer])) == [lesson]
    assert [node.is_peer(guest) for node in (a, b, newcomer)] == [False, False, False]


@pytest.mark.parametrize("has_heard", [True, False])
@pytest.mark.parametrize("with_id", [True, False])
def test_importing_an_export_made_before_a_forget_brings_nothing_back(net, has_heard, with_id):
    a, b, _ = net.nodes
    lesson = learn(a, "Use pnmp")
    a.store.editor.edit(lesson, title="Use pnpm")
    exported = a.store.lessons.get(lesson)
    a.store.erasure.forget([lesson])
    if has_heard:
        net.exchange(a, b)
    result = b.store.upserter.learn(Draft(exported.title), imported=Imported(exported.id if with_id else None))
    assert result.outcome == (Outcome.FORGOTTEN if has_heard else Outcome.NEW)
    assert agreed(net) == {}


@pytest.mark.parametrize("speakers", [(0, 0, 0), (0, 1, 0), *permutations(range(3))])
def test_pnpm_then_npm_then_pnpm_again_leaves_pnpm(net, speakers):
    for turn, (speaker, title) in enumerate(zip(speakers, ("Use pnpm", "Use npm", "Use pnpm"), strict=True)):
        others = [lesson.id for lesson in agreed(net).values() if lesson.title != title]
        learn(net.nodes[speaker], title, f"c{turn}", supersedes=others)
    assert {each.title: each.status for each in agreed(net).values()} == {"Use pnpm": "active", "Use npm": "superseded"}
