"""Show a run in a notebook: the schema, the notes and a progress bar."""

import html
import sys
import threading
import time
from typing import Any

from tabwright.core.schema import Schema
from tabwright.runs.runtime import Reporter, described

REDRAWN_AFTER = 0.5
"""The least time between two drawings of the progress bar, in seconds."""


def reporter_here() -> Reporter:
    """Return a reporter that shows the run in a notebook, or anywhere else one that keeps quiet."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return NotebookReporter() if hasattr(shell, "kernel") else Reporter()


class NotebookReporter(Reporter):
    """Shows a run in one output of a notebook, which it draws again as the run goes on."""

    def __init__(self) -> None:
        from IPython.display import HTML, display

        self._html, self._lines, self._bar, self._drawn, self._lock = HTML, list[str](), "", 0.0, threading.Lock()
        self._output: Any = display(HTML(""), display_id=True)

    def note(self, message: str) -> None:
        self._lines.append(message)
        self._draw()

    def schema_fixed(self, schema: Schema) -> None:
        self._lines += described(schema)
        self._draw()

    def started(self, activity: str, documents: int) -> None:
        self._activity, self._done, self._total, self._drawn = activity, 0, documents, 0
        self.advanced(0)

    def advanced(self, documents: int = 1) -> None:
        with self._lock:
            self._done += documents
            bar = f'<progress value="{self._done}" max="{self._total}"></progress>'
            self._bar = f"{self._activity} {bar} {self._done:,} of {self._total:,}"
            if self._done >= self._total or time.monotonic() > self._drawn + REDRAWN_AFTER:
                self._draw()

    def _draw(self) -> None:
        self._drawn = time.monotonic()
        self._output.update(self._html("<br>".join([*map(html.escape, self._lines), self._bar])))
