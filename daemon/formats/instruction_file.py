"""One instruction file of an agent: AGENTS.md, CLAUDE.md, a Cursor rule, or one of their kin."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from reflectd.daemon.formats.markdown import without_asides
from reflectd.daemon.formats.rule_lists import ListedRule, listed_rules

_NAMES = re.compile(
    r"(?i)(?:agents?|claude|gemini)(?:\.(?:local|override))?\.md|copilot-instructions\.md|.*\.(?:mdc|instructions\.md)"
    r"|\.(?:cursor|windsurf|cline)rules"
)
_RULE_FOLDERS = re.compile(r"/\.(?:claude|cursor|windsurf)/rules/|/\.clinerules/")
# Not read as YAML: Cursor writes `globs: *.go`, which is none.
_FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\n((?:[ \t]*\n)*[\w-]+:.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_FILES = re.compile(r"(?m)^(?:globs|paths|applyTo):(.*(?:\n\s*- .*)*)")
_ALWAYS = re.compile(r"(?m)^alwaysApply: *true")
_CODE = re.compile(r"```.*?```|`[^`\n]*`", re.DOTALL)
_IMPORT = re.compile(r"(?<!\S)@((?:\\ |[^\s,;)])+)")
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)


@dataclass(frozen=True, slots=True)
class InstructionFile:
    rules: list[ListedRule]
    only_for: str  # the files that it is about; empty for all
    imports: list[str]


def is_instruction_file(path: Path) -> bool:
    return bool(_NAMES.fullmatch(path.name) or _RULE_FOLDERS.search(str(path)))


def read_instruction_file(text: str) -> InstructionFile:
    front = _FRONT_MATTER.match(text)
    files = _FILES.search(front[1]) if front and not _ALWAYS.search(front[1]) else None
    patterns = [each.strip("\"'") for each in re.findall(r"(?:\{[^{}]*\}|[^\s,\[\]])+", files[1])] if files else []
    # Blank lines take the place of what is left out, so that the others keep their numbers.
    body = _COMMENT.sub(
        lambda comment: "\n" * comment[0].count("\n"),
        _FRONT_MATTER.sub(lambda found: "\n" * found[0].count("\n"), text),
    )
    skipped = body[: len(body) - len(body.lstrip())].count("\n")
    rules = [replace(rule, line=rule.line + skipped) for rule in listed_rules(without_asides(body))]
    return InstructionFile(
        rules=[rule for rule in rules if not _IMPORT.fullmatch(rule.title) and re.search(r"\w", rule.title)],
        only_for=", ".join(pattern for pattern in patterns if pattern not in ("", "-", "**", "**/*")),
        imports=[name.replace("\\ ", " ").rstrip(".") for name in _IMPORT.findall(_CODE.sub("", body))],
    )
