"""Which project a directory belongs to.

A project is its normalised git remote, else its root commit, else its home-relative directory. The
first two follow OpenCode's own scheme, so its project ids, the remotes that Codex records and live
checkouts all agree, on every machine.
"""

import asyncio
import hashlib
import os
import re
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import urlsplit

ID_DIGITS = 16
GIT_TIMEOUT_S = 30
MAX_LOCAL_CLONE_HOPS = 3
MAX_DEPTH = 100
CACHE_SECONDS = 60
CACHE_ENTRIES = 256

_SCP_ADDRESS = re.compile(r"(?:.*@)?(?P<host>[^@/:\s]+):(?P<path>[^@]+)")


@dataclass(frozen=True, slots=True)
class ProjectIdentity:
    id: str
    name: str
    root: Path  # the checkout's top directory; outside a repository, the directory itself
    root_commit: str | None = None
    is_repository: bool = False
    remote: str | None = None  # normalised


def bounded(directory: str) -> str:
    """No real directory is this deep, and the work on a path grows with the square of its depth."""
    return "/".join(directory.split("/", MAX_DEPTH)[:MAX_DEPTH])


def normalise_remote(url: str) -> str | None:
    """`host/owner/repo` without credentials, port or `.git`; None for a local path or nonsense."""
    url = url.strip()
    if "://" in url:
        # A password may hold characters that end the authority, so cut at the last `@` first.
        try:
            parts = urlsplit("//" + url.partition("://")[2].rpartition("@")[2])
        except ValueError:
            return None
        host, path = (None if url.startswith("file:") else parts.hostname), parts.path
    elif address := _SCP_ADDRESS.fullmatch(url):
        host, path = address["host"], address["path"]
    else:
        return None
    path = path.strip("/").removesuffix(".git")
    return f"{host.lower()}/{path}" if host and path else None


def from_remote(remote: str, root: Path, root_commit: str | None = None) -> ProjectIdentity:
    """The project of a remote that `normalise_remote` returned."""
    name = remote.rpartition("/")[2]
    return ProjectIdentity(_hashed(f"git-remote:{remote}"), name, root, root_commit, True, remote)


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
    path = Path(bounded(directory))
    if not path.is_absolute():
        # Recorded on another system, or not at all: it says nothing about this machine's folders.
        return from_directory(Path(bounded(directory.replace("\\", "/")) or "unknown"), home)
    path = _resolved(path)
    root = _checkout_root(path, _resolved(home))
    if root is None:
        return from_directory(path, home)
    remote = _remote(root)
    root_commit = None if quick and remote else _root_commit(root)
    if remote:
        return from_remote(remote, root, root_commit)
    main = _main_checkout(root)
    if root_commit:
        return ProjectIdentity(root_commit[:ID_DIGITS], main.name.removesuffix(".git"), root, root_commit, True)
    return replace(from_directory(main, home), root=root, is_repository=True)


class Locator:
    """A quick `identify` for the event loop: run in a thread, and remembered for a minute."""

    def __init__(self, home: Path, clock: Callable[[], float] = time.monotonic) -> None:
        self._home = home
        self._clock = clock
        self._cache: dict[str, tuple[float, ProjectIdentity]] = {}

    async def locate(self, directory: str) -> ProjectIdentity:
        cached = self._cache.get(directory)
        if cached and self._clock() < cached[0]:
            return cached[1]
        identity = await asyncio.to_thread(identify, directory, self._home, quick=True)
        self._cache.pop(directory, None)
        # A plain folder costs no git call, and may become a repository at any moment.
        if identity.is_repository:
            self._cache[directory] = (self._clock() + CACHE_SECONDS, identity)
        if len(self._cache) > CACHE_ENTRIES:
            del self._cache[next(iter(self._cache))]
        return identity


def _hashed(text: str) -> str:
    return hashlib.sha1(text.encode(errors="replace"), usedforsecurity=False).hexdigest()[:ID_DIGITS]


def _resolved(path: Path) -> Path:
    try:
        return Path(os.path.realpath(path))
    except (OSError, ValueError):
        return path


def _checkout_root(path: Path, home: Path) -> Path | None:
    for candidate in (path, *path.parents):
        # A home under version control holds dotfiles, not every folder below it.
        if candidate == home and path != home:
            return None
        if os.path.exists(candidate / ".git"):
            return candidate
    return None


def git_lines(root: Path, *arguments: str) -> list[str]:
    """The lines that git prints; none if it is missing or fails."""
    # GIT_DIR and its kin would point every question at one repository.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    try:
        done = subprocess.run(
            ["git", "-C", str(root), *arguments],
            env=environment | {"GIT_NO_LAZY_FETCH": "1", "GIT_CEILING_DIRECTORIES": str(root.parent)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=GIT_TIMEOUT_S,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        return []
    return done.stdout.decode(errors="replace").splitlines()


def _remote(root: Path, hops: int = MAX_LOCAL_CLONE_HOPS) -> str | None:
    names = git_lines(root, "remote")
    if not names:
        return None
    name = next((usual for usual in ("origin", "upstream") if usual in names), names[0])
    url = "".join(git_lines(root, "remote", "get-url", "--", name))
    if remote := normalise_remote(url):
        return remote
    # A clone of a local checkout is the same project as that checkout.
    return _remote(root / url.removeprefix("file://"), hops - 1) if url and hops else None


def _root_commit(root: Path) -> str | None:
    return min(git_lines(root, "rev-list", "--max-parents=0", "HEAD", "--"), default=None)


def _main_checkout(root: Path) -> Path:
    """The checkout that a linked worktree was made from."""
    common = _resolved(root / "".join(git_lines(root, "rev-parse", "--git-common-dir")))
    return common.parent if common.name == ".git" else root
