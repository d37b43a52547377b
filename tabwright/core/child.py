"""The two ends of the pipes between the command and a child process. Each message is one line of JSON.

A child ends when its input closes. That happens however the parent ends, even by `kill -9`.
"""

import json
import os
import queue
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import IO, Any

JsonMessage = dict[str, Any]


def module_command(module: str) -> list[str]:
    """Return the command that runs a module in this Python, without the working folder on its import path."""
    return [sys.executable, "-P", "-m", module]


def write_message(stream: IO[str], message: JsonMessage) -> None:
    print(json.dumps(message), file=stream, flush=True)


class Child:
    """A child process, as its parent sees it. The constructor starts it and does not wait for it.

    Its standard error is discarded, unless `keeps_errors` asks for the last line of it in `last_error`.
    """

    def __init__(
        self, command: list[str], environment: Mapping[str, str] | None = None, keeps_errors: bool = False
    ) -> None:
        self.last_error = "it ended without a message, perhaps for lack of memory"
        self._log = tempfile.TemporaryFile("w+", errors="replace") if keeps_errors else None  # noqa: SIM115
        pipe, errors = subprocess.PIPE, self._log or subprocess.DEVNULL
        self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=errors, env=environment, text=True)
        self._lines: queue.Queue[str | None] = queue.Queue()
        self._writing = threading.Lock()
        threading.Thread(target=self._listen, daemon=True).start()

    @property
    def status(self) -> int | None:
        """The exit status, or None while the child runs."""
        return self._process.poll()

    def send(self, message: JsonMessage) -> None:
        """Send a message, from any thread. It is dropped if the child has ended, which `receive` shows."""
        assert self._process.stdin
        with self._writing, suppress(OSError, ValueError):
            write_message(self._process.stdin, message)

    def receive(self, seconds: float | None = None) -> JsonMessage | None:
        """Return the next message, or None once the child has ended. Raise TimeoutError after `seconds` of silence."""
        try:
            line = self._lines.get(timeout=seconds)
        except queue.Empty:
            raise TimeoutError from None
        if line is None:
            self._lines.put(None)  # So that a later call does not wait either.
            return None
        return dict(json.loads(line))

    def messages(self) -> Iterator[JsonMessage]:
        """Yield the child's messages until it has ended."""
        return iter(self.receive, None)

    def stop(self) -> None:
        """Close the child's input, and wait while it cleans up and ends."""
        assert self._process.stdin
        with suppress(OSError):
            self._process.stdin.close()
        self._process.wait()

    def close(self) -> None:
        """Kill the child, whatever it is doing."""
        self._process.kill()
        self.stop()

    def _listen(self) -> None:
        assert self._process.stdout
        with self._process.stdout as lines:
            for line in lines:
                if line.endswith("\n"):  # A child that dies can leave half a line.
                    self._lines.put(line)
        self._process.wait()
        if self._log:
            with self._log as log:
                log.seek(0)
                self.last_error = (log.read().strip().splitlines() or [self.last_error])[-1]
        self._lines.put(None)


class Parent:
    """The parent process, as a child sees it. When the parent's pipe closes, the child calls `clean_up` and ends.

    What libraries print goes to standard error from here on, and Ctrl-C is left for the parent to handle.
    """

    def __init__(self, clean_up: Callable[[], None] = lambda: None) -> None:
        self.requests: queue.Queue[JsonMessage] = queue.Queue()
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        self.replies = os.fdopen(os.dup(1), "w")
        os.dup2(2, 1)
        threading.Thread(target=self._listen, args=(clean_up,), daemon=True).start()

    def send(self, **message: Any) -> None:
        write_message(self.replies, message)

    def _listen(self, clean_up: Callable[[], None]) -> None:
        try:
            for line in sys.stdin:
                self.requests.put(json.loads(line))
            clean_up()
        finally:
            os._exit(0)
