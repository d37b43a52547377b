"""What the memory recalls for the document in hand, in the form that the prompts take."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from itertools import islice

import dspy

from tabwright.core.extraction import Fault, Pattern, Row
from tabwright.core.schema import Schema
from tabwright.memory.recall import Recall
from tabwright.modules.lessons import Lesson

LONGEST_EXAMPLE = 6000
CASES = (str.upper, str.lower, str.capitalize, str.title)

_current: ContextVar["_Hints | None"] = ContextVar("hints", default=None)


class _Hints:
    def __init__(self, recall: Recall, schema: Schema, text: str) -> None:
        self.recall, self._schema, self._text = recall, schema, text
        self._lessons: list[Lesson] | None = None

    def lessons(self) -> list[Lesson]:
        if self._lessons is None:
            found = self.recall.examples(self._schema, self._text)
            self._lessons = [Lesson(self._schema.root, *pair) for pair in found if len(pair[0]) <= LONGEST_EXAMPLE]
        return self._lessons


@contextmanager
def recalling(recall: Recall | None, schema: Schema, text: str) -> Iterator[None]:
    """Held in the context, like DSPy's model, because optimizers copy the modules and cannot copy a memory."""
    token = _current.set(_Hints(recall, schema, text) if recall else None)
    try:
        yield
    finally:
        _current.reset(token)


def demos(predictor: dspy.Predict, taught: Callable[[Lesson], dspy.Example | None]) -> list[dspy.Example]:
    """The predictor's own demonstrations, then the recalled ones, with the most similar last."""
    hints = _current.get()
    recalled = list(islice(filter(None, map(taught, hints.lessons())), hints.recall.top_k)) if hints else []
    return [*predictor.demos, *reversed(recalled)]


def adopt_letter_case(root: Row) -> None:
    """Where the labels of a column keep to one letter case whatever their documents have, so do its cells."""
    hints = _current.get()
    for row in root.walk() if hints and hints.lessons() else ():
        for column in row.table.columns:
            if hints and column.kind == "text" and not column.judged and (cell := row.cells.get(column.name)):
                pairs = [pair for lesson in hints.lessons() for pair in lesson.spellings(row.table, column)]
                pairs = [(written, label) for written, label in pairs if written.lower() == label.lower()]
                fitting = [case for case in CASES if all(case(written) == label for written, label in pairs)]
                if len(fitting) == 1 and sum(written != label for written, label in pairs) > 1:
                    row.add(replace(cell, value=fitting[0](cell.value)))


def lessons() -> list[Lesson]:
    hints = _current.get()
    return hints.lessons() if hints else []


def patterns(fault: Fault, field: str) -> list[Pattern]:
    hints = _current.get()
    return hints.recall.patterns(fault, field) if hints else []
