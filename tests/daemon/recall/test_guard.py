"""Which triggers are armed, and what is counted, over a real store in this process."""

import pytest

from reflectd.config.paths import Paths
from reflectd.daemon.history.project_resolver import ProjectLocator
from reflectd.daemon.hosts.events import HookContext
from reflectd.daemon.lessons.arming import LAPSE_DAYS
from reflectd.daemon.lessons.file_conflicts import FileConflicts
from reflectd.daemon.lessons.instruction_files import InstructionFiles
from reflectd.daemon.lessons.project_scope import ProjectLookup
from reflectd.daemon.lessons.trigger_index import TriggerIndex
from reflectd.daemon.lessons.triggers import suggestions
from reflectd.daemon.recall.guard import Guard
from reflectd.daemon.recall.lesson_filter import LessonFilterFactory
from reflectd.store.lessons.upsert import Imported
from reflectd.store.model.drafts import Draft
from reflectd.store.usage.impact import count_stops
from tests.support.learning import History
from tests.support.stores import LEDGER, WEBSHOP, converge, learned, new_store
from tests.support.turns import command, person

STAT = ("git show HEAD --no-stat", "fatal: unrecognized argument: --no-stat", 128)
OFFLINE = ("shipctl deploy web", "error: could not reach the fleet", 1)


class Agent:
    def __init__(self, store, mode="stop"):
        paths = Paths.from_environment()
        store.projects.register(WEBSHOP, "webshop")
        scopes = ProjectLookup(store, ProjectLocator(paths.home), ())
        filters = LessonFilterFactory(scopes, InstructionFiles(paths), FileConflicts(store))
        self.store, self.count = store, 0
        self.guard = Guard(store, filters, TriggerIndex(store, True), mode)

    def context(self, conversation=None):
        self.count += 1
        return HookContext("claude-code", conversation or f"live{self.count}", "", project="webshop")

    async def is_stopped(self, line, conversation=None):
        return (await self.guard.check(self.context(conversation), line)).stops

    async def ran(self, *result, conversation=None):
        await self.guard.note_result(self.context(conversation), command(*result))


@pytest.fixture
def history():
    return History()


@pytest.fixture
def agent(history):
    return Agent(history.store)


async def failing(history, result, times=2):
    for _ in range(times):
        await history.learn(command(*result))


async def test_a_failure_is_stopped_from_its_third_conversation_and_once_in_each(history, agent):
    await failing(history, STAT, 1)
    assert not await agent.is_stopped(STAT[0])
    await failing(history, STAT, 1)
    lines = ["git show HEAD", "git show abc --no-stat", "git show abc --no-stat"]
    assert [await agent.is_stopped(line, "c") for line in lines] == [False, True, False]
    assert await agent.is_stopped(STAT[0], "d")


async def test_another_machine_stops_it_until_it_works_there(history):
    await failing(history, STAT)
    converge(history.store, desktop := new_store(history.store.clock))
    agent = Agent(desktop)
    assert await agent.is_stopped(STAT[0])
    await agent.ran(STAT[0], "commit abc", 0)
    for _ in range(3):
        assert not await agent.is_stopped(STAT[0])
        await agent.ran(*STAT)
    assert await agent.is_stopped(STAT[0])


async def test_a_command_that_usually_works_is_not_stopped(history, agent):
    await failing(history, OFFLINE, 1)
    await history.learn(command(OFFLINE[0], "Deployed", 0))
    await failing(history, OFFLINE, 1)
    assert len(history.lessons()) == 1 and not await agent.is_stopped(OFFLINE[0])
    await failing(history, OFFLINE)
    assert await agent.is_stopped(OFFLINE[0])


async def test_the_remedy_is_not_stopped_and_its_success_does_not_disarm(history, agent):
    broken, cured = (
        ("pytest", "ModuleNotFoundError: No module named 'shop'", 1),
        ("PYTHONPATH=src pytest", "1 passed", 0),
    )
    for _ in range(2):
        await history.learn(command(*broken), command(*cured), command(*cured))
    assert [await agent.is_stopped(line) for line in ("PYTHONPATH=src pytest -x", "pytest -x")] == [False, True]


async def test_a_slip_in_the_shell_is_stopped_in_any_program(history, agent):
    await failing(history, ("grep -r x --include=*.go .", "zsh: no matches found: --include=*.go", 1))
    lines = ["rg --glob=*.py x", "ls *.go", "grep -r x --include='*.go' ."]
    assert [await agent.is_stopped(line) for line in lines] == [True, False, False]


async def test_a_trigger_lapses_after_working_days_without_its_failure(history, agent):
    await failing(history, STAT)
    history.store.policy.set({"decay_per_day": 0})
    history.store.clock.advance(days=400)
    for _ in range(LAPSE_DAYS):
        assert await agent.is_stopped(STAT[0])
        history.store.clock.advance(days=1)
        history.store.usage.mark_active(WEBSHOP)
    assert not await agent.is_stopped(STAT[0])


async def test_the_persons_rule_is_armed_at_once_until_it_is_overridden_twice(history, agent):
    await history.learn(person("From now on use pnpm, never npm."))
    for conversation in "ab":
        assert [await agent.is_stopped("npm i zod", conversation) for _ in range(3)] == [True, False, False]
    assert not await agent.is_stopped("npm i zod")
    history.store.editor.edit(history.lessons()[0].id, stops=["npm"])
    assert await agent.is_stopped("npm i zod")


async def test_an_import_or_an_agent_only_suggests_until_the_command_has_failed_twice(history, agent):
    store = history.store
    store.upserter.learn(Draft("Use pnpm, never npm", triggers=suggestions(["npm"])), imported=Imported())
    store.upserter.learn(learned("Join the VPN first", method="agent", triggers=suggestions(["shipctl deploy"])))
    assert not await agent.is_stopped("npm install")
    for _ in range(2):
        assert not await agent.is_stopped(OFFLINE[0])
        await agent.ran(*OFFLINE)
    assert await agent.is_stopped(OFFLINE[0])


async def test_only_a_live_lesson_of_that_project_stops(history, agent):
    store = history.store
    store.upserter.learn(Draft("Never use yarn", project=LEDGER))
    store.upserter.learn(learned("Never use bun", state="proposed"))
    rejected, forgotten, cleared = (
        store.upserter.learn(Draft(f"Never use {name}")).id for name in ("npm", "pip", "uv")
    )
    assert await agent.is_stopped("npm i") and await agent.is_stopped("pip list") and await agent.is_stopped("uv sync")
    store.editor.reject(rejected)
    store.erasure.forget([forgotten])
    store.editor.edit(cleared, stops=[""])
    assert not await agent.is_stopped("yarn; bun i; npm i; pip list; uv sync")


@pytest.mark.parametrize(
    ("later", "counts"),
    [
        (["ls"], (1, 0, 0)),
        (["ls", "pnpm add zod", "pnpm test"], (1, 1, 0)),
        (["npm view zod"], (1, 0, 0)),
        (["pnpm add zod", "npm view zod"], (1, 1, 0)),
        (["npm install zod"], (1, 0, 1)),
        (["pnpm add zod", "npm install zod", "pnpm test"], (1, 0, 1)),
    ],
)
async def test_a_stop_has_one_outcome_however_many_lessons_it_gave(history, agent, later, counts):
    for title in ("Use pnpm, never npm", "With pnpm, never run npm install"):
        history.store.upserter.learn(Draft(title))
    assert [await agent.is_stopped(line, "c") for line in ("npm install zod", *later)] == [True] + [False] * len(later)
    assert count_stops(history.store.database) == counts


async def test_a_stop_that_never_arrived_is_made_again_and_counted_once(history, agent):
    history.store.upserter.learn(Draft("Use pnpm, never npm"))
    assert await agent.is_stopped("npm i", "c")
    agent.guard.take_back(agent.context("c"))
    assert await agent.is_stopped("npm i", "c")
    assert count_stops(history.store.database) == (1, 0, 0)


async def test_warn_adds_one_note_and_off_nothing(history):
    history.store.upserter.learn(Draft("Use pnpm, never npm"))
    warning, silent = Agent(history.store, "warn"), Agent(history.store, "off")
    first, second = [await warning.guard.check(warning.context("c"), "npm i") for _ in range(2)]
    assert ("Use pnpm" in first.notes, first.stops, second.notes) == (True, False, "")
    assert (await silent.guard.check(silent.context(), "npm i")).notes == ""
    assert count_stops(history.store.database) == (0, 0, 0)


async def test_one_more_failure_on_another_machine_counts_for_the_lesson(history):
    await failing(history, STAT)
    converge(history.store, (desktop := History()).store)
    await desktop.learn(command(*STAT), conversation="on the desktop")
    assert [desktop.store.lessons.conversation_count(each.id) for each in desktop.lessons()] == [3]


async def test_a_use_that_proves_nothing_does_not_disarm(history, agent):
    for _ in range(2):
        await history.learn(
            command("python a.py", "bash: python: command not found", 127), command("python3 a.py", "", 0)
        )
    await agent.ran(fallback := "python a.py 2>/dev/null || python3 a.py", "", 0)
    await history.learn(command(fallback, "", 0))
    assert await agent.is_stopped("python a.py")


@pytest.mark.parametrize(
    ("title", "stop", "line", "is_stopped"),
    [
        ("Use uv for python packages", "pip install", "python -m pip install x", True),
        ("Tests wipe the database under uv", "pytest", "uv run pytest", True),
        ("Run the tests as `uv run pytest`", "pytest", "uv run pytest", False),
    ],
)
async def test_a_given_stop_spares_only_the_form_that_its_title_asks_for(history, agent, title, stop, line, is_stopped):
    history.store.editor.edit(history.store.upserter.learn(Draft(title)).id, stops=[stop])
    assert await agent.is_stopped(line) == is_stopped


async def test_neither_a_glance_nor_an_edit_of_the_trigger_changes_a_stop(history, agent):
    lesson = history.store.upserter.learn(Draft("Others work on this branch")).id
    history.store.editor.edit(lesson, stops=["git push --force"])
    assert [await agent.is_stopped(line, "c") for line in ("git push --force", "git status")] == [True, False]
    assert count_stops(history.store.database) == (1, 0, 0)
    history.store.editor.edit(lesson, stops=["git push"])
    assert not await agent.is_stopped("git push --force", "c")
