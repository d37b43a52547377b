"""What every way of answering shares: the question's setting, one run of code, and a vote among runs."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field

from tabwright.core.answer import Answer, AnswerType, CodeError, Engine, Solved, type_of, typed
from tabwright.core.catalog import Catalog
from tabwright.core.conventions import Conventions
from tabwright.questions.linking import Embed
from tabwright.sandbox.reading import reads
from tabwright.sandbox.running import run

DEBUG_ROUNDS = 3
SAMPLING = 0.8


@dataclass(frozen=True)
class QueryContext:
    catalog: Catalog
    engine: Engine = "sql"
    seconds: float = 120
    votes: int = 1
    conventions: Conventions = field(default_factory=Conventions)
    embed: Embed | None = None
    solved: Sequence[Solved] = ()
    model: Callable[[], AbstractContextManager[None]] = nullcontext
    """Entered around each call, so that a question which needs no model loads none."""

    def attempt(self, code: str, wanted: AnswerType | None) -> Answer:
        try:
            used = reads(code, self.engine, self.catalog)
            rows = run(code, self.engine, self.catalog, used, self.seconds)
            wanted = wanted or type_of(rows)
            value, labels = typed(rows, wanted)
        except CodeError as error:
            return Answer(None, wanted, code, reason=str(error))
        return Answer(value, wanted, code, labels=labels)


def elected(answers: Sequence[Answer]) -> Answer:
    """The first of those with the commonest result."""
    given = [answer for answer in answers if answer.answer is not None]
    if not given:
        return answers[0]
    counts = Counter(map(_result, given))
    winner = max(given, key=lambda answer: counts[_result(answer)])
    if counts[_result(winner)] < len(answers):
        winner.notes.append(f"{counts[_result(winner)]} of {len(answers)} votes gave this answer")
    return winner


def _result(answer: Answer) -> str:
    values = answer.answer if isinstance(answer.answer, list) else [answer.answer]
    return json.dumps(sorted(f"{value:.9g}" if isinstance(value, float) else str(value) for value in values))
