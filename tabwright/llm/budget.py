"""Limits on what a run may spend."""

import math
import threading
import time

from tabwright.core.errors import BudgetSpentError, CapReachedError
from tabwright.core.settings import Settings
from tabwright.core.usage import Usage


def over_cap(usage: Usage, settings: Settings) -> CapReachedError | None:
    """Return the error with which to stop the run if it has reached a cap on tokens or cost, and else None."""
    tokens, advice = usage.prompt_tokens + usage.reply_tokens, "the same command goes on from here"
    if settings.max_tokens and tokens >= settings.max_tokens:
        return CapReachedError(f"The run has reached --max-tokens, with {tokens:,}; {advice}.")
    if settings.max_cost and usage.cost is None:
        return CapReachedError("A call had no known price, so --max-cost cannot be kept; set prompt_price.")
    if settings.max_cost and usage.cost is not None and usage.cost >= settings.max_cost:
        return CapReachedError(f"The run has reached --max-cost, with ${usage.cost:.4f}; {advice}.")
    return None


class Budget:
    """A limit on model calls, which several models can share."""

    def __init__(self, limit: int) -> None:
        self.limit, self.spent = limit, 0
        self.deadline = math.inf
        """The time, by `time.monotonic`, after which the budget counts as spent."""
        self._lock = threading.Lock()

    @property
    def is_spent(self) -> bool:
        return self.spent >= self.limit or time.monotonic() > self.deadline

    def take(self) -> None:
        """Count one call, or raise `BudgetSpentError` if none is left."""
        with self._lock:
            if self.is_spent:
                raise BudgetSpentError("The budget of model calls is spent.")
            self.spent += 1

    def give_back(self) -> None:
        """Undo `take`, for a call that turned out to cost nothing."""
        with self._lock:
            self.spent -= 1
