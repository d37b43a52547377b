"""A typed answer, and the check that a program's result is one."""

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, get_args

from tabwright.core.errors import DocumentError

if TYPE_CHECKING:
    import pandas
    import pyarrow

AnswerType = Literal["boolean", "category", "number", "list[category]", "list[number]"]
ANSWER_TYPES: tuple[AnswerType, ...] = get_args(AnswerType)
Engine = Literal["sql", "pandas"]
Rows = list[list[Any]]


@dataclass(frozen=True)
class Answer:
    """`answer` is None, with a `reason`, where the tables give none."""

    answer: Any
    type: str | None = None
    code: str | None = None
    sources: list[dict[str, Any]] = field(default_factory=list)
    reason: str | None = None
    labels: list[Any] | None = None
    """For a number per group, the group of each."""
    notes: list[str] = field(default_factory=list)

    def to_arrow(self) -> "pyarrow.Table":
        """One row for each value, with its `label` if it has one."""
        import pyarrow

        values = self.answer if isinstance(self.answer, list) else [self.answer]
        return pyarrow.table(({"label": self.labels} if self.labels else {}) | {"answer": values})

    def to_pandas(self) -> "pandas.DataFrame":
        frame: pandas.DataFrame = self.to_arrow().to_pandas()
        return frame

    def to_dict(self) -> dict[str, Any]:
        """What `tabwright ask --json` prints."""
        always = ("answer", "type", "code", "sources")
        return {name: value for name, value in vars(self).items() if value or name in always}


class Solved(NamedTuple):
    """A question, and by engine the code that gave its labelled answer."""

    question: str
    code: dict[str, str]


class CodeError(DocumentError):
    """Generated code was refused, failed, or gave what is no answer."""


class Typed(NamedTuple):
    value: Any
    labels: list[Any] | None = None


def typed(rows: Rows, wanted: AnswerType) -> Typed:
    width = max(map(len, rows), default=1)
    if wanted.startswith("list"):
        item = _number if wanted == "list[number]" else _category
        if width == 2 and wanted == "list[number]":
            return Typed([None if row[1] is None else item(row[1]) for row in rows], [row[0] for row in rows])
        if len(rows) == 1 and (width > 1 or isinstance(rows[0][0], list)):
            return typed([[value] for value in (rows[0] if width > 1 else rows[0][0])], wanted)
    if width != 1:
        raise CodeError(f"the result has {width} columns, and must have one")
    values = [row[0] for row in rows if row[0] is not None]
    if wanted.startswith("list"):
        return Typed([item(value) for value in values])
    if not values:
        raise CodeError("no row fits the question, or its value is missing")
    if any(value != values[0] for value in values):
        raise CodeError(f"the result has {len(values)} values, and must have one")
    return Typed({"boolean": _boolean, "number": _number, "category": _category}[wanted](values[0]))


def type_of(rows: Rows) -> AnswerType:
    """Where nothing said which was wanted."""
    values = [value for row in rows for value in row if value is not None]
    are_numbers = all(isinstance(value, int | float) and not isinstance(value, bool) for value in values)
    if len(values) == 1 and not isinstance(values[0], list):
        return "number" if are_numbers else "boolean" if isinstance(values[0], bool) else "category"
    return "list[number]" if are_numbers else "list[category]"


def _boolean(value: Any) -> bool:
    if not isinstance(value, bool):
        raise CodeError(f"the result must be true or false, and is {value!r:.60}")
    return value


def _number(value: Any) -> int | float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not math.isfinite(value):
        raise CodeError(f"the result must be a number, and is {value!r:.60}")
    if value == int(value) and (isinstance(value, int) or abs(value) < 2**53):
        return int(value)
    return float(f"{value:.14g}")  # The last digits of a long sum of floats are noise.


def _category(value: Any) -> Any:
    if isinstance(value, list):
        return ", ".join(map(str, value))
    return _number(value) if isinstance(value, float) else value
