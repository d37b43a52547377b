"""Give an answer its sources, and what a user should know about the data behind it."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from tabwright.core.answer import Answer, CodeError, Rows
from tabwright.core.duck import quoted
from tabwright.modules.attempts import QueryContext
from tabwright.questions.provenance import row_queries
from tabwright.sandbox.reading import reads
from tabwright.sandbox.running import run
from tabwright.store.snapshot import cells_of

MOST_CELLS = 1000


def cited(answer: Answer, sql: str | None, context: QueryContext) -> Answer:
    """`sql` is the same as the answer's code, where that is not SQL and an equivalent is known."""
    if answer.answer is None or not answer.code:
        gaps = (note for table in context.catalog.values() if table.evidence for note in table.notes)
        return replace(answer, notes=list(dict.fromkeys(gaps)))
    sql = answer.code if context.engine == "sql" else sql
    used = reads(sql, "sql", context.catalog) if sql else reads(answer.code, "pandas", context.catalog)
    sources: list[dict[str, Any]] = []
    notes, rows = list(answer.notes), _rows(sql, context) if sql else {}
    for name, columns in used.items():
        table = context.catalog[name]
        notes += [note if table.evidence else f"{table.source}: {note}" for note in table.notes]
        notes += [f"{column.name}: {column.note}" for column in table.columns if column.note and column.name in columns]
        if not table.evidence:
            sources.append({"source": table.source, "table": name, "columns": columns})
            continue
        stated = [column for column in columns if column not in ("_document", "_row", "_parent_row")]
        every = f"SELECT _document, _row FROM {quoted(name)}"
        chosen = (
            rows[name] if name in rows else run(every, "sql", context.catalog, [name], context.seconds, first_rows=True)
        )
        sources += cells_of(table, chosen, stated or [column.name for column in table.columns], MOST_CELLS + 1)
    notes += [f"Only the first {MOST_CELLS:,} source cells are listed"] * (len(sources) > MOST_CELLS)
    return replace(answer, sources=sources[:MOST_CELLS], notes=list(dict.fromkeys(notes)))


def _rows(sql: str, context: QueryContext) -> dict[str, Rows]:
    """Empty where they cannot be told, so that every row is cited."""
    rows: dict[str, Rows] = {}
    with suppress(CodeError):
        for name, query in row_queries(sql, context.catalog):
            found = run(query, "sql", context.catalog, context.catalog, context.seconds, first_rows=True)
            rows[name] = rows.get(name, []) + [row[-2:] for row in found]
        return rows
    return {}
