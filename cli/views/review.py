"""How the questions in review look at a terminal."""

from __future__ import annotations

from typing import TYPE_CHECKING

from reflectd.cli.views.lessons import indented, print_versions, scope, short_id
from reflectd.cli.views.output import counted, plain, say, styled, tilde

if TYPE_CHECKING:
    from reflectd.config.replies.lessons import QuestionJson


INDENT = 10
MAX_QUOTES = 2

# For each kind of question: what the other lesson or the file is to this one, and what accepting and rejecting do.
_WORDS = {
    "duplicate": ("may repeat", "merge it into that one", "keep both"),
    "contradiction": ("may be outdated by", "let that one supersede it", "keep both"),
    "superseded": ("was superseded by", "leave it so", "keep both"),
    "instruction_file": ("is withheld, since it contradicts", "give it to agents all the same", "retire it"),
    "missing_file": ("is withheld, since the checkout no longer has", "give it to agents all the same", "retire it"),
}


def print_queue(queue: list[QuestionJson]) -> None:
    for question in queue:
        print_question(question)
        if question["review"] == "clash":
            say(f"  Choose with `reflectd review accept {question['id'][:8]} --keep N`, or edit the lesson.")
        say()
    if queue:
        say(f"{counted(len(queue), 'lesson')} to review: `reflectd review accept ID...` or `reject ID...`.")
    else:
        say("Nothing waits for review.")


def print_question(question: QuestionJson) -> None:
    seen = f" · seen in {counted(question['conversations'], 'conversation')}" if question["conversations"] else ""
    say(short_id(question), "  ", styled(question["title"], bold=True), styled(f"  {scope(question)}{seen}", dim=True))
    if question["review"] == "clash":
        print_versions(question["clashes"])
    elif question["review"] == "proposal":
        _print_proposal(question)
    else:
        relation, accepted, rejected = _WORDS[question["review"]]
        apart = ", under {} and {} as they were said".format(*question["packages"]) if question["packages"] else ""
        say(" " * INDENT, styled(relation, "yellow"), " ", _subject(question))
        say(" " * INDENT, styled(f"Accept to {accepted}; reject to {rejected}{apart}.", dim=True))


def _subject(question: QuestionJson) -> str:
    if other := question["other"]:
        return f"{short_id(other)}  {plain(other['title'])}"
    if line := question["line"]:
        return plain(f"{tilde(line['file'])}:{line['line']}  {line['text']}")
    return plain(question["missing"] or "a lesson that has been forgotten")


def _print_proposal(question: QuestionJson) -> None:
    for text in filter(None, (question["body"], question["held"])):
        say(indented(text, INDENT))
    for old in question["replaces"]:
        say(" " * INDENT, styled("would replace ", "yellow"), short_id(old), "  ", plain(old["title"]))
    quotes = dict.fromkeys(source["quote"] for source in question["provenance"]["sources"] if source["quote"])
    for quote in list(quotes)[-MAX_QUOTES:]:
        say(styled(indented(f"“{quote}”", INDENT), dim=True))
