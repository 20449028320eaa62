"""The files and scripts that a lesson tells an agent to use, and whether a checkout still has them.

A missing path proves little: it may be generated, ignored, or not written yet. So it counts as removed only if git once
tracked it, or if it is a script.
"""

import os
import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from reflectd.daemon.history.project_identity import git_lines
from reflectd.daemon.hosts.instruction_places import folders
from reflectd.store.lessons.queries import Lesson

MAX_CITATIONS = 5

_PATH = re.compile(r"(?<![\w./~@:$*<{=-])(?:\./)?(?:\.?\w[\w.-]*/)*\.?\w[\w-]*(?:\.[A-Za-z]\w*)*(?![\w/*<{(:-]|\.\w)")
_FILE = re.compile(r"\./|.*/.*\.[A-Za-z]\w{0,5}$|(?:scripts?|bin|tools)/|.*\.(?:sh|bash|py|rb|mjs|toml|ya?ml|json|md)$")
_SCRIPT = re.compile(r"\./|(?:scripts?|bin|tools)/|.*\.(?:sh|bash)$")
# Each command that runs a named task, and the files that define those.
_TASKS = (
    (re.compile(r"\b(?:npm|pnpm|yarn|bun) run (\w[\w:-]*\w)(?![\w./])"), ("*package.json",)),
    (re.compile(r"(?:`|\b(?:with|via|[Rr]un|[Uu]se) )make (?!sure)(\w[\w-]*)"), ("*[Mm]akefile", "*.mk")),
)
# What is ruled out, and what failed, need not exist.
_NOT_ADVICE = re.compile(
    r"(?i:\b(?:never|not|don['’]?t|avoid|instead of|rather than|delete|remove)\b)(?:[^;.\n]|\.\S)*"
    r"|^.*\b(?:failed|fails) with:.*",
    re.MULTILINE,
)


@dataclass(frozen=True, slots=True)
class Citation:
    """A path that a lesson mentions, or a task such as `npm run build` with the files that would define it."""

    text: str
    task: str = ""
    defined_in: tuple[str, ...] = ()


def citations(lesson: Lesson) -> tuple[Citation, ...]:
    """What a lesson cites. Nothing if the person added, edited or accepted it, since it is then never withheld."""
    return () if lesson.content.touched else _cited(f"{lesson.title}\n{lesson.body[:2000]}")


@lru_cache(maxsize=4096)
def _cited(text: str) -> tuple[Citation, ...]:
    advice = _NOT_ADVICE.sub(" ", text)
    found = [Citation(path) for path in _PATH.findall(advice) if _FILE.match(path)]
    for command, files in _TASKS:
        found += [
            Citation(each[0][each[0].find("make") :] if "make " in each[0] else each[0], each[1], files)
            for each in command.finditer(advice)
        ]
    return tuple(dict.fromkeys(found))[:MAX_CITATIONS]


def exists_in_checkout(citation: Citation, directory: str) -> bool:
    """Whether the cited path exists in `directory` or above it in the checkout. Blocks, but runs no program."""
    return not citation.task and any(os.path.lexists(folder / citation.text) for folder in folders(Path(directory)))


def was_removed(citation: Citation, directory: str) -> bool:
    """Ask git whether a citation that `exists_in_checkout` did not find has really been removed. Blocks."""
    root = folders(Path(directory))[-1]
    if not (root / ".git").exists():
        return False

    def present(*patterns: str) -> list[Path]:
        listed = git_lines(root, "ls-files", "--cached", "--others", "--exclude-standard", "--", *patterns)
        return [root / name for name in listed if (root / name).is_file()]

    if citation.task:
        is_named = git_lines(root, "grep", "--untracked", "-lwF", "-e", citation.task, "--", *citation.defined_in)
        return not is_named and bool(present(*citation.defined_in))
    path = citation.text.removeprefix("./")
    if present(f"*/{path}") or git_lines(root, "check-ignore", "--no-index", "--", path):
        return False
    if _SCRIPT.match(citation.text):
        return bool(git_lines(root, "rev-list", "-1", "HEAD", "--"))
    return bool(git_lines(root, "rev-list", "-1", "HEAD", "--", path, f"*/{path}"))
