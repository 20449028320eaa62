"""How lessons look at a terminal."""

import textwrap
from collections.abc import Sequence

from reflectd.cli.views.output import SHORT_ID, Json, counted, plain, say, styled, table

_COLORS = {"core": "magenta", "active": "green", "proposed": "yellow"}


def status_word(status: str) -> str:
    return styled(status, _COLORS.get(status), dim=status not in _COLORS)


def short_id(lesson: Json) -> str:
    return styled(lesson["id"][:SHORT_ID], "cyan")


def scope(lesson: Json) -> str:
    return plain(lesson["project"] or "global")


def lesson_row(lesson: Json) -> list[str]:
    status = status_word(lesson["status"])
    return [short_id(lesson), f"{lesson['strength']:8g}", status, scope(lesson), plain(lesson["title"])]


def print_rows(rows: Sequence[list[str]], when_empty: str) -> None:
    if rows:
        table(["ID", "STRENGTH", "STATUS", "PROJECT", "TITLE"], rows)
    else:
        say(when_empty)


def print_lessons(lessons: Sequence[Json], when_empty: str) -> None:
    print_rows(list(map(lesson_row, lessons)), when_empty)


def print_summary(lesson: Json) -> None:
    say(short_id(lesson), "  ", styled(lesson["title"], bold=True))
    facts = [f"strength {lesson['strength']:g}", scope(lesson), *(f"#{plain(tag)}" for tag in lesson["tags"])]
    say(" " * (SHORT_ID + 2), " · ".join([status_word(lesson["status"]), *facts]))


def indented(text: str, width: int = 2) -> str:
    return textwrap.indent(plain(text), " " * width)


def print_lesson(lesson: Json) -> None:
    print_summary(lesson)
    if lesson["body"]:
        say("\n", indented(lesson["body"]))
    heading(f"Strength {lesson['strength']:g}")
    say(indented("\n".join(lesson["explanation"])))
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


def _print_evidence(lesson: Json) -> None:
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
        say("    ", styled(f"{source['host']} {where}" if source["host"] else where, dim=True))


def print_clashes(lesson: Json) -> None:
    for field, versions in lesson["clashes"].items():
        for number, version in enumerate(versions, 1):
            say(f"  {number}. ", styled(f"{field} on {version['device']}, {version['at']}", dim=True))
            say(indented(version["text"], 5))
    say(f"  Choose with `reflectd review accept {lesson['id'][:SHORT_ID]} --keep N`, or edit the lesson.")


def _print_history(lesson: Json) -> None:
    heading("History")
    for entry in lesson["history"]:
        say("  ", styled(f"{entry['at']} {entry['action']} on {entry['device']}", dim=True))
        for field, value in entry["values"].items():
            if not field.endswith("_at") and (value != "" or entry["action"] == "edited"):
                say(indented(f"{field}: {value if value != '' else '(cleared)'}", 4))
    if lesson["events"]:
        heading("Events")
        for event in lesson["events"]:
            say(indented(f"{event['day']} {event['action'].replace('_', ' ')} on {event['device']}"))
