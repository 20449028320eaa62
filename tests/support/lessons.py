"""Putting lessons into a running daemon, and seeing what became of them."""

from tests.support.clients import call_tool


def add(machine, title, **fields):
    return machine.call("lessons/add", title=title, everywhere="project" not in fields, **fields)["id"]


def propose(machine, title, conversations=1):
    """As an agent does. A global lesson of an agent's waits for review."""
    for number in range(conversations):
        call_tool(machine, "add_lesson", f"c{number}", title=title, body="", scope="global")


def statuses(machine):
    return {lesson["title"]: lesson["status"] for lesson in machine.call("lessons/listing", every_status=True)}
