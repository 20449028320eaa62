"""Which project a directory belongs to.

A project is its normalised git remote, else its root commit, else its home-relative directory. The
first two follow OpenCode's own scheme, so its project ids, the remotes that Codex records and live
checkouts all agree, on every machine.
"""

import hashlib
import os
import re
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path

from reflectd.daemon.history.remotes import canonical_forms, normalise_remote

ID_DIGITS = 16
GIT_TIMEOUT_S = 30
MAX_LOCAL_CLONE_HOPS = 3
MAX_DEPTH = 100

# Where tools put a repository's worktrees: inside it, or in a folder beside it that is named after it.
_WORKTREE = re.compile(r"(.+?)(?:/\.(?:claude/|git/)?worktrees|/\.trees|/\.conductor|[.-]worktrees)/[^/]")


@dataclass(frozen=True, slots=True)
class ProjectIdentity:
    id: str
    name: str
    root: Path  # the checkout's top directory; outside a repository, the directory itself
    root_commit: str | None = None
    is_repository: bool = False
    remote: str | None = None  # normalised
    other_ids: tuple[str, ...] = ()  # the ids of the remote's canonical forms
    outer: "ProjectIdentity | None" = None  # the superproject, if this is a submodule


def limit_depth(directory: str) -> str:
    """Cut a path to `MAX_DEPTH` parts. No real one is that deep, and the work grows with the square of the depth."""
    return "/".join(directory.split("/", MAX_DEPTH)[:MAX_DEPTH])


def from_remote(remote: str, root: Path, root_commit: str | None = None, home: Path | None = None) -> ProjectIdentity:
    """The project of a remote that `normalise_remote` returned. `home` has the ssh settings, if they apply."""
    own, *others = (_hashed(f"git-remote:{address}") for address in (remote, *canonical_forms(remote, home)))
    return ProjectIdentity(own, remote.rpartition("/")[2], root, root_commit, True, remote, tuple(others))


def from_directory(directory: Path, home: Path) -> ProjectIdentity:
    """The project of a directory about which git has nothing to say."""
    label = directory.as_posix()
    for base in (home, _resolved(home)):
        if directory.is_relative_to(base):
            label = Path("~", directory.relative_to(base)).as_posix()
    return ProjectIdentity(_hashed(f"directory:{label}"), label.rpartition("/")[2] or label, directory)


def identify(directory: str, home: Path, *, quick: bool = False) -> ProjectIdentity:
    """The project of `directory`, which need not exist any more. Runs git, so it blocks.

    Finding the root commit walks the whole history; `quick` leaves it out where a remote decides.
    """
    path = Path(limit_depth(directory))
    if not path.is_absolute():
        # Recorded on another system, or not at all: it says nothing about this machine's folders.
        return from_directory(Path(limit_depth(directory.replace("\\", "/")) or "unknown"), home)
    path = _resolved(path)
    root = checkout_root(path, _resolved(home))
    if root is None:
        main = main_checkout_of(path, home)
        return identify(str(main), home, quick=quick) if main else from_directory(path, home)
    outer = _superproject(root)
    return replace(_of_checkout(root, home, quick), outer=identify(outer, home, quick=True) if outer else None)


def _of_checkout(root: Path, home: Path, quick: bool) -> ProjectIdentity:
    url = _remote_url(root)
    remote = normalise_remote(url)
    root_commit = None if quick and remote else _root_commit(root)
    if remote:
        return from_remote(remote, root, root_commit, None if url.startswith("http") else home)
    main = _main_checkout(root)
    if root_commit:
        return ProjectIdentity(root_commit[:ID_DIGITS], main.name.removesuffix(".git"), root, root_commit, True)
    return replace(from_directory(main, home), root=root, is_repository=True)


def main_checkout_of(path: Path, home: Path) -> Path | None:
    """Guess the repository of a deleted worktree from the worktree's path."""
    found = None if os.path.isdir(path) else _WORKTREE.match(path.as_posix())
    return Path(found[1]) if found and not home.is_relative_to(found[1]) else None


def worktrees_of(root: Path) -> list[str]:
    """The paths of a repository's worktrees, including deleted ones that git has not pruned yet."""
    lines = git_lines(root, "worktree", "list", "--porcelain") if os.path.isdir(root / ".git/worktrees") else []
    return [line.removeprefix("worktree ") for line in lines if line.startswith("worktree ")]


def _superproject(root: Path) -> str:
    # A submodule's `.git` is a file, unless a clone that was already there was added as one.
    is_possible = os.path.isfile(root / ".git") or any(os.path.exists(each / ".gitmodules") for each in root.parents)
    return (
        "".join(git_lines(root, "rev-parse", "--show-superproject-working-tree", ceiling=False)) if is_possible else ""
    )


def _hashed(text: str) -> str:
    return hashlib.sha1(text.encode(errors="replace"), usedforsecurity=False).hexdigest()[:ID_DIGITS]


def real_path(directory: str) -> str:
    return str(_resolved(Path(limit_depth(directory))))


def _resolved(path: Path) -> Path:
    try:
        return Path(os.path.realpath(path))
    except (OSError, ValueError):
        return path


def checkout_root(path: Path, home: Path) -> Path | None:
    """The nearest folder at or above `path` that has a `.git`."""
    for candidate in (path, *path.parents):
        # A home under version control holds dotfiles, not every folder below it.
        if candidate == home and path != home:
            return None
        if os.path.exists(candidate / ".git"):
            return candidate
    return None


def git_lines(root: Path, *arguments: str, ceiling: bool = True) -> list[str]:
    """The lines that git prints; none if it is missing or fails."""
    # GIT_DIR and its kin would point every question at one repository.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    try:
        done = subprocess.run(
            ["git", "-C", str(root), *arguments],
            env=environment
            | {"GIT_NO_LAZY_FETCH": "1", "GIT_CEILING_DIRECTORIES": str(root.parent) if ceiling else ""},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=GIT_TIMEOUT_S,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        return []
    return done.stdout.decode(errors="replace").splitlines()


def _remote_url(root: Path, hops: int = MAX_LOCAL_CLONE_HOPS) -> str:
    names = git_lines(root, "remote")
    if not names:
        return ""
    name = next((usual for usual in ("origin", "upstream") if usual in names), names[0])
    url = "".join(git_lines(root, "remote", "get-url", "--", name))
    if normalise_remote(url):
        return url
    # A clone of a local checkout is the same project as that checkout.
    return _remote_url(root / url.removeprefix("file://"), hops - 1) if url and hops else ""


def _root_commit(root: Path) -> str | None:
    return min(git_lines(root, "rev-list", "--max-parents=0", "HEAD", "--"), default=None)


def _main_checkout(root: Path) -> Path:
    """The checkout that a linked worktree was made from."""
    common = _resolved(root / "".join(git_lines(root, "rev-parse", "--git-common-dir")))
    return common.parent if common.name == ".git" else root
