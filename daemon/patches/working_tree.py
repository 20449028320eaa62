"""The working tree as the person has it, uncommitted work included: listing it, and copying it. These block."""

import contextlib
import hashlib
import os
import shutil
import stat
import subprocess
from collections.abc import Iterator
from pathlib import Path

from reflectd.config.errors import ReflectdError

GIT_TIMEOUT_S = 120
# Tests often need what git ignores, such as .venv, node_modules or generated code. Beyond this it is left out.
MAX_IGNORED_BYTES = 1 << 30
MAX_IGNORED_FILES = 100_000


def _git(directory: Path, *arguments: str) -> bytes:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    try:
        return subprocess.run(
            ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", "-C", str(directory), *arguments],
            env=environment | {"GIT_CEILING_DIRECTORIES": str(directory.parent)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=GIT_TIMEOUT_S,
            check=True,
        ).stdout
    except (OSError, subprocess.SubprocessError) as error:
        detail = (getattr(error, "stderr", None) or b"").decode(errors="replace").strip() or error
        raise ReflectdError(f"git cannot read {directory} ({detail}). Check that `git status` works there.") from error


def _listed(root: Path, *options: str) -> list[Path]:
    names = _git(root, "ls-files", "-z", "--others", "--exclude-standard", *options).split(b"\0")
    return [root / os.fsdecode(name) for name in sorted(set(names)) if name]


def working_files(root: Path) -> Iterator[Path]:
    """Tracked or not, but not ignored; those of submodules too."""
    for path in _listed(root, "--cached"):
        if path.is_symlink() or path.is_file():
            yield path
        elif (path / ".git").exists():
            yield from working_files(path)


def fingerprint(root: Path) -> str:
    digest = hashlib.sha256()
    for path in working_files(root):
        with contextlib.suppress(FileNotFoundError):
            status = path.lstat()
            digest.update(ascii((path, status.st_mode, status.st_size, status.st_ctime_ns, status.st_ino)).encode())
    return digest.hexdigest()


def copy_tree(root: Path, copy: Path) -> list[str]:
    """Copy the working tree to `copy`. Returns the ignored paths that were too large to take along."""
    # Its own index and refs, and the checkout's objects for reading, so that a gate may use git.
    _git(
        copy.parent, "clone", "--quiet", "--shared", "--no-checkout", "--template=", "-o", "base", str(root), copy.name
    )
    _git(copy, "remote", "remove", "base")
    with contextlib.suppress(ReflectdError):  # there may be no commit yet
        _git(copy, "read-tree", "HEAD")
    ignored, left_out = _ignored_files(root)
    for path in dict.fromkeys([*working_files(root), *ignored]):
        with contextlib.suppress(FileNotFoundError):
            _copy_file(path, root, copy)
    return left_out


def _ignored_files(root: Path) -> tuple[list[Path], list[str]]:
    taken: list[Path] = []
    left_out, room = [], MAX_IGNORED_BYTES
    for top in _listed(root, "--ignored", "--directory"):
        files, size = [], 0
        for path, length in _below(top):
            files.append(path)
            size += length
            if size > room or len(taken) + len(files) > MAX_IGNORED_FILES:
                left_out.append(str(top.relative_to(root)))
                break
        else:
            taken += files
            room -= size
    return taken, left_out


def _below(path: Path) -> Iterator[tuple[Path, int]]:
    """Files with their sizes, less those that cannot be read."""
    with contextlib.suppress(OSError):
        status = path.lstat()
        if stat.S_ISLNK(status.st_mode) or (stat.S_ISREG(status.st_mode) and os.access(path, os.R_OK)):
            yield path, status.st_size
        elif path.is_dir() and path.name not in (".git", "__pycache__"):
            for child in path.iterdir():
                yield from _below(child)


def _copy_file(path: Path, root: Path, copy: Path) -> None:
    # The index may still list files below what has since become a link.
    if os.path.realpath(path.parent) != str(path.parent):
        return
    target = copy / path.relative_to(root)
    target.parent.mkdir(parents=True, exist_ok=True)
    if not path.is_symlink():
        shutil.copy2(path, target)
        return
    # No link may lead from the copy back into the checkout.
    end = Path(os.path.realpath(path))
    target.symlink_to(os.path.relpath(end, path.parent) if end.is_relative_to(root) else end)


def remove_tree(directory: Path) -> None:
    """Delete a directory, even if a command left read-only directories in it."""
    if not directory.exists():
        return
    for parent, children, _ in os.walk(directory):
        for child in (Path(parent, name) for name in children):
            if not child.is_symlink() and not os.access(child, os.R_OK | os.W_OK | os.X_OK):
                child.chmod(0o700)
    shutil.rmtree(directory)
