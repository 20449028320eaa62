import pytest

from reflectd.config.settings import ProjectReflection
from tests.support.patches import RULES, shell


@pytest.fixture
def shop(shops):
    shop = shops(auto_merge=True)
    shop.store.reading.remember_directory(str(shop.root), b"")
    return shop


async def tick(shop):
    (job,) = shop.registry.recurring
    return await job.work()


def test_auto_merge_is_off_by_default(shop):
    assert shop.start().registry.recurring == []
    assert shop.start(projects={"webshop": ProjectReflection(auto_merge=True)}).registry.recurring


async def test_auto_merge_stays_off_with_a_warning_without_the_gate(shop):
    shop.start(auto_merge=True, reliability_gate=False)
    assert shop.registry.recurring == []
    assert "auto_merge stays off" in (await shop.registry.checks[0]())[0].what
    patch = await shop.propose(shop.lesson(core=True))
    assert patch["state"] == "ready" and "auto_merge stays off" in patch["warnings"][0]


async def test_the_scheduler_merges_core_lessons_once(shop):
    shop.lesson("Proven", core=True)
    shop.lesson("Unproven")

    assert (await tick(shop)).outcome == "ok"
    assert "Proven" in shop.agents.read_text() and "Unproven" not in shop.agents.read_text()

    shop.agents.write_bytes(RULES)  # the person takes it out by hand
    assert (await tick(shop)).outcome == "nothing" and shop.agents.read_bytes() == RULES


async def test_what_was_rejected_rolled_back_or_is_under_review_is_not_proposed_again(shop):
    await shop.patches.reject(await shop.ready("Rejected"))
    await shop.patches.rollback(await shop.merged("Undone"))
    await shop.ready("Waiting")
    for title in ("Rejected", "Undone", "Waiting", "Fresh"):
        shop.lesson(title, core=True)

    await tick(shop)

    assert [lesson["title"] for lesson in shop.patches.listing()[0]["lessons"]] == ["Fresh"]


async def test_a_failing_gate_is_reported_and_leaves_one_patch_until_it_passes(shop):
    shop.start(auto_merge=True, gate_command=shell("test -e fixed"))
    for title in ("First", "Second"):
        shop.lesson(title, core=True)
        assert "has not passed its gate" in (await tick(shop)).failures[0]
    assert [patch["state"] for patch in shop.patches.listing()] == ["gate_failed"]

    (shop.root / "fixed").touch()
    await tick(shop)
    assert [patch["state"] for patch in shop.patches.listing()] == ["merged"]


async def test_a_project_without_a_checkout_here_is_no_failure(shops):
    shop = shops(auto_merge=True)
    shop.lesson(core=True)
    assert (await tick(shop)).outcome == "nothing"
