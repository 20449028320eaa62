"""Finding the instruction files (AGENTS.md and the like) that apply in a directory."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from reflectd.config.paths import Paths
from reflectd.daemon.hosts.adapter import HostAdapter, existing
from reflectd.daemon.hosts.claude_code.adapter import INSTRUCTION_FILES

MAX_DEPTH = 20

_OTHERS = ("GEMINI.md", ".cursorrules", ".github/copilot-instructions.md")


def folders(directory: Path) -> list[Path]:
    """The folders from `directory` up to the top of its checkout. Outside a checkout, only `directory`."""
    upward = [directory, *islice(directory.parents, MAX_DEPTH - 1)]
    top = next((number for number, folder in enumerate(upward) if (folder / ".git").exists()), 0)
    return upward[: top + 1]


def team_files(directory: Path) -> Iterator[Path]:
    """All of the checkout's instruction files, whichever agent they were written for."""
    for folder in folders(directory):
        yield from existing(folder, "AGENTS.md", "AGENTS.override.md", *INSTRUCTION_FILES, *_OTHERS)
        yield from sorted([*folder.glob(".claude/rules/**/*.md"), *folder.glob(".cursor/rules/**/*.mdc")])


def loaded_by(adapter: HostAdapter, directory: Path, paths: Paths) -> Iterator[Path]:
    """The instruction files that this host loads, including the person's global one."""
    for folder in folders(directory):
        yield from adapter.instruction_files(folder)
    if own := adapter.own_instructions(paths):
        yield own
