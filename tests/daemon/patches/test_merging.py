import asyncio
import errno
import os
import shutil

import pytest

from reflectd.config.errors import ReflectdError
from tests.support.machines import eventually
from tests.support.patches import RULES, repository, shell, tree

BOTH = {"AGENTS.md": RULES, "CLAUDE.md": RULES}


async def test_a_patch_cannot_be_approved_after_a_failed_gate_or_a_rejection(shops):
    shop = shops(gate_command=("false",))
    patch = await shop.propose(shop.lesson())
    workspace = shop.data / "patches" / "workspaces" / patch["id"]
    (workspace / "GATE_FAILED.txt").rename(workspace / "READY_FOR_REVIEW.txt")
    (workspace / "meta.json").write_text('{"state": "ready", "reliability_gate_passed": true}')

    with pytest.raises(ReflectdError, match="has not passed its gate"):
        await shop.patches.approve(patch["id"])
    assert (await shop.patches.reject(patch["id"]))["state"] == "rejected"
    for operation in (shop.patches.approve, shop.patches.gate, shop.patches.rollback):
        with pytest.raises(ReflectdError, match="was rejected"):
            await operation(patch["id"])

    assert not workspace.exists() and shop.agents.read_bytes() == RULES


@pytest.mark.parametrize("name", ["merge/AGENTS.md", "merge/extra.sh", "base/AGENTS.md", "patch.diff", "gate.log"])
async def test_a_tampered_workspace_is_refused(shop, name):
    patch = await shop.ready()
    (shop.data / "patches" / "workspaces" / patch / name).write_text("something else")

    with pytest.raises(ReflectdError, match="changed after the gate saw it"):
        await shop.patches.approve(patch)

    assert shop.agents.read_bytes() == RULES and not shop.patches.show(patch)["gate"]["passed"]
    assert (await shop.patches.reject(patch))["state"] == "rejected"


async def test_edits_before_approval_and_before_rollback_survive(shop):
    patch = await shop.ready()
    shop.edit("Be brief.", "Be kind.")
    await shop.patches.approve(patch)
    assert "Be kind." in shop.agents.read_text() and "pnpm" in shop.agents.read_text()

    shop.edit("Webshop", "Shop")
    shop.edit("end -->\n", "end -->\nA last word.\n")
    await shop.patches.rollback(patch)

    assert shop.agents.read_text() == "# Shop\n\nBe kind.\nA last word.\n"


async def test_the_persons_own_lines_in_the_block_survive(shop):
    first = await shop.merged("First")
    shop.edit("First\n", "First\n- Mine\n")
    second = await shop.merged("Second")
    await shop.patches.rollback(first)
    await shop.patches.rollback(second)
    assert "- Mine\n" in shop.agents.read_text() and "[" not in shop.agents.read_text()


async def test_an_edited_entry_is_a_conflict_and_no_file_is_touched(shops):
    shop = shops(BOTH)
    patch = await shop.merged()
    claude = shop.root / "CLAUDE.md"
    claude.write_text(claude.read_text().replace("pnpm", "bun"))
    before = tree(shop.root)

    with pytest.raises(ReflectdError, match=r"CLAUDE\.md was left alone: its entry \[\w{8}\] was edited"):
        await shop.patches.rollback(patch)

    assert tree(shop.root) == before and shop.state(patch) == "merged"


async def test_a_file_deleted_or_linked_away_before_approval_is_refused(shop):
    patch = await shop.ready()
    outside = shop.agents.rename(shop.directory / "outside.md")
    with pytest.raises(ReflectdError, match=r"AGENTS\.md.*deleted"):
        await shop.patches.approve(patch)
    shop.agents.symlink_to(outside)
    with pytest.raises(ReflectdError, match="symlink"):
        await shop.patches.approve(patch)
    assert outside.read_bytes() == RULES


async def test_another_repository_in_the_checkouts_place_is_refused(shop):
    patch = await shop.ready()
    shutil.rmtree(shop.root)
    repository(shop.root, remote="ledger")
    with pytest.raises(ReflectdError, match="no longer a checkout of webshop"):
        await shop.patches.approve(patch)


@pytest.mark.parametrize("files", [{}, {"AGENTS.md": RULES}])
async def test_a_second_merge_does_not_replace_the_first_rollback_point(shops, files):
    shop = shops(files)
    before = tree(shop.root)
    first, second = await shop.ready("First"), await shop.ready("Second")
    await shop.patches.approve(first)
    await shop.patches.approve(second)

    await shop.patches.rollback(first)
    assert "Second" in shop.agents.read_text() and "First" not in shop.agents.read_text()
    await shop.patches.rollback(second)
    assert tree(shop.root) == before


async def test_only_one_patch_is_unverified_at_a_time(shop):
    seen = shop.directory / "seen"
    shop.start(probe_command=shell(f"sleep 0.2; grep -c '^- ' AGENTS.md >> {seen}"))
    first, second = await shop.ready("First"), await shop.ready("Second")
    outcomes = await asyncio.gather(*map(shop.patches.approve, (first, second, first)), return_exceptions=True)
    assert seen.read_text().split() == ["1", "2"] and "merged already" in str(outcomes[2])


async def test_a_failed_write_leaves_no_file_changed(shops, monkeypatch):
    shop = shops(BOTH)
    patch, before, replace = await shop.ready(), tree(shop.root), os.replace

    def fail_on_the_second(source, target):
        if target == shop.root / "CLAUDE.md":
            raise OSError(errno.ENOSPC, "No space left on device", str(target))
        replace(source, target)

    monkeypatch.setattr(os, "replace", fail_on_the_second)
    with pytest.raises(OSError, match="No space"):
        await shop.patches.approve(patch)

    assert tree(shop.root) == before and shop.state(patch) == "ready"


async def test_a_failed_probe_rolls_back_and_says_why(shops):
    shop = shops(BOTH, probe_command=shell("! grep pnpm AGENTS.md"))
    before = tree(shop.root)
    with shop.bus.listening() as events:
        patch = await shop.ready()
        with pytest.raises(ReflectdError, match=r"rolled back.*exit status 1.*pnpm"):
            await shop.patches.approve(patch)

    assert tree(shop.root) == before and shop.state(patch) == "rolled_back"
    kinds = [events.get_nowait()["type"] for _ in range(events.qsize())]
    assert kinds == ["PatchGateStarted", "PatchProposed", "PatchRolledBack"]
    kept = shop.start().patches.show(patch)["gate"]["output"]
    assert "] Use pnpm, not npm\n" in kept and "The probe failed with exit status 1" in kept

    await shop.forget(shop.lesson())
    assert not shop.files_holding("Use pnpm")


async def test_a_probe_that_cannot_start_is_refused_before_anything_is_written(shops):
    shop = shops(probe_command=("no-such-program",))
    patch = await shop.ready()
    with pytest.raises(ReflectdError, match="no-such-program"):
        await shop.patches.approve(patch)
    assert shop.state(patch) == "ready" and shop.agents.read_bytes() == RULES


async def test_a_client_that_leaves_does_not_stop_a_merge_and_a_shutdown_undoes_it(shop):
    shop.start(probe_command=shell("touch ../probing; sleep 600"))
    patch = await shop.ready()
    client = asyncio.create_task(shop.patches.approve(patch))
    await asyncio.to_thread(eventually, (shop.directory / "probing").exists)
    client.cancel()
    await asyncio.gather(client, return_exceptions=True)
    assert "pnpm" in shop.agents.read_text()

    await shop.registry.stack.aclose()

    assert shop.agents.read_bytes() == RULES and shop.state(patch) == "ready"


async def test_five_snapshots_are_kept_and_a_rollback_without_one_is_a_failure(shop):
    patches = [await shop.merged(f"Lesson {number}") for number in range(6)]
    snapshots = shop.data / "patches" / "snapshots"
    assert set(tree(snapshots)) == set(patches[1:])
    (snapshots / patches[1]).write_bytes((snapshots / patches[1]).read_bytes().replace(b"brief", b"wrong"))
    before = tree(shop.root)

    for patch, cause in zip(patches, ["has no snapshot", "is damaged"], strict=False):
        with pytest.raises(ReflectdError, match=cause):
            await shop.patches.rollback(patch)
        assert shop.state(patch) == "merged" and tree(shop.root) == before


async def test_a_failed_restore_is_reported_and_holds_up_other_merges_until_it_succeeds(shop):
    shop.start(probe_command=shell("sed s/First/Mine/ AGENTS.md > new; mv new AGENTS.md; false"))
    first, second = await shop.ready("First"), await shop.ready("Second")
    with pytest.raises(ReflectdError, match="could not be undone"):
        await shop.patches.approve(first)

    shop.start()
    assert shop.state(first) != "rolled_back" and shop.patches.show(first)["unfinished"] == "rollback"
    assert "half done" in (await shop.registry.checks[0]())[0].what
    with pytest.raises(ReflectdError, match=f"{first} could not be undone"):
        await shop.patches.approve(second)

    shop.edit("Mine", "First")
    await shop.patches.approve(second)
    assert shop.state(first) == "rolled_back" and "First" not in shop.agents.read_text()
