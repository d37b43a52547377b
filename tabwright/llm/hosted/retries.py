"""Send a server as many requests as it takes, try again when it fails, and wait when it is down."""

import random
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from dspy import lm15

from tabwright.core.errors import DocumentError, TabwrightError

RETRIES = 3
FIRST_PAUSE, LONGEST_PAUSE = 1.0, 60.0
PAUSE_JITTER = 0.75, 1.25
"""A pause is multiplied by a random factor in this range, so that requests do not all come back at once."""
MOST_DOUBLINGS = 10
PATIENCE_SECONDS = 3600
UNPROVEN_PATIENCE_SECONDS = 60
"""How long to wait for a server that has not answered once."""
_PASSING = (lm15.ServerError, lm15.TimeoutError, lm15.TransportError)
Reply = TypeVar("Reply")


class Retrier:
    """The sender that repeats a request until it is answered.

    A rate limit halves the requests in flight; each round of answers adds one.
    """

    def __init__(self, most: int, probe: Callable[[], object], notify: Callable[[str], None]) -> None:
        self._most, self._probe, self._notify = most, probe, notify
        self._limit, self._active, self._outages = float(most), 0, 0
        self._resume = self._last_cut = 0.0
        self._last_answer, self.answered = time.monotonic(), False
        self._changed, self._probing, self._closed = threading.Condition(), threading.Lock(), threading.Event()

    def call(self, send: Callable[[], Reply]) -> Reply:
        """Call `send` when there is room for one more request, and again after a rate limit or a passing failure."""
        failures = refusals = 0
        while True:
            try:
                with self._slot() as sent:
                    try:
                        return self._counted(send())
                    except lm15.RateLimitError as refusal:
                        refusals += 1
                        self._slow_down(sent, refusal.retry_after or _pause(refusals))
            except _PASSING as error:
                failures += 1
                if failures < RETRIES:
                    self._closed.wait(_pause(failures) * random.uniform(*PAUSE_JITTER))
                elif isinstance(error, lm15.TransportError) and not self.answered:
                    raise
                # It is the request's own fault only if the server is up both before and after its last try.
                elif self._waited_out(error):
                    failures = RETRIES
                elif failures > RETRIES:
                    raise

    def close(self) -> None:
        self._closed.set()
        with self._changed:
            self._changed.notify_all()

    @contextmanager
    def _slot(self) -> Iterator[float]:
        """Wait until one more request may be in flight, and yield the time at which it is sent."""
        with self._changed:
            while not self._closed.is_set():
                pause = self._resume - time.monotonic()
                if pause <= 0 and self._active < int(self._limit):
                    break
                self._changed.wait(min(pause, LONGEST_PAUSE) if pause > 0 else None)
            else:
                raise TabwrightError("The run was stopped.")
            self._active += 1
        try:
            yield time.monotonic()
        finally:
            with self._changed:
                self._active -= 1
                self._changed.notify(max(int(self._limit) - self._active, 1))

    def _counted(self, reply: Reply) -> Reply:
        with self._changed:
            self._limit = min(self._limit + 1 / self._limit, self._most)
            self._last_answer, self.answered = time.monotonic(), True
        return reply

    def _slow_down(self, sent: float, pause: float) -> None:
        with self._changed:
            now = time.monotonic()
            if now + pause > self._last_answer + PATIENCE_SECONDS:
                raise TabwrightError(
                    "The model's rate limit does not lift within an hour; run the command again later."
                )
            self._resume = max(self._resume, now + pause)
            if sent > self._last_cut:  # Those that were sent together count as one refusal.
                self._limit, self._last_cut = max(self._limit / 2, 1), now

    def _waited_out(self, error: lm15.LM15Error) -> bool:
        """Wait while the server is down, and return whether it was, as a trivial request that fails alike shows."""
        if not self._probing.acquire(blocking=False):
            began = self._outages
            with self._probing:
                return self._outages != began
        try:
            patience = PATIENCE_SECONDS if self.answered else UNPROVEN_PATIENCE_SECONDS
            deadline, tries = time.monotonic() + patience, 0
            while not self._closed.is_set() and self._fails_alike(error):
                tries += 1
                if tries == 1:
                    self._notify("The model's server is down; the run waits for it")
                if time.monotonic() > deadline:
                    raise TabwrightError(
                        f"The model's server has been down for {patience} seconds; run the command again later."
                    )
                self._resume = time.monotonic() + _pause(tries)
                self._closed.wait(_pause(tries))
            self._outages += bool(tries)
            return bool(tries)
        finally:
            self._probing.release()

    def _fails_alike(self, error: lm15.LM15Error) -> bool:
        try:
            self._probe()
        except (lm15.LM15Error, DocumentError) as other:
            return type(other) is type(error)
        return False


def _pause(tries: int) -> float:
    return float(min(FIRST_PAUSE * 2 ** min(tries - 1, MOST_DOUBLINGS), LONGEST_PAUSE))
