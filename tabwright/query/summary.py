"""Say in a line what a query computed, and on how many rows."""

from contextlib import suppress

from sqlglot import exp
from sqlglot.optimizer.scope import traverse_scope

from tabwright.core.answer import CodeError
from tabwright.query.binding import tables_in
from tabwright.query.running import Runner
from tabwright.sandbox.reading import parsed, reads

_WORDS = {"where": "where", "group": "for each", "having": "with", "order": "ranked by", "limit": "first"}


def summary_of(code: str, runner: Runner) -> str:
    """Describe code that has run: what it selects, by which clauses, and from how many rows."""
    if runner.engine != "sql":
        used = reads(code, runner.engine, runner.catalog).items()
        named = (
            f"{', '.join(columns) or 'the rows'}, on {runner.catalog[name].rows:,} rows of {name}"
            for name, columns in used
        )
        return f"Python over {'; '.join(named)}"
    query = parsed(code)
    scopes = [scope for scope in traverse_scope(query) if tables_in(scope, runner.catalog)]
    parts = []
    for scope in scopes[-1:] if scopes[-1].expression is query else scopes:
        select, tables = scope.expression, tables_in(scope, runner.catalog).values()
        rows = exp.Select(**{part: select.args.get(part) for part in ("from_", "joins", "where")}).copy()
        rows.set("with_", query.args["with_"].copy() if query.args.get("with_") else None)
        largest = max(tables, key=lambda table: table.rows)
        counted = f"{largest.rows:,}"
        with suppress(CodeError):  # A query that leans on an outer one cannot be counted alone.
            if select.args.get("where") or select.args.get("joins"):
                counted = f"{runner.result(rows.select('count(*)')).rows[0][0]:,} of {counted}"
        parts.append(f"{_words(select)}, on {counted} rows of {largest.name}")
    return "; ".join(parts)


def _words(select: exp.Expr) -> str:
    def shown(parts: list[exp.Expr]) -> str:
        return ", ".join(part.unalias().sql("duckdb") for part in parts).replace('"', "")

    clauses = {word: clause for part, word in _WORDS.items() if (clause := select.args.get(part))}
    said = (
        f"{word} {shown(clause.expressions or [clause.this or clause.expression])}" for word, clause in clauses.items()
    )
    return ", ".join([shown(select.expressions), *said]).replace("COUNT(*)", "the number of rows")
