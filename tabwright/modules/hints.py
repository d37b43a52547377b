"""What the memory recalls for the document in hand, in the form that the prompts take."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import islice

import dspy

from tabwright.core.extraction import Fault, Pattern
from tabwright.core.schema import Schema
from tabwright.memory.recall import Recall
from tabwright.modules.lessons import Lesson

LONGEST_EXAMPLE = 6000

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


def has_examples() -> bool:
    hints = _current.get()
    return bool(hints and hints.lessons())


def patterns(fault: Fault, field: str) -> list[Pattern]:
    hints = _current.get()
    return hints.recall.patterns(fault, field) if hints else []
