from tests.support.patches import RULES

TITLE, BODY = "Ask Marguerite before deploying", "She holds the staging keys"


async def test_an_open_patch_for_a_forgotten_lesson_is_rejected(shop):
    patch = await shop.ready(TITLE, BODY)
    await shop.forget(shop.lesson(TITLE, BODY))
    assert shop.state(patch) == "rejected" and not shop.files_holding("Marguerite")


async def test_forgotten_text_leaves_every_workspace_and_snapshot_and_rollback_still_works(shops):
    shop = shops(gate_command=("cat", "AGENTS.md"))
    lesson = shop.lesson(TITLE, BODY)
    first, second, waiting = await shop.merged(TITLE, BODY), await shop.merged("Second"), await shop.ready("Third")
    assert any(name.startswith("snapshots/") for name in shop.files_holding(TITLE))

    await shop.forget(lesson)
    assert not shop.files_holding(TITLE) and not shop.files_holding(BODY)

    # The checkout still has the entry, and it does not come back from there.
    await shop.patches.approve(waiting)
    assert TITLE in shop.agents.read_text()
    assert not shop.files_holding(TITLE) and not shop.files_holding(BODY)

    for patch in (second, first, waiting):
        await shop.patches.rollback(patch)
    assert shop.agents.read_bytes() == RULES
