"""Keep all of a run's requests within a server's quota."""

import threading
import time
from collections.abc import Callable
from typing import TypeVar

from dspy.utils.exceptions import LMRateLimitError

from tabwright.core.errors import TabwrightError

PATIENCE_SECONDS = 900
Reply = TypeVar("Reply")


class Quota:
    """After a refusal, requests go one at a time until that refused request has got through."""

    def __init__(self) -> None:
        self._turn = threading.Lock()

    def call(self, send: Callable[[], Reply]) -> Reply:
        with self._turn:
            pass  # Wait behind whoever is waiting for the quota.
        try:
            return send()
        except LMRateLimitError as refusal:
            resume = time.monotonic() + (refusal.retry_after or 1)
        with self._turn:
            deadline, pause = time.monotonic() + PATIENCE_SECONDS, 1
            while resume < deadline:
                time.sleep(max(resume - time.monotonic(), 0))
                try:
                    return send()
                except LMRateLimitError as refusal:
                    pause = min(2 * pause, 60)
                    resume = time.monotonic() + (refusal.retry_after or pause)
        raise TabwrightError("The model's rate limit does not lift within 15 minutes; run the command again later.")
