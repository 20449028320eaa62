import re
from dataclasses import replace

import pytest

from reflectd.config.paths import Paths
from reflectd.config.settings import Settings
from reflectd.daemon.history.project_resolver import ProjectLocator
from reflectd.daemon.hosts.events import HookContext
from reflectd.daemon.lessons.file_conflicts import FileConflicts
from reflectd.daemon.lessons.instruction_files import InstructionFiles
from reflectd.daemon.lessons.project_scope import ProjectLookup
from reflectd.daemon.lessons.shared_tier import SharedTier
from reflectd.daemon.lessons.trigger_index import TriggerIndex
from reflectd.daemon.matching.matcher import Match, MatchHit
from reflectd.daemon.recall.injection import MATCH_BUDGET, ContextInjector
from reflectd.daemon.recall.lesson_filter import LessonFilterFactory
from reflectd.daemon.recall.live_learning import LiveLearner
from reflectd.daemon.recall.mcp_tools import Caller, McpTools
from reflectd.daemon.recall.opening_notes import BUDGET, OpeningNotes
from reflectd.daemon.recall.shared_file import SharedFile
from reflectd.store.model.drafts import Draft
from reflectd.store.model.events import Action
from tests.support.stores import LEDGER, WEBSHOP, learned, new_store

CLAUDE = HookContext("claude-code", "c", "", project="webshop")


class EveryLesson:
    """Stands in for the embedding model: to it, everything matches."""

    def __init__(self, store):
        self.store = store

    async def match(self, query, project, *, exclude=(), is_wanted=None, outer=()):
        found = [MatchHit(lesson, "", 1.0) for lesson in self.store.lessons.ids() if lesson not in exclude]
        return Match(found, False, len(found))


@pytest.fixture
def store():
    store = new_store()
    store.projects.register(WEBSHOP, "webshop")
    return store


@pytest.fixture
def scopes(store):
    return ProjectLookup(store, ProjectLocator(Paths.from_environment().home), ())


@pytest.fixture
def injector(store, scopes):
    shared = SharedFile(store.lessons, store.policy, SharedTier(store), Paths.from_environment(), "")
    filters = LessonFilterFactory(scopes, InstructionFiles(Paths.from_environment()), FileConflicts(store))
    return ContextInjector(store, filters, EveryLesson(store), OpeningNotes(store, shared, TriggerIndex(store, True)))


def ids(text):
    return re.findall(r"\[([0-9a-f]{8,32})\]", text)


async def test_a_lesson_is_given_once_until_the_conversation_is_compacted(store, injector):
    own = store.upserter.learn(Draft("Use pnpm", project=WEBSHOP)).id
    other = store.upserter.learn(Draft("Use uv", project=LEDGER)).id
    assert ids(await injector.start(CLAUDE)) == [own]
    assert ids(await injector.prompt(CLAUDE, "x")) == [other]
    assert await injector.prompt(CLAUDE, "x") == await injector.start(CLAUDE) == ""
    assert ids(await injector.start(CLAUDE, has_lost_context=True)) == [own]
    assert [use.action for use in store.lessons.uses(own)] == [Action.INJECT]


async def test_what_does_not_fit_the_budget_is_not_counted_as_given(store, injector):
    for number in range(9):
        store.upserter.learn(Draft(f"{number} {'long ' * 190}", "body " * 2000, WEBSHOP))
    opening, matched = await injector.start(CLAUDE), await injector.prompt(CLAUDE, "x")
    assert 0 < len(opening) <= BUDGET and 0 < len(matched) <= MATCH_BUDGET
    assert store.deliveries.in_context("c") == {store.lessons.find(each).id for each in ids(opening + matched)}


async def test_a_lesson_that_was_read_and_not_judged_gets_one_reminder(store, scopes, injector):
    judged, unjudged = (store.upserter.learn(Draft(title)).id for title in ("One", "Two"))
    tools = McpTools(store, scopes, None, LiveLearner(store, scopes, Settings()))
    await tools.get_lessons(Caller("c"), [judged, unjudged])
    await tools.rate_lessons(Caller("c"), [judged])
    reminder = await injector.prompt(CLAUDE, "x")
    assert unjudged in reminder and judged not in reminder
    await tools.get_lessons(Caller("c"), [unjudged])
    assert await injector.prompt(CLAUDE, "x") == ""


async def test_the_shared_tier_is_in_the_hook_only_for_a_host_that_does_not_load_the_file(store, injector):
    lesson = store.upserter.learn(Draft("Use uv", project=LEDGER)).id
    store.editor.mark(lesson, "pin")
    paths = Paths.from_environment()
    paths.claude.mkdir()
    (paths.claude / "CLAUDE.md").write_text(f"@{paths.shared()}\n")
    assert await injector.start(CLAUDE) == await injector.prompt(CLAUDE, "x") == ""
    assert ids(await injector.start(HookContext("codex", "d", "", project="webshop"))) == [lesson]


def titles(text):
    return re.findall(r"(?m)^> \[\w+\] (.*)", text)


def fill(store, count, **fields):
    titles = [f"Lesson {number} says something that takes about sixty characters" for number in range(count)]
    return [store.upserter.learn(learned(title, project=WEBSHOP, method="model", **fields)).id for title in titles]


async def test_the_persons_words_come_first_then_what_was_confirmed_by_strength(store, injector):
    store.upserter.learn(Draft("Use pnpm, never npm", project=WEBSHOP))
    store.upserter.learn(learned("Keep functions short", project=WEBSHOP))
    pinned, once, twice, *_ = fill(store, 150)
    store.editor.mark(pinned, "pin")
    for lesson, conversations in ((once, "a"), (twice, "ab")):
        for conversation in conversations:
            store.usage.record([(lesson, Action.USEFUL)], conversation)
    store.strengths.settle()
    opening = await injector.start(CLAUDE)
    assert [title[:8] for title in titles(opening)[:6]] == [
        "Lesson 0",
        "Keep fun",
        "Use pnpm",
        "Lesson 2",
        "Lesson 1",
        "Lesson 1",
    ]
    assert BUDGET - 100 < len(opening) <= BUDGET and {len(each) for each in ids(opening)} == {8}
    assert await injector.start(CLAUDE) == ""


async def test_unconfirmed_lessons_take_turns_and_a_new_one_does_not_wait(store, injector):
    lessons = {each[:8] for each in fill(store, 180)}
    seen = [ids(await injector.start(replace(CLAUDE, conversation=name))) for name in "abc"]
    assert set().union(*seen) == lessons and not set(seen[0]) & set(seen[1])
    new = store.upserter.learn(learned("Restart the worker", project=WEBSHOP, method="model")).id
    assert ids(await injector.start(replace(CLAUDE, conversation="d")))[0] == new[:8]


async def test_bodies_give_way_to_titles_and_fill_what_is_left(store, injector):
    fill(store, 30, body="Because of a reason that is long. " * 8)
    opening = await injector.start(CLAUDE)
    assert len(titles(opening)) == 30 and 0 < opening.count("Because of") < 30 * 8
    assert "only their title" in opening and BUDGET - 300 < len(opening) <= BUDGET


async def test_codex_gets_as_much_as_fits_in_bytes(store, injector):
    for number in range(200):
        store.upserter.learn(Draft(f"{number} 部署之前先备份数据库，并且通知值班的同事", project=WEBSHOP))
    claude, codex = await injector.start(CLAUDE), await injector.start(replace(CLAUDE, host="codex", conversation="d"))
    assert BUDGET - 200 < len(codex.encode()) <= BUDGET < len(claude.encode())
