import os

import pytest

from reflectd.config.errors import ReflectdError
from tests.support.patches import repository, shell, tree
from tests.support.scripted_model import ScriptedModel, model_at

SECRET = "Xk29fLq7Tz"
CHECK = "#!/bin/sh\n# Use pnpm, not npm\ntest ! -e package-lock.json\n"


def answer(*paths, content=CHECK):
    return {"files": [{"path": path, "content": content, "executable": True} for path in paths], "reason": "taste"}


@pytest.fixture
def server():
    with ScriptedModel(answer("tools/checks/pnpm.sh")) as server:
        yield server


async def drafted(shop, server, **reflection):
    shop.start(model_at(server, shop.store), **reflection)
    return await shop.propose(shop.lesson(), enforce=True)


async def test_a_draft_is_not_run_or_merged_before_the_person_asks(shop, server):
    ran = shop.directory / "ran"
    patch = await drafted(shop, server, gate_command=shell(f"touch {ran}; tools/checks/pnpm.sh"), auto_merge=True)

    assert (patch["state"], patch["awaits_gate"], patch["drafted_by_model"]) == ("gate_failed", True, True)
    assert "+test ! -e package-lock.json" in patch["diff"] and "Use pnpm" in server.requests[0].text
    with pytest.raises(ReflectdError, match="has not passed"):
        await shop.patches.approve(patch["id"])
    await shop.registry.recurring[0].work()
    assert not ran.exists()

    assert (await shop.patches.gate(patch["id"]))["state"] == "ready" and ran.exists()
    shop.lesson(core=True)
    await shop.registry.recurring[0].work()
    assert shop.state(patch["id"]) == "ready" and not (shop.root / "tools").exists()


async def test_rollback_removes_every_file_and_directory_that_the_merge_made(shop, server):
    before = tree(shop.root)
    patch = (await drafted(shop, server, gate_command=("tools/checks/pnpm.sh",)))["id"]
    await shop.patches.gate(patch)
    await shop.patches.approve(patch)
    check = shop.root / "tools/checks/pnpm.sh"
    assert os.access(check, os.X_OK)

    check.write_text("mine now")
    with pytest.raises(ReflectdError, match=r"pnpm\.sh was left alone"):
        await shop.patches.rollback(patch)
    check.write_text(CHECK)
    await shop.patches.rollback(patch)

    assert tree(shop.root) == before


async def test_the_probe_needs_no_model_so_an_outage_rolls_nothing_back(shop, server):
    patch = (await drafted(shop, server, gate_command=("true",), probe_command=("tools/checks/pnpm.sh",)))["id"]
    await shop.patches.gate(patch)
    assert (await shop.patches.approve(patch))["state"] == "merged"
    assert len(server.requests) == 1  # any further one would have been answered with a failure


@pytest.mark.parametrize("reflection", [{}, {"gate_command": ("true",), "reliability_gate": False}])
async def test_code_cannot_pass_without_the_projects_own_gate(shop, server, reflection):
    patch = await drafted(shop, server, **reflection)
    patch = await shop.patches.gate(patch["id"])
    assert patch["state"] == "gate_failed" and "Only a project's own gate" in patch["gate"]["output"]


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (answer("../escape.sh"), "outside"),
        (answer("tests/../../escape.sh"), "outside"),
        (answer("/escape.sh"), "outside"),
        (answer(".git/hooks/pre-commit"), r"in \.git"),
        (answer("sub/.GIT/config"), r"in \.git"),
        (answer(".g\u200cit/config"), "not a plain"),
        (answer(".git./config"), "not a plain"),
        (answer("link/escape.sh"), "symlink"),
        (answer("nested/check.sh"), "another repository"),
        (answer("README.md"), "only add files"),
        (answer("README.md/check.sh"), "through a file"),
        (answer("a", "A/b"), "overlap"),
        (answer("check.sh", content="rm x\rtrue"), "cannot be seen"),
        (answer("check.sh", content=f"{CHECK}export DB_PASSWORD={SECRET}"), "a secret"),
        (answer(*"abcdef"), "over 5 files"),
        (answer(), r"no check \(taste\)"),
    ],
)
async def test_an_unsafe_draft_is_refused(shop, server, reply, cause):
    (shop.root / "link").symlink_to(shop.data)
    repository(shop.root / "nested")
    server.replies = [reply]
    with pytest.raises(ReflectdError, match=cause):
        await drafted(shop, server, gate_command=("true",))
    assert shop.patches.listing() == [] and not shop.files_holding(CHECK)


async def test_a_secret_in_the_gates_command_reaches_neither_the_model_nor_the_patch(shop, server):
    patch = await drafted(shop, server, gate_command=("true", "--password", SECRET, "--quiet"))
    patch = await shop.patches.gate(patch["id"])
    assert (patch["state"], patch["gate"]["command"]) == ("ready", "true --password '[redacted]' --quiet")
    assert SECRET not in server.requests[0].text and not shop.files_holding(SECRET)


async def test_enforcing_needs_a_model(shop):
    with pytest.raises(ReflectdError, match="needs a model"):
        await shop.propose(shop.lesson(), enforce=True)


async def test_forgetting_removes_a_merged_drafts_copies(shop, server):
    patch = (await drafted(shop, server, gate_command=("true",)))["id"]
    await shop.patches.gate(patch)
    await shop.patches.approve(patch)
    await shop.forget(shop.lesson())
    assert not shop.files_holding("Use pnpm") and shop.state(patch) == "merged"
