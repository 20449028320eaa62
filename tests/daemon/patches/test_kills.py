"""A real SIGKILL before each rename, removal, change of mode and probe, and on each side of each record's write."""

import itertools
import shutil
import signal
import subprocess
import sys

import pytest

from tests.support.patches import RULES, Shop, repository, tree

PROGRAM = [sys.executable, "-m", "tests.support.patches"]


def killed_runs(*arguments):
    with subprocess.Popen([*PROGRAM, *arguments], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as parent:
        for step in itertools.count(1):
            print(step, file=parent.stdin, flush=True)
            if (status := int(parent.stdout.readline())) == 0:
                return
            assert status == -signal.SIGKILL
            yield


def kills(directory, operation, patch):
    """For each step: the shop as it is after a kill there and a new start, and whether the files were half done."""
    pristine = shutil.copytree(directory, directory.with_name("pristine"))
    for _ in killed_runs(directory, operation, patch):
        shop = Shop(directory)
        is_torn = ("pnpm" in shop.agents.read_text()) != ("pnpm" in (shop.root / "CLAUDE.md").read_text())
        yield shop.start(), is_torn
        shop.store.close()
        shutil.rmtree(directory)
        shutil.copytree(pristine, directory)


@pytest.fixture
def shop(tmp_path):
    repository(tmp_path / "desk" / "webshop", {"AGENTS.md": RULES, "CLAUDE.md": RULES})
    return Shop(tmp_path / "desk").start()


@pytest.mark.parametrize(("probe_fails", "end"), [(False, "merged"), (True, "rolled_back")])
async def test_a_kill_at_any_step_of_approval_is_finished_or_undone(shop, probe_fails, end):
    patch = await shop.ready()
    if probe_fails:
        (shop.directory / "broken").touch()
    else:
        shop.edit("brief", "kind")  # so that the workspace is rewritten too
    before, seen = tree(shop.root), set()
    shop.store.close()

    for restarted, was_torn in kills(shop.directory, "approve", patch):
        state = restarted.state(patch)
        seen.add((state, was_torn))
        assert (tree(shop.root) == before) == (state != "merged")
        if state == "ready":
            await restarted.patches.approve(patch)
        if state != "rolled_back":
            assert all("pnpm" in (shop.root / name).read_text() for name in ("AGENTS.md", "CLAUDE.md"))
            await restarted.patches.rollback(patch)
            assert tree(shop.root) == before

    assert {("ready", False), ("ready", True), (end, False)} <= seen


async def test_a_kill_at_any_step_of_a_rollback_is_finished_or_undone(shop):
    before, seen = tree(shop.root), set()
    patch = await shop.merged()
    trees = {"merged": tree(shop.root), "rolled_back": before}
    shop.store.close()

    for restarted, was_torn in kills(shop.directory, "rollback", patch):
        seen.add((restarted.state(patch), was_torn))
        assert tree(shop.root) == trees[restarted.state(patch)]

    assert seen == {("merged", False), ("rolled_back", True), ("rolled_back", False)}
