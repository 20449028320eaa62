"""The ways in which asking a model fails. Each calls for another response from the caller."""

from reflectd.config.errors import ReflectdError


class ModelError(ReflectdError):
    def __init__(self, message: str, tokens: int = 0) -> None:
        super().__init__(message)
        self.tokens = tokens  # what was counted against the daily cap


class BudgetSpent(ModelError):
    """No call was made. Try again tomorrow."""


class ModelUnavailable(ModelError):
    """The model cannot be used now. That is not the text's fault, so it uses up none of the text's retries."""

    def __init__(self, message: str, tokens: int = 0, *, retry_after_s: float | None = None) -> None:
        super().__init__(message, tokens)
        self.retry_after_s = retry_after_s  # the pause that the server asked for


class ContextOverflow(ModelError):
    """The text is too long for the model. A shorter one may work."""


class BadAnswer(ModelError):
    """The model gave no usable answer to this text."""


class OnlyReasoned(BadAnswer):
    """The model spent all its answer tokens on reasoning."""


class TimedOut(BadAnswer):
    """No answer came in time."""
