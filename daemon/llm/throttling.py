"""Whether a model may be called now: the daily caps, and exponential backoff after it has been unavailable."""

from msgspec import Struct
from msgspec.structs import replace

from reflectd.config import settings
from reflectd.daemon.llm.errors import BudgetSpent, ContextOverflow
from reflectd.store.days import DAY, Clock
from reflectd.store.db.key_value import KeyValueStore
from reflectd.store.local.spending import Spending

MIN_ANSWER_TOKENS = 2048

FIRST_PAUSE_S = 60
LONGEST_PAUSE_S = 3600
LONGEST_REQUESTED_PAUSE_S = 7 * DAY


class Budget:
    """The daily caps. A call is made only if its worst case fits under them."""

    def __init__(self, spending: Spending, caps: settings.Model) -> None:
        self.spending = spending
        self._caps = caps

    def room_for_answer(self, fixed: int, text: int, wanted: int) -> int:
        """How many of the `wanted` answer tokens today's caps allow. Raises if that is too few.

        `fixed` and `text` are upper bounds on the tokens of the instructions and of the text.
        """
        today, caps = self.spending.today(), self._caps
        if today.calls >= caps.daily_calls:
            raise _spent(f"Today's {caps.daily_calls:,} model calls are used up", "daily_calls")
        room = caps.daily_tokens - today.tokens - fixed - text
        if room >= min(wanted, MIN_ANSWER_TOKENS):
            return min(room, wanted)
        needed = fixed + text + MIN_ANSWER_TOKENS
        if needed <= caps.daily_tokens:
            raise _spent(f"Too few of today's {caps.daily_tokens:,} tokens are left for a model call", "daily_tokens")
        # Waiting would not help. Splitting does, if the cap leaves room for pieces of some use.
        error = ContextOverflow if fixed + 2 * MIN_ANSWER_TOKENS <= caps.daily_tokens else BudgetSpent
        raise error(f"A model call may take {needed:,} tokens, more than a whole day's. Raise model.daily_tokens.")


def _spent(what: str, setting: str) -> BudgetSpent:
    return BudgetSpent(f"{what}. Wait until 00:00 UTC, or raise model.{setting}.")


class Outage(Struct, frozen=True):
    """A run of failed calls to one model."""

    reason: str
    failures: int  # in a row
    at: float
    requested_s: float  # by the server

    def ends_at(self, *, on_command: bool = False) -> float:
        """When calls may resume. With `on_command`, for a person's command, only a delay from the server counts."""
        own_s = min(FIRST_PAUSE_S << (self.failures - 1), LONGEST_PAUSE_S)
        # The server's delay alone is used only after the first failure. One that always said "1 s" would use up the
        # day's calls.
        is_believed = on_command or (self.requested_s and self.failures == 1)
        return self.at + (self.requested_s if is_believed else max(self.requested_s, own_s))


class Backoff:
    """The wait before an unavailable model is tried again. It is stored, so it survives a restart."""

    def __init__(self, key_values: KeyValueStore, clock: Clock, model: str) -> None:
        self._key_values = key_values
        self._clock = clock
        self._key = f"backoff of {model}"

    def outage(self) -> Outage | None:
        """The current outage. It lasts from a failure until the model next answers."""
        outage = self._key_values.get(self._key, Outage)
        if outage is None:
            return None
        if outage.at > self._clock():  # the clock was set back, which must not lengthen the pause by as much
            outage = replace(outage, at=self._clock())
            self._key_values.set(self._key, outage)
        return outage

    def pause(self, *, on_command: bool = False) -> Outage | None:
        """The outage, if it still forbids calls."""
        outage = self.outage()
        return outage if outage and self._clock() < outage.ends_at(on_command=on_command) else None

    def failed(self, reason: str, retry_after_s: float | None) -> None:
        earlier = self.outage()
        requested_s = min(max(retry_after_s or 0, 0), LONGEST_REQUESTED_PAUSE_S)
        failures = earlier.failures + 1 if earlier else 1
        self._key_values.set(self._key, Outage(reason, failures, self._clock(), requested_s))

    def answered(self) -> None:
        self._key_values.delete(self._key)
