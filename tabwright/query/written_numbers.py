"""Find the numbers that a program writes, each with the column that it is compared with."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, timedelta
from decimal import Decimal
from typing import NamedTuple

from sqlglot import exp

from tabwright.core.catalog import Catalog, Profile

_DIGITS = re.compile(r"\d+(?:\.\d+)?")
_ONE_NUMBER = re.compile(r"[%\s]*(-?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,2})?)[%\s]*")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_TWO_YEARS = re.compile(r"\b(?P<century>\d\d)\d\d[-–/](?P<second>\d\d)\b")
# Among whole numbers `x > 49` is `x >= 50`, so a bound also stands for the number one step away.
_SQL_STEPS: dict[type, int] = {exp.GT: 1, exp.LTE: 1, exp.LT: -1, exp.GTE: -1}
_PYTHON_STEPS = {ast.Gt: 1, ast.LtE: 1, ast.Lt: -1, ast.GtE: -1}


class WrittenNumber(NamedTuple):
    """One constant of a program, or the digits in a column's name."""

    values: set[Decimal]
    """All that it may stand for: a date stands for its year, its month and its day."""
    column: Profile | None = None
    bound: Decimal | None = None
    """The number itself, if values must lie above or below it."""
    is_label: bool = False
    """Whether the constant is a text with digits that is neither a number nor a date, such as `18-30`."""


def numbers_in_sql(query: exp.Query, catalog: Catalog) -> Iterator[WrittenNumber]:
    """Yield the numbers in a query's constants and in the names of its columns."""
    for column in query.find_all(exp.Column):
        yield WrittenNumber(_digits_in(column.name))
    for literal in query.find_all(exp.Literal):
        operand: exp.Expr = literal
        while isinstance(operand.parent, exp.Neg | exp.Paren | exp.Cast):
            operand = operand.parent
        other_side, step = _compared_with(operand)
        compared = other_side.find(exp.Column) if other_side else None
        profile = _profile(compared.name, catalog) if compared else None
        is_negative = isinstance(literal.parent, exp.Neg | exp.Sub)
        yield _written(literal.name, profile, step, is_negative)


def numbers_in_python(code: str, catalog: Catalog) -> Iterator[WrittenNumber]:
    """Yield the numbers in the constants of valid Python code."""
    for parent in ast.walk(ast.parse(code)):
        for node in ast.iter_child_nodes(parent):
            constant = node.operand if isinstance(node, ast.UnaryOp) else node
            if not isinstance(constant, ast.Constant) or type(constant.value) not in (int, float, str):
                continue
            profile, step = None, 0
            if isinstance(parent, ast.Compare) and node is parent.comparators[0]:
                texts = (str(part.value) for part in ast.walk(parent.left) if isinstance(part, ast.Constant))
                profile = next(filter(None, (_profile(text, catalog) for text in texts)), None)
                step = _PYTHON_STEPS.get(type(parent.ops[0]), 0)
            yield _written(str(constant.value), profile, step, is_negative=constant is not node)


def _compared_with(operand: exp.Expr) -> tuple[exp.Expr | None, int]:
    """Return the other side of the operand's comparison, and the step to the next value if the operand is a bound."""
    test = operand.parent
    if not isinstance(test, exp.Predicate):
        return None, 0
    if isinstance(test, exp.Between):
        return test.this, {"low": -1, "high": 1}.get(operand.arg_key or "", 0)
    step = _SQL_STEPS.get(type(test), 0)
    return (test.expression, -step) if test.this is operand else (test.this, step)


def _written(text: str, column: Profile | None, step: int, is_negative: bool) -> WrittenNumber:
    if match := _ONE_NUMBER.fullmatch(text):
        number = Decimal(match[1])
        values = {number, -number} if is_negative or number < 0 else {number}
        has_fractions = column is not None and column.kind == "number" and not column.whole
        if number == int(number) and not has_fractions:
            values |= {value + step for value in values}
        return WrittenNumber(values, column, number if step else None)
    values = _digits_in(text)
    if match := _DATE.match(text):
        with suppress(ValueError, OverflowError):
            values |= _digits_in(str(date.fromisoformat(match[0]) + timedelta(days=step)))
        return WrittenNumber(values)
    if match := _TWO_YEARS.search(text):
        values.add(Decimal(match["century"] + match["second"]))
    if values:
        values.add(Decimal(re.sub(r"\D", "", text)))  # The digits of `1,200` are one number.
    return WrittenNumber(values, is_label=bool(values))


def _digits_in(text: str) -> set[Decimal]:
    return set(map(Decimal, _DIGITS.findall(text)))


def _profile(name: str, catalog: Catalog) -> Profile | None:
    return next(filter(None, (table.column(name) for table in catalog.values())), None)
