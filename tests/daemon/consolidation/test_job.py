import json
from pathlib import Path

import pytest

from reflectd.config.errors import ReflectdError
from reflectd.config.settings import Settings, Sources
from reflectd.daemon.consolidation.job import Consolidation
from reflectd.daemon.extraction.eligibility import Eligibility
from reflectd.daemon.lessons.file_conflicts import FileConflicts
from reflectd.daemon.lessons.review import Review
from reflectd.daemon.matching.matcher import Match
from reflectd.store.model.drafts import Draft
from reflectd.store.model.events import Action
from tests.support.scripted_model import TOKENS, ScriptedModel, model_at
from tests.support.stores import LEDGER, WEBSHOP, Clock, converge, learned, new_store, view

PARAPHRASES = [
    "Use pnpm, never npm",
    "Install packages with pnpm",
    "This repository is managed by pnpm",
    "Dependencies go through pnpm only",
    "Stick to the workspace's package manager",
]


class NoEmbedder:
    async def match(self, *_, **__):
        return Match([], True, 0)


def all_the_same(shown):
    return {"duplicates": [{"lessons": list(shown.values())[::-1]}]}


async def consolidate(store, answer=None, *, excluded=(), on_command=False, is_late=False, **caps):
    """The model answers with a function of the numbers that it was shown, by title."""

    def reply(request):
        said = answer({entry["title"]: entry["number"] for entry in json.loads(request.text)})
        return said if isinstance(said, str) else {"duplicates": [], "outdated": []} | said

    eligibility = Eligibility(store, Settings(sources=Sources(excluded)), Path("/home/dev"))
    with ScriptedModel(otherwise=reply) as server:
        model = answer and model_at(server, store, **caps)
        return await Consolidation(store, NoEmbedder(), model, eligibility, lambda: is_late).run(on_command=on_command)


def learn(store, *titles, project=WEBSHOP):
    return [store.upserter.learn(learned(title, conversation=title, project=project)).id for title in titles]


def live(store):
    return sorted(lesson.title for lesson in view(store).values() if lesson.is_live)


@pytest.fixture
def store():
    return new_store()


async def test_five_paraphrases_from_three_machines_become_one_even_if_two_consolidate_at_once():
    clock = Clock()
    a, b, c = stores = [new_store(clock) for _ in range(3)]
    for number, title in enumerate(PARAPHRASES):
        [lesson] = learn(stores[number % 3], title)
    b.usage.record([(lesson, Action.USEFUL)], "s")
    converge(*stores)
    await consolidate(a, all_the_same)
    await consolidate(b, all_the_same)
    converge(*stores)
    assert view(a) == view(b) == view(c)
    assert [(each.title, each.strength) for each in view(c).values() if each.is_live] == [(PARAPHRASES[0], 80)]


@pytest.mark.parametrize(
    ("old", "correction"),
    [
        ("Use pnpm, not npm", "Use npm, not pnpm"),
        ("Commit the lock file", "Never commit the lock file"),
        ("Reach staging on port 5432", "Reach staging on port 6432"),
        ("Run the tests with --parallel", "Run the tests with --serial"),
    ],
)
async def test_a_correction_is_never_dropped_as_a_duplicate(store, old, correction):
    learn(store, old, correction)
    await consolidate(store, all_the_same)
    assert live(store) == sorted([old, correction])
    [question] = Review(store, FileConflicts(store)).questions()
    assert (question.reason, question.lesson.title) == ("contradiction", old)


async def test_a_model_supersedes_only_with_later_evidence_and_never_a_persons_lesson(store):
    store.upserter.learn(Draft("Deploy by hand", project=WEBSHOP))
    learn(store, "Deploy with make", "Deploy through CI")
    pairs = [("Deploy by hand", "Deploy through CI"), ("Deploy through CI", "Deploy with make")]
    pairs.append(pairs[1][::-1])
    await consolidate(store, lambda shown: {"outdated": [{"old": shown[old], "by": shown[by]} for old, by in pairs]})
    assert live(store) == ["Deploy by hand", "Deploy through CI"]


async def test_numbers_that_were_not_shown_change_nothing(store):
    learn(store, *PARAPHRASES[:2])
    await consolidate(store, lambda shown: {"duplicates": [{"lessons": [1, 2, 9]}], "outdated": [{"old": 1, "by": 0}]})
    assert len(live(store)) == 2


async def test_lessons_of_two_projects_are_not_merged(store):
    learn(store, *PARAPHRASES[:2])
    learn(store, *PARAPHRASES[:2], project=LEDGER)
    await consolidate(store, all_the_same)
    assert {lesson.project for lesson in view(store).values() if lesson.is_live} == {WEBSHOP, LEDGER}


async def test_an_undone_merge_is_not_made_again(store):
    _, second = learn(store, *PARAPHRASES[:2])
    await consolidate(store, all_the_same)
    store.editor.restore(second)
    store.editor.edit(second, body="Edited, so it is compared again.")
    await consolidate(store, all_the_same)
    assert len(live(store)) == 2


async def test_nothing_is_spent_twice_and_a_failure_is_not_taken_for_nothing(store):
    learn(store, *PARAPHRASES[:2])
    assert (await consolidate(store, all_the_same, daily_calls=0)).outcome == "waiting"
    assert (await consolidate(store, lambda shown: "rubbish")).outcome == "failed"
    retried = await consolidate(store, all_the_same)
    assert (retried.outcome, retried.summary["tokens"]) == ("failed", 0)
    runs = [await consolidate(store, lambda shown: {}, on_command=True) for _ in range(2)]
    assert [run.summary["tokens"] for run in runs] == [TOKENS, 0]


async def test_one_group_over_two_projects_leaves_a_lesson_in_each(store):
    learn(store, *PARAPHRASES[:2])
    learn(store, *PARAPHRASES[2:4], project=LEDGER)
    await consolidate(store, all_the_same)
    assert live(store) == sorted([PARAPHRASES[0], PARAPHRASES[2]])


async def test_an_excluded_project_is_consolidated_without_the_model(store):
    store.projects.register(LEDGER, "ledger")
    learn(store, "Run the payroll migrations first", "Always run payroll migrations first", project=LEDGER)
    for title in ("Run the migrations first", "Sign every commit"):
        store.upserter.learn(Draft(title))
    sent = set()
    runs = [await consolidate(store, lambda shown: sent.update(shown) or {}, excluded=("ledger",)) for _ in range(2)]
    assert sent == {"Run the migrations first", "Sign every commit"}
    assert [(run.summary["compared"], run.summary["waiting"]) for run in runs] == [(4, 0), (0, 0)]
    assert {each.reason for each in Review(store, FileConflicts(store)).questions()} == {"duplicate"}


async def test_without_a_model_a_person_decides_and_is_asked_once_on_any_machine(store):
    titles = ["Run the migrations before seeding", "Always run migrations before seeding", "Use tabs", "Use spaces"]
    _, repeat, tabs, _, _ = learn(store, *titles, "Sign every commit")
    await consolidate(store)
    review = Review(store, FileConflicts(store))
    assert len(live(store)) == 5
    assert {(each.reason, each.lesson.id) for each in review.questions()} == {
        ("duplicate", repeat),
        ("contradiction", tabs),
    }
    review.accept(store.lessons.get(repeat))
    review.reject(store.lessons.get(tabs))
    assert [view(store)[lesson].status for lesson in (repeat, tabs)] == ["merged", "active"]
    peer = new_store()
    converge(store, peer)
    await consolidate(peer)
    assert review.questions() == Review(peer, FileConflicts(peer)).questions() == []


async def test_accepting_a_suggestion_again_does_not_undo_it(store):
    _, repeat = learn(store, "Run the migrations before seeding", "Always run migrations before seeding")
    await consolidate(store)
    for _ in range(2):
        Review(store, FileConflicts(store)).accept(store.lessons.get(repeat))
        assert view(store)[repeat].status == "merged"


@pytest.mark.parametrize("settled_by", ["Use tabs", "Use spaces"])
async def test_rejecting_a_settled_suggestion_retires_the_lesson_only_if_told_to(store, settled_by):
    tabs, _ = learn(store, "Use tabs", "Use spaces")
    await consolidate(store)
    review = Review(store, FileConflicts(store))
    review.reject(store.lessons.titled(store.lessons.get(tabs).project, settled_by)[0])
    with pytest.raises(ReflectdError, match="--retire"):
        review.reject(store.lessons.get(tabs))
    assert view(store)[tabs].status == "active"
    review.reject(store.lessons.get(tabs), retire=True)
    assert view(store)[tabs].status == "rejected"


async def test_a_lesson_with_a_clash_and_a_suggestion_is_asked_about_one_at_a_time(store):
    _, repeat = learn(store, "Run the migrations before seeding", "Always run migrations before seeding")
    peer = new_store()
    converge(store, peer)
    store.editor.edit(repeat, body="Here.")
    peer.editor.edit(repeat, body="There.")
    converge(store, peer)
    await consolidate(store)
    review = Review(store, FileConflicts(store))
    for reason in ("clash", "duplicate"):
        assert ([each.reason for each in review.questions()], review.count()) == ([reason], 1)
        review.accept(store.lessons.get(repeat))
    assert len(live(store)) == 1


async def test_one_rule_learned_with_two_reasons_needs_no_model(store):
    for reason in ("It is faster.", "CI needs it."):
        store.upserter.learn(learned("Use pnpm", reason, reason, project=WEBSHOP))
    await consolidate(store)
    assert live(store) == ["Use pnpm"]


async def test_after_the_models_hours_the_rest_waits_unless_a_person_asks(store):
    learn(store, "Use pnpm", "Install packages only with pnpm")
    late = await consolidate(store, all_the_same, is_late=True)
    assert (late.outcome, late.summary["tokens"]) == ("waiting", 0)
    assert (await consolidate(store, all_the_same, is_late=True, on_command=True)).summary["tokens"]
