"""Tell which tables and columns a program reads. One that reads none, or brings its own data, answers nothing.

This keeps answers honest. It is no guard: the process that runs the code is.
"""

import ast
import builtins
from contextlib import suppress

import sqlglot
from sqlglot import exp
from sqlglot.optimizer.scope import traverse_scope

from tabwright.core.answer import CodeError, Engine
from tabwright.core.catalog import Catalog

_MADE_UP_DATA = "the code makes up its own data; it must read the tables"
_NO_TABLE = "the code reads no table"
LONGEST_ERROR = 200
Reads = dict[str, list[str]]


def reads(code: str, engine: Engine, catalog: Catalog) -> Reads:
    """Return the tables that code reads, each with the columns that it names. Refuse code that reads none."""
    tables, names = _of_sql(code, catalog) if engine == "sql" else _of_pandas(code, catalog)
    return {name: [c.name for c in catalog[name].columns if c.name.lower() in names] for name in tables}


def parsed(sql: str) -> exp.Query:
    """Parse SQL that is exactly one query, and refuse any other."""
    try:
        statements = [part for part in sqlglot.parse(sql, "duckdb") if part and not isinstance(part, exp.Semicolon)]
    except (sqlglot.errors.SqlglotError, RecursionError) as error:
        raise CodeError(f"it is not valid SQL: {str(error).splitlines()[0][:LONGEST_ERROR]}") from None
    if len(statements) != 1 or not isinstance(statements[0], exp.Query):
        raise CodeError("only one SELECT is allowed")
    return statements[0]


def _of_sql(sql: str, catalog: Catalog) -> tuple[list[str], set[str]]:
    """Return the tables that a query reads, and the lower-case names of its columns."""
    query, known, named = parsed(sql), {name.lower(): name for name in catalog}, []
    with suppress(sqlglot.errors.SqlglotError):
        sources = (source for scope in traverse_scope(query) for _, source in scope.selected_sources.values())
        named = [source.name for source in sources if isinstance(source, exp.Table)]
    if unknown := [name for name in named if name and name.lower() not in known]:
        raise CodeError(f"there is no table {unknown[0]!r}, only {', '.join(catalog)}")
    tables = list(dict.fromkeys(known[name.lower()] for name in named if name))
    if not tables:
        raise CodeError(_NO_TABLE)
    is_constant = (select for select in query.find_all(exp.Select) if _only_constants(select))
    if query.find(exp.Values) or any(select is query or isinstance(select.parent, exp.Union) for select in is_constant):
        raise CodeError(_MADE_UP_DATA)
    return tables, {column.name.lower() for column in query.find_all(exp.Column)}


def _only_constants(select: exp.Select) -> bool:
    """Tell whether a SELECT gives only constants. `SELECT true FROM ...` is none, as it can test for rows."""
    stated = (exp.Column, exp.Star, exp.Count, exp.Select, *[exp.Boolean] * bool(select.args.get("from_")))
    return not any(item.find(*stated) for item in select.expressions)


def _of_pandas(code: str, catalog: Catalog) -> tuple[list[str], set[str]]:
    """Return the tables that Python code reads, and the lower-case texts in it that may name columns."""
    try:
        tree = ast.parse(code)
    except (SyntaxError, ValueError, RecursionError) as error:
        raise CodeError(f"it is not valid Python: {error}") from None
    from_data = {"df", "tables"}
    for statement in tree.body:
        written = _names(statement, ast.Store) | {getattr(statement, "name", "")}
        if _names(statement, ast.Load) & from_data:
            # Whatever it touches may be filled by it, as a list is in a loop.
            from_data |= (written | _names(statement, ast.Load)) - {"pd", "np", ""} - set(vars(builtins))
        elif written & {"df", "tables"}:
            raise CodeError(_MADE_UP_DATA)
        else:
            from_data -= written
    if "answer" not in from_data:
        sets_it = "answer" in _names(tree, ast.Store)
        raise CodeError(_NO_TABLE if sets_it else "the code sets no variable `answer`")
    texts = {node.value for node in ast.walk(tree) if isinstance(node, ast.Constant) and isinstance(node.value, str)}
    texts |= {node.attr for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
    tables = [name for name in catalog if name in texts] if "tables" in _names(tree, ast.Load) else []
    if not tables or ("df" in _names(tree, ast.Load) and "df" not in _names(tree, ast.Store)):
        tables = list(dict.fromkeys([next(iter(catalog)), *tables]))
    return tables, {part.lower() for text in texts for part in (text, text.partition(".")[2])}


def _names(tree: ast.AST, use: type[ast.expr_context]) -> set[str]:
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, use)}
