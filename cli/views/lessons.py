"""How lessons look at a terminal."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

from reflectd.cli.views.impact import stops_line
from reflectd.cli.views.output import SHORT_ID, counted, plain, say, styled, table, tilde
from reflectd.config.hosts import HOSTS
from reflectd.config.scope_words import described

if TYPE_CHECKING:
    from reflectd.config.replies.lessons import LessonDetailJson, LessonJson, TitleJson, TriggerJson, VersionJson


_COLORS = {"core": "magenta", "active": "green", "proposed": "yellow"}


def status_word(status: str) -> str:
    return styled(status, _COLORS.get(status), dim=status not in _COLORS)


def short_id(lesson: TitleJson) -> str:
    return styled(lesson["id"][:SHORT_ID], "cyan")


def scope(lesson: LessonJson) -> str:
    notes = ", ".join(filter(None, ("local" if lesson["local"] else "", described(**lesson["only"]))))
    return plain((lesson["project"] or "global") + (f" ({notes})" if notes else ""))


def lesson_row(lesson: LessonJson) -> list[str]:
    status = status_word(lesson["status"])
    return [short_id(lesson), f"{lesson['strength']:8g}", status, scope(lesson), plain(lesson["title"])]


def print_rows(rows: Sequence[list[str]], when_empty: str) -> None:
    if rows:
        table(["ID", "STRENGTH", "STATUS", "PROJECT", "TITLE"], rows)
    else:
        say(when_empty)


def print_lessons(lessons: Sequence[LessonJson], when_empty: str) -> None:
    print_rows(list(map(lesson_row, lessons)), when_empty)


def print_summary(lesson: LessonJson, *, with_triggers: bool = True) -> None:
    say(short_id(lesson), "  ", styled(lesson["title"], bold=True))
    facts = [f"strength {lesson['strength']:g}", scope(lesson), *(f"#{plain(tag)}" for tag in lesson["tags"])]
    facts += (f"trigger `{plain(command)}`" for command in lesson["stops"] if with_triggers)
    say(" " * (SHORT_ID + 2), " · ".join([status_word(lesson["status"]), *facts]))


def indented(text: str, width: int = 2) -> str:
    return textwrap.indent(plain(text), " " * width)


def print_lesson(lesson: LessonDetailJson) -> None:
    print_summary(lesson, with_triggers=False)
    if lesson["body"]:
        say("\n", indented(lesson["body"]))
    if successor := lesson["successor"]:
        relation = "Merged into " if lesson["merged_into"] else "Superseded by "
        say("\n  ", relation, short_id(successor), "  ", plain(successor["title"]))
    heading(f"Strength {lesson['strength']:g}")
    say(indented("\n".join(lesson["explanation"])))
    if lesson["triggers"]:
        _print_triggers(lesson["triggers"])
    _print_evidence(lesson)
    if lesson["related"]:
        heading("Related")
        for other in lesson["related"]:
            through = styled(f"  through {', '.join(other['through'])}", dim=True)
            say("  ", short_id(other), "  ", plain(other["title"]), through)
    if lesson["clashes"]:
        heading("Edited differently on two machines")
        print_clashes(lesson)
    if "history" in lesson:
        _print_history(lesson)


def heading(text: str) -> None:
    say("\n", styled(text, bold=True))


def _print_triggers(triggers: Sequence[TriggerJson]) -> None:
    heading("Triggers")
    for each in triggers:
        state = styled("armed", "green") if each["armed"] else styled("not armed", "yellow")
        say("  ", plain(each["command"]), "  ", state, f": {each['reason']}")
        uses = f" Latest uses here: {', '.join(each['latest_uses'])}." if each["latest_uses"] else ""
        say("    ", styled(f"{stops_line(each)}.{uses}", dim=True))


def _print_evidence(lesson: LessonDetailJson) -> None:
    provenance = lesson["provenance"]
    heading("Evidence")
    origin = "Written by a person" if provenance["method"] == "person" else f"Learned by {provenance['method']}"
    confidence = "" if provenance["confidence"] is None else f", with confidence {provenance['confidence']:g}"
    say(indented(f"{origin} on {lesson['created_at'][:10]}{confidence}."))
    if lesson["conversations"]:
        say(indented(f"Seen in {counted(lesson['conversations'], 'conversation')}."))
    if lesson["held"]:
        say(indented(lesson["held"]))
    for source in provenance["sources"]:
        if source["quote"]:
            say(indented(f"“{source['quote']}”"))
        where = f"{source['type']} {source['id']}, {source['at'][:10]}, on {lesson['devices'][source['device']]}"
        here = lesson["transcripts"].get(source["id"])
        host = source["host"] or (here["host"] if here else None)
        say("    ", styled(f"{HOSTS[host].name if host in HOSTS else host} {where}" if host else where, dim=True))
        if here:
            say("    ", styled(tilde(here["path"]), dim=True))
            say("    ", styled("Resume it: ", dim=True), plain(here["resume"]))


def print_versions(clashes: dict[str, list[VersionJson]]) -> None:
    edits = [(field, each) for field, versions in clashes.items() for each in versions]
    for number in sorted({edit["version"] for _, edit in edits}):
        own = {field: edit for field, edit in edits if edit["version"] == number}
        device, at = next(iter(own.values()))["device"], max(edit["at"] for edit in own.values())
        say(f"  {number}. ", styled(f"on {device}, {at}", dim=True))
        for field, edit in own.items():
            say(indented(f"{field}: {edit['text']}", 5))


def print_clashes(lesson: LessonDetailJson) -> None:
    print_versions(lesson["clashes"])
    say(f"  Choose with `reflectd review accept {lesson['id'][:SHORT_ID]} --keep N`, or edit the lesson.")


def _print_history(lesson: LessonDetailJson) -> None:
    heading("History")
    for entry in lesson["history"]:
        say("  ", styled(f"{entry['at']} {entry['action']} on {entry['device']}", dim=True))
        for field, value in (entry["values"] | entry["names"]).items():
            if not field.endswith("_at") and (value != "" or entry["action"] != "created"):
                say(indented(f"{field}: {value if value != '' else '(cleared)'}", 4))
    if lesson["events"]:
        heading("Events")
        for event in lesson["events"]:
            say(indented(f"{event['day']} {event['action'].replace('_', ' ')} on {event['device']}"))
