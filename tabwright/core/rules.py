"""Rules across fields, such as `total = sum(lines.amount)`. They are parsed and worked out here, never run as code."""

import ast
import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import lru_cache
from typing import Any

MAX_LENGTH = 500
CENT = Decimal("0.01")
_ARITHMETIC = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv}
_COMPARISONS: dict[type, Callable[[Any, Any], bool]] = {
    ast.Eq: lambda left, right: abs(left - right) <= CENT if isinstance(left, Decimal) else left == right,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_OVER_ROWS: dict[str, Callable[[Any], Any]] = {"sum": sum, "min": min, "max": max, "count": len}


@dataclass(frozen=True)
class Rule:
    """A parsed rule, with the names of the values that it reads."""

    text: str
    fields: tuple[str, ...]
    """The fields of the row itself, in the order in which the rule names them."""
    columns: tuple[str, ...]
    """The columns of the tables below the row, each as `table.column`."""
    _test: Callable[[Mapping[str, Any]], bool]

    def holds(self, values: Mapping[str, Any]) -> bool | None:
        """Whether the values keep the rule, or None where one is missing. Each of `columns` has a list of values."""
        if any(values.get(name) is None for name in self.fields):
            return None
        if any(not values.get(name) or None in values[name] for name in self.columns):
            return None
        try:
            return self._test(values)
        except (ArithmeticError, TypeError):
            return None


@lru_cache(maxsize=1024)
def parse_rule(text: str) -> Rule:
    """Parse a rule, or raise ValueError with the cause."""
    quoted = re.findall(r"`([^`]*)`", text)
    plain = re.sub(r"(?<![<>!=])=(?!=)", "==", re.sub(r"`([^`]*)`", lambda m: f"_{quoted.index(m.group(1))}", text))
    stood_for: dict[str, str] = {f"_{at}": quoted_name for at, quoted_name in enumerate(quoted)}
    fields: list[str] = []
    columns: list[str] = []

    def name(node: ast.expr) -> str:
        if isinstance(node, ast.Attribute):
            return f"{name(node.value)}.{name(ast.Name(node.attr))}"
        if not isinstance(node, ast.Name):
            raise ValueError("it may hold only fields, numbers, + - * /, sum, min, max and count")
        return stood_for.get(node.id, node.id)

    def built(node: ast.expr) -> Callable[[Mapping[str, Any]], Any]:
        match node:
            case ast.Constant(value=int() | float() as number):
                return lambda values: _exact(number)
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                inner = built(operand)
                return lambda values: -inner(values)
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _ARITHMETIC:
                first, second = built(left), built(right)
                return lambda values: _ARITHMETIC[type(op)](first(values), second(values))
            case ast.Call(func=ast.Name(id=function), args=[argument], keywords=[]) if function in _OVER_ROWS:
                columns.append(column := name(argument))
                return lambda values: _exact(_OVER_ROWS[function]([_exact(value) for value in values[column]]))
        fields.append(field := name(node))
        return lambda values: _exact(values[field])

    try:
        tree = ast.parse(plain.strip(), mode="eval").body if len(text) <= MAX_LENGTH else None
    except (SyntaxError, RecursionError):
        tree = None
    if not isinstance(tree, ast.Compare) or any(type(op) not in _COMPARISONS for op in tree.ops):
        raise ValueError("it must be a comparison such as total = net + tax")
    sides, tests = [built(side) for side in (tree.left, *tree.comparators)], [_COMPARISONS[type(op)] for op in tree.ops]

    def test(values: Mapping[str, Any]) -> bool:
        return all(check(sides[at](values), sides[at + 1](values)) for at, check in enumerate(tests))

    return Rule(text, tuple(dict.fromkeys(fields)), tuple(dict.fromkeys(columns)), test)


def _exact(value: Any) -> Any:
    return value if isinstance(value, str | date | bool) else Decimal(str(value))
