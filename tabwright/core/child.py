"""The child's end of a pair of pipes: JSON lines in, JSON lines out."""

import json
import os
import queue
import signal
import sys
import threading
from typing import Any, TextIO


def reply_stream() -> TextIO:
    """Standard output, kept from the libraries that print to it. Ctrl-C is for the parent to handle."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    return replies


def incoming() -> "queue.Queue[dict[str, Any]]":
    """The process ends when its input closes, however the parent ends."""
    requests: queue.Queue[dict[str, Any]] = queue.Queue()

    def listen() -> None:
        try:
            for line in sys.stdin:
                requests.put(json.loads(line))
        finally:
            os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    return requests
