import re

import pytest

from reflectd.config.paths import Paths
from reflectd.config.settings import Settings
from reflectd.daemon.history.project_identity import Locator
from reflectd.daemon.lessons.file_conflicts import FileConflicts
from reflectd.daemon.lessons.instruction_files import InstructionFiles
from reflectd.daemon.lessons.project_scope import Scopes
from reflectd.daemon.lessons.shared_tier import SharedTier
from reflectd.daemon.matching.matcher import Match, MatchHit
from reflectd.daemon.recall.callers import Callers
from reflectd.daemon.recall.injection import MATCH_CHARS, START_CHARS, ContextInjector, HookContext
from reflectd.daemon.recall.live_learning import LiveLearner
from reflectd.daemon.recall.mcp_tools import Caller, Tools
from reflectd.daemon.recall.shared_file import SharedFile
from reflectd.store.model.drafts import Draft
from reflectd.store.model.events import Action
from tests.support.stores import LEDGER, WEBSHOP, new_store

CLAUDE = HookContext("claude-code", "c", "", project="webshop")


class EveryLesson:
    """Stands in for the embedding model: to it, everything matches."""

    def __init__(self, store):
        self.store = store

    async def match(self, query, project, *, exclude=(), is_wanted=None):
        found = [MatchHit(lesson, "", 1.0) for lesson in self.store.lessons.ids() if lesson not in exclude]
        return Match(found, False, len(found))


@pytest.fixture
def store():
    store = new_store()
    store.projects.register(WEBSHOP, "webshop")
    return store


@pytest.fixture
def scopes(store):
    return Scopes(store.projects, Locator(Paths.from_environment().home), ())


@pytest.fixture
def injector(store, scopes):
    shared = SharedFile(store, SharedTier(store), Paths.from_environment(), "")
    files = InstructionFiles(Paths.from_environment()), FileConflicts(store)
    return ContextInjector(
        store, scopes, EveryLesson(store), shared, Callers(), ["reflect-worker"], lambda *_: None, *files
    )


def ids(text):
    return re.findall(r"\[([0-9a-f]{32})\]", text)


async def test_a_lesson_is_given_once_until_the_conversation_is_compacted(store, injector):
    own = store.learning.learn(Draft("Use pnpm", project=WEBSHOP)).id
    other = store.learning.learn(Draft("Use uv", project=LEDGER)).id
    assert ids(await injector.start(CLAUDE)) == [own]
    assert ids(await injector.prompt(CLAUDE, "x")) == [other]
    assert await injector.prompt(CLAUDE, "x") == await injector.start(CLAUDE) == ""
    assert ids(await injector.start(CLAUDE, after_compaction=True)) == [own]
    assert [use.action for use in store.lessons.uses(own)] == [Action.INJECT]


async def test_what_does_not_fit_the_budget_is_not_counted_as_given(store, injector):
    for number in range(9):
        store.learning.learn(Draft(f"{number} {'long ' * 190}", "body " * 2000, WEBSHOP))
    opening, matched = await injector.start(CLAUDE), await injector.prompt(CLAUDE, "x")
    assert 0 < len(opening) <= START_CHARS and 0 < len(matched) <= MATCH_CHARS
    assert store.deliveries.in_context("c") == {*ids(opening), *ids(matched)}


async def test_a_lesson_that_was_read_and_not_judged_gets_one_reminder(store, scopes, injector):
    judged, unjudged = (store.learning.learn(Draft(title)).id for title in ("One", "Two"))
    tools = Tools(store, scopes, None, LiveLearner(store, scopes, Settings(), Paths.from_environment().home))
    await tools.get_lessons(Caller("c"), [judged, unjudged])
    await tools.rate_lessons(Caller("c"), [judged])
    reminder = await injector.prompt(CLAUDE, "x")
    assert unjudged in reminder and judged not in reminder
    await tools.get_lessons(Caller("c"), [unjudged])
    assert await injector.prompt(CLAUDE, "x") == ""


async def test_the_shared_tier_is_in_the_hook_only_for_a_host_that_does_not_load_the_file(store, injector):
    lesson = store.learning.learn(Draft("Use uv", project=LEDGER)).id
    store.editor.mark(lesson, "pin")
    paths = Paths.from_environment()
    paths.claude.mkdir()
    (paths.claude / "CLAUDE.md").write_text(f"@{paths.shared()}\n")
    assert await injector.start(CLAUDE) == await injector.prompt(CLAUDE, "x") == ""
    assert ids(await injector.start(HookContext("codex", "d", "", project="webshop"))) == [lesson]


async def test_a_worker_gets_nothing_and_leaves_no_trace(store, injector):
    store.learning.learn(Draft("Use pnpm"))
    digest = store.log.digest()
    assert await injector.prompt(HookContext("opencode", "w", "", agent="reflect-worker"), "x") == ""
    assert store.log.digest() == digest
