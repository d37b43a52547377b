"""Refuse a total over a join that would take a value twice, or two equal values once."""

from sqlglot import exp
from sqlglot.optimizer.scope import Scope, traverse_scope

from tabwright.core.answer import CodeError
from tabwright.core.catalog import Catalog, DataTable
from tabwright.query.binding import is_of, links_among, tables_in

_TOTALS = (exp.Sum, exp.Avg, exp.Median, exp.Stddev, exp.Variance)
_DROPS_VALUES = "over a join, DISTINCT also drops the equal values of different rows; use IN and no DISTINCT"


def check_totals(query: exp.Query, catalog: Catalog) -> None:
    """Raise a `CodeError` for the first sum, average or the like that a join makes wrong."""
    for scope in traverse_scope(query):
        for total in scope.expression.find_all(*_TOTALS):
            if total.parent_select is scope.expression:
                is_distinct = isinstance(total.this, exp.Distinct)
                distinct_by = total.this.expressions if is_distinct else None
                _check(total, _value_columns(total.this), distinct_by, scope, catalog)


def _check(
    total: exp.Expr, columns: list[exp.Column], distinct_by: list[exp.Expr] | None, scope: Scope, catalog: Catalog
) -> None:
    """Follow the total's columns down through subqueries to the join that they come from, and check that."""
    sources = [source for _, source in scope.selected_sources.values()]
    if len(sources) == 1 and isinstance(sources[0], Scope):
        inner = sources[0].expression
        if _keeps_rows(inner):
            if distinct_by:
                distinct_by = [_defined(part, inner) for part in distinct_by]
            elif inner.args.get("distinct"):
                distinct_by = [item.unalias() for item in inner.expressions]
            columns = [found for column in columns for found in _value_columns(_defined(column, inner))]
            _check(total, columns, distinct_by, sources[0], catalog)
    elif len(sources) > 1 and columns:
        tables = tables_in(scope, catalog)
        owner = next((alias for alias in tables if all(is_of(column, alias, tables) for column in columns)), None)
        if distinct_by and not (owner and _tells_rows_apart(distinct_by, owner, tables)):
            raise CodeError(_DROPS_VALUES)
        # An average for each row of a join may well be what was asked for.
        if not distinct_by and owner and isinstance(total, exp.Sum) and (child := _repeating(owner, tables)):
            raise CodeError(f"the join repeats each value of the sum for every row of {child.name}; use IN")


def _value_columns(expression: exp.Expr) -> list[exp.Column]:
    """Return the columns that give an expression its value, and not those that only choose between values."""

    def only_chooses(node: exp.Expr) -> bool:
        is_condition = node.arg_key == "this" and isinstance(node.parent, exp.If | exp.Case)
        return is_condition or isinstance(node, exp.Predicate | exp.Query)

    return [node for node in expression.walk(prune=only_chooses) if type(node) is exp.Column and not only_chooses(node)]


def _keeps_rows(query: exp.Expr) -> bool:
    """Tell whether a subquery passes on the rows of its tables, and does not group them or choose one of each."""
    if not isinstance(query, exp.Select) or any(query.args.get(part) for part in ("group", "qualify", "limit")):
        return False
    distinct = query.args.get("distinct")
    is_summary = any(item.find(exp.AggFunc, exp.Window) for item in query.expressions)
    return not is_summary and not (distinct and distinct.args.get("on"))


def _defined(column: exp.Expr, subquery: exp.Expr) -> exp.Expr:
    """Return what a subquery selects under the column's name."""
    if not isinstance(column, exp.Column):
        return column
    items = (item.unalias() for item in subquery.expressions if item.alias_or_name.lower() == column.name.lower())
    return next(items, exp.column(column.name))


def _tells_rows_apart(parts: list[exp.Expr], alias: str, tables: dict[str, DataTable]) -> bool:
    """Tell whether no two rows of a table are equal in these parts, so that DISTINCT leaves each row once."""
    table = tables[alias]
    if any(part.is_star for part in parts):
        return True
    names = {part.name.lower() for part in parts if isinstance(part, exp.Column) and is_of(part, alias, tables)}
    profiles = filter(None, map(table.column, names))
    return {"_document", "_row"} <= names or any(
        profile.distinct == table.rows - profile.missing for profile in profiles
    )


def _repeating(alias: str, tables: dict[str, DataTable]) -> DataTable | None:
    """Return a joined table with several rows for one row of this one: its child, or its parent's other child."""
    links, settled = list(links_among(tables)), [alias]
    for known in settled:
        settled += [parent for child, parent, _ in links if child == known and parent not in settled]
    return next((tables[child] for child, parent, _ in links if parent in settled and child not in settled), None)
