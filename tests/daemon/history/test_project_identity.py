import hashlib
import shutil
import tracemalloc
from pathlib import Path

import pytest

from reflectd.daemon.history import discovery
from reflectd.daemon.history.project_identity import identify
from reflectd.daemon.history.project_resolver import CACHE_SECONDS, ProjectLocator, ProjectResolver
from reflectd.daemon.history.remotes import normalise_remote
from reflectd.daemon.hosts import registry
from tests.support.history import HOST_SETS, HOSTS, expected, git, repository

REMOTE = "git@git.example.com:acme/ledger-api.git"
OPENCODE_ID = "e291e78e2ad0f809"  # what OpenCode recorded for that remote


@pytest.mark.parametrize(
    "url",
    [
        REMOTE,
        "https://git.example.com/acme/ledger-api",
        "https://dev:p@ss/w#rd@GIT.example.com:8443/acme/ledger-api.git/?token=secret",
        "ssh://git@git.example.com:22/acme/ledger-api.git",
        "dev:secret@git.example.com:acme/ledger-api",
    ],
)
def test_every_spelling_of_a_remote_is_one_and_has_no_credentials(url):
    assert normalise_remote(url) == "git.example.com/acme/ledger-api"


@pytest.mark.parametrize("url", ["", "/srv/app.git", "../app", "file:///srv/app.git", "https://[broken/x"])
def test_a_local_path_is_not_a_remote(url):
    assert normalise_remote(url) is None


@pytest.mark.parametrize("remote", [REMOTE, None])
def test_clones_worktrees_and_subdirectories_agree(remote, tmp_path):
    main = repository(tmp_path / "ledger-api", remote)
    git(main, "worktree", "add", tmp_path / "tree")
    git(main, "clone", main, tmp_path / "clone")
    (main / "src").mkdir()
    places = [main, main / "src", main / ".worktrees" / "deleted", tmp_path / "tree", tmp_path / "clone"]
    found = [identify(str(place), tmp_path) for place in places]
    assert {project.id for project in found} == {OPENCODE_ID if remote else git(main, "rev-parse", "HEAD")[:16]}
    assert {project.name for project in found[:4]} == {"ledger-api"}
    assert [project.root for project in found] == [main, main, main, tmp_path / "tree", tmp_path / "clone"]


def test_a_plain_folder_is_the_same_project_under_any_home(tmp_path):
    repository(tmp_path / "dotfiles-home")
    for home in (tmp_path / "plain-home", tmp_path / "dotfiles-home"):
        project = identify(str(home / "notes" / "2026"), home)
        assert project.id == hashlib.sha1(b"directory:~/notes/2026").hexdigest()[:16]
        assert not project.is_repository


async def test_the_locator_notices_a_new_remote_after_a_while(tmp_path):
    now = 0
    locator = ProjectLocator(tmp_path, lambda: now)
    checkout = repository(tmp_path / "app")
    before = await locator.locate(str(checkout))
    git(checkout, "remote", "add", "origin", REMOTE)
    assert await locator.locate(str(checkout)) == before
    now += CACHE_SECONDS
    assert (await locator.locate(str(checkout))).id == OPENCODE_ID


def surveyed(folder):
    paths = discovery.list_files(discovery.given_places([folder])[0]).stamps
    return [conversation for path in paths for conversation in registry.survey(path) or ()]


def assert_projects(conversations, host_sets, home):
    resolver = ProjectResolver(conversations, {}, home)
    projects = {conversation.id: resolver.project(conversation) for conversation in conversations}
    wanted = {c["id"]: c["project"] for host_set in host_sets for c in expected(host_set)}
    assert {key: project.name for key, project in projects.items()} == wanted
    assert len({project.id for project in projects.values()}) == len(set(wanted.values()))


@pytest.mark.parametrize("host_set", [name for name in HOST_SETS if not name.startswith("claude")])
def test_what_the_host_recorded_names_a_project_whose_directory_is_gone(host_set, tmp_path):
    assert_projects(surveyed(HOSTS / host_set), [host_set], tmp_path)


def test_all_hosts_agree_on_projects_whose_directories_are_gone(tmp_path):
    assert_projects(surveyed(HOSTS), HOST_SETS, tmp_path)


@pytest.mark.parametrize("host_set", [name for name in HOST_SETS if name.startswith("claude")])
def test_live_checkouts_name_the_projects_of_claude_code(host_set, tmp_path):
    shutil.copytree(HOSTS / host_set, tmp_path / "history")
    for path in (tmp_path / "history").rglob("*.jsonl"):
        path.write_text(path.read_text().replace("/home/dev", str(tmp_path)))
    for directory, remote in {(c["directory"], c["remote"]) for c in expected(host_set)}:
        repository(tmp_path / Path(directory).relative_to("/home/dev"), remote)
    assert_projects(surveyed(tmp_path / "history"), [host_set], tmp_path)


def test_an_absurdly_deep_directory_costs_little_and_still_finds_its_repository(tmp_path):
    root = repository(tmp_path / "app")
    tracemalloc.start()
    identity = identify(str(root) + "/a" * 10_000, tmp_path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (identity.root, peak < 2 << 20) == (root, True)
