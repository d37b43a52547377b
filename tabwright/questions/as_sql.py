"""Write a query as DuckDB SQL."""

import re
from dataclasses import replace
from datetime import date
from functools import cache

from tabwright.core.catalog import Catalog, Link
from tabwright.core.duck import literal, quoted, scratch
from tabwright.questions.query import Combined, Condition, Measure, Program, Query, Term, children, joins_of

_PARTS = {
    "": "{}",
    "year": "year({})",
    "month": "monthname({})",
    "weekday": "dayname({})",
    "day": "day({})",
    "date": "CAST({} AS DATE)",
    "hour": "hour({})",
    "length": "length({})",
    "words": r"len(regexp_extract_all({}, '\S+'))",
    "size": "len({})",
    "item": "item",
}
_TEXT_TESTS = {"contains": "contains", "starts": "starts_with", "ends": "ends_with"}


def as_sql(program: Program, catalog: Catalog) -> str:
    if isinstance(program, Query):
        return _Select(program, catalog).text()
    return f"SELECT {_value(program, catalog)}"


def name(text: str) -> str:
    return text if re.fullmatch(r"[A-Za-z_]\w*", text, re.ASCII) and text.lower() not in _reserved() else quoted(text)


@cache
def _reserved() -> set[str]:
    with scratch() as connection:
        query = "SELECT keyword_name FROM duckdb_keywords() WHERE keyword_category != 'unreserved'"
        return {word for (word,) in connection.execute(query).fetchall()}


def _value(value: object, catalog: Catalog) -> str:
    if isinstance(value, Query):
        return f"({_Select(value, catalog).text()})"
    if isinstance(value, Combined):
        left, right = _value(value.left, catalog), _value(value.right, catalog)
        form = {"-": "abs({} - {})", "/": "{} / {}", "%": "100 * {} / {}"}.get(value.operator)
        return form.format(left, right) if form else f"{left} {value.operator} {right}"
    if isinstance(value, date):
        return f"DATE '{value}'"
    return literal(value) if isinstance(value, str) else str(value).lower()


class _Select:
    def __init__(self, query: Query, catalog: Catalog) -> None:
        self.query, self.catalog = query, catalog
        self.joins, self.children = joins_of(query, catalog), children(query.table, catalog)

    def text(self) -> str:
        query = self.query
        if query.then:
            inner = _Select(replace(query, then=""), self.catalog).text()
            return f"SELECT {query.then}(v) FROM ({inner}) AS t(v)"
        selected = f"{self.term(query.group)}, " if query.labelled and query.group else ""
        parts = [f"SELECT {'DISTINCT ' * query.distinct}{selected}{self.measure(query.select)}"]
        parts.append(f"FROM {name(query.table)}")
        parts += [f"LEFT JOIN {name(link.parent)} ON {_on(child, link)}" for child, link in self.joins]
        parts += [
            f"CROSS JOIN unnest({self.term(replace(term, part=''))}) AS items(item)"
            for term in query.terms
            if term.part == "item"
        ]
        tests = [self.condition(condition) for condition in query.where]
        tests += [f"{self.term(term)} IS NOT NULL" for term in needed(query) if term.profile.missing or self.joins]
        parts += [f"WHERE {' AND '.join(tests)}"] if tests else []
        parts += [f"GROUP BY {self.term(query.group)}"] if query.group else []
        if query.having:
            parts.append(f"HAVING {self.measure(query.having[0])} {query.having[1]} {query.having[2]}")
        keys = [f"{self.measure(query.order)} {'DESC' if query.descending else 'ASC'}"] if query.order else []
        keys += [self.term(query.group)] if query.group else ["ALL"] * (query.distinct and not query.order)
        parts += [f"ORDER BY {', '.join(keys)}"] if keys else []
        parts += [f"LIMIT {query.limit}"] if query.limit else []
        parts += [f"OFFSET {query.offset}"] if query.offset else []
        return " ".join(parts)

    def term(self, term: Term) -> str:
        qualified = self.joins or term.table != self.query.table
        column = f"{name(term.table)}.{name(term.column)}" if qualified else name(term.column)
        if term.part == "flag":
            return f"({column} = {_value(term.yes, self.catalog)})"
        return _PARTS[term.part].format(column)

    def measure(self, measure: Measure) -> str:
        if not measure.term:
            return "count(*)"
        term = self.term(measure.term)
        if measure.other:
            return f"{measure.function}({term}, {self.term(measure.other)})"
        if measure.function == "distinct":
            return f"count(DISTINCT {term})"
        as_number = f"{term}::INT" if measure.term.kind == "boolean" else term
        return f"{measure.function}({as_number})" if measure.function else term

    def condition(self, condition: Condition) -> str:
        if condition.otherwise:
            return f"({self.condition(replace(condition, otherwise=None))} OR {self.condition(condition.otherwise)})"
        test, table = self.test(condition), condition.term.table
        if table in self.children:
            test = f"EXISTS (FROM {name(table)} WHERE {_on(table, self.children[table])} AND {test})"
        elif condition.negated and condition.operator in ("=", "missing"):
            return self.test(replace(condition, operator={"=": "!=", "missing": "present"}[condition.operator]))
        return f"NOT {test}" if condition.negated else test

    def test(self, condition: Condition) -> str:
        term, operator, value = self.term(condition.term), condition.operator, condition.value
        if isinstance(value, tuple):
            values = [_value(one, self.catalog) for one in value]
            return f"{term} IN ({', '.join(values)})" if operator == "in" else f"{term} BETWEEN {' AND '.join(values)}"
        if operator in ("missing", "present"):
            return f"{term} IS {'NULL' if operator == 'missing' else 'NOT NULL'}"
        if operator in _TEXT_TESTS:
            return f"{_TEXT_TESTS[operator]}(lower({term}), {literal(str(value).lower())})"
        written = self.term(value) if isinstance(value, Term) else _value(value, self.catalog)
        if condition.term.part == "flag" and (operator, value) == ("=", True):
            return term
        return f"list_contains({term}, {written})" if operator == "has" else f"{term} {operator} {written}"


def needed(query: Query) -> list[Term]:
    """A row that lacks one of these can be neither ranked nor listed."""
    own = [m.term for m in (query.order, query.select if query.distinct else None) if m and m.term]
    counted = query.order and query.order.function in ("distinct", "count")
    return list(dict.fromkeys([*([query.group] if query.group else []), *([] if counted else own)]))


def _on(child: str, link: Link) -> str:
    pairs = zip(link.own_columns, link.parent_columns, strict=True)
    return " AND ".join(f"{name(child)}.{name(own)} = {name(link.parent)}.{name(key)}" for own, key in pairs)
