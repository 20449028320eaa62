"""The error that is shown to a person."""


class ReflectdError(Exception):
    """A failure whose message says what went wrong, with which value, and what to do."""
