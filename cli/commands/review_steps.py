"""Stepping through the review queue at a terminal, with one key for each question."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import click

from reflectd.cli.client.rpc import call
from reflectd.cli.views.output import counted, say, styled, warn
from reflectd.cli.views.review import print_question
from reflectd.config import routes
from reflectd.config.errors import ReflectdError

if TYPE_CHECKING:
    from reflectd.config.replies.lessons import DecisionJson, QuestionJson


_QUIT = ("q", "\x1b", "")


class Stepper:
    def __init__(self, load_queue: Callable[[], list[QuestionJson]]) -> None:
        self._load_queue = load_queue
        self._skipped: set[str] = set()
        self._decisions: list[tuple[str, str]] = []  # each with its lesson
        self._next: str | None = None  # a lesson to come back to

    def run(self, queue: list[QuestionJson]) -> None:
        # Read anew after each answer, which may have settled or changed the questions after it.
        while waiting := [each for each in queue if each["id"] not in self._skipped]:
            question, self._next = next((each for each in waiting if each["id"] == self._next), waiting[0]), None
            say(styled(f"\n{len(waiting):,} left", dim=True))
            print_question(question)
            if not self._ask(question):
                break
            queue = self._load_queue()
        left = f"{len(queue):,} still {'waits' if len(queue) == 1 else 'wait'}" if queue else "Nothing else waits"
        undo = " `reflectd review undo` takes the last one back." if self._decisions else ""
        say(f"\nYou made {counted(len(self._decisions), 'decision')}. {left} for review.{undo}")

    def _ask(self, question: QuestionJson) -> bool:
        """False if the person quits."""
        versions = sorted({each["version"] for versions in question["clashes"].values() for each in versions})
        answers: dict[str, tuple[str, bool, int | None]] = {
            str(number): (f"keep version {number}", True, number) for number in versions
        } or {"a": ("accept", True, None), "r": ("reject", False, None)}
        keys = {key: word for key, (word, _, _) in answers.items()} | {"e": "edit", "s": "skip"}
        keys |= ({"u": "undo"} if self._decisions else {}) | {"q": "quit"}
        click.echo("  ".join(f"[{styled(key, bold=True)}] {word}" for key, word in keys.items()) + " ", nl=False)
        key = _read_key(keys)
        say(styled(keys[key], "cyan"))
        try:
            if key in answers:
                self._answer(question, *answers[key][1:])
            elif key == "s":
                self._skipped.add(question["id"])
            elif key == "e":
                self._edit(question)
            elif key == "u":
                decision, self._next = self._decisions.pop()
                _warn_of_refusals(call(routes.REVIEW_UNDO, decision=decision))
        except ReflectdError as error:
            warn(str(error))
        return key != "q"

    def _answer(self, question: QuestionJson, accept: bool, keep: int | None) -> None:
        outcome = call(routes.REVIEW_ANSWER, seen={question["id"]: question["revision"]}, accept=accept, keep=keep)
        if outcome["lessons"]:
            self._decisions.append((outcome["decision"], question["id"]))
        _warn_of_refusals(outcome)

    def _edit(self, question: QuestionJson) -> None:
        self._next = question["id"]
        if text := click.edit(f"{question['title']}\n\n{question['body']}\n", extension=".md"):
            title, _, body = text.strip().partition("\n")
            seen = {"title": question["title"], "body": question["body"]}
            try:
                edited = call(routes.LESSONS_EDIT, lesson=question["id"], title=title, body=body.strip(), seen=seen)
                self._next = edited["id"]
            except ReflectdError as error:
                raise ReflectdError(f"{error} You wrote:\n{text}") from error


def _read_key(keys: dict[str, str]) -> str:
    while True:
        try:
            key = click.getchar().lower()
        except (EOFError, KeyboardInterrupt):
            return "q"
        if key in keys or key in _QUIT:
            return key if key in keys else "q"


def _warn_of_refusals(outcome: DecisionJson) -> None:
    for refusal in outcome["refusals"]:
        warn(refusal)
