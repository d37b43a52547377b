"""A typed answer, and the check that a program's result is one."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, get_args

from tabwright.core.errors import DocumentError

if TYPE_CHECKING:
    import pandas
    import pyarrow

AnswerType = Literal["boolean", "category", "number", "list[category]", "list[number]", "table"]
ANSWER_TYPES: tuple[AnswerType, ...] = get_args(AnswerType)
Engine = Literal["sql", "pandas"]
Rows = list[list[Any]]
NO_ROW = "no row fits the question, or its value is missing"
MOST_CELLS = 1000
"""An answer lists up to so many source cells, and so many withheld values."""
KEPT_DIGITS = 14
"""The further digits of a long sum are noise."""
SHOWN_CHARACTERS = 60
_TRUTH = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}


class RawResult(NamedTuple):
    """The result of a program, before it is typed."""

    header: list[str]
    rows: Rows


@dataclass(frozen=True)
class Answer:
    """The answer to a question, with its code and sources. `answer` is None, with a `reason`, if there is none."""

    answer: Any
    type: str | None = None
    code: str | None = None
    sources: list[dict[str, Any]] = field(default_factory=list)
    reason: str | None = None
    labels: list[Any] | None = None
    """The group of each number, where there is a number per group."""
    notes: list[str] = field(default_factory=list)
    summary: str | None = None
    """What was computed, and on how many rows."""
    question: str | None = None
    """How the question was understood, if it was a follow-up or in another language."""
    columns: list[str] | None = None
    """The names of a table's columns, or of the groups and their numbers."""
    withheld: list[dict[str, Any]] = field(default_factory=list)
    """The values of the columns read that extraction withheld, and that the answer therefore lacks."""
    _scope: tuple[str, str, str] | None = field(default=None, repr=False, compare=False)
    """The engine, the tables and the question under which the memory would keep it."""

    def to_arrow(self) -> "pyarrow.Table":
        """Return a table as it is, and any other answer as one row for each value, with its `label` if it has one."""
        import pyarrow

        if self.type == "table" and self.answer is not None:
            return pyarrow.table({name: [row[name] for row in self.answer] for name in self.columns or ()})
        values = self.answer if isinstance(self.answer, list) else [self.answer]
        return pyarrow.table(({"label": self.labels} if self.labels else {}) | {"answer": values})

    def to_pandas(self) -> "pandas.DataFrame":
        """Return the rows of `to_arrow` as a pandas frame."""
        frame: pandas.DataFrame = self.to_arrow().to_pandas()
        return frame

    def to_dict(self) -> dict[str, Any]:
        """Return what `tabwright ask --json` prints."""
        always = ("answer", "type", "code", "sources")
        return {name: value for name, value in vars(self).items() if (value or name in always) and name != "_scope"}


class Solved(NamedTuple):
    """A question, with the code for each engine that gave its right answer."""

    question: str
    code: dict[str, str]


class CodeError(DocumentError):
    """Generated code was refused, failed, or gave what is no answer."""


def typed(result: RawResult, wanted: AnswerType | None, several: bool = False) -> Answer:
    """Make a result an answer of the wanted type, or refuse it.

    With `several`, a question for one value may get a list.
    """
    header, rows = result
    is_row_of_items = len(header) > 1 and (wanted or "").startswith("list") and len(rows) == 1
    if is_row_of_items and (wanted == "list[category]" or all(map(_is_number, rows[0]))):
        header, rows = header[:1], [[item] for item in rows[0]]
    elif len(rows) == len(header) == 1 and isinstance(rows[0][0], list):
        rows, several = [[item] for item in rows[0][0]], True
    if len(header) > 1:
        if wanted not in (None, "table", "list[number]"):
            raise CodeError(f"the result has {len(header)} columns, and must have one")
        return _table(result)
    values = [row[0] for row in rows if row[0] is not None]
    is_list = len(values) != 1 if wanted in (None, "table") else wanted.startswith("list")
    if wanted == "boolean":
        values = [_boolean(value) for value in values]
    if not is_list:
        values = list({repr(value): value for value in values}.values())
        if len(values) != 1 and (not values or not several or wanted == "boolean"):
            raise CodeError("the result has several values, and must have one" if values else NO_ROW)
    if wanted in ("number", "list[number]"):
        _check_numbers(values)
    kind = type_of([[value] for value in values * (1 + is_list)])
    values = [_plain(value) for value in values]
    return Answer(
        values if is_list or len(values) > 1 else values[0], kind if values or wanted != "list[category]" else wanted
    )


def _check_numbers(values: list[Any]) -> None:
    """Refuse values that state no number. A text with a digit may be the one asked for, as `16th` or `INV-7` is."""
    for value in values:
        if isinstance(value, bool):
            raise CodeError("the result must be a number, and is true or false")
        if not any(character.isdigit() for character in str(value)):
            raise CodeError(f"the result must be a number, and is the text {value!r:.{SHOWN_CHARACTERS}}")


def _table(result: RawResult) -> Answer:
    """Make a result of several columns an answer: numbers with labels if it has that form, and else a table."""
    header = [name + "_" * result.header[:at].count(name) for at, name in enumerate(result.header)]
    rows = [[_plain(value) for value in row] for row in result.rows]
    if len(header) == 2 and len(rows) > 1 and all(row[1] is None or _is_number(row[1]) for row in rows):
        return Answer([row[1] for row in rows], "list[number]", labels=[row[0] for row in rows], columns=header)
    return Answer([dict(zip(header, row, strict=True)) for row in rows], "table", columns=header)


def type_of(rows: Rows) -> AnswerType:
    """Tell the type of an answer from its values alone."""
    values = [value for row in rows for value in row if value is not None]
    are_numbers = all(map(_is_number, values))
    if len(values) == 1 and not isinstance(values[0], list):
        return "number" if are_numbers else "boolean" if isinstance(values[0], bool) else "category"
    return "list[number]" if are_numbers else "list[category]"


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _boolean(value: Any) -> bool:
    if str(value).lower() not in _TRUTH:
        raise CodeError(f"the result must be true or false, and is {value!r:.{SHOWN_CHARACTERS}}")
    return _TRUTH[str(value).lower()]


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return ", ".join(map(str, value))
    return float(f"{value:.{KEPT_DIGITS}g}") if isinstance(value, float) else value
