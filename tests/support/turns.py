"""Turns written to order, for the learning tests."""

from reflectd.daemon.history.conversation import Role, Turn
from reflectd.daemon.rules.command_fixes import RetryFinder


def person(text, at=1.0):
    return Turn(Role.PERSON, text, at)


def agent(text, at=1.0):
    return Turn(Role.AGENT, text, at)


def command(text, output="", exit_code=0, at=1.0):
    return Turn(Role.COMMAND, text, at, output, exit_code)


def followed(turns, directory=""):
    return map(RetryFinder(directory).observe, turns)
