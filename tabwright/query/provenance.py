"""Turn a query over extracted tables into the queries that find the rows on which it rests."""

from collections.abc import Iterator

from sqlglot import exp
from sqlglot.optimizer.scope import traverse_scope

from tabwright.core.catalog import Catalog
from tabwright.query.binding import tests_of
from tabwright.sandbox.reading import parsed

_SHAPING = ("group", "having", "order", "limit", "offset", "distinct", "qualify")


def row_queries(sql: str, catalog: Catalog) -> Iterator[tuple[str, str]]:
    """Yield, for each use of an extracted table, its name and a query that ends in its `_document` and `_row`."""
    query, known = parsed(sql), {name.lower(): name for name, table in catalog.items() if table.evidence}
    for scope in traverse_scope(query):
        for alias, (_, source) in scope.selected_sources.items():
            if (
                isinstance(source, exp.Table)
                and source.name.lower() in known
                and isinstance(scope.expression, exp.Select)
            ):
                rows = _rows(scope.expression, {name.lower() for name in scope.selected_sources})
                rows = rows.select(*(exp.column(name, alias, quoted=True) for name in ("_document", "_row")))
                if query.args.get("with_") and not rows.args.get("with_"):
                    rows.set("with_", query.args["with_"].copy())
                yield known[source.name.lower()], rows.sql("duckdb")


def tested_for_empty(sql: str) -> set[str]:
    """Return the names, in lower case, of the columns in which a query looks for empty cells."""
    tests = (test for test in parsed(sql).find_all(exp.Is) if isinstance(test.expression, exp.Null))
    asserted = (test for test in tests if not isinstance(test.parent, exp.Not) and not test.args.get("negate"))
    return {test.this.name.lower() for test in asserted if isinstance(test.this, exp.Column)}


def _rows(select: exp.Select, aliases: set[str]) -> exp.Select:
    """Return a query for the rows that go into a SELECT's result.

    `aliases` are the names of the tables that it reads.
    """
    rows = select.copy()
    if tests := tests_of(rows):
        # A test that links it to an outer query cannot run alone.
        rows.set("where", None)
        rows = rows.where(*(test for test in tests if test.find(exp.Select) or _tables(test) <= aliases))
    summaries = [
        found for item in select.expressions for found in item.find_all(exp.AggFunc) if found.parent_select is select
    ]
    groups = select.args["group"].expressions if select.args.get("group") else []
    if not summaries and not select.args.get("group") and not select.args.get("distinct"):
        return rows
    kept = rows.copy()
    for part in (*_SHAPING, "expressions"):
        rows.set(part, None)
    if len(groups) == 1 and groups[0].find(exp.Column) and (select.args.get("limit") or select.args.get("having")):
        chosen = exp.select("_group").from_(kept.select(exp.alias_(groups[0].copy(), "_group")).subquery())
        return rows.where(groups[0].isin(query=chosen))
    if len(summaries) == 1 and isinstance(summaries[0], exp.Max | exp.Min) and not select.args.get("group"):
        return rows.qualify(summaries[0].this.eq(exp.Window(this=summaries[0].copy())))
    return rows


def _tables(test: exp.Expr) -> set[str]:
    return {column.table.lower() for column in test.find_all(exp.Column) if column.table}
