"""The daily caps. A call is made only if its worst case fits under them."""

from reflectd.config import settings
from reflectd.daemon.llm.errors import BudgetSpent, ContextOverflow
from reflectd.store.local.spending import Spending

MIN_ANSWER_TOKENS = 2048


class Budget:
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
