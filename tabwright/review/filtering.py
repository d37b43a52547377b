"""Turn what a person types into the filter, and the column that they sort by, into SQL."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tabwright.core.errors import UsageError
from tabwright.core.schema import NUMERIC

PAGE = 50
IS_EMPTY = "is:empty"
ANY_KIND = "any"
"""The kind of a list's values, which are texts from columns of all kinds."""
PADDED_DIGITS = 20
"""Numbers within a text are compared by value up to so many digits."""
_TERM = re.compile(r"(?P<operator>[<>]=?)\s*(?P<bound>-?\d\S*|$)|\S+")


@dataclass(frozen=True)
class View:
    """Which rows of a table or list the page asks for, and in which order."""

    page: int = 0
    sort: str | None = None
    descending: bool = False
    search: str = ""
    within: str | None = None
    """The one column of a table that is searched."""
    document: str | None = None

    @property
    def limit(self) -> str:
        """The SQL that cuts the rows to this page."""
        return f"LIMIT {PAGE} OFFSET {self.page * PAGE:d}"


class Searched(NamedTuple):
    """A column that a filter looks at."""

    sql: str
    kind: str = "text"
    holds_values: bool = True
    """Whether it can be empty, or be compared with a bound. A document's name cannot."""


def conditions_of(search: str, columns: Sequence[Searched]) -> tuple[list[str], dict[str, str]]:
    """Return a condition for each term of a filter, and their parameters. Any of the columns may meet a term.

    A term is a word, which is found whatever its case and accents, a bound such as `>1000`, or `is:empty`.
    """
    conditions, parameters = [], {}
    for number, term in enumerate(_TERM.finditer(search)):
        name, of_values = f"term{number}", [column for column in columns if column.holds_values]
        if term[0].lower() == IS_EMPTY:
            tests = [f"{column.sql} IS NULL" for column in of_values]
        elif not term["operator"]:
            tests = [f"contains({_plain(_shown(column))}, {_plain(f'${name}')})" for column in columns]
            parameters[name] = term[0]
        elif term["bound"]:
            tests = _comparisons(of_values, term["operator"], term["bound"], name)
            parameters |= {name: term["bound"]} if tests else {}
        else:
            continue  # Its bound is yet to be typed.
        conditions.append(f"({' OR '.join(tests) or 'false'})")
    return conditions, parameters


def order_of(column: Searched, descending: bool) -> str:
    """Return the term of an ORDER BY. Texts sort as in a dictionary, and the numbers in them by value."""
    key = column.sql
    if column.kind in ("text", ANY_KIND):
        padded = rf"regexp_replace({key}, '(\d+)', '{'0' * PADDED_DIGITS}\1', 'g')"
        key = rf"regexp_replace({padded}, '0*(\d{{{PADDED_DIGITS}}})', '\1', 'g') COLLATE en"
    return f"{key} {'DESC' if descending else 'ASC'}"


def _comparisons(columns: Sequence[Searched], operator: str, bound: str, parameter: str) -> list[str]:
    """Return the tests of the columns that can hold a number or a day like the bound."""
    if re.fullmatch(r"-?\d+(\.\d*)?", bound):
        cast, kinds = "DOUBLE", (*NUMERIC, ANY_KIND)
    elif re.fullmatch(r"\d{4}-[\d-]*", bound):
        cast, kinds = "DATE", ("date", "datetime", ANY_KIND)
    else:
        raise UsageError(f"Write a bound as the tables do, such as {operator}1250.5 or {operator}2026-03-01.")
    compared = (column.sql for column in columns if column.kind in kinds)
    return [f"TRY_CAST({sql} AS {cast}) {operator} TRY_CAST(${parameter} AS {cast})" for sql in compared]


def _shown(column: Searched) -> str:
    """Return SQL for the column's text as the page prints it."""
    text = f"{column.sql}::VARCHAR"
    forms = {"money": rf"regexp_replace({text}, '(\.\d\d\d*?)0*$', '\1')", "datetime": f"replace({text}, ' ', 'T')"}
    return forms.get(column.kind, text)


def _plain(text: str) -> str:
    return f"lower(strip_accents({text}))"
