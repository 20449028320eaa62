"""Deciding on proposals, suggested merges and clashing edits."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import click

from reflectd.cli.client.rpc import call, current_directory
from reflectd.cli.options import json_option, project_option, yes_option
from reflectd.cli.views.lessons import print_summary
from reflectd.cli.views.output import confirm, counted, emit, is_interactive, print_json, say, styled, warn
from reflectd.cli.views.review import print_question, print_queue
from reflectd.config import routes
from reflectd.config.errors import ReflectdError

if TYPE_CHECKING:
    from reflectd.config.replies.lessons import LessonJson, QuestionJson


# What clearing the queue does about each kind of question.
_DISMISSALS = {
    "proposal": ("reject", "proposal"),
    "duplicate": ("keep both of", "pair"),
    "contradiction": ("keep both of", "pair"),
    "instruction_file": ("retire", "withheld lesson"),
    "missing_file": ("retire", "withheld lesson"),
    "superseded": ("let stand", "replacement"),
    "clash": ("keep the present text of", "clashing lesson"),
}

if TYPE_CHECKING:
    from reflectd.config.replies.lessons import DecisionJson, QuestionJson


_QUIT = ("q", "\x1b", "")


def _queue(project: str | None) -> list[QuestionJson]:
    return call(routes.REVIEW_QUEUE, project=project, cwd=current_directory())


@click.group(invoke_without_command=True)
@project_option
@click.option("--list", "as_list", is_flag=True, help="Only list them, without asking.")
@json_option
@click.pass_context
def review(context: click.Context, project: str | None, as_list: bool, as_json: bool) -> None:
    """Accept or reject the lessons that need your decision.

    These are proposed lessons, likely duplicates, contradictions, and lessons that were edited differently on two
    machines. Those with the best evidence come first.
    """
    if context.invoked_subcommand is None:
        queue = _queue(project)
        if queue and is_interactive() and not (as_list or as_json):
            Stepper(partial(_queue, project)).run(queue)
        else:
            emit(queue, as_json, print_queue)


@review.command()
@click.argument("lessons", metavar="ID...", nargs=-1, required=True)
@click.option(
    "--keep", type=int, metavar="N", help="If two machines edited the lesson, the number of the version to keep."
)
@json_option
def accept(lessons: tuple[str, ...], keep: int | None, as_json: bool) -> None:
    """Accept a proposed lesson or a suggested change, or choose between two edits."""
    _report(call(routes.REVIEW_DECIDE, lessons=lessons, accept=True, keep=keep), as_json)


@review.command()
@click.argument("lessons", metavar="ID...", nargs=-1)
@click.option("--retire", is_flag=True, help="Retire the lesson itself, not just a suggestion about it.")
@click.option(
    "--all",
    "everything",
    is_flag=True,
    help="Clear the queue: reject proposals, keep both of each pair, and retire withheld lessons.",
)
@project_option
@yes_option
@json_option
@click.pass_context
def reject(
    context: click.Context,
    lessons: tuple[str, ...],
    retire: bool,
    everything: bool,
    project: str | None,
    yes: bool,
    as_json: bool,
) -> None:
    """Turn down a suggested change, or retire a lesson.

    Agents no longer get a retired lesson, even if it is learned again. `reflectd restore` brings it back.
    """
    if everything == bool(lessons) or (retire and everything) or (project and lessons):
        raise click.UsageError("Give lessons' ids, or --all. --retire goes with ids, and --project with --all.")
    if everything:
        _clear(project or (context.parent.params["project"] if context.parent else None), yes, as_json)
    else:
        _report(call(routes.REVIEW_DECIDE, lessons=lessons, accept=False, retire=retire), as_json)


def _clear(project: str | None, yes: bool, as_json: bool) -> None:
    queue = _queue(project)
    effects = Counter(_DISMISSALS[question["review"]] for question in queue)
    plan = ", ".join(f"{verb} {counted(count, noun)}" for (verb, noun), count in effects.items())
    if queue and is_interactive():
        confirm(f"This will {plan}. Go on?", yes)
    elif queue and not as_json:
        say(f"This will {plan}.")
    outcome = call(routes.REVIEW_ANSWER, seen={question["id"]: question["revision"] for question in queue}, accept=None)
    said = f"Cleared {counted(len(outcome['lessons']), 'question')}. `reflectd review undo` brings them back."
    emit(outcome["lessons"], as_json, lambda _: say(said if queue else "Nothing waits for review."))
    if queue and (left := _queue(project)):
        warn(f"Review has {counted(len(left), 'question')} that changed or came up meanwhile.")


@review.command()
@json_option
def undo(as_json: bool) -> None:
    """Take back the latest decision, made here or in the dashboard."""
    outcome = call(routes.REVIEW_UNDO)
    emit(outcome["lessons"], as_json, _print_undone)
    if outcome["refusals"]:
        raise ReflectdError(
            " ".join([*outcome["refusals"], "Another `review undo` takes back the decision before it."])
        )


def _print_undone(lessons: list[LessonJson]) -> None:
    if lessons:
        say("Undone. It now stands like this:")
        _report(lessons, False)


def _report(decided: list[LessonJson], as_json: bool) -> None:
    if as_json:
        print_json(decided[0] if len(decided) == 1 else decided)
    else:
        for lesson in decided:
            print_summary(lesson)


class Stepper:
    """Steps through the review queue at a terminal, with one key for each question."""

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
