"""The error that is shown to a person."""

import reprlib


class ReflectdError(Exception):
    """A failure whose message says what went wrong, with which value, and what to do."""


def abbreviated(value: object) -> str:
    """A `repr` that is short enough for a message, however long or deep the value is."""
    brief = reprlib.Repr()
    brief.maxstring = 80
    return brief.repr(value)
