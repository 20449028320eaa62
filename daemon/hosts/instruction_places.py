"""Which instruction files hold in a directory, and which of them each host loads by itself."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from reflectd.config.paths import Paths

MAX_DEPTH = 20

_CLAUDE = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
_OTHERS = ("GEMINI.md", ".cursorrules", ".github/copilot-instructions.md")


def folders(directory: Path) -> list[Path]:
    """From `directory` up to the top of its checkout. Outside one, only itself."""
    upward = [directory, *islice(directory.parents, MAX_DEPTH - 1)]
    top = next((number for number, folder in enumerate(upward) if (folder / ".git").exists()), 0)
    return upward[: top + 1]


def of_the_team(directory: Path) -> Iterator[Path]:
    """The checkout's own, whichever agent they were written for."""
    for folder in folders(directory):
        yield from _existing(folder, "AGENTS.md", "AGENTS.override.md", *_CLAUDE, *_OTHERS)
        yield from sorted([*folder.glob(".claude/rules/**/*.md"), *folder.glob(".cursor/rules/**/*.mdc")])


def loaded_by(host: str, directory: Path, paths: Paths) -> Iterator[Path]:
    """With the person's own, in the host's folder."""
    for folder in folders(directory):
        if host == "claude-code":
            yield from _existing(folder, *_CLAUDE) or _existing(folder, "AGENTS.md")
            yield from sorted(folder.glob(".claude/rules/**/*.md"))
        else:
            yield from _existing(
                folder, *(("AGENTS.override.md", "AGENTS.md") if host == "codex" else ("AGENTS.md", "CLAUDE.md"))
            )[:1]
    own = {"claude-code": paths.claude, "codex": paths.codex}.get(host, paths.opencode)
    yield from _existing(own, "CLAUDE.md" if host == "claude-code" else "AGENTS.md")


def follows_imports(host: str) -> bool:
    return host == "claude-code"


def _existing(folder: Path, *names: str) -> list[Path]:
    return [folder / name for name in names if (folder / name).is_file()]
