"""A limit on model calls, which several models can share."""

import threading

from tabwright.core.errors import BudgetSpentError


class Budget:
    def __init__(self, limit: int) -> None:
        self.limit, self.spent = limit, 0
        self._lock = threading.Lock()

    def take(self) -> None:
        with self._lock:
            if self.spent >= self.limit:
                raise BudgetSpentError("The budget of model calls is spent.")
            self.spent += 1

    def give_back(self) -> None:
        with self._lock:
            self.spent -= 1
