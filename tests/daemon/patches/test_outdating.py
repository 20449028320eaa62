import asyncio
import json
from pathlib import Path

import pytest
from msgspec.structs import replace

from reflectd.config.errors import ReflectdError
from reflectd.store.model.drafts import Only
from reflectd.store.model.events import Action
from tests.support.machines import eventually
from tests.support.patches import RULES, shell
from tests.support.stores import LEDGER, converge, new_store

TITLE = "Use pnpm, not npm"


def vote_down(shop, lesson):
    for conversation in "abc":
        shop.store.usage.record([(lesson, Action.NOT_USEFUL)], conversation, None)
    shop.store.clock.advance(days=1)


def restore(shop, lesson, _):
    shop.store.editor.restore(lesson)


# What the reason says, how the lesson is changed, and how it is put back.
CHANGES = {
    "rejected": (lambda shop, lesson: shop.store.editor.reject(lesson), restore),
    "archived": (vote_down, restore),
    "superseded": (lambda shop, lesson: shop.store.editor.supersede(lesson, shop.lesson("Use bun")), restore),
    "reworded": (
        lambda shop, lesson: shop.store.editor.edit(lesson, title="Use yarn"),
        lambda shop, lesson, _: shop.store.editor.edit(lesson, title=TITLE),
    ),
    "moved": (
        lambda shop, lesson: shop.store.editor.edit(lesson, project=LEDGER),
        lambda shop, lesson, project: shop.store.editor.edit(lesson, project=project),
    ),
    "limited": (
        lambda shop, lesson: shop.store.editor.edit(lesson, only=Only(path="web")),
        lambda shop, lesson, _: shop.store.editor.edit(lesson, only=Only()),
    ),
}


@pytest.mark.parametrize("is_released", [False, True])
async def test_a_patch_is_outdated_until_its_lesson_is_put_back(shop, is_released):
    patch, lesson = await shop.ready(), shop.lesson()
    project = shop.store.lessons.get(lesson).project
    if is_released:
        shop.store.database.run("UPDATE patches SET record = json_remove(record, '$.drafted_from')")

    for word, (change, put_back) in CHANGES.items():
        change(shop, lesson)
        [listed] = shop.patches.listing()
        assert listed["state"] == "outdated" and word in listed["outdated"], word
        assert "reflectd patch propose" in listed["outdated"]
        for operation in (shop.patches.approve, shop.patches.gate):
            with pytest.raises(ReflectdError, match=f"{shop.root} is outdated.*{word}"):
                await operation(patch)
        assert shop.agents.read_bytes() == RULES
        put_back(shop, lesson, project)
        assert (shop.state(patch), shop.patches.show(patch)["outdated"]) == ("ready", None), word

    await shop.patches.approve(patch)
    shop.store.editor.reject(lesson)
    assert TITLE in shop.agents.read_text() and shop.state(patch) == "merged"


async def test_a_released_patch_is_not_outdated_by_a_new_way_of_escaping(shop):
    patch = shop.store.patches.find(await shop.ready())
    shop.store.patches.save(replace(patch, drafted_from={}, wording="0" * 64))
    assert (await shop.patches.approve(patch.id))["state"] == "merged"


async def test_a_peers_edit_outdates_the_patch_and_its_workspace(shop):
    patch, peer = await shop.ready(), new_store()
    converge(shop.store, peer)
    peer.editor.edit(lesson := shop.lesson(), body="Except in the docs.")
    converge(shop.store, peer)
    for refresh in shop.registry.refreshers:
        await refresh()

    shown = shop.patches.show(patch)
    assert f"`reflectd patch propose {lesson[:8]}`" in shown["outdated"]
    workspace = Path(shown["workspace"])
    assert not (workspace / "READY_FOR_REVIEW.txt").exists()
    assert not json.loads((workspace / "meta.json").read_text())["ready_for_human_review"]
    assert (await shop.propose(lesson))["state"] == "ready"
    assert (await shop.patches.reject(patch))["state"] == "rejected"


async def test_proposing_a_moved_lesson_for_the_same_checkout_renews_its_patch(shop):
    patch, lesson = await shop.ready(), shop.lesson()
    shop.store.editor.edit(lesson, project=LEDGER)
    renewed = await shop.propose(lesson, project=str(shop.root))
    assert (renewed["id"], renewed["state"]) == (patch, "ready")


class HeldCommand:
    """A gate or probe that runs until the test lets it finish."""

    def __init__(self, shop):
        self._started, self._go = shop.directory / "started", shop.directory / "go"
        self.command = shell(f"touch {self._started}; until test -e {self._go}; do sleep 0.02; done")

    async def reached_by(self, work):
        task = asyncio.create_task(work)
        await asyncio.to_thread(eventually, self._started.exists)
        return task

    def finish(self):
        self._go.touch()


@pytest.mark.parametrize("setting", ["gate_command", "probe_command"])
async def test_a_lesson_rejected_during_an_approval_is_not_written(shop, setting):
    patch, held = await shop.ready(), HeldCommand(shop)
    approving = await held.reached_by(shop.start(**{setting: held.command}).patches.approve(patch))
    assert shop.patches.show(patch)["gate_running"] == (setting == "gate_command")
    shop.store.editor.reject(shop.store.patches.find(patch).lessons[0])
    held.finish()

    with pytest.raises(ReflectdError, match="was rejected"):
        await approving
    assert shop.agents.read_bytes() == RULES and shop.state(patch) == "outdated"


async def test_the_scheduler_merges_only_the_new_words_of_a_lesson_reworded_during_its_gate(shop):
    held, lesson = HeldCommand(shop), shop.lesson(core=True)
    shop.store.reading.remember_directory(str(shop.root), b"")
    (job,) = shop.start(auto_merge=True, gate_command=held.command).registry.recurring
    merging = await held.reached_by(job.work())
    shop.store.editor.edit(lesson, title="Use yarn")
    held.finish()

    assert (await merging).outcome == "nothing" and shop.agents.read_bytes() == RULES
    await job.work()
    assert "Use yarn" in shop.agents.read_text() and len(shop.patches.listing()) == 1


async def test_a_new_patch_is_shown_while_its_first_gate_runs(shop):
    held = HeldCommand(shop)
    with shop.bus.listening() as events:
        proposing = await held.reached_by(shop.start(gate_command=held.command).propose(shop.lesson()))
    [listed] = shop.patches.listing()
    assert listed["gate_running"] and not listed["awaits_gate"] and listed["state"] != "ready"
    assert TITLE in shop.patches.show(listed["id"])["diff"]
    assert events.get_nowait().items() >= {"type": "PatchGateStarted", "id": listed["id"]}.items()
    held.finish()

    await proposing
    assert [(each["id"], each["gate_running"]) for each in shop.patches.listing()] == [(listed["id"], False)]


async def test_a_gate_that_cannot_start_is_not_left_running(shop):
    patch = await shop.ready()
    with shop.bus.listening() as events, pytest.raises(ReflectdError, match="outside"):
        await shop.start(gate_paths=("../elsewhere",)).patches.gate(patch)
    assert [events.get_nowait()["type"] for _ in range(events.qsize())] == ["PatchGateStarted", "PatchGateAborted"]
    assert not shop.patches.show(patch)["gate_running"]
