import pytest

from reflectd.daemon.rules.instructions import instructions
from reflectd.daemon.text.scope_phrases import fixed_paths, stated_scope
from reflectd.store.model.drafts import Only


@pytest.mark.parametrize(
    ("said", "only"),
    [
        ("On macOS use gsed, not sed", Only(os="macos")),
        ("On my Mac never use sed -i", Only(os="macos")),
        ("Always use xdg-open on Linux.", Only(os="linux")),
        ("From now on, on this laptop, use podman, never docker.", Only(machine="desk")),
        ("In `packages/api/`, always use snake_case file names.", Only(path="packages/api")),
        ("Always use snake_case file names in packages/api.", Only(path="packages/api")),
        ("In this package always use vitest", Only(path="here")),
        ("Always put tests in tests/unit.", Only()),
        ("Always use the helpers in src/utils.", Only()),
        ("Always test on Linux.", Only()),
        ("Always use gsed on macOS and sed on Linux.", Only()),
        ("Always use the runner on linux-large.", Only()),
        ("In this repo always use pnpm.", Only()),
    ],
)
def test_the_scope_of_a_rule(said, only):
    [rule] = instructions(said)
    assert stated_scope(rule.quote, rule.title, "desk", "here") == only


@pytest.mark.parametrize(
    ("command", "paths"),
    [
        ("/opt/homebrew/bin/gsed -i x", ["/opt/homebrew/bin/gsed"]),
        ("PATH=/Users/ann/go/bin:$PATH lint", ["~/go/bin"]),
        ("/usr/bin/env TMPDIR=/tmp/x gh api /repos/acme/shop", []),
        ("./scripts/check", []),
    ],
)
def test_the_paths_that_another_machine_may_lack(command, paths):
    assert list(fixed_paths(command)) == paths
