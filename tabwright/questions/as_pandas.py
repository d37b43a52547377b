"""Write a query as pandas code that sets `answer`. It treats missing values as SQL does."""

from dataclasses import replace
from datetime import date

from tabwright.core.catalog import Catalog
from tabwright.questions.as_sql import needed
from tabwright.questions.query import ROWS, Combined, Condition, Measure, Program, Query, Term, children, joins_of

_PARTS = {
    "": "",
    "year": ".dt.year",
    "month": ".dt.month_name()",
    "weekday": ".dt.day_name()",
    "day": ".dt.day",
    "date": ".dt.normalize()",
    "hour": ".dt.hour",
    "length": ".str.len()",
    "words": ".str.split().str.len()",
    "size": ".map(len, na_action='ignore')",
    "item": "",
}
_FUNCTIONS = {
    "avg": "mean()",
    "sum": "sum(min_count=1)",
    "distinct": "nunique()",
    "stddev": "std()",
    "variance": "var()",
}
_TEXT_TESTS = {"contains": "contains({!r}, regex=False)", "starts": "startswith({!r})", "ends": "endswith({!r})"}


def as_pandas(program: Program, catalog: Catalog) -> str:
    writer = _Writer(catalog)
    answer = writer.result(program, one=False) if isinstance(program, Query) else writer.value(program)
    return "\n".join([*writer.lines, f"answer = {answer}"])


class _Writer:
    def __init__(self, catalog: Catalog) -> None:
        self.catalog, self.lines, self.kept = catalog, list[str](), 0

    def value(self, value: object) -> str:
        if isinstance(value, Query):
            result = self.result(value, one=True)
            self.kept += 1
            self.lines.append(f"value_{self.kept} = {result}")
            return f"value_{self.kept}"
        if isinstance(value, Combined):
            left, right = self.value(value.left), self.value(value.right)
            form = {"-": "abs({} - {})", "/": "{} / {}", "%": "100 * {} / {}"}.get(value.operator)
            if form:
                return form.format(left, right)
            compared = f"{left} {'==' if value.operator == '=' else value.operator} {right}"
            return f"None if pd.isna([{left}, {right}]).any() else {compared}" if _may_lack(value) else compared
        return f"pd.Timestamp('{value}')" if isinstance(value, date) else repr(value)

    def result(self, query: Query, one: bool) -> str:
        self._choose_rows(query)
        select, direction = self._measure(query.select, query), f"ascending={not query.descending}, kind='stable'"
        if query.group:
            ranked = self._measure(query.order or query.select if query.select.function or query.order else ROWS, query)
            if query.having:
                self.lines.append(f"groups = {self._measure(query.having[0], query)}")
                ranked = (
                    f"groups[groups {query.having[1].replace('=', '==', query.having[1] == '=')} {query.having[2]}]"
                )
            select = ranked + f".sort_values({direction})" * bool(query.order)
            select += ".reset_index()" if query.labelled else "" if query.select.function else ".index.to_series()"
        elif query.order:
            self.lines.append(f"rows = rows.loc[{self._measure(query.order, query)}.sort_values({direction}).index]")
        select += f".drop_duplicates(){'' if query.order else '.sort_values()'}" * query.distinct
        if query.limit:
            select += f".iloc[{query.offset or ''}:{query.offset + query.limit}]"
        if query.then:
            return f"{select}.{_FUNCTIONS.get(query.then, f'{query.then}()')}"
        return f"next(iter({select}), None)" if one and (query.group or not query.select.function) else select

    def _choose_rows(self, query: Query) -> None:
        inner = {c.value: self.value(c.value) for c in query.where if isinstance(c.value, Query)}
        self.lines.append(f"rows = {self._frame(query.table)}")
        for child, link in joins_of(query, self.catalog):
            own = [column if child == query.table else f"{child}.{column}" for column in link.own_columns]
            keys = [f"{link.parent}.{column}" for column in link.parent_columns]
            parent = f"{self._frame(link.parent)}.add_prefix({link.parent + '.'!r}).dropna(subset={keys!r})"
            self.lines.append(f"rows = rows.merge({parent}, how='left', left_on={own!r}, right_on={keys!r})")
        for condition in query.where:
            self.lines.append(f"rows = rows[{self._condition(condition, query, inner)}]")
        for term in (term for term in query.terms if term.part == "item"):
            self.lines.append(f"rows = rows.explode({_label(term, query.table)!r}, ignore_index=True)")
        for term in needed(query):
            self.lines.append(f"rows = rows.dropna(subset=[{_label(term, query.table)!r}])")

    def _frame(self, table: str) -> str:
        return "df" if len(self.catalog) == 1 else f"tables[{table!r}]"

    def _measure(self, measure: Measure, query: Query) -> str:
        group = _term(query.group, query.table) if query.group else None
        if not measure.term:
            return f"rows.groupby({group}).size().rename('value')" if group else "len(rows)"
        term = _term(measure.term, query.table)
        if measure.other:
            return f"{term}.corr({_term(measure.other, query.table)})"
        if not measure.function:
            return term
        function = _FUNCTIONS.get(measure.function, f"{measure.function}()")
        return f"{term}.groupby({group}).{function}.rename('value')" if group else f"{term}.{function}"

    def _condition(self, condition: Condition, query: Query, inner: dict[Query, str]) -> str:
        if condition.otherwise:
            either = (replace(condition, otherwise=None), condition.otherwise)
            return " | ".join(f"({self._condition(one, query, inner)})" for one in either)
        table = condition.term.table
        if link := children(query.table, self.catalog).get(table):
            frame = self._frame(table)
            fitting = f"{frame}.loc[{self._test(condition, table, frame, inner)}, {list(link.own_columns)!r}]"
            keys = f"pd.MultiIndex.from_frame(rows[{list(link.parent_columns)!r}])"
            return f"{'~' * condition.negated}{keys}.isin(pd.MultiIndex.from_frame({fitting}))"
        test = self._test(condition, query.table, "rows", inner)
        if not condition.negated:
            return test
        return f"~({test}) & rows[{_label(condition.term, query.table)!r}].notna()"

    def _test(self, condition: Condition, table: str, frame: str, inner: dict[Query, str]) -> str:
        term, operator, value = _term(condition.term, table, frame), condition.operator, condition.value
        if isinstance(value, tuple):
            values = ", ".join(map(self.value, value))
            return f"{term}.isin([{values}])" if operator == "in" else f"{term}.between({values})"
        if operator == "missing":
            return f"{term}.isna()"
        if operator in _TEXT_TESTS:
            return f"{term}.str.lower().str.{_TEXT_TESTS[operator].format(str(value).lower())}"
        if operator == "has":
            return f"{term}.map(lambda items: pd.api.types.is_list_like(items) and {value!r} in items)"
        written = inner[value] if isinstance(value, Query) else None
        written = written or (_term(value, table, frame) if isinstance(value, Term) else self.value(value))
        return f"{term} {'==' if operator == '=' else operator} {written}"


def _may_lack(combined: Combined) -> bool:
    sides = (combined.left, combined.right)
    return any(isinstance(s, Combined) or (isinstance(s, Query) and s.select != ROWS) for s in sides)


def _label(term: Term, table: str) -> str:
    return term.column if term.table == table else f"{term.table}.{term.column}"


def _term(term: Term, table: str, frame: str = "rows") -> str:
    column = f"{frame}[{_label(term, table)!r}]"
    if term.part == "flag":
        return f"{column}.eq({term.yes!r}).astype('boolean').mask({column}.isna())"
    return column + _PARTS[term.part]
