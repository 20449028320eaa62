"""An instruction file as lessons, one for each of its rules."""

import re
from pathlib import Path

from reflectd.config.files import without_surrogates
from reflectd.daemon.formats.instruction_file import read_instruction_file
from reflectd.daemon.formats.rule_lists import ListedRule
from reflectd.daemon.formats.text_file import check_decoded
from reflectd.daemon.import_export.entries import METHOD, Batch, Entry
from reflectd.daemon.text.vocabulary import category_of
from reflectd.store.model.drafts import Draft, Source

# A paragraph that only says what the file is for.
_INTRODUCTION = re.compile(
    r"(?i)(?:this (?:file|document)\b|(?:guidance|instructions|guidelines|notes|rules) (?:for|to) (?:\w+ ){0,2}"
    r"(?:agents?|assistants?|claude|codex|contributors))"
)
# What a patch wrote there is a lesson already.
_OWN_ENTRY = re.compile(r"\[[0-9a-f]{8}\] ")


def read_rules(path: Path, text: str, batch: Batch) -> None:
    check_decoded(text)
    file = read_instruction_file(text)
    scope = f"For files that match {file.only_for}." if file.only_for else ""
    source = Source("resource", without_surrogates(path.name))
    for rule in filter(_is_a_rule, file.rules):
        body = f"{rule.body}\n\n{scope}".strip()
        draft = Draft(rule.title, body, category=category_of(rule.title), method=METHOD, sources=(source,))
        batch.entries.append(Entry(draft, path, rule.line, is_of_its_repository=True))


def _is_a_rule(rule: ListedRule) -> bool:
    return not (
        _OWN_ENTRY.match(rule.title) or (not rule.is_bullet and _INTRODUCTION.match(" ".join(rule.title.split())))
    )
